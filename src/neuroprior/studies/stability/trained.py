"""Does the activation matter once a network is trained? Small classifiers of scikit-learn's digits."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor
from torch.nn.functional import cross_entropy

from neuroprior.stability.activations import Activation
from neuroprior.stability.ensembles import Reading, draw_weights

NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
STEPS = 300


class Outcome(NamedTuple):
    """A classifier on the test images, whose pixels run from 0 to 1."""

    accuracy: list[float]
    """At each of `NOISE_LEVELS`."""
    norm_before: float
    norm_after: float
    """The mean spectral norm of the Jacobian of the logits."""
    reach: float
    """The median distance to the nearest decision boundary, to first order. Scaling the logits leaves it alone."""


def train_on_digits(name: str, reading: Reading, depth: int, width: int, seed: int) -> Outcome:
    """Train `depth` hidden layers and a linear head with Adam. The seed also sets the split and the noise."""
    rng = np.random.default_rng(seed)
    phi = Activation(name, reading.standardise)
    digits = load_digits()
    split = train_test_split(
        digits.data / 16, digits.target, test_size=0.3, random_state=seed % 2**32, stratify=digits.target
    )
    train, test, train_labels, test_labels = map(torch.from_numpy, split)
    centre = train.mean(0)
    spread = (train - train.mean(0)).std()
    sizes = list(pairwise([64, *[width] * depth, 10]))
    weights = [draw_weights(reading, 1, max(n, m), rng)[0, :m, :n] * (max(n, m) / n) ** 0.5 for n, m in sizes]
    biases = [torch.zeros(m, dtype=torch.float64) for _, m in sizes]

    def logits(pixels: Tensor) -> Tensor:
        x = (pixels - centre) / spread
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            x = phi(x @ matrix.T + bias)
        return x @ weights[-1].T + biases[-1]

    @torch.no_grad()
    def jacobians() -> Tensor:
        return torch.func.vmap(torch.func.jacrev(logits))(test)

    before = torch.linalg.matrix_norm(jacobians(), 2).mean().item()
    optimiser = torch.optim.Adam([p.requires_grad_() for p in (*weights, *biases)], 3e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for batch in rng.integers(len(train), size=(STEPS, 64)):
        optimiser.zero_grad()
        cross_entropy(logits(train[batch]), train_labels[batch]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        noise = torch.from_numpy(rng.normal(size=(4, *test.shape)))
        jacobian = jacobians()
        scores, order = logits(test).sort(1)
        accuracy = [
            (logits(test + sd * noise).argmax(2) == test_labels).double().mean().item() for sd in NOISE_LEVELS
        ]
        rows = jacobian.take_along_dim(order[:, :, None], 1)
        distances = (scores[:, -1:] - scores[:, :-1]) / (rows[:, -1:] - rows[:, :-1]).norm(dim=2)
        after = torch.linalg.matrix_norm(jacobian, 2).mean().item()
        return Outcome(accuracy, before, after, distances.amin(1).median().item())
