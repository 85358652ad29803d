"""The paper's latent manifold, and how well a map keeps its geometry."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroprior.stability.ensembles import Network, Reading, draw_weights, gaussian_inputs

NOISE = 0.1


class Geometry(NamedTuple):
    """The paper's three measures, and its distortion once the overall scale is divided out."""

    correlation: float
    distortion: float
    scale_free_distortion: float
    participation: float


def latent_manifold(
    width: int, reading: Reading, rng: np.random.Generator, points: int = 1000
) -> tuple[Tensor, Tensor]:
    """s in [−1, 1]², and x = U (s₁, s₂, s₁s₂, 0, ...) plus noise: shapes (points, 2) and (points, width)."""
    s = torch.from_numpy(rng.uniform(-1, 1, (points, 2)))
    frame = draw_weights(Reading(gain=1, weights="orthogonal"), 1, width, rng)[0, :3]
    sd = NOISE if reading.noise == "coordinate" else NOISE / width**0.5
    return s, torch.column_stack([s, s.prod(1)]) @ frame + sd * gaussian_inputs(points, width, rng)


def participation_ratio(activity: Tensor) -> float:
    """(Σλ)² / Σλ² for the covariance of (points, units)."""
    covariance = activity.T.cov()
    return (covariance.trace() ** 2 / covariance.square().sum()).item()


@lru_cache(maxsize=2)
def _pairs(count: int) -> Tensor:
    i, j = torch.triu_indices(count, count, 1)
    return i * count + j


def _distances(points: Tensor) -> Tensor:
    # A matrix product is far quicker than `pdist`, and centring keeps it accurate.
    centred = points - points.mean(0)
    return torch.cdist(centred, centred).flatten().index_select(0, _pairs(len(points)))


def geometry(x: Tensor, y: Tensor) -> Geometry:
    """Compare the pairwise distances of inputs and outputs."""
    before, after = _distances(x), _distances(y)
    ratio = after / before
    return Geometry(
        correlation=torch.stack([before, after]).corrcoef()[0, 1].item(),
        distortion=(ratio - 1).abs().mean().item(),
        scale_free_distortion=(ratio / ratio.mean() - 1).abs().mean().item(),
        participation=participation_ratio(y),
    )


def gain_off_over_on(
    network: Network, rng: np.random.Generator, reading: Reading, points: int = 8
) -> np.ndarray:
    """At points of the manifold: the network's typical gain across the sheet's three dimensions, over that within."""
    _, x = latent_manifold(network.width, reading, rng)
    within = torch.linalg.svd(x - x.mean(0), full_matrices=False).Vh[:3]
    jacobians = network.jacobians(x[:points])
    on = (jacobians @ within.T).square().sum((1, 2))
    off = jacobians.square().sum((1, 2)) - on
    return (off / (network.width - 3) / (on / 3)).sqrt().numpy()


def through(
    function: Callable[[Tensor], Tensor], rng: np.random.Generator, width: int, reading: Reading
) -> Geometry:
    """The geometry of a fresh manifold after a map."""
    _, x = latent_manifold(width, reading, rng)
    return geometry(x, function(x))
