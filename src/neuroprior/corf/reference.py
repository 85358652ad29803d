"""The model as the paper writes it, one function per equation. Slow, and the standard for the fast paths.

Maps are tensors of shape (..., H, W). Equations 6 and 7 move sub-units, so they are in `geometry`.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from neuroprior.corf import geometry
from neuroprior.corf.geometry import Cell, SubUnit
from neuroprior.corf.plan import Options, Plan


def window(maps: Tensor, rows: range, columns: range) -> Tensor:
    """The given rows and columns of maps that are mirrored without end at their borders."""
    height, width = maps.shape[-2:]
    return maps[..., geometry.mirror(np.array(rows), height), :][
        ..., geometry.mirror(np.array(columns), width)
    ]


def convolve(maps: Tensor, kernel: Tensor) -> Tensor:
    """Filter with a symmetric square kernel, keeping the size."""
    height, width = maps.shape[-2:]
    radius = len(kernel) // 2
    padded = window(maps, range(-radius, height + radius), range(-radius, width + radius))
    return conv2d(padded.reshape(-1, 1, *padded.shape[-2:]), kernel[None, None]).reshape(maps.shape)


def gaussian(sd: Tensor, radius: int, normalise: bool = True) -> Tensor:
    """A 2-D Gaussian sampled on the pixel grid. Its samples sum to 1 only if it is normalised."""
    t = torch.arange(-radius, radius + 1).to(sd)
    density = torch.exp(-(t[:, None] ** 2 + t**2) / (2 * sd**2)) / (2 * math.pi * sd**2)
    return density / density.sum() if normalise else density


def dog_on(sigma: Tensor, normalise: bool = True) -> Tensor:
    """Equation 1: the centre-on receptive field."""
    radius = geometry.lgn_radius(sigma.item())
    return gaussian(sigma / 2, radius, normalise) - gaussian(sigma, radius, normalise)


def dog_off(sigma: Tensor, normalise: bool = True) -> Tensor:
    """Equation 2: the centre-off receptive field."""
    return -dog_on(sigma, normalise)


def lgn_response(image: Tensor, dog: Tensor) -> Tensor:
    """Equation 3: filter, then half-wave rectify."""
    return convolve(image, dog).relu()


def subunit_responses(lgn: Tensor, unit: SubUnit, angles: tuple[float, ...]) -> Tensor:
    """Equation 4: pool LGN cells, and read the pool at the sub-unit's place. One map per orientation."""
    radius = unit.blur_radius
    height, width = lgn.shape[-2:]
    pooled = convolve(lgn, gaussian(lgn.new_tensor(radius / 3), radius))
    offsets = [unit.offset(psi) for psi in angles]
    return torch.stack([window(pooled, range(dy, height + dy), range(dx, width + dx)) for dy, dx in offsets])


def geometric_mean(responses: list[Tensor], weights: list[float]) -> Tensor:
    """Equation 5, for weights that sum to 1. One silent sub-unit silences the cell."""
    stacked = torch.stack(responses, dim=-1)
    silent = stacked <= 0
    # A fractional power has no gradient at 0, so silent sub-units never reach it.
    product = (stacked.masked_fill(silent, 1) ** stacked.new_tensor(weights)).prod(-1)
    return product.masked_fill(silent.any(-1), 0)


def push_pull(push: Tensor, pull: Tensor, k: Tensor | float) -> Tensor:
    """Equation 8: the pull cell inhibits the push cell."""
    return push - k * pull


def cell_responses(
    image: Tensor,
    sigma: Tensor,
    cell: Cell,
    rho_max: float,
    options: Options,
    angles: tuple[float, ...] = geometry.ORIENTATIONS,
) -> Tensor:
    """Algorithm 1 up to its last step: (..., H, W) -> (orientations, ..., H, W)."""
    lgn = {
        +1: lgn_response(image, dog_on(sigma, options.normalise)),
        -1: lgn_response(image, dog_off(sigma, options.normalise)),
    }
    responses = [subunit_responses(lgn[unit.polarity], unit, angles) + options.floor for unit in cell]
    return geometric_mean(responses, geometry.weights(cell, rho_max).tolist())


def superpose(push: Tensor, pull: Tensor, k: Tensor | float, max_first: bool = False) -> Tensor:
    """The last step of Algorithm 1, the maximum over orientations: after equation 8, or before it."""
    if max_first:
        return push_pull(push.amax(0), pull.amax(0), k)
    return push_pull(push, pull, k).relu().amax(0)


def respond(grey: Tensor, sigma: Tensor, k: Tensor, plans: tuple[Plan, ...], options: Options) -> Tensor:
    """The whole layer: (batch, H, W) -> (batch, channels, H, W)."""
    channels: list[Tensor] = []
    for scale, plan in zip(sigma, plans, strict=True):
        rho_max = geometry.outermost(*plan.cells)
        push, pull = (cell_responses(grey, scale, cell, rho_max, options) for cell in plan.cells)
        if options.oriented:
            channels.extend(push_pull(push, pull, k).relu())
        else:
            channels.append(superpose(push, pull, k, options.max_first))
    return torch.stack(channels, dim=1)
