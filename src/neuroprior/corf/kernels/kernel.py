"""The fused CPU kernel: one scale of the layer, from grey pixels to the response and its derivatives.

A vector holds 32 neighbouring pixels of a row. Each channel depends on one σ, so d/dσ travels forward beside
each value, and the backward pass is a dot product. With a mirrored border every intermediate map is itself
mirrored: maps keep the image's size, rows are mirrored by index, and columns by a margin on each side.

Scratch memory is a stack of *sheets*. A sheet has H rows; a row has two planes (centre-on and centre-off, or
narrow and wide Gaussian), and two more for their derivatives if these are wanted; a plane is `pitch` floats.
"""

import zlib
from pathlib import Path
from typing import Any, NamedTuple

from numba import njit
from numpy.typing import NDArray

from neuroprior.corf import geometry, plan
from neuroprior.corf.kernels import simd
from neuroprior.corf.kernels.simd import (
    HALF,
    LANES,
    add_neighbours,
    any_equal,
    copy_reversed,
    exp,
    fma,
    full,
    if_equal,
    if_greater,
    item,
    load,
    log,
    store,
)
from neuroprior.corf.plan import LOG_ZERO

Array = NDArray[Any]
LGN, HALFWAY, POOLS = 0, 1, 2  # sheets: the LGN maps, a filter's first pass, then one per blur radius
TURNS = len(geometry.ORIENTATIONS)
BAND = 32  # rows combined before moving sideways, so that a wide image's pools stay in the cache


class Layout(NamedTuple):
    """Sizes of the image and the scratch memory, in floats."""

    height: int
    width: int
    margin: int
    pitch: int
    row: int
    sheet: int
    derive: bool


_helper = njit(inline="always", error_model="numpy")
# Nothing here allocates, so Numba's atomic reference counts can go.
_stage = njit(error_model="numpy", _nrt=False)


@_helper
def _mirror_margins(scratch: Array, start: int, reach: int, at: Layout, columns: Array) -> None:
    """Continue the plane that begins at `start` by `reach` pixels on both sides."""
    if at.width >= HALF:
        for x in range(0, reach, HALF):
            copy_reversed(scratch, start + at.width - x - HALF, start + at.width + x)
            copy_reversed(scratch, start + x, start - x - HALF)
    else:
        for x in range(reach):
            scratch[start + at.width + x] = scratch[start + columns[at.margin + at.width + x]]
            scratch[start - x - 1] = scratch[start + columns[at.margin - x - 1]]


@_helper
def _mirror_row(scratch: Array, start: int, reach: int, at: Layout, columns: Array) -> None:
    for plane in range(4 if at.derive else 2):
        _mirror_margins(scratch, start + plane * at.pitch + at.margin, reach, at, columns)


@_stage
def _lgn(
    image: Array, taps: Array, reach: int, scratch: Array, at: Layout, rows: Array, columns: Array
) -> None:
    """Equations 1 to 3. The columns of `taps` are the narrow and wide Gaussian, then their derivatives."""
    radius = len(taps) // 2
    pitch = at.pitch
    zero = full(scratch, 0)
    for y in range(at.height):
        start = LGN * at.sheet + y * at.row + at.margin
        for x in range(at.width):
            scratch[start + x] = image[y, x]
        _mirror_margins(scratch, start, radius, at, columns)
    for y in range(at.height):
        for x in range(0, at.width, LANES):
            here = y * at.row + at.margin + x
            narrow = wide = d_narrow = d_wide = zero
            for t in range(len(taps)):
                pixels = load(scratch, LGN * at.sheet + here + t - radius)
                narrow, wide = fma(pixels, taps[t, 0], narrow), fma(pixels, taps[t, 1], wide)
                if at.derive:
                    d_narrow, d_wide = fma(pixels, taps[t, 2], d_narrow), fma(pixels, taps[t, 3], d_wide)
            here += HALFWAY * at.sheet
            store(scratch, here, narrow)
            store(scratch, here + pitch, wide)
            if at.derive:
                store(scratch, here + 2 * pitch, d_narrow)
                store(scratch, here + 3 * pitch, d_wide)
    for y in range(at.height):
        for x in range(0, at.width, LANES):
            narrow = wide = d_narrow = d_wide = zero
            for t in range(len(taps)):
                source = HALFWAY * at.sheet + item(rows, at.margin + y - radius + t) + at.margin + x
                narrow_in, wide_in = load(scratch, source), load(scratch, source + pitch)
                narrow, wide = fma(narrow_in, taps[t, 0], narrow), fma(wide_in, taps[t, 1], wide)
                if at.derive:
                    d_narrow = fma(load(scratch, source + 2 * pitch), taps[t, 0], d_narrow)
                    d_wide = fma(load(scratch, source + 3 * pitch), taps[t, 1], d_wide)
                    d_narrow, d_wide = fma(narrow_in, taps[t, 2], d_narrow), fma(wide_in, taps[t, 3], d_wide)
            here = LGN * at.sheet + y * at.row + at.margin + x
            store(scratch, here, if_greater(narrow, wide, narrow - wide, 0))
            store(scratch, here + pitch, if_greater(wide, narrow, wide - narrow, 0))
            if at.derive:
                store(scratch, here + 2 * pitch, if_greater(narrow, wide, d_narrow - d_wide, 0))
                store(scratch, here + 3 * pitch, if_greater(wide, narrow, d_wide - d_narrow, 0))
        _mirror_row(scratch, LGN * at.sheet + y * at.row, reach, at, columns)


