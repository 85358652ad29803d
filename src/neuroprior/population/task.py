"""The categorisation task of Qamar et al., the neurons that encode it, and the ideal observer of their spikes."""

from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, field_validator
from torch import Tensor

from neuroprior.population.poisson import MAX_RATE, poisson

SPAN = 60.0  # preferred orientations run from -SPAN to SPAN degrees
Gains = Annotated[tuple[Annotated[float, Field(gt=0, le=MAX_RATE)], ...], Field(min_length=1)]
Width = Annotated[float, Field(ge=0.5, le=60)]


class Trials(NamedTuple):
    """`counts` has shape (trials, neurons), and the rest one value per trial."""

    counts: Tensor
    narrow: Tensor
    """1 where the stimulus came from the narrow category, and 0 otherwise."""
    log_odds: Tensor
    """The ideal observer's, in favour of the narrow category."""
    stimulus: Tensor
    gain: Tensor


class Population(BaseModel):
    """Independent Poisson neurons with Gaussian tuning, shown an orientation from one of two categories.

    Attributes:
        neurons: How many. Their preferred orientations are evenly spaced from -60° to 60°.
        tuning_width: Standard deviation of a tuning curve, in degrees.
        gains: Peak mean counts. Each trial takes one at random, and no readout is told which.
        category_widths: Standard deviations of the narrow and the wide category, both centred on 0°.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    neurons: int = Field(default=41, ge=3, le=201)
    tuning_width: Width = 10.0
    gains: Gains = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
    category_widths: tuple[Width, Width] = (3.0, 12.0)

    @field_validator("category_widths")
    @classmethod
    def _narrow_first(cls, widths: tuple[float, float]) -> tuple[float, float]:
        if widths[0] >= widths[1]:
            raise ValueError("the first category must be narrower than the second")
        return widths

    @property
    def preferred(self) -> np.ndarray:
        """Each neuron's preferred orientation."""
        return np.linspace(-SPAN, SPAN, self.neurons)

    def tuning(self, stimulus: np.ndarray) -> np.ndarray:
        """Mean counts at gain 1: (n,) -> (n, neurons), stored neuron by neuron."""
        z = (self.preferred[:, None] - stimulus) * (0.5**0.5 / self.tuning_width)
        return np.exp(-z * z).T

    def mean_counts(self) -> np.ndarray:
        """⟨r⟩ over categories, stimuli and gains."""
        spread = self.tuning_width**2 + np.square(self.category_widths)[:, None]
        per_category = self.tuning_width / np.sqrt(spread) * np.exp(-(self.preferred**2) / (2 * spread))
        return np.mean(self.gains) * per_category.mean(0)

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        narrow = rng.random(count) < 0.5
        gain = rng.choice(self.gains, count)
        stimulus = rng.normal(0, np.where(narrow, *self.category_widths))
        counts = np.empty((self.neurons, count), np.float32)
        for first in range(0, count, 1000):  # small enough to stay in the cache
            # In order of gain, so that neighbouring draws take about as long as each other.
            part = first + np.argsort(gain[first : first + 1000], kind="stable")
            counts[:, part] = poisson(self.tuning(stimulus[part]).T * gain[part], rng)
        return tuple(torch.from_numpy(x).float() for x in (counts.T, narrow, stimulus, gain))

    def sample(self, count: int, rng: np.random.Generator, device: torch.device | str = "cpu") -> Trials:
        """Fresh trials. They are drawn on the CPU, so a seed gives the same ones on every device."""
        counts, narrow, stimulus, gain = self._draw(count, rng)
        return Trials(*(x.to(device) for x in (counts, narrow, self.log_odds(counts), stimulus, gain)))

    def sums(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """A = a·r, the likelihood's precision, and B = b·r, its centre times that precision."""
        weights = counts.new_tensor(np.array([np.ones(self.neurons), self.preferred]) / self.tuning_width**2)
        return counts @ weights[0], counts @ weights[1]

    def terms(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """The two terms of the decision variable d: the logarithm, and the divisive normalisation."""
        narrow, wide = (width**2 for width in self.category_widths)
        logarithm = 0.5 * torch.log((1 + wide * a) / (1 + narrow * a))
        return logarithm, -(wide - narrow) * b**2 / (2 * (1 + narrow * a) * (1 + wide * a))

    def decision_variable(self, counts: Tensor) -> Tensor:
        """The closed form of the log odds, which assumes that the tuning curves sum to a constant."""
        return torch.add(*self.terms(*self.sums(counts)))

    def integrated_log_odds(self, counts: Tensor) -> Tensor:
        """The log odds with no such assumption, by summing over gains and a fine grid of stimuli."""
        narrow, wide = self.category_widths
        most = max(1.0, max(self.gains) * self.tuning(np.zeros(1)).sum())
        grid = np.arange(-7 * wide, 7 * wide, min(narrow, self.tuning_width / most**0.5) / 2)
        s, total, gains = (torch.tensor(x) for x in (grid, self.tuning(grid).sum(1), np.array(self.gains)))
        odds = []
        for part in counts.cpu().double().split(1000):
            a, b = self.sums(part)
            spikes, row = part.sum(1).unique(return_inverse=True)
            over_gains = (spikes[:, None, None] * gains.log() - total[:, None] * gains).logsumexp(2)
            likelihood = over_gains[row] - a[:, None] * s**2 / 2 + b[:, None] * s
            first, second = (
                (likelihood - s**2 / (2 * w**2)).logsumexp(1) - np.log(w) for w in (narrow, wide)
            )
            odds.append(first - second)
        return torch.cat(odds).to(counts)

    @cached_property
    def tiles(self) -> bool:
        """Whether the neurons cover the stimuli so evenly that the closed form's posterior is within 10⁻⁴."""
        counts = self._draw(2000, np.random.default_rng(0))[0].double()
        error = self.decision_variable(counts).sigmoid() - self.integrated_log_odds(counts).sigmoid()
        return bool(error.square().mean().sqrt() < 1e-4)

    def log_odds(self, counts: Tensor) -> Tensor:
        """The ideal observer: ln p(narrow | r) / p(wide | r) for counts of shape (trials, neurons)."""
        return self.decision_variable(counts) if self.tiles else self.integrated_log_odds(counts)
