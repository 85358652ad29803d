"""Runs the CPU kernel for PyTorch: its tables, its memory and its threads."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from neuroprior.corf.geometry import lgn_radius, mirror
from neuroprior.corf.kernels import kernel
from neuroprior.corf.kernels.backward import with_gradients
from neuroprior.corf.kernels.kernel import Array, Layout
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


@lru_cache(maxsize=64)
def _tables(plan: Plan, at: Layout, dtype: np.dtype) -> dict[str, Array]:
    """The kernel's arguments that change only with the geometry and the image's shape."""
    taps = np.zeros((len(plan.blur_radii), 2 * plan.blur_radii[-1] + 2), dtype)
    blurs = []
    for j, radius in enumerate(plan.blur_radii):
        taps[j, : 2 * radius + 1] = blur_taps(radius)
        blurs.append((radius, np.abs(plan.dx).max(1)[plan.blur == j].max()))
    planes = (kernel.POOLS + plan.blur) * at.sheet + plan.is_off * at.pitch + at.margin
    rows = mirror(np.arange(at.height)[:, None, None, None] + plan.dy, at.height)
    return {
        "blurs": np.array(blurs),
        "blur_taps": taps,
        "sources": np.ascontiguousarray(planes[:, None] + rows * at.row + plan.dx),
        "weight": plan.weight.astype(dtype),
        "rows": mirror(np.arange(-at.margin, at.height + at.margin + 1), at.height) * at.row,
        "columns": mirror(np.arange(-at.margin, at.width + at.margin), at.width),
    }


def evaluate(
    grey: Tensor, sigmas: list[float], k: float, plans: tuple[Plan, ...], options: Options, planes: int
) -> tuple[Tensor, Tensor]:
    """(batch, H, W) -> the response (batch, scales, H, W), and `kernel.run`'s extra planes before H."""
    batch, height, width = grey.shape
    images = grey.contiguous().numpy(force=True)
    threads = torch.get_num_threads()
    out = _aligned(images.dtype, batch, len(plans), height, _whole_vectors(width))
    extra = _aligned(images.dtype, batch, len(plans), planes, height, _whole_vectors(width))
    layouts = [
        _layout(plan, sigma, height, width, planes == 2) for plan, sigma in zip(plans, sigmas, strict=True)
    ]
    size = max(
        (kernel.POOLS + len(plan.blur_radii)) * at.sheet for plan, at in zip(plans, layouts, strict=True)
    )
    step = max(1, -(-batch // threads))
    # The largest scales go first, so that the threads finish together.
    jobs = list(product(reversed(range(len(plans))), range(0, batch, step)))
    waiting = iter(jobs)

    def work(_: int) -> None:
        scratch = _aligned(images.dtype, size)
        scratch.fill(0)
        for scale, first in waiting:
            kernel.run(
                images=images[first : first + step],
                lgn_taps=_lgn_taps(sigmas[scale], options.normalise, images.dtype),
                k=k,
                floor=float(options.floor),
                tiny=float(np.finfo(images.dtype).tiny),
                max_first=options.max_first,
                scratch=scratch,
                at=layouts[scale],
                scale=scale,
                out=out[first : first + step],
                extra=extra[first : first + step],
                **_tables(plans[scale], layouts[scale], images.dtype),
            )

    # The kernel releases the GIL, so plain threads do, and no second OpenMP runtime competes with PyTorch's.
    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(work, range(1, min(threads, len(jobs))))
        work(0)
        list(others)
    # The kernel's comparisons would turn a NaN into a plausible number.
    spoilt = ~(np.isfinite(images).all(axis=(1, 2)) & math.isfinite(k))
    out[spoilt] = extra[spoilt] = np.nan
    return torch.from_numpy(out)[..., :width].contiguous(), torch.from_numpy(extra)[..., :width].contiguous()


def respond(grey: Tensor, sigma: Tensor, k: Tensor, plans: tuple[Plan, ...], options: Options) -> Tensor:
    """The whole layer: (batch, H, W) -> (batch, scales, H, W), in float32 or float64 on the CPU."""
    if grey.device.type != "cpu":
        raise ValueError(f"the fused path runs on the CPU, not on {grey.device}; use path='auto'")

    def run(derive: bool) -> tuple[Tensor, Tensor]:
        return evaluate(grey, sigma.tolist(), k.item(), plans, options, planes=2 * derive)

    return with_gradients(run, grey, sigma, k, plans, options)
