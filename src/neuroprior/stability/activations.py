"""The paper's three activations, their standardisation, and its conditions 3 to 5."""

import math
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

Standardise = Literal["unit", "centre", "none"]
ACTIVATIONS = ("ReLU", "tanh", "softplus difference")
BETA = 4


def _softplus_difference(z: Tensor) -> Tensor:
    return softplus(z, BETA, threshold=40) - softplus(z - 1, BETA, threshold=40)


def _softplus_difference_slope(z: Tensor) -> Tensor:
    return (1 - math.exp(-BETA)) * torch.sigmoid(BETA * z) * torch.sigmoid(BETA * (1 - z))


# The slopes avoid subtraction, so that they stay accurate deep in saturation. Condition numbers depend on it.
_FORMS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]] = {
    "ReLU": (torch.relu, lambda z: (z > 0).to(z)),
    "tanh": (torch.tanh, lambda z: z.cosh() ** -2),
    "softplus difference": (_softplus_difference, _softplus_difference_slope),
    "linear": (torch.clone, torch.ones_like),
}


@cache
def normal_grid() -> tuple[Tensor, Tensor]:
    """Points and weights for expectations over N(0, 1). A midpoint rule copes with ReLU's kink at zero."""
    z = (torch.arange(-3000, 3000, dtype=torch.float64) + 0.5) / 250
    return z, torch.softmax(-(z**2) / 2, 0)


class Activation:
    """One of `ACTIVATIONS`, or "linear". Under N(0, 1), "centre" gives it mean 0, and "unit" variance 1 too.

    >>> Activation("tanh").slope(torch.zeros(1))
    tensor([1.5925])
    """

    def __init__(self, name: str, standardise: Standardise = "unit") -> None:
        if name not in _FORMS:
            raise ValueError(f"unknown activation {name!r}; the activations are {', '.join(_FORMS)}")
        z, weights = normal_grid()
        values = _FORMS[name][0](z)
        mean = (weights @ values).item()
        self.name = name
        self.shift = {"unit": mean, "centre": mean, "none": 0.0}[standardise]
        self.scale = (weights @ (values - mean) ** 2).item() ** -0.5 if standardise == "unit" else 1.0

    def __call__(self, z: Tensor) -> Tensor:
        return (_FORMS[self.name][0](z) - self.shift) * self.scale

    def slope(self, z: Tensor) -> Tensor:
        """φ′(z)."""
        return _FORMS[self.name][1](z) * self.scale


class Conditions(NamedTuple):
    """The constants of conditions 3 to 5. One that does not exist is infinite."""

    bound: float
    slope: float
    curvature: float
    far_slope: float

    @property
    def met(self) -> tuple[bool, bool, bool]:
        """Bounded (3), smooth (4) and saturating (5)."""
        return math.isfinite(self.bound), math.isfinite(self.slope + self.curvature), self.far_slope < 1e-9


def conditions(activation: Activation) -> Conditions:
    """Measure the suprema on a grid. One that grows when the grid is twice as wide and as fine is infinite."""

    def suprema(reach: int) -> Tensor:
        z = torch.linspace(-reach, reach, 40 * reach**2 + 1, dtype=torch.float64)
        slope = activation.slope(z)
        return torch.stack([x.abs().max() for x in (activation(z), slope, slope.diff() / z.diff())])

    coarse, fine = suprema(25), suprema(50)
    bound, slope, curvature = fine.masked_fill(fine > 1.5 * coarse, math.inf).tolist()
    far_slope = activation.slope(fine.new_tensor([-50, 50])).abs().max().item()
    return Conditions(bound, slope, curvature, far_slope)
