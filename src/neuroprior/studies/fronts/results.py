"""Trial records, gathered by their conditions, and the paired estimates drawn from them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.records import Record
from neuroprior.studies.fronts.variants import SWITCHES
from neuroprior.vision.corruptions import CORRUPTIONS
from neuroprior.vision.groups import from_hex, over_seeds_and_images
from neuroprior.vision.robustness import CORRUPTION_IMAGES

Measure = Literal["clean", "corrupted", "attacked"]
ATTACK_EPSILON = 2
"""The strength at which one figure sums up an attack, in grey levels."""
DESIGNED_ON = ("gaussian_noise", "gaussian_blur", "contrast")
HELD_OUT = tuple(name for name in CORRUPTIONS if name not in DESIGNED_ON)


class Conditions(NamedTuple):
    """What trials must share before their front ends are compared."""

    dataset: str
    train_images: int | None
    epochs: int
    image_size: int
    scored_on: str
    fingerprint: str


@dataclass
class Trials:
    """The scores of every front end under one set of conditions, by its name and then by seed."""

    conditions: Conditions
    training_images: int
    scores: dict[str, dict[int, dict[str, Any]]] = field(default_factory=dict)

    def has(self, name: str, measure: Measure) -> bool:
        """Whether any seed of a front end was measured in this way."""
        return bool(self.seeds([name], measure))

    def seeds(self, names: Collection[str], measure: Measure = "clean") -> list[int]:
        """The seeds from which all these front ends have the measure. A seed fixes the subset and the batches."""
        key = {"clean": "correct", "corrupted": "corrupted", "attacked": "attack"}[measure]
        found = [{seed for seed, row in self.scores.get(name, {}).items() if key in row} for name in names]
        return sorted(set.intersection(*found))

    def _by_image(self, name: str, seed: int, measure: Measure, corruptions: Collection[str]) -> np.ndarray:
        row = self.scores[name][seed]
        if measure == "clean":
            return from_hex(row["correct"], row["images"])
        if measure == "attacked":
            level = next(level for level in row["attack"] if level["epsilon"] == ATTACK_EPSILON)
            return from_hex(level["correct"], level["images"])
        images = min(row["images"], CORRUPTION_IMAGES)
        return np.mean([from_hex(row["corrupted"][each], images) for each in corruptions], axis=0)

    def contrast(
        self,
        weights: Mapping[str, float],
        measure: Measure = "clean",
        corruptions: Collection[str] = CORRUPTIONS,
    ) -> Estimate:
        """A weighted sum of front ends' accuracies in points, paired by seed and by picture."""
        values = [
            sum(weight * self._by_image(name, seed, measure, corruptions) for name, weight in weights.items())
            for seed in self.seeds(weights, measure)
        ]
        if len(values) == 1:  # the interval is then over pictures alone
            return Estimate.mean_of(values[0]) * 100
        return over_seeds_and_images(np.array(values)) * 100

    def accuracy(self, name: str, measure: Measure = "clean") -> Estimate:
        """One front end's accuracy, in percent."""
        return self.contrast({name: 1}, measure)

    def gain(
        self,
        name: str,
        over: str = "pixels",
        measure: Measure = "clean",
        corruptions: Collection[str] = CORRUPTIONS,
    ) -> Estimate:
        """How many points more accurate one front end is than another."""
        return self.contrast({name: 1, over: -1}, measure, corruptions) if name != over else Estimate.exact(0)

    def by_seed(self, name: str, key: str) -> list[Any]:
        """A field of each seed's scores."""
        return [row[key] for _, row in sorted(self.scores[name].items()) if key in row]


def effect_weights(*priors: str) -> dict[str, float]:
    """For one prior: its four variants with it, less the four without. For two: how one changes the other's effect."""
    scale = 2 ** len(priors) / len(SWITCHES)
    return {
        name: scale * float(np.prod([1 if switches[prior] else -1 for prior in priors]))
        for name, switches in SWITCHES.items()
    }


def gather(records: list[Record]) -> list[Trials]:
    """The records by their conditions. A front end and seed that was run twice counts once, by its first record."""
    gathered: dict[Conditions, Trials] = {}
    for record in records:
        config = record["config"]
        data = record["provenance"]["data"]
        conditions = Conditions._make(
            [*(config[name] for name in Conditions._fields[:-1]), data["fingerprint"]]
        )
        trials = gathered.setdefault(conditions, Trials(conditions, data["images"]["train"]))
        for row in record["fronts"]:
            trials.scores.setdefault(row["name"], {}).setdefault(config["seed"], row)
    return list(gathered.values())


def of_protocol(gathered: list[Trials], dataset: str = "cifar10", train_images: int | None = 1000) -> Trials:
    """The book's own trials of this size, which come first among the records."""
    return next(trials for trials in gathered if trials.conditions[:2] == (dataset, train_images))
