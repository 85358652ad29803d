"""Where a cell's sub-units sit, how widely each one pools, and how much it counts.

Singh and Pal leave these constants to Azzopardi and Petkov; the values are those of Azzopardi's release.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

ORIENTATIONS = tuple(range(0, 360, 30))
MAX_SIGMA = 1000


@dataclass(frozen=True)
class SubUnit:
    """A pool of LGN cells: centre-on (+1) or centre-off (-1), `rho` pixels away at `phi` degrees."""

    polarity: int
    rho: float
    phi: float

    def position(self, psi: float = 0.0) -> tuple[float, float]:
        """Pixels to the right and upward, once the cell is turned anticlockwise by `psi` degrees."""
        angle = math.radians(self.phi + psi)
        # Rounding keeps an exact 0 or a whole pixel from landing a hair to either side.
        return round(self.rho * math.cos(angle), 9), round(self.rho * math.sin(angle), 9)

    def offset(self, psi: float = 0.0) -> tuple[int, int]:
        """The position as (rows down, columns right), truncated toward zero."""
        x, y = self.position(psi)
        return -int(y), int(x)

    @property
    def blur_radius(self) -> int:
        """Half-width of the pooling window, which is three standard deviations of its Gaussian."""
        return math.floor((2 + 0.9 * self.rho) / 2 + 0.5)


Cell = tuple[SubUnit, ...]


def radii(sigma: float) -> tuple[float, ...]:
    """The concentric circles on which sub-units are looked for."""
    if sigma <= 2:
        return 14.38, 6.9796, 3.0310, 1.4135
    if sigma < 2.4:
        return 19.18, 9.369, 4.5128, 2.1325
    if sigma < 4:
        return 24.62, 12.6488, 6.1992, 3.0515
    return 34.43, 18.08, 9.2467, 4.7877, 3.3021


def lgn_radius(sigma: float) -> int:
    """Half-width of the LGN window: beyond 4σ, and not about to jump at any multiple of 1/4."""
    if not 0 < sigma <= MAX_SIGMA:
        raise FloatingPointError(f"sigma is {sigma}, outside (0, {MAX_SIGMA}]: has the training diverged?")
    return round(4 * sigma) + 1


def edge_response(sigma: float, columns: NDArray[np.int64]) -> NDArray[np.float64]:
    """Unrectified centre-on response to a vertical edge, bright on the left, at columns right of it."""
    half = np.arange(max(lgn_radius(sigma), int(np.abs(columns).max())) + 1) + 0.5
    narrow, wide = (np.exp((0.25 - half**2) / (2 * sd**2)) for sd in (sigma / 2, sigma))
    difference = (narrow / narrow.sum() - wide / wide.sum()) / 2
    return -np.sign(columns) * np.concatenate([[0.0], np.cumsum(difference)])[np.abs(columns)]


def peaks_on_circle(magnitude: NDArray[np.float64]) -> list[float]:
    """The middle index of each plateau that is higher than both its neighbours, wrapping around."""
    size = len(magnitude)
    starts = np.flatnonzero(magnitude != np.roll(magnitude, 1))
    lengths = (np.roll(starts, -1) - starts) % size
    level = magnitude[starts]
    is_peak = (level > np.roll(level, 1)) & (level > np.roll(level, -1))
    return sorted(((starts + (lengths - 1) / 2) % size)[is_peak].tolist())


def push_cell(sigma: float) -> Cell:
    """Configure a cell: one sub-unit at each strong local maximum of the edge response on each circle."""
    units = []
    for rho in radii(sigma):
        columns = np.rint(rho * np.cos(np.radians(np.arange(360)))).astype(np.int64)
        response = edge_response(sigma, columns)
        magnitude = np.where(np.abs(response) < 0.01, 0.0, np.abs(response)).round(3)
        units += [SubUnit(int(np.sign(response[int(phi)])), rho, phi) for phi in peaks_on_circle(magnitude)]
    if not units:
        raise ValueError(f"an edge evokes no sub-units at sigma={sigma}; start between 0.6 and 50")
    return tuple(units)


def widen(cell: Cell, beta: float) -> Cell:
    """Equation 6: move each sub-unit β/2 away from the cell's axis."""
    moved = []
    for unit in cell:
        x, y = unit.position()
        x += float(np.sign(x)) * beta / 2
        # The paper's arccos would lose the sign of y.
        moved.append(SubUnit(unit.polarity, math.hypot(x, y), math.degrees(math.atan2(y, x)) % 360))
    return tuple(moved)


def pull_cell(cell: Cell, beta: float) -> Cell:
    """Equation 7: the widened cell with every polarity reversed."""
    return tuple(replace(unit, polarity=-unit.polarity) for unit in widen(cell, beta))


def weights(cell: Cell, rho_max: float) -> NDArray[np.float64]:
    """Exponents of the geometric mean. They fall with distance from the centre and sum to 1."""
    raw = np.exp(-(np.array([unit.rho for unit in cell]) ** 2) / (2 * (rho_max / 3) ** 2))
    return raw / raw.sum()


def outermost(*cells: Cell) -> float:
    """The largest radius in any of the cells."""
    return max(unit.rho for cell in cells for unit in cell)


def mirror(index: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """Fold indices of any range into [0, size), by a mirror that repeats the edge pixel."""
    folded = index % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded)
