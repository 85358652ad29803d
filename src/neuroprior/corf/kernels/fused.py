"""Runs the CPU kernel for PyTorch: its tables, its memory and its threads."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from neuroprior.corf.geometry import lgn_radius, mirror
from neuroprior.corf.kernels import adjoint, kernel
from neuroprior.corf.kernels.sheets import POOLS, Array, Layout
from neuroprior.corf.kernels.simd import HALF, LANES
from neuroprior.corf.plan import Options, Plan, blur_taps


def _whole_vectors(length: int) -> int:
    return -(-length // LANES) * LANES


def _aligned(dtype: np.dtype, *shape: int) -> Array:
    """An array that starts on a cache line. NumPy asks for huge pages, which are far quicker to touch."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _lgn_taps(sigma: float, normalise: bool, dtype: np.dtype) -> Array:
    """(window, 4): 1-D factors of the narrow and the wide Gaussian, then their derivatives by σ."""
    radius = lgn_radius(sigma)
    sd = np.array([sigma / 2, sigma])
    z_squared = (np.arange(-radius, radius + 1)[:, None] / sd) ** 2
    taps = np.exp(-z_squared / 2)
    # The far tail adds nothing but subnormal numbers, which are slow.
    taps[taps < np.finfo(dtype).eps ** 2] = 0
    taps /= taps.sum(0) if normalise else math.sqrt(2 * math.pi) * sd
    slopes = taps * (z_squared - ((taps * z_squared).sum(0) if normalise else 1)) / sigma
    return np.hstack([taps, slopes]).astype(dtype)


def _layout(plan: Plan, sigma: float, height: int, width: int, derive: bool) -> Layout:
    margin = -(-max(plan.reach, plan.blur_radii[-1], lgn_radius(sigma)) // HALF) * HALF
    # Half a vector more keeps rows from falling into the same few cache sets.
    pitch = _whole_vectors(width) + 2 * margin + HALF
    row = pitch * (4 if derive else 2)
    return Layout(height, width, margin, pitch, row, height * row, derive)


@lru_cache(maxsize=128)
def _tables(plan: Plan, at: Layout, dtype: np.dtype) -> dict[str, Array]:
    """The kernel's arguments that change only with the geometry and the image's shape."""
    taps = np.zeros((len(plan.blur_radii), 2 * plan.blur_radii[-1] + 2), dtype)
    blurs = []
    for j, radius in enumerate(plan.blur_radii):
        taps[j, : 2 * radius + 1] = blur_taps(radius)
        blurs.append((radius, np.abs(plan.dx).max(1)[plan.blur == j].max()))
    planes = (POOLS + plan.blur) * at.sheet + plan.is_off * at.pitch + at.margin
    rows = mirror(np.arange(at.height)[:, None, None, None] + plan.dy, at.height)
    return {
        "blurs": np.array(blurs),
        "blur_taps": taps,
        "sources": np.ascontiguousarray(planes[:, None] + rows * at.row + plan.dx),
        "weight": plan.weight.astype(dtype),
        "rows": mirror(np.arange(-at.margin, at.height + at.margin + 1), at.height) * at.row,
        "columns": mirror(np.arange(-at.margin, at.width + at.margin), at.width),
    }


def _each_scale(
    run: Callable[..., None],
    images: Array,
    sigmas: list[float],
    k: float,
    plans: tuple[Plan, ...],
    options: Options,
    *,
    derive: bool = False,
    stacks: int = 1,
    threads: int = 0,
    **arrays: Array,
) -> None:
    """Call a kernel for every scale and image, with those images' `arrays` and `stacks` of scratch sheets."""
    batch, height, width = images.shape
    threads = threads or torch.get_num_threads()
    layouts = [_layout(plan, sigma, height, width, derive) for plan, sigma in zip(plans, sigmas, strict=True)]
    size = max((POOLS + len(plan.blur_radii)) * at.sheet for plan, at in zip(plans, layouts, strict=True))
    step = max(1, -(-batch // threads))
    # The largest scales go first, so that the threads finish together.
    jobs = list(product(reversed(range(len(plans))), range(0, batch, step)))
    waiting = iter(jobs)

    def work(_: int) -> None:
        scratch = _aligned(images.dtype, stacks * size)
        scratch.fill(0)
        for scale, first in waiting:
            run(
                images=images[first : first + step],
                lgn_taps=_lgn_taps(sigmas[scale], options.normalise, images.dtype),
                k=float(k),
                floor=options.floor,
                tiny=float(np.finfo(images.dtype).tiny),
                max_first=options.max_first,
                scratch=scratch,
                at=layouts[scale],
                scale=scale,
                **{name: array[first : first + step] for name, array in arrays.items()},
                **_tables(plans[scale], layouts[scale], images.dtype),
            )

    # The kernel releases the GIL, so plain threads do, and no second OpenMP runtime competes with PyTorch's.
    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(work, range(1, min(threads, len(jobs))))
        work(0)
        list(others)


def _finished(padded: Array, images: Array, k: float) -> Tensor:
    """Without the padding, and NaN for an image that had one: the kernel's comparisons would hide it."""
    padded[~(np.isfinite(images).all(axis=(1, 2)) & math.isfinite(k))] = np.nan
    return torch.from_numpy(np.ascontiguousarray(padded[..., : images.shape[-1]]))


def _on_host(grey: Tensor) -> Array:
    if not grey.is_cpu:
        raise ValueError(f"the fused path runs on the CPU, not on {grey.device}; use path='auto'")
    return grey.contiguous().numpy(force=True)


def with_planes(
    grey: Tensor,
    sigmas: list[float],
    k: float,
    plans: tuple[Plan, ...],
    options: Options,
    planes: int,
    threads: int = 0,
) -> tuple[Tensor, Tensor]:
    """The response, and as many extra planes as `kernel.run` is asked for."""
    images = _on_host(grey)
    batch, height, width = images.shape
    maps = (options.turns, height, _whole_vectors(width))
    out = _aligned(images.dtype, batch, len(plans), *maps)
    extra = _aligned(images.dtype, batch, len(plans), planes, *maps)
    _each_scale(
        kernel.run,
        images,
        sigmas,
        k,
        plans,
        options,
        derive=planes == 2,
        threads=threads,
        out=out,
        extra=extra,
    )
    return _finished(out, images, k), _finished(extra, images, k)


def evaluate(
    grey: Tensor, sigma: Tensor, k: Tensor, plans: tuple[Plan, ...], options: Options, derive: bool
) -> tuple[Tensor, Tensor]:
    """The response and its slopes, in float32 or float64."""
    return with_planes(grey, sigma.tolist(), k.item(), plans, options, planes=2 * derive)


def image_gradient(
    gradient: Tensor, grey: Tensor, sigma: Tensor, k: Tensor, plans: tuple[Plan, ...], options: Options
) -> Tensor:
    """The gradient by the images."""
    images = _on_host(grey)
    batch, height, width = images.shape
    padding = _whole_vectors(width) - width
    given = _on_host(torch.nn.functional.pad(gradient, (0, padding)) if padding else gradient)
    out = _aligned(images.dtype, batch, len(plans), height, width + padding)
    _each_scale(
        adjoint.run, images, sigma.tolist(), k.item(), plans, options, stacks=2, gradient=given, out=out
    )
    return _finished(out, images, k.item()).sum(1)
