"""The layer's operator, and its three bodies: `fused` for CPUs, `triton` for CUDA, and `portable` for anything.

Each body has the same two functions, on grey images of shape (batch, H, W):

- `evaluate(grey, sigma, k, plans, options, derive)` gives the response (batch, scales, turns, H, W) and its
  *slopes* (batch, scales, 2, turns, H, W), which are d/dσ and d/dk. Without `derive` that axis is empty.
  `turns` is 12 for an oriented layer, and otherwise 1.
- `image_gradient(gradient, grey, sigma, k, plans, options)` carries the response's gradient back to the images.
"""