@_helper
def _store_log(scratch: Array, here: int, pool: Any, slope: Any, tiny: Any, at: Layout) -> None:
    store(scratch, here, if_greater(pool, tiny, log(pool), LOG_ZERO))
    if at.derive:
        store(scratch, here + 2 * at.pitch, if_greater(pool, tiny, slope / pool, 0))


@_stage
def _log_pool(
    sheet: int,
    radius: int,
    reach: int,
    taps: Array,
    floor: Any,
    tiny: Any,
    scratch: Array,
    at: Layout,
    rows: Array,
    columns: Array,
) -> None:
    """Equation 4's blur of both LGN maps, stored as logarithms and their derivatives."""
    pitch = at.pitch
    zero = full(scratch, 0)
    for start in range(at.margin, at.sheet, pitch):
        for x in range(start, start + at.width, LANES):
            total = load(scratch, LGN * at.sheet + x) * item(taps, radius)
            for done in range(0, radius, HALF):
                total = add_neighbours(total, scratch, LGN * at.sheet + x, taps, done, radius)
            store(scratch, HALFWAY * at.sheet + x, total)
    for y in range(0, at.height, 2):
        for x in range(at.margin, at.margin + at.width, LANES):
            for side in range(x, x + 2 * pitch, pitch):
                # Two rows at once share their loads. `taps` ends in a zero.
                upper = lower = full(scratch, floor)
                d_upper = d_lower = zero
                previous = taps[-1]
                for t in range(2 * radius + 2):
                    source = HALFWAY * at.sheet + item(rows, at.margin + y - radius + t) + side
                    values = load(scratch, source)
                    tap = item(taps, t)
                    upper, lower = fma(values, tap, upper), fma(values, previous, lower)
                    if at.derive:
                        slopes = load(scratch, source + 2 * pitch)
                        d_upper, d_lower = fma(slopes, tap, d_upper), fma(slopes, previous, d_lower)
                    previous = tap
                _store_log(scratch, sheet * at.sheet + y * at.row + side, upper, d_upper, tiny, at)
                if y + 1 < at.height:
                    _store_log(scratch, sheet * at.sheet + (y + 1) * at.row + side, lower, d_lower, tiny, at)
        for row in range(y, min(y + 2, at.height)):
            _mirror_row(scratch, sheet * at.sheet + row * at.row, reach, at, columns)


@_helper
def _cell_sum(sources: Array, first: int, weight: Array, cell: int, shift: int, scratch: Array) -> Any:
    """The weighted sum over one cell's sub-units, whose places start at `sources[first]`."""
    total = full(scratch, 0)
    units = weight.shape[1]
    for i in range(units):
        total = fma(load(scratch, item(sources, first + i) + shift), item(weight, cell * units + i), total)
    return total


