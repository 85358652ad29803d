"""The exact optimum of LIN and QUAD. On soft targets they are logistic regressions, and so convex."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from neuroprior.population.loss import loss_on
from neuroprior.population.readouts import Polynomial
from neuroprior.population.task import Trials

CHUNK = 5000


def polynomial_modes(neurons: int) -> np.ndarray:
    """Orthonormal polynomials over the neurons, a row for each degree. The first two span A and B."""
    difference = np.diff(np.eye(neurons), axis=0)
    i = np.arange(1, neurons)
    # These discrete Chebyshev polynomials are the eigenvectors of a weighted second difference.
    return np.linalg.eigh(difference.T * (i * (neurons - i)) @ difference).eigenvectors.T


class Basis:
    """The features that mirroring the population leaves unchanged: 1, even modes, and products of like parity.

    The task is mirror-symmetric and the loss convex, so an optimum lies among them. Irregular neurons have no
    such symmetry: their modes are the principal axes of the counts, and every product is kept.
    """

    def __init__(self, counts: Tensor, modes: int, degree: int, is_regular: bool) -> None:
        if is_regular:
            self.modes = torch.tensor(polynomial_modes(counts.shape[1])[:modes].copy(), device=counts.device)
        else:
            self.modes = torch.linalg.eigh(counts.T.double() @ counts.double()).eigenvectors.T.flip(0)[:modes]
        self.parity = 2 if is_regular else 1
        i, j = torch.triu_indices(len(self.modes), len(self.modes), device=counts.device)
        like = ((i + j) % self.parity == 0) & (degree == 2)
        self.i, self.j = i[like], j[like]
        self.linear = self.modes[:: self.parity]
        self.size = 1 + len(self.linear) + len(self.i)

    def __call__(self, counts: Tensor) -> Tensor:
        """(trials, neurons) -> (features, trials), in float64."""
        z = self.modes @ counts.T.double()
        return torch.cat([torch.ones_like(z[:1]), z[:: self.parity], z[self.i] * z[self.j]])

    def unfold(self, weights: Tensor) -> dict[str, Tensor]:
        """The same function, as the weights of a `Polynomial`."""
        bias, linear, products = weights.split([1, len(self.linear), len(self.i)])
        matrix = (self.modes[self.i].T * products) @ self.modes[self.j]
        return {"bias": bias[0], "w": linear @ self.linear, "W": (matrix + matrix.T) / 2}


def _slopes(basis: Basis, trials: Trials, output: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient and Hessian of the mean cross-entropy."""
    q = output.sigmoid()
    error = q - trials.log_odds.double().sigmoid()
    spread = (q * (1 - q)).sqrt()
    gradient, hessian = output.new_zeros(basis.size), output.new_zeros(basis.size, basis.size)
    for counts, errors, spreads in zip(
        *(x.split(CHUNK) for x in (trials.counts, error, spread)), strict=True
    ):
        features = basis(counts)
        gradient += features @ errors
        hessian.addmm_(features.mul_(spreads), features.T)
    return gradient / len(q), hessian / len(q)


@torch.no_grad()
def newton(
    readout: Polynomial,
    trials: Trials,
    modes: int,
    steps: int = 50,
    tolerance: float = 1e-4,
    is_regular: bool = True,
) -> Iterator[dict[str, float]]:
    """Improve a float64 readout within the first `modes` polynomials, by damped Newton steps.

    Yields the loss on `trials` before each step, with the Newton decrement's estimate of the gap that remains.
    Both are in percent, and it stops at a gap under `tolerance`.
    """
    basis = Basis(trials.counts, modes, 1 if readout.W is None else 2, is_regular)
    target = trials.log_odds.double().sigmoid()
    information = math.log(2) - binary_cross_entropy_with_logits(trials.log_odds.double(), target).item()

    def outputs() -> Tensor:
        return torch.cat([readout(counts.double()) for counts in trials.counts.split(CHUNK)])

    def move(direction: dict[str, Tensor], length: float) -> None:
        for name, parameter in readout.named_parameters():
            parameter.add_(direction[name], alpha=length)

    output = outputs()
    for step in range(steps):
        gradient, hessian = _slopes(basis, trials, output)
        # Neurons at the ends hardly fire, so some directions have next to no curvature.
        scale = hessian.diagonal().sqrt().clamp(min=1e-30)
        damped = hessian / scale / scale[:, None] + 1e-9 * torch.eye(basis.size, device=scale.device)
        direction = -torch.linalg.solve(damped, gradient / scale) / scale
        gap = -50 * (gradient @ direction).item() / information
        yield {"iteration": step, "loss": loss_on(output, trials.log_odds).percent, "gap": gap}
        if gap < tolerance:
            return
        move(basis.unfold(direction), 1)
        change = outputs() - output
        lengths = [2.0**-i for i in range(12)]
        length = min(
            lengths, key=lambda t: binary_cross_entropy_with_logits(output + t * change, target).item()
        )
        move(basis.unfold(direction), length - 1)
        output += length * change
