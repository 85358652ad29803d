"""Untrained networks as the paper describes them, under a chosen reading of its text."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, field_validator
from torch import Tensor, nn

from neuroprior.stability.activations import Activation, Standardise

CHUNK = 4  # Jacobians multiplied at once: enough for a fast product, few enough for the cache


class Reading(BaseModel):
    """One way to read the protocol. The defaults are the paper as written.

    Attributes:
        standardise: "unit" centres and scales the activation, "centre" only centres it, "none" leaves it.
        gain: The weights' variance times the width.
        noise: Whether the manifold's noise of 0.1 is in each "coordinate", or in "norm".
        weights: "gaussian", or "orthogonal" with the same variance.

    >>> Reading(standardise="none").gain
    2.0
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    standardise: Standardise = "unit"
    gain: float = Field(default=2.0, ge=0.05, le=20)
    noise: Literal["coordinate", "norm"] = "coordinate"
    weights: Literal["gaussian", "orthogonal"] = "gaussian"


LITERAL = Reading()
RAW = Reading(standardise="none", noise="norm")
"""The nearest reading that a search found afterwards: untouched activations, and noise of norm 0.1."""


class Network(nn.Module):
    """x -> φ(W_L ... φ(W_1 x)) with no biases, for `weights` of shape (depth, width, width).

    >>> network = Network(2 * torch.eye(3).expand(4, 3, 3), Activation("linear", "none"))
    >>> network.jacobians(torch.rand(1, 3))[0].diagonal()
    tensor([16., 16., 16.])
    """

    def __init__(self, weights: Tensor, activation: Activation) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights.unbind()).requires_grad_(False)
        self.activation = activation
        self.width = weights.shape[-1]

    def forward(self, x: Tensor) -> Tensor:
        for matrix in self.weights:
            x = self.activation(x @ matrix.T)
        return x

    def slopes(self, x: Tensor) -> Tensor:
        """The diagonal of each layer's D: (inputs, width) -> (depth, inputs, width)."""
        diagonals = []
        for matrix in self.weights:
            z = x @ matrix.T
            diagonals.append(self.activation.slope(z))
            x = self.activation(z)
        return torch.stack(diagonals)

    @torch.no_grad()
    def jacobians(self, x: Tensor) -> Tensor:
        """D_L W_L ... D_1 W_1 for each input: (inputs, width) -> (inputs, width, width)."""
        result = x.new_empty(len(x), self.width, self.width)
        last, *earlier = reversed([matrix.contiguous() for matrix in self.weights])
        for diagonals, out in zip(self.slopes(x).flip(0).split(CHUNK, 1), result.split(CHUNK), strict=True):
            # Built from the left, the Jacobians stack into one tall matrix, and each layer is one product.
            product = diagonals[0][:, :, None] * last
            for diagonal, matrix in zip(diagonals[1:], earlier, strict=True):
                product = (product.mul_(diagonal[:, None]).view(-1, self.width) @ matrix).view_as(out)
            out.copy_(product)
        return result


def draw_weights(reading: Reading, depth: int, width: int, rng: np.random.Generator) -> Tensor:
    """Float64 weights of shape (depth, width, width). A deeper draw begins with the shallower one."""
    normal = torch.from_numpy(rng.normal(size=(depth, width, width)))
    if reading.weights == "gaussian":
        return normal * (reading.gain / width) ** 0.5
    q, r = torch.linalg.qr(normal)
    # Fixing the signs makes Q uniform over the orthogonal matrices.
    return q * r.diagonal(dim1=1, dim2=2).sign()[:, None] * reading.gain**0.5


class Ensemble(Reading):
    """A reading, and how many networks of which sizes to draw under it.

    >>> ensemble = Ensemble(depths=(2, 4), width=16, networks=3)
    >>> ensemble.measure("tanh", lambda network, rng: len(network.weights))
    array([[2, 2, 2],
           [4, 4, 4]])
    """

    depths: tuple[Annotated[int, Field(ge=1, le=40)], ...] = Field(default=(3, 5, 8, 10), min_length=1)
    width: int = Field(default=128, ge=16, le=1024)
    networks: int = Field(default=12, ge=2, le=1000)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @field_validator("depths")
    @classmethod
    def _in_order(cls, depths: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(depths)))

    def under(self, reading: Reading | None = None, **changes: Any) -> Self:
        """The same random draws under another reading, or with some fields changed."""
        return self.model_validate(self.model_dump() | (reading.model_dump() if reading else {}) | changes)

    def measure(self, activation: str, function: Callable[[Network, np.random.Generator], Any]) -> np.ndarray:
        """Apply a function to every network: shape (depths, networks, ...).

        Network i has the same weights, and hands the function the same generator, for every activation and
        depth, so comparisons are paired.
        """
        phi = Activation(activation, self.standardise)
        columns = []
        for i in range(self.networks):
            weights = draw_weights(
                self, self.depths[-1], self.width, np.random.default_rng([self.seed, i, 1])
            )
            networks = (Network(weights[:depth], phi) for depth in self.depths)
            results = (function(network, np.random.default_rng([self.seed, i, 2])) for network in networks)
            columns.append(list(map(np.asarray, results)))
        return np.array(columns).swapaxes(0, 1)


def gaussian_inputs(count: int, width: int, rng: np.random.Generator) -> Tensor:
    """x ~ N(0, I), in float64."""
    return torch.from_numpy(rng.normal(size=(count, width)))
