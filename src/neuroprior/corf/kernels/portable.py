"""The layer in ordinary tensor operations: any device, and every mode of automatic differentiation.

Filters are matrix products with the mirrored border folded in. In logarithms, the geometric mean is a
weighted sum of shifted maps. All orientations compete outside the graph, and only the winner enters it.
After the first call the host neither reads nor sends any data, so it never waits for a GPU.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from neuroprior.corf.geometry import MAX_SIGMA, lgn_radius
from neuroprior.corf.plan import LOG_ZERO, Options, Plan, blur_taps, lgn_radii, sound_sigma


class _Tables(NamedTuple):
    """A plan's arrays on the device."""

    blurs: list[Tensor]
    plane: Tensor  # (2, n): which of the pools' maps a sub-unit reads
    weight: Tensor
    dy: Tensor
    dx: Tensor


@lru_cache(maxsize=256)
def _tables(plan: Plan, dtype: torch.dtype, device: torch.device) -> _Tables:
    floats = partial(torch.tensor, dtype=dtype, device=device)
    integers = partial(torch.tensor, device=device)
    # A later call may record a graph, even if this one does not.
    with torch.inference_mode(False):
        return _Tables(
            [floats(blur_taps(radius)) for radius in plan.blur_radii],
            integers(2 * plan.blur + plan.is_off),
            floats(plan.weight),
            integers(plan.dy),
            integers(plan.dx),
        )


def _mirror(index: Tensor, size: int) -> Tensor:
    """`geometry.mirror`, on the device."""
    folded = index % (2 * size)
    return torch.minimum(folded, 2 * size - 1 - folded)


def _filter_matrix(taps: Tensor, size: int) -> Tensor:
    """The (size, size) matrix that filters a mirrored signal with `taps`."""
    arange = partial(torch.arange, device=taps.device)
    period = 2 * size
    offsets = arange(len(taps)) - len(taps) // 2
    if len(taps) > period:
        # A mirrored signal repeats, so taps a period apart read the same pixel.
        taps = taps.new_zeros(period).scatter_add(0, offsets % period, taps)
        offsets = arange(period)
    sources = _mirror(arange(size)[:, None] + offsets, size)
    return taps.new_zeros(size, size).scatter_add(1, sources, taps.expand(size, -1))


def _separable(maps: Tensor, taps: Tensor) -> Tensor:
    height, width = maps.shape[-2:]
    return _filter_matrix(taps, height) @ (maps @ _filter_matrix(taps, width).T)


def _gaussian_taps(sd: Tensor, radius: Tensor, normalise: bool) -> Tensor:
    """Taps for the widest window there is, and zero beyond `radius`, which only the device knows."""
    widest = lgn_radius(MAX_SIGMA)
    t = torch.arange(-widest, widest + 1, dtype=sd.dtype, device=sd.device)
    taps = torch.exp(-(t**2) / (2 * sd**2))
    # The far tail adds nothing but subnormal numbers, which are slow.
    taps = taps.masked_fill((t.abs() > radius) | (taps < torch.finfo(sd.dtype).eps ** 2), 0)
    return taps / (taps.sum() if normalise else math.sqrt(2 * math.pi) * sd)


def _log_pools(grey: Tensor, sigma: Tensor, blurs: list[Tensor], options: Options) -> Tensor:
    """Equations 1 to 4 without the offsets: (batch, H, W) -> (batch, blurs, on/off, H, W)."""
    radius = lgn_radii(sigma)
    narrow, wide = (
        _separable(grey, _gaussian_taps(sd, radius, options.normalise)) for sd in (sigma / 2, sigma)
    )
    lgn = torch.stack([narrow - wide, wide - narrow], dim=1).relu()
    pools = torch.stack([_separable(lgn, taps) for taps in blurs], dim=1) + options.floor
    silent = pools < torch.finfo(pools.dtype).tiny
    return pools.masked_fill(silent, 1).log().masked_fill(silent, LOG_ZERO)


def _all_orientations(logs: Tensor, plan: Plan, cell: int) -> Tensor:
    """Equation 5 for the push (0) or pull (1) cell: (batch, orientations, H, W)."""
    height, width = logs.shape[-2:]
    reach = plan.reach
    rows, columns = (_mirror(torch.arange(-reach, n + reach, device=logs.device), n) for n in (height, width))
    padded = logs.index_select(-1, columns).index_select(-2, rows)
    maps = [padded[:, blur, off] for blur, off in zip(plan.blur[cell], plan.is_off[cell], strict=True)]
    sums = []
    for tops, lefts in zip((plan.dy[cell] + reach).tolist(), (plan.dx[cell] + reach).tolist(), strict=True):
        total = logs.new_zeros(())
        for log, weight, top, left in zip(maps, plan.weight[cell].tolist(), tops, lefts, strict=True):
            total = total.add(log[:, top : top + height, left : left + width], alpha=weight)
        sums.append(total)
    return torch.stack(sums, dim=1).exp()


def _one_orientation(logs: Tensor, tables: _Tables, cell: int, orientation: Tensor) -> Tensor:
    """Equation 5 at each pixel's own orientation: (batch, H, W)."""
    batch, height, width = orientation.shape
    y, x = (torch.arange(n, device=logs.device) for n in (height, width))
    rows = _mirror(y[:, None, None] + tables.dy[cell], height) + tables.plane[cell] * height
    columns = _mirror(x[:, None, None] + tables.dx[cell], width)
    sources = (rows * width)[y[:, None], orientation] + columns[x, orientation]  # (batch, H, W, sub-units)
    terms = logs.flatten(1).gather(1, sources.flatten(1)).reshape(batch, height, width, rows.shape[-1])
    return (terms * tables.weight[cell]).sum(-1).exp()


def _channel(grey: Tensor, sigma: Tensor, k: Tensor, plan: Plan, options: Options) -> Tensor:
    tables = _tables(plan, grey.dtype, grey.device)
    logs = _log_pools(grey, sigma, tables.blurs, options)
    pushes, pulls = (_all_orientations(logs.detach(), plan, cell) for cell in (0, 1))
    if options.max_first:
        winners = [pushes.max(1).indices, pulls.max(1).indices]
    else:
        winners = [(pushes - k.detach() * pulls).max(1).indices] * 2
    push, pull = (_one_orientation(logs, tables, cell, winner) for cell, winner in enumerate(winners))
    return push - k * pull if options.max_first else (push - k * pull).relu()


def respond(grey: Tensor, sigma: Tensor, k: Tensor, plans: tuple[Plan, ...], options: Options) -> Tensor:
    """The whole layer: (batch, H, W) -> (batch, scales, H, W)."""
    sigma = sigma.where(sound_sigma(sigma), torch.nan)
    return torch.stack(
        [_channel(grey, s, k, plan, options) for s, plan in zip(sigma, plans, strict=True)], dim=1
    )
