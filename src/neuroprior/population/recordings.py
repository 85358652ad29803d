"""Fitting a readout to recorded spikes, where nothing is known but the counts and each trial's category."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils import parametrize

from neuroprior.evidence.estimates import Estimate
from neuroprior.population import loss, starts
from neuroprior.population.readouts import General, Generic, Polynomial, build_readout
from neuroprior.population.task import as_counts

MAX_NEURONS = 1000
FEWEST_TRIALS = 10  # of each category
STEPS = 1500
BATCH = 512
RATES = {Polynomial: 0.02, General: 0.1, Generic: 0.003}
SPREAD = 0.1  # how much more slowly a denominator's weights move apart than together
KNEE = 5  # directions of the counts that are weaker than this many others are shrunk
LOOK_EVERY = 10  # steps between looks at the validation trials


@dataclass(frozen=True, repr=False)
class CountsFit:
    """A readout, and how it does on trials that had no part in fitting it. Intervals are 95%, over those trials.

    Attributes:
        readout: A module from counts (trials, neurons) to the log odds of the second of `categories`.
        categories: The two labels, in sorted order.
        log_likelihood: Of the true category, in nats per trial.
        accuracy: The share of trials that it gets right.
        chance: The accuracy of always naming the commoner category.
        held_out: The indices of the trials that were scored.

    >>> trials = Population().sample(500, np.random.default_rng(0))
    >>> fit_counts("lin", trials.counts, np.where(trials.narrow, "narrow", "wide")).categories
    ('narrow', 'wide')
    """

    readout: nn.Module
    categories: tuple[Any, Any]
    log_likelihood: Estimate
    accuracy: Estimate
    chance: float
    held_out: np.ndarray

    def __repr__(self) -> str:
        return (
            f"On {len(self.held_out):,} held-out trials: accuracy {self.accuracy:.1%}, where chance is "
            f"{self.chance:.1%}; log likelihood {self.log_likelihood:.3f} nats per trial"
        )


class _Balanced(nn.Module):
    """Weights as they act on counts that `mixing` has balanced. A quadratic form is mixed on both sides."""

    def __init__(self, mixing: Tensor, both_sides: bool = False) -> None:
        super().__init__()
        self.mixing = mixing
        self.both_sides = both_sides

    def forward(self, weights: Tensor) -> Tensor:
        return self.mixing.T @ weights @ self.mixing if self.both_sides else weights @ self.mixing


class _NearlyEqual(nn.Module):
    """Positive weights that move together freely, and apart only slowly: few labels say little about each one."""

    def forward(self, logarithms: Tensor) -> Tensor:
        return torch.lerp(logarithms.mean(), logarithms, SPREAD).exp()

    def right_inverse(self, weights: Tensor) -> Tensor:
        return weights.log()


def _mixing(counts: Tensor) -> Tensor:
    """Evens out the few directions in which the counts are largest, and shrinks the many that hold only noise."""
    # In units of Poisson noise, a quiet neuron counts as much as a busy one.
    noise = (counts.mean(0) + counts.mean() / 10).sqrt().double()
    scaled = counts / noise
    powers, axes = torch.linalg.eigh(scaled.T @ scaled / len(counts))
    powers = powers.clamp(min=0)
    knee = powers[-min(KNEE, len(powers))].clamp(min=1e-4 * powers[-1])
    factors = (powers / (powers + knee)) ** 2 / (powers + knee).sqrt()
    return ((axes * factors) @ axes.T / noise).float()


def _started(name: str, counts: Tensor, rng: np.random.Generator) -> nn.Module:
    """A readout with random weights that suit the size of these counts."""
    with torch.random.fork_rng(devices=[]):
        readout = build_readout(name, counts.shape[1])
    weights = starts.random_weights(readout, rng)
    total = counts.sum(1).mean().item()
    for symbol, size in {"u": 10 / total, "v": 1 / total, "V": 1 / total**2}.items():
        if symbol in weights:
            weights[symbol] *= size / weights[symbol].mean()
    readout.load_state_dict({key: torch.as_tensor(value) for key, value in weights.items()})
    mixing = _mixing(counts)
    if isinstance(readout, Generic):
        parametrize.register_parametrization(readout.layers[0], "weight", _Balanced(mixing))
    for symbol in ("w", "W"):
        if getattr(readout, symbol, None) is not None:
            parametrize.register_parametrization(readout, symbol, _Balanced(mixing, both_sides=symbol == "W"))
    for symbol in {"u", "v", "V"} & set(weights):
        parametrize.register_parametrization(readout, symbol, _NearlyEqual())
    return readout


@torch.enable_grad()
def fit_labels(name: str, counts: Tensor, labels: Tensor, rng: np.random.Generator) -> nn.Module:
    """Adam on the labels (0 or 1) of most trials. The weights that did best on the others are kept."""
    watched, used = (torch.from_numpy(part) for part in _split(labels.numpy(), 0.15, rng))
    watched = watched[:5000]
    readout = _started(name, counts[used], rng)
    optimiser = torch.optim.Adam(readout.parameters(), betas=(0.9, 0.99), fused=True)
    peak = next(rate for kind, rate in RATES.items() if isinstance(readout, kind))
    least = math.inf
    best = readout.state_dict()
    for step in range(STEPS + 1):
        if step % LOOK_EVERY == 0:
            with torch.no_grad():
                lost = binary_cross_entropy_with_logits(readout(counts[watched]), labels[watched]).item()
            if lost < least:
                least = lost
                best = deepcopy(readout.state_dict())
        optimiser.param_groups[0]["lr"] = peak * (1 + math.cos(math.pi * step / STEPS)) / 2
        batch = used[rng.integers(len(used), size=BATCH)]
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(readout(counts[batch]), labels[batch]).backward()
        optimiser.step()
    readout.load_state_dict(best)
    for module in list(readout.modules()):
        for symbol in list(getattr(module, "parametrizations", ())):
            parametrize.remove_parametrizations(module, symbol)
    return readout


def _split(labels: np.ndarray, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A share of each category's trials, at random, and the rest."""
    groups = (rng.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    chosen = np.concatenate([group[: max(1, round(share * len(group)))] for group in groups])
    return rng.permutation(chosen), np.setdiff1d(np.arange(len(labels)), chosen)


def _checked(counts: ArrayLike, labels: ArrayLike) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """The counts, the two categories, and each trial's index into those."""
    spikes = as_counts(counts).detach().cpu().float()
    given = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    given = given[:, 0] if given.shape[1:] == (1,) else given
    if spikes.ndim != 2 or given.shape != spikes.shape[:1]:
        raise ValueError(
            f"counts must be (trials, neurons) and labels (trials,), not {tuple(spikes.shape)} and {given.shape}"
        )
    if spikes.shape[1] > MAX_NEURONS:
        raise ValueError(f"there are {spikes.shape[1]:,} neurons, and the limit is {MAX_NEURONS:,}")
    if not (spikes.isfinite() & (spikes >= 0)).all() or not spikes.any():
        raise ValueError(
            "counts must be finite, not negative and not all zero: pass spikes or rates, not z-scores"
        )
    if any(label is None or label != label for label in given.tolist()):
        raise ValueError("some labels are missing; leave those trials out")
    categories, index, sizes = np.unique(given, return_inverse=True, return_counts=True)
    if len(categories) != 2 or sizes.min() < FEWEST_TRIALS:
        raise ValueError(
            f"labels must name two categories with at least {FEWEST_TRIALS} trials each; "
            f"these name {len(categories)}, and the smallest has {sizes.min()}"
        )
    return spikes, categories, index


def fit_counts(readout: str, counts: ArrayLike, labels: ArrayLike, seed: int = 0) -> CountsFit:
    """Fit one of `READOUTS` to spikes from any population, and score it on a fifth of the trials.

    Args:
        readout: The network's name.
        counts: Spike counts or rates, of shape (trials, neurons).
        labels: Each trial's category: any two numbers or names.
        seed: Sets the split, which is the same for every readout, and the first weights.

    >>> trials = Population().sample(500, np.random.default_rng(0))
    >>> fitted = fit_counts("lin", trials.counts, trials.narrow)
    >>> fitted.readout(trials.counts[:5]).shape
    torch.Size([5])
    """
    spikes, categories, index = _checked(counts, labels)
    targets = torch.from_numpy(index).float()
    held_out, others = _split(index, 0.2, loss.stream(seed, loss.TESTING))
    held_out = np.sort(held_out)
    fitted = fit_labels(readout, spikes[others], targets[others], loss.stream(seed, loss.TRAINING))
    with torch.no_grad():
        log_odds = fitted(spikes[held_out]).double()
    truth = targets[held_out].double()
    return CountsFit(
        readout=fitted,
        categories=tuple(categories.tolist()),
        log_likelihood=Estimate.mean_of(-binary_cross_entropy_with_logits(log_odds, truth, reduction="none")),
        accuracy=Estimate.proportion(((log_odds > 0) == truth).double().mean().item(), len(truth)),
        chance=max(truth.mean().item(), 1 - truth.mean().item()),
        held_out=held_out,
    )
