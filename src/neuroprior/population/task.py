"""The categorisation task of Qamar et al., the neurons that encode it, and the ideal observer of their spikes."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from torch import Tensor

from neuroprior.population.poisson import MAX_RATE, poisson

SPAN = 60.0  # preferred orientations run from -SPAN to SPAN degrees
Gains = Annotated[tuple[Annotated[float, Field(gt=0, le=MAX_RATE)], ...], Field(min_length=1)]
Width = Annotated[float, Field(ge=0.5, le=60)]


class Trials(NamedTuple):
    """What `Population.sample` returns.

    Attributes:
        counts: Spike counts, of shape (trials, neurons). The rest have one value per trial.
        narrow: 1 where the stimulus came from the narrow category, and 0 otherwise.
        log_odds: The ideal observer's, in favour of the narrow category.
        stimulus: The orientation, in degrees.
        gain: The peak mean count.

    >>> Population().sample(100, np.random.default_rng(0)).counts.shape
    torch.Size([100, 41])
    """

    counts: Tensor
    narrow: Tensor
    log_odds: Tensor
    stimulus: Tensor
    gain: Tensor


def as_counts(counts: Any, like: Tensor | None = None) -> Tensor:
    """Counts from a tensor or an array of any number type: in the type of `like`, or else in floats."""
    tensor = counts if isinstance(counts, Tensor) else torch.from_numpy(np.array(counts, dtype=np.float64))
    if like is not None:
        return tensor.to(like)
    return tensor if tensor.is_floating_point() else tensor.double()


class Task(BaseModel):
    """The numbers that describe a population and its stimuli. `Population` explains them."""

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


class Population(Task):
    """Independent Poisson neurons, shown an orientation from one of two categories.

    Args:
        neurons: How many. Their preferred orientations are evenly spaced from -60° to 60°.
        tuning_width: Standard deviation of a Gaussian tuning curve, in degrees.
        gains: Peak mean counts. Each trial takes one at random, and no readout is told which.
        category_widths: Standard deviations of the narrow and the wide category, both centred on 0°.
        preferred: Your own preferred orientations, in degrees, in place of `neurons`.
        tuning: Your own tuning curves, in place of `tuning_width`. It takes a column of stimuli and a row of
            preferred orientations, and returns the mean counts at gain 1.

    >>> Population(neurons=5).preferred
    array([-60., -30.,   0.,  30.,  60.])
    """

    own_preferred: tuple[float, ...] | None = Field(
        default=None, alias="preferred", min_length=3, max_length=201
    )
    own_tuning: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = Field(default=None, alias="tuning")

    @model_validator(mode="before")
    @classmethod
    def _count_the_neurons(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("preferred") is None:
            return given
        preferred = np.asarray(given["preferred"], dtype=float).tolist()
        if given.get("neurons", len(preferred)) != len(preferred):
            raise ValueError(
                f"neurons is {given['neurons']}, but there are {len(preferred)} preferred orientations"
            )
        return given | {"preferred": preferred, "neurons": len(preferred)}

    @model_validator(mode="after")
    def _can_be_sampled(self) -> Self:
        if self.own_tuning:
            stimuli = self._grid(0.5)
            rates = self.tuning(stimuli)
            if rates.shape != (len(stimuli), self.neurons):
                raise ValueError(f"tuning must return the shape (stimuli, neurons), not {rates.shape}")
            if not 0 <= rates.min() <= rates.max() * max(self.gains) <= MAX_RATE:
                raise ValueError(f"tuning times the largest gain must lie between 0 and {MAX_RATE} spikes")
        return self

    @property
    def is_regular(self) -> bool:
        """Whether its neurons are the evenly spaced Gaussian ones, which mirroring leaves unchanged."""
        return self.own_preferred is None and self.own_tuning is None

    @property
    def preferred(self) -> np.ndarray:
        """Each neuron's preferred orientation."""
        return np.array(self.own_preferred or np.linspace(-SPAN, SPAN, self.neurons))

    def tuning(self, stimulus: np.ndarray) -> np.ndarray:
        """Mean counts at gain 1: (n,) -> (n, neurons), stored neuron by neuron."""
        if self.own_tuning:
            return np.asfortranarray(self.own_tuning(stimulus[:, None], self.preferred[None]), dtype=float)
        z = (self.preferred[:, None] - stimulus) * (0.5**0.5 / self.tuning_width)
        return np.exp(-z * z).T

    def _grid(self, step: float) -> np.ndarray:
        """Stimuli that cover both categories."""
        return np.arange(-7 * self.category_widths[1], 7 * self.category_widths[1], step)

    def mean_counts(self) -> np.ndarray:
        """⟨r⟩ over categories, stimuli and gains."""
        stimuli = self._grid(0.1)
        prior = sum(np.exp(-((stimuli / width) ** 2) / 2) / width for width in self.category_widths)
        return np.mean(self.gains) * np.average(self.tuning(stimuli), axis=0, weights=prior)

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
        counts = as_counts(counts)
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

    @cached_property
    def _fine_grid(self) -> np.ndarray:
        """Stimuli half as far apart as the narrowest likelihood is wide, which the Fisher information gives."""
        step = 0.05
        slopes = np.diff(np.sqrt(self.tuning(self._grid(step))), axis=0) / step
        information = 4 * max(self.gains) * np.square(slopes).sum(1).max()
        width = min(self.category_widths[0], self.tuning_width, max(information, 1e-12) ** -0.5)
        return self._grid(width / 2)

    def integrated_log_odds(self, counts: Tensor) -> Tensor:
        """The log odds with no such assumption, by summing over gains and a fine grid of stimuli."""
        counts = as_counts(counts)
        stimuli = torch.tensor(self._fine_grid)
        rates = torch.tensor(self.tuning(self._fine_grid))
        log_rates = rates.clamp(min=1e-300).log()
        gains = stimuli.new_tensor(self.gains)
        odds = []
        for part in counts.cpu().double().split(1000):
            spikes, row = part.sum(1).unique(return_inverse=True)
            over_gains = (spikes[:, None, None] * gains.log() - rates.sum(1)[:, None] * gains).logsumexp(2)
            likelihood = over_gains[row] + part @ log_rates.T
            narrow, wide = (
                (likelihood - (stimuli / width) ** 2 / 2).logsumexp(1) - np.log(width)
                for width in self.category_widths
            )
            odds.append(narrow - wide)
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
