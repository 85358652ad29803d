"""Networks of infinite width: mean-field recursions, the edge of the Jacobian's spectrum, and the kernel."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from neuroprior.stability.activations import Activation, normal_grid
from neuroprior.stability.ensembles import Reading

ORDERS = 200


def squared_slopes(name: str, reading: Reading, depth: int, scale: float = 1.0) -> Tensor:
    """φ′² on `normal_grid` in each layer, whose inputs are Gaussian with a variance that the last layer sets."""
    phi = Activation(name, reading.standardise)
    z, weights = normal_grid()
    power = scale**2
    layers = []
    for _ in range(depth):
        drive = (reading.gain * power) ** 0.5 * z
        layers.append(phi.slope(drive) ** 2)
        power = (weights @ phi(drive) ** 2).item()
    return torch.stack(layers)


def growth(name: str, reading: Reading, depth: int, scale: float = 1.0) -> np.ndarray:
    """χ in each layer: the factor on a small perturbation's squared length. Their product is the mean σ²."""
    return (reading.gain * squared_slopes(name, reading, depth, scale) @ normal_grid()[1]).numpy()


def spectral_edge(name: str, reading: Reading, depth: int, scale: float = 1.0) -> np.ndarray:
    """The largest singular value of the Jacobian after each layer, by free probability.

    With M(z) = E[λ / (z − λ)], a product of free factors has M⁻¹(m) = (1 + m)/m × Π m M_i⁻¹(m)/(1 + m). That
    factor is gain × (1 + m) for Gaussian weights and the gain for orthogonal ones. The edge is the least M⁻¹.
    """
    weights = normal_grid()[1].numpy()
    m = np.geomspace(1e-3, 1e4, 300)
    squared = (1 + m) / m
    edges = []
    for values in squared_slopes(name, reading, depth, scale).numpy():
        z = values.max() * (1 + np.geomspace(1e4, 1e-7, 150))
        moments = (values / (z[:, None] - values)) @ weights
        # z M is smooth where z itself is steep, so it interpolates well.
        factor = np.interp(np.log(m), np.log(moments), z * moments / (1 + moments))
        squared = squared * factor * reading.gain * (1 + m if reading.weights == "gaussian" else 1)
        edges.append(squared.min() ** 0.5)
    return np.array(edges)


@cache
def _hermite() -> Tensor:
    """Orthonormal Hermite polynomials on `normal_grid`, times its weights: (points, orders)."""
    z, weights = normal_grid()
    rows = [weights, z * weights]
    for k in range(1, ORDERS - 1):
        rows.append((z * rows[k] - k**0.5 * rows[k - 1]) / (k + 1) ** 0.5)
    return torch.stack(rows, dim=1)


def kernel(x: Tensor, name: str, reading: Reading, depth: int) -> Tensor:
    """E[f(x) f(x′)] of one output unit at infinite width: (points, width) -> (points, points).

    By Mehler's formula, E[φ(u) φ(v)] is a power series in the correlation of u and v, whose coefficients are
    products of φ's Hermite coefficients.
    """
    phi = Activation(name, reading.standardise)
    z, weights = normal_grid()
    gram = x @ x.T / x.shape[1]
    for _ in range(depth):
        length = gram.diagonal().sqrt()
        correlation = (gram / length.outer(length)).nan_to_num(0).clamp(-1, 1)
        values = phi(reading.gain**0.5 * length.outer(z))
        coefficients = values @ _hermite()
        # The power that the series leaves out goes into one more term, which makes the diagonal exact.
        rest = (values**2 @ weights - coefficients.square().sum(1)).clamp(min=0).sqrt()
        gram = rest.outer(rest)
        for column in coefficients.T.flip(0):
            gram.mul_(correlation).addr_(column, column)
    return gram


def laplace_kernel(x: Tensor) -> Tensor:
    """exp(−‖x − x′‖ / h), with the median distance as h."""
    return torch.exp(-torch.cdist(x, x).fill_diagonal_(0) / torch.pdist(x).median())


def alignment(first: Tensor, second: Tensor) -> float:
    """The cosine between two kernel matrices, each centred first."""
    a, b = ((k - k.mean(0) - k.mean(1, keepdim=True) + k.mean()).flatten() for k in (first, second))
    return (a @ b / a.norm() / b.norm()).item()
