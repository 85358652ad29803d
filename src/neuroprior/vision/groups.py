"""Training records, grouped into runs that differ only in their seed, and the intervals drawn from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.parameters import MAY_CHANGE
from neuroprior.evidence.records import Record
from neuroprior.vision.architectures import idle_settings

_NOT_COMPARED = ("dataset", "model", "epochs", "seed", "noise_images", *MAY_CHANGE)


def as_hex(correct: np.ndarray) -> str:
    """Which images were right, as a record stores it for paired tests: one bit each, in hexadecimal."""
    return np.packbits(correct).tobytes().hex()


def from_hex(bits: str, images: int) -> np.ndarray:
    """The inverse of `as_hex`, as zeros and ones."""
    return np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8), count=images).astype(float)


def settings_of(record: Record) -> dict[str, Any]:
    """The settings, other than data, model and epochs, that bear on what a run learns. In order of name."""
    config = record["config"]
    return {name: config[name] for name in sorted(config.keys() - {*_NOT_COMPARED, *idle_settings(config)})}


@dataclass(frozen=True)
class Group:
    """Runs that differ in nothing but the seed, and so may be averaged."""

    dataset: str
    model: str
    epochs: int
    settings: dict[str, Any]
    fingerprint: str
    runs: dict[int, Record]
    """By seed."""

    @classmethod
    def all_in(cls, records: Iterable[Record]) -> list[Self]:
        """Group the records. A seed that was run twice counts once, by its first record."""
        groups: dict[str, Self] = {}
        for record in records:
            config = record["config"]
            fingerprint = record["provenance"]["data"]["fingerprint"]
            key = (config["dataset"], config["model"], config["epochs"], settings_of(record), fingerprint)
            groups.setdefault(repr(key), cls(*key, runs={})).runs.setdefault(config["seed"], record)
        return list(groups.values())

    @property
    def first(self) -> Record:
        """One of the runs, for what they all share."""
        return next(iter(self.runs.values()))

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
        """A metric for each seed by (sd, fraction), where (0, 0) is clean. Seeds without a sweep are left out."""
        levels = zip(*(run["noise"] for run in self.runs.values() if run["noise"]), strict=True)
        return {
            (rows[0]["sd"], rows[0]["fraction"]): np.array([row[metric] for row in rows]) for rows in levels
        }


def over_seeds_and_images(values: np.ndarray) -> Estimate:
    """The mean of a (seeds, images) array, with an interval that counts both sources of variation.

    Both hold the seed-by-image interaction, so the interval errs wide. One seed gives no interval.
    """
    seeds, images = values.shape
    if seeds == 1 or images == 1:
        return Estimate.mean_of([values.mean()])
    by_seed = values.mean(1).var(ddof=1) / seeds
    by_image = values.mean(0).var(ddof=1) / images
    return Estimate.from_variances(values.mean(), (by_seed, seeds - 1), (by_image, images - 1))


def shared_seeds(*groups: Group) -> list[int]:
    """The seeds that all groups have. A seed fixes the split and the order of batches, so it pairs runs."""
    return sorted(set.intersection(*(set(group.runs) for group in groups)))


def accuracy_gain(first: Group, second: Group) -> Estimate:
    """How much more accurate `first` is, paired by test image and by seed. The groups must share seeds."""
    seeds = shared_seeds(first, second)
    return over_seeds_and_images(first.correct(seeds) - second.correct(seeds))


def gain_over_images(first: Group, second: Group) -> Estimate:
    """The gain in accuracy of these very runs, with an interval over test images alone."""
    seeds = shared_seeds(first, second)
    return Estimate.mean_of(first.correct(seeds).mean(0) - second.correct(seeds).mean(0))
