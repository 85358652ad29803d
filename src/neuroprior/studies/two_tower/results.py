"""Training records, grouped into the cells of a table, and the intervals drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.formats import ADDED_SETTINGS
from neuroprior.evidence.records import Record, load_records
from neuroprior.studies.two_tower.published import DATASETS
from neuroprior.vision.models import idle_settings
from neuroprior.vision.settings import NOISE_IMAGES, PAPER_RECIPE

ABLATIONS: dict[str, dict[str, Any]] = {
    "literal": {"max_first": True, "normalise": False},
    "no_pull": {"k": 0, "learn_k": False},
    "no_decay": {"decay_corf": False},
}
_NOT_A_VARIANT = ("dataset", "model", "epochs", "seed", "device", "precision", "noise_images")


@dataclass(frozen=True)
class Group:
    """Runs that differ in nothing but the seed, and so may be averaged."""

    dataset: str
    model: str
    epochs: int
    variant: dict[str, Any]
    """The settings that differ from the paper's recipe."""
    fingerprint: str
    runs: dict[int, Record]
    """By seed."""

    @property
    def is_full(self) -> bool:
        """Whether the data has the size of the published data set."""
        counts = next(iter(self.runs.values()))["provenance"]["data"]["images"]
        sizes = (counts["train"] + counts["val"], counts["test"])
        paper = DATASETS.get(self.dataset)
        return paper is not None and sizes == (paper.training_images, paper.test_images)

    def scores(self, metric: str) -> np.ndarray:
        """A test metric for each seed."""
        return np.array([run["test"][metric] for run in self.runs.values()])

    def correct(self, seeds: Sequence[int] | None = None) -> np.ndarray:
        """1 where a run got a test image right: (seeds, images)."""
        tests = [self.runs[seed]["test"] for seed in seeds or self.runs]
        return np.array([np.equal(test["labels"], test["predictions"]) for test in tests], dtype=float)

    def curve(self, name: str) -> np.ndarray:
        """A column of the history, up to the epoch that every seed reached: (seeds, epochs, ...)."""
        epochs = min(len(run["history"]) for run in self.runs.values())
        return np.array([[row[name] for row in run["history"][:epochs]] for run in self.runs.values()])

    def noise(self, metric: str) -> dict[tuple[float, float], np.ndarray]:
        """A metric for each seed by (sd, fraction), where (0, 0) is clean."""
        levels = zip(*(run["noise"] for run in self.runs.values()), strict=True)
        return {
            (rows[0]["sd"], rows[0]["fraction"]): np.array([row[metric] for row in rows]) for rows in levels
        }


def variant_of(record: Record) -> dict[str, Any]:
    """The settings of a run that differ from the paper's recipe and bear on its model, in order of name."""
    config = record["config"]
    paper = DATASETS.get(config["dataset"], DATASETS["cifar10"])
    recipe = ADDED_SETTINGS["train"] | dict(PAPER_RECIPE) | {"image_size": paper.image_size}
    names = config.keys() - {*_NOT_A_VARIANT, *idle_settings(config)}
    return {name: config[name] for name in sorted(names) if config[name] != recipe.get(name)}


@dataclass(frozen=True)
class Results:
    """Every training record. Runs that diverged or stayed at chance are kept apart, in `failed`."""

    groups: list[Group]
    failed: list[Record]

    @classmethod
    def load(cls, results: str = "") -> "Results":
        """The book's records and those under the folder `results`."""
        return cls.of(load_records("train", results))

    @classmethod
    def of(cls, records: list[Record]) -> "Results":
        """Group records. A seed that was run twice counts once, by its first record."""
        groups: dict[str, Group] = {}
        for record in (record for record in records if record["status"] == "ok"):
            config = record["config"]
            fingerprint = record["provenance"]["data"]["fingerprint"]
            key = (config["dataset"], config["model"], config["epochs"], variant_of(record), fingerprint)
            groups.setdefault(repr(key), Group(*key, runs={})).runs.setdefault(config["seed"], record)
        return cls(list(groups.values()), [record for record in records if record["status"] != "ok"])

    def with_noise(self) -> "Results":
        """The runs whose noise sweep has the standard size."""
        runs = [run for group in self.groups for run in group.runs.values()]
        return self.of([run for run in runs if run["noise"] and run["noise"][0]["images"] == NOISE_IMAGES])

    def longest(self, dataset: str, *models: str) -> list[Group]:
        """The models' groups on the longest schedule that has them all, or [].

        Only the paper's recipe on the full data set counts, and the groups share one copy of the data.
        """
        usable = [g for g in self.groups if g.dataset == dataset and g.is_full and not g.variant]
        for first in sorted(usable, key=lambda group: (-group.epochs, -len(group.runs))):
            peers = {
                g.model: g for g in usable if (g.epochs, g.fingerprint) == (first.epochs, first.fingerprint)
            }
            if all(model in peers for model in models):
                return [peers[model] for model in models]
        return []

    def variants(self) -> list[tuple[Group, Group]]:
        """Each group with changed settings, and the paper's recipe for the same model, schedule and data."""
        recipes = {(g.dataset, g.model, g.epochs, g.fingerprint): g for g in self.groups if not g.variant}
        return [
            (g, recipe)
            for g in self.groups
            if g.variant and (recipe := recipes.get((g.dataset, g.model, g.epochs, g.fingerprint)))
        ]

    def ablation(self, name: str) -> tuple[Group, Group]:
        """The first pair of `variants` that is this one of `ABLATIONS`, with corf4 on CIFAR-10. The book has each."""
        pairs = (pair for pair in self.variants() if (pair[0].dataset, pair[0].model) == ("cifar10", "corf4"))
        return next(pair for pair in pairs if pair[0].variant == ABLATIONS[name])


def over_seeds_and_images(values: np.ndarray) -> Estimate:
    """The mean of a (seeds, images) array, with an interval that counts both sources of variation.

    The variances of the mean over seeds and over images are added, with Satterthwaite's degrees of freedom.
    Both hold the seed-by-image interaction, so the interval errs wide. One seed gives no interval.
    """
    seeds, images = values.shape
    if seeds == 1 or images == 1:
        return Estimate.mean_of([values.mean()])
    by_seed = values.mean(1).var(ddof=1) / seeds
    by_image = values.mean(0).var(ddof=1) / images
    variance = by_seed + by_image
    df = variance**2 / (by_seed**2 / (seeds - 1) + by_image**2 / (images - 1)) if variance else np.inf
    return Estimate.from_error(values.mean(), np.sqrt(variance), df)


def shared_seeds(*groups: Group) -> list[int]:
    """The seeds that all groups have. A seed fixes the split and the order of batches, so it pairs runs."""
    return sorted(set.intersection(*(set(group.runs) for group in groups)))


def accuracy_gain(first: Group, second: Group) -> Estimate:
    """How much more accurate `first` is, paired by test image and by seed. Without a shared seed, no interval."""
    if seeds := shared_seeds(first, second):
        return over_seeds_and_images(first.correct(seeds) - second.correct(seeds))
    return Estimate.mean_of([first.correct().mean() - second.correct().mean()])
