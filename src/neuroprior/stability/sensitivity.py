"""Local measures of a network: how perturbations grow, its Jacobians' spectra, and each layer's damping."""

import math

import numpy as np
import torch
from torch import Tensor

from neuroprior.stability.ensembles import Network, gaussian_inputs

STATED_WINDOW = (1e-4, 1e-1)


def deviations(network: Network, rng: np.random.Generator, epsilons: np.ndarray, inputs: int = 16) -> Tensor:
    """Δ(ε) = ‖f(x + εu) − f(x)‖ along one random unit direction for each input: (inputs, epsilons)."""
    x, u = (gaussian_inputs(inputs, network.width, rng)[:, None] for _ in range(2))
    steps = torch.from_numpy(epsilons)[:, None] * u / u.norm(dim=2, keepdim=True)
    return (network(x + steps) - network(x)).norm(dim=2)


def exponent(
    epsilons: np.ndarray, deltas: np.ndarray, window: tuple[float, float] = STATED_WINDOW
) -> np.ndarray:
    """α: the least-squares slope of log Δ on log ε within the window, along the last axis. NaN if a Δ is 0."""
    inside = (window[0] * 0.999 <= epsilons) & (epsilons <= window[1] * 1.001)
    x = np.log(epsilons[inside]) - np.log(epsilons[inside]).mean()
    return np.log(np.where(deltas > 0, deltas, np.nan)[..., inside]) @ x / (x @ x)


def spectra(network: Network, rng: np.random.Generator, inputs: int = 16, scale: float = 1.0) -> Tensor:
    """Singular values of the Jacobian, largest first, at inputs of sd `scale`: (inputs, width)."""
    return torch.linalg.svdvals(network.jacobians(scale * gaussian_inputs(inputs, network.width, rng)))


def resolved(singular_values: np.ndarray) -> np.ndarray:
    """NaN in place of the values that rounding decides: those under width × ε of the largest."""
    floor = singular_values[..., :1] * singular_values.shape[-1] * np.finfo(singular_values.dtype).eps
    return np.where(singular_values > floor, singular_values, np.nan)


def effective_rank(singular_values: Tensor | np.ndarray) -> Tensor:
    """The exponential of the entropy of the normalised squared singular values. 0 for a zero matrix."""
    values = torch.as_tensor(singular_values).double()
    power = (values / values.amax(-1, keepdim=True)) ** 2
    return torch.special.entr(power / power.sum(-1, keepdim=True)).sum(-1).exp().nan_to_num(0)


def log10_condition(network: Network, x: Tensor) -> Tensor:
    """log₁₀ of each Jacobian's condition number: infinite if it is singular, NaN if a slope underflows.

    An SVD cannot see a smallest singular value below 10⁻¹⁶ of the largest. But that value is the reciprocal of
    the inverse's largest, and the inverse is a product of factors that are each easy to invert.
    """
    slopes = network.slopes(x)
    lost = (slopes < 1e-250).any(2).any(0)
    inverse = torch.eye(network.width).to(x).expand(len(x), -1, -1)
    logarithm = x.new_zeros(len(x))
    for matrix, diagonal in zip(network.weights, slopes.masked_fill(lost[:, None], 1), strict=True):
        inverse = inverse @ matrix.inverse() / diagonal[:, None]
        size = inverse.abs().amax((1, 2))
        inverse = inverse / size[:, None, None]
        logarithm = logarithm + size.log10()
    norms = torch.linalg.matrix_norm(torch.stack([network.jacobians(x), inverse]), 2)
    return (logarithm + norms.log10().sum(0)).masked_fill(
        lost, math.inf if network.activation.name == "ReLU" else math.nan
    )


def damping(network: Network, rng: np.random.Generator, inputs: int = 64) -> Tensor:
    """‖D‖, the mean of φ′² and the mean of |φ′|, over each layer's units: (3, depth, inputs)."""
    slopes = network.slopes(gaussian_inputs(inputs, network.width, rng)).abs()
    return torch.stack([slopes.amax(2), slopes.square().mean(2), slopes.mean(2)])
