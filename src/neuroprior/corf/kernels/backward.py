"""The backward pass of the CPU and GPU kernels, which return their derivatives by σ and k with the response."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from neuroprior.corf.kernels import portable
from neuroprior.corf.plan import Options, Plan

Kernel = Callable[[bool], tuple[Tensor, Tensor]]
"""Given whether to derive: the response (batch, scales, H, W), and d/dσ and d/dk (batch, scales, 2, H, W)."""


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, grey: Tensor, sigma: Tensor, k: Tensor, run: Kernel, derive: bool, settings: Any
    ) -> Tensor:
        response, slopes = run(derive)
        ctx.save_for_backward(grey, sigma, k, slopes)
        ctx.settings = settings
        return response

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, slopes = ctx.saved_tensors
        needed = ctx.needs_input_grad[:3]
        higher_order = torch.is_grad_enabled()
        with torch.autocast(gradient.device.type, enabled=False):
            if not needed[0] and not higher_order:
                dots = gradient.contiguous().flatten(2)[:, :, None] @ slopes.flatten(3).mT
                d_sigma, d_k = dots.sum((0, 2)).T
                return None, d_sigma, d_k.sum(), None, None, None
            # Anything beyond first derivatives by σ and k needs the graph.
            with torch.enable_grad():
                response = portable.respond(*inputs, *ctx.settings)
            wanted = [tensor for tensor, need in zip(inputs, needed, strict=True) if need]
            found = iter(torch.autograd.grad(response, wanted, gradient, create_graph=higher_order))
        return *(next(found) if need else None for need in needed), None, None, None


def with_gradients(
    run: Kernel, grey: Tensor, sigma: Tensor, k: Tensor, plans: tuple[Plan, ...], options: Options
) -> Tensor:
    """A kernel's response, as part of PyTorch's graph. Inference skips the derivatives."""
    derive = torch.is_grad_enabled() and (sigma.requires_grad or k.requires_grad)
    return _Kernel.apply(grey, sigma, k, run, derive, (plans, options))
