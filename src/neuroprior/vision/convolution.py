"""Convolutions that do less arithmetic on small maps. On a CPU in float32, arithmetic is their whole cost."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

# Only many images and channels repay the transforms, whose dense matrices grow with the map.
MIN_BATCH = 32
MIN_CHANNELS = 16
MAX_SIDE = 40
MIN_SAVING = 7


@cache
def _transforms(side: int, size: int) -> tuple[Tensor, ...]:
    """The two passes of the transform, the weights' transform, and the two passes back.

    A complex product (a + ib)(c + id) takes three real ones: (a + b)c, a(d - c) and b(c + d). Their sums and
    differences are folded into the matrices, so each frequency has three real planes.
    """
    period = side + size // 2  # one margin of zeros pads both ends of a circle
    # A real map needs half the frequencies down its columns. With an even period, offsetting them saves one more.
    half = np.arange((period + 1) // 2) + (period + 1) % 2 / 2
    every = np.arange(period)
    pixels = np.arange(side)

    def wave(frequencies: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.exp(-2j * np.pi * np.outer(frequencies, places) / period)

    def planes(z: np.ndarray, axis: int, *mixes: tuple[int, int]) -> np.ndarray:
        return np.stack([re * z.real + im * z.imag for re, im in mixes], axis)

    down, along = wave(half, pixels), wave(every, pixels)
    taps = size // 2 - np.arange(size)
    kernel = np.einsum("ui,vj->uvij", wave(half, taps), wave(every, taps))
    mirrored = np.where(half == 0, 1, 2)[:, None] / period**2
    matrices = (
        planes(down, 1, (1, 0), (0, 1)).reshape(-1, side),
        planes(np.stack([along, 1j * along], 1), 1, (1, 1), (1, 0), (0, 1)).reshape(3 * period, -1),
        planes(kernel, 2, (1, 0), (-1, 1), (1, 1)).reshape(-1, size**2),
        planes(along.conj().T[..., None] * [1 + 1j, 1j, -1], 0, (1, 0), (0, 1)).reshape(2 * side, -1),
        planes(down * mirrored, 1, (1, 0), (0, 1)).reshape(-1, side).T,
    )
    with torch.inference_mode(False):
        return tuple(torch.tensor(matrix.copy()) for matrix in matrices)


def fourier_conv2d(maps: Tensor, weight: Tensor) -> Tensor:
    """`conv2d(maps, weight, padding="same")` for square maps and an odd square kernel. Returns channels-last."""
    batch, channels, side, _ = maps.shape
    filters, _, size, _ = weight.shape
    down, along, kernel, back, up = (matrix.to(maps.dtype) for matrix in _transforms(side, size))
    rows = len(down) // 2
    x = down @ maps.permute(2, 3, 0, 1).reshape(side, -1)
    x = along.expand(rows, -1, -1).bmm(x.view(rows, 2 * side, -1))
    w = kernel @ weight.permute(2, 3, 1, 0).reshape(size**2, -1)
    y = x.view(-1, batch, channels).bmm(w.view(-1, channels, filters))
    y = back.expand(rows, -1, -1).bmm(y.view(rows, -1, batch * filters))
    y = up @ y.view(2 * rows, -1)
    y = y.view(side, side, batch, filters).permute(2, 3, 0, 1)
    return y.contiguous(memory_format=torch.channels_last)


class SparingConv(nn.Conv2d):
    """`nn.Conv2d`, by the cheapest exact route."""

    @property
    def is_plain(self) -> bool:
        """Whether it is square and odd, zero-padded by half its kernel, and has nothing else that the routes lack."""
        size = self.kernel_size[0]
        stride = self.stride[0]
        shape = (self.kernel_size, self.stride, self.padding, self.dilation)
        square = shape == ((size, size), (stride, stride), (size // 2, size // 2), (1, 1))
        return (
            square
            and size % 2 == 1
            and self.bias is None
            and self.groups == 1
            and self.padding_mode == "zeros"
        )

    def forward(self, maps: Tensor) -> Tensor:
        # A compiler or an exporter chooses its own route, and would leave fake tensors among the transforms.
        if torch.compiler.is_compiling() or type(maps) is not Tensor or not self.is_plain or maps.ndim != 4:
            return super().forward(maps)
        batch, channels, height, width = maps.shape
        stride = self.stride[0]
        middle = self.kernel_size[0] // 2
        if max(height, width) <= min(stride, middle + 1):
            # There is one output pixel, and the other taps meet only padding.
            taps = self.weight[..., middle : middle + height, middle : middle + width]
            return nn.functional.linear(maps.flatten(1), taps.flatten(1))[..., None, None]
        full_precision = maps.is_cpu and maps.element_size() >= 4 and not torch.is_autocast_enabled("cpu")
        repays = batch >= MIN_BATCH and channels >= MIN_CHANNELS and height == width <= MAX_SIDE
        # The saving grows with channels × filters, and the transforms' cost with their sum and with the side.
        saving = self.weight.numel() / (channels + self.out_channels)
        if full_precision and repays and saving >= MIN_SAVING * height and stride == 1:
            return fourier_conv2d(maps, self.weight)
        return super().forward(maps)


def use_sparing_convolutions(network: nn.Module) -> nn.Module:
    """Replace the network's convolutions with ones that share their weights and names."""
    options = ("kernel_size", "stride", "padding", "dilation", "groups", "padding_mode")
    for name, conv in list(network.named_modules()):
        if type(conv) is nn.Conv2d:
            same = {option: getattr(conv, option) for option in options}
            sparing = SparingConv(conv.in_channels, conv.out_channels, **same, device="meta")
            sparing.weight, sparing.bias = conv.weight, conv.bias
            network.set_submodule(name, sparing)
    return network