@_helper
def _winners_slope(
    winner: Any, sources: Array, y: int, cell: int, weight: Array, shift: int, scratch: Array
) -> Any:
    """d/dσ of a cell's logarithm at each lane's winning orientation. Neighbours mostly share a few winners."""
    slope = full(scratch, 0)
    units = weight.shape[1]
    for turn in range(TURNS):
        if any_equal(winner, turn):
            total = _cell_sum(sources, ((2 * y + cell) * TURNS + turn) * units, weight, cell, shift, scratch)
            slope = if_equal(winner, turn, total, slope)
    return slope


@_stage
def _combine(
    sources: Array,
    weight: Array,
    k: Any,
    max_first: bool,
    scratch: Array,
    at: Layout,
    out: Array,
    extra: Array,
) -> None:
    """Equations 5 and 8, and the maximum over orientations."""
    zero = full(scratch, 0)
    units = weight.shape[1]
    plane = out.size
    for top in range(0, at.height, BAND):
        for x in range(0, at.width, LANES):
            for y in range(top, min(top + BAND, at.height)):
                best = best_push = best_pull = zero
                push_winner = pull_winner = full(scratch, -1)
                for turn in range(TURNS):
                    push = pull = zero
                    first = (2 * y * TURNS + turn) * units
                    for i in range(units):
                        push_at = item(sources, first + i) + x
                        pull_at = item(sources, first + TURNS * units + i) + x
                        push = fma(load(scratch, push_at), item(weight, i), push)
                        pull = fma(load(scratch, pull_at), item(weight, units + i), pull)
                    push, pull = exp(push), exp(pull)
                    if max_first:
                        push_winner = if_greater(push, best_push, turn, push_winner)
                        pull_winner = if_greater(pull, best_pull, turn, pull_winner)
                        best_push = if_greater(push, best_push, push, best_push)
                        best_pull = if_greater(pull, best_pull, pull, best_pull)
                    else:
                        bid = push - pull * k
                        push_winner = pull_winner = if_greater(bid, best, turn, push_winner)
                        best_push = if_greater(bid, best, push, best_push)
                        best_pull = if_greater(bid, best, pull, best_pull)
                        best = if_greater(bid, best, bid, best)
                here = y * out.shape[1] + x
                store(out, here, best_push - best_pull * k)
                if at.derive:
                    d_push = _winners_slope(push_winner, sources, y, 0, weight, x + 2 * at.pitch, scratch)
                    d_pull = _winners_slope(pull_winner, sources, y, 1, weight, x + 2 * at.pitch, scratch)
                    store(extra, here, best_push * d_push - best_pull * d_pull * k)
                    store(extra, here + plane, zero - best_pull)
                elif len(extra):
                    store(extra, here, push_winner)


def named_after_its_sources(function: Any) -> Any:
    """Numba's cache notices edits to this file only. It files a function by name, so the others go into that."""
    sources = b"".join(Path(str(module.__file__)).read_bytes() for module in (simd, geometry, plan))
    function.__qualname__ += f"_{zlib.crc32(sources):x}"
    return function


@njit(nogil=True, cache=True, error_model="numpy")
@named_after_its_sources
def run(
    images: Array,
    lgn_taps: Array,
    blurs: Array,
    blur_taps: Array,
    sources: Array,
    weight: Array,
    k: float,
    floor: float,
    tiny: float,
    max_first: bool,
    scratch: Array,
    at: Layout,
    rows: Array,
    columns: Array,
    scale: int,
    out: Array,
    extra: Array,
) -> None:
    """Fill one scale of `out`, of shape (images, scales, H, W rounded up to whole vectors).

    `extra` has an axis of planes before H: none, one for the winning orientation, or two for d/dσ and d/dk.
    Each row of `blurs` is a radius and the furthest that a sub-unit looks sideways into that pool.
    `sources[y, cell, orientation, unit]` is where in `scratch` the first pixel of row y finds that sub-unit.
    `rows` and `columns` mirror coordinates from -margin upward, to a row's offset and to a column.
    """
    for i in range(len(images)):
        _lgn(images[i], lgn_taps, blurs[-1, 0], scratch, at, rows, columns)
        for j in range(len(blurs)):
            radius, reach = blurs[j, 0], blurs[j, 1]
            _log_pool(POOLS + j, radius, reach, blur_taps[j], floor, tiny, scratch, at, rows, columns)
        _combine(sources, weight, k, max_first, scratch, at, out[i, scale], extra[i, scale])
