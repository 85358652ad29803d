"""What the paths share: the layer's options, and each scale's geometry laid out as arrays."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from neuroprior.corf import geometry

if TYPE_CHECKING:
    from torch import Tensor

LUMA = (0.2989, 0.5870, 0.1140)
"""The weights of red, green and blue in grey, as in Azzopardi's code."""
# Stands for log 0. Its exponential is 0 under any weight, yet sums of it stay finite in float32.
LOG_ZERO = -1e30


@dataclass(frozen=True)
class Options:
    """The readings of the model that leave the geometry alone. `PushPullCORF` describes them."""

    floor: float = 1e-6
    max_first: bool = False
    normalise: bool = True
    oriented: bool = False

    @property
    def turns(self) -> int:
        """The output channels of each scale."""
        return len(geometry.ORIENTATIONS) if self.oriented else 1


@dataclass(frozen=True, eq=False)
class Plan:
    """One scale's push and pull cell. Sub-units that pool alike read the same blurred pair of LGN maps.

    Arrays are indexed by cell (push, pull), then orientation where it matters, then sub-unit.
    """

    cells: tuple[geometry.Cell, geometry.Cell]
    blur_radii: tuple[int, ...]
    blur: NDArray[np.int64]  # (2, n): index into blur_radii
    is_off: NDArray[np.int64]  # (2, n): 0 for centre-on, 1 for centre-off
    weight: NDArray[np.float64]  # (2, n)
    dy: NDArray[np.int64]  # (2, orientations, n)
    dx: NDArray[np.int64]  # (2, orientations, n)

    @property
    def reach(self) -> int:
        """The longest offset along either axis."""
        return int(max(np.abs(self.dy).max(), np.abs(self.dx).max()))


@lru_cache(maxsize=256)
def make_plan(sigma: float, beta: float) -> Plan:
    """Configure the cells of one scale."""
    push = geometry.push_cell(sigma)
    cells = push, geometry.pull_cell(push, beta)
    blur_radii = tuple(sorted({unit.blur_radius for cell in cells for unit in cell}))
    offsets = np.array([[[u.offset(psi) for u in cell] for psi in geometry.ORIENTATIONS] for cell in cells])
    return Plan(
        cells=cells,
        blur_radii=blur_radii,
        blur=np.array([[blur_radii.index(unit.blur_radius) for unit in cell] for cell in cells]),
        is_off=np.array([[int(unit.polarity < 0) for unit in cell] for cell in cells]),
        weight=np.array([geometry.weights(cell, geometry.outermost(*cells)) for cell in cells]),
        dy=offsets[..., 0],
        dx=offsets[..., 1],
    )


def write_design(sigmas: tuple[float, ...], beta: float, options: Options) -> str:
    """All that is fixed in a layer, as text, which an operator can take and an exported graph can hold."""
    return json.dumps({"sigmas": sigmas, "beta": beta} | asdict(options))


@lru_cache(maxsize=64)
def read_design(design: str) -> tuple[tuple[Plan, ...], Options]:
    """The plans and options that `write_design` described."""
    options = json.loads(design)
    beta = options.pop("beta")
    plans = tuple(make_plan(sigma, beta) for sigma in options.pop("sigmas"))
    return plans, Options(**options)


def blur_taps(radius: int) -> NDArray[np.float64]:
    """The 1-D factor of a sub-unit's pooling Gaussian."""
    taps = np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * (radius / 3) ** 2))
    return taps / taps.sum()


def sound_sigma(sigma: "Tensor") -> "Tensor":
    """Which scales `geometry.lgn_radius` accepts. A device cannot raise an error, so the others answer NaN."""
    return (sigma > 0) & (sigma <= geometry.MAX_SIGMA)


def lgn_radii(sigma: "Tensor") -> "Tensor":
    """`geometry.lgn_radius` on the device, kept small where σ has diverged."""
    return (4 * sigma.detach().where(sound_sigma(sigma), 0)).round().int() + 1
