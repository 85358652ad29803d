"""Fixed linear filters, and how they are applied. Maps have the shape (batch, channels, H, W)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad


def check_positive(**values: float) -> None:
    """Refuse a size or a constant that is not a finite, positive number."""
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} must be finite and positive, not {value}")


def filtered(maps: Tensor, kernels: Tensor) -> Tensor:
    """Apply (filters, channels, size, size) kernels. The border is repeated, as zeros would make it an edge."""
    margin = kernels.shape[-1] // 2
    return conv2d(pad(maps, [margin] * 4, mode="replicate"), kernels)


def rotated_grid(radius: int, theta: float) -> tuple[Tensor, Tensor]:
    """Each pixel's distance from a window's centre along the direction `theta` (radians), and across it."""
    steps = torch.arange(-radius, radius + 1, dtype=torch.float64)
    rows, columns = torch.meshgrid(steps, steps, indexing="ij")
    along = columns * math.cos(theta) + rows * math.sin(theta)
    across = rows * math.cos(theta) - columns * math.sin(theta)
    return along, across


class Blur(nn.Module):
    """A Gaussian blur of each channel, with a standard deviation of `sigma` pixels.

    >>> Blur(1.5)(torch.ones(1, 3, 4, 4)).mean().round(decimals=4)
    tensor(1.)
    """

    taps: Tensor

    def __init__(self, sigma: float) -> None:
        super().__init__()
        check_positive(sigma=sigma)
        radius = math.ceil(3 * sigma)
        taps = torch.exp(-((torch.arange(-radius, radius + 1) / sigma) ** 2) / 2)
        self.register_buffer("taps", taps / taps.sum())

    def _along(self, size: int) -> Tensor:
        """The matrix that blurs `size` pixels, with the border repeated."""
        pixels = torch.arange(size, device=self.taps.device)
        offsets = torch.arange(len(self.taps), device=self.taps.device) - len(self.taps) // 2
        sources = (pixels[:, None] + offsets).clamp(0, size - 1)
        return self.taps.new_zeros(size, size).scatter_add(1, sources, self.taps.expand(size, -1))

    def forward(self, maps: Tensor) -> Tensor:
        # Two matrix products beat a convolution of so few channels, up to thousands of pixels a side.
        height, width = maps.shape[-2:]
        return self._along(height) @ maps @ self._along(width).T
