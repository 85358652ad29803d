"""What is measured on a training run, in a form that shows how it would vary with other test images.

A measure gives one value for each image, and their mean is the run's score. For accuracy the value is 1 or 0.
For a ratio it is the score plus that image's influence on it, so that the values' standard error is the score's.
A score that does not come from test images has a single value.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroprior.evidence.records import Record
from neuroprior.vision.groups import from_hex


class Measure(NamedTuple):
    """A score of a run, as the module's description explains."""

    values: Callable[[Record], np.ndarray]
    is_share: bool = True
    """Whether it lies between 0 and 1, and so varies less between seeds near either end."""


def influence(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Each image's first-order effect on a ratio of sums over images, averaged over the columns of (images, n)."""
    scale = denominator.mean(0)
    scale = np.where(scale, scale, np.inf)  # a class that is never predicted scores 0, whatever the images
    ratio = numerator.mean(0) / scale
    return ((numerator - ratio * denominator) / scale).mean(1)


def on_test(metric: str) -> Measure:
    """Accuracy, or precision, recall or F1 averaged over the classes."""

    def values(run: Record) -> np.ndarray:
        labels, predictions = (np.array(run["test"][name]) for name in ("labels", "predictions"))
        if metric == "accuracy":
            return (labels == predictions).astype(float)
        is_class, called_class = (np.equal.outer(names, np.unique(labels)) for names in (labels, predictions))
        out_of = {"precision": called_class, "recall": is_class, "macro_f1": is_class / 2 + called_class / 2}
        return run["test"][metric] + influence(is_class & called_class, out_of[metric])

    return Measure(values)


ACCURACY = on_test("accuracy")


def correct(rows: list[dict]) -> np.ndarray:
    """The share of an evaluation's rows in which each image was labelled correctly."""
    return np.mean([from_hex(row["correct"], row["images"]) for row in rows], axis=0)


def kept_under_noise(metric: str = "accuracy", sd: float | None = None) -> Measure:
    """The share of its clean score that a model keeps, averaged over the noise levels, or those of one `sd`.

    A record says only which noisy images were right, so every metric takes the images' influence on accuracy.
    """

    def values(run: Record) -> np.ndarray:
        clean, *noisy = run["noise"]
        noisy = [row for row in noisy if sd in (None, row["sd"])]
        kept = np.mean([row[metric] for row in noisy]) / clean[metric]
        return kept + influence(correct(noisy)[:, None], correct([clean])[:, None])

    return Measure(values)


def of_whole_run(score: Callable[[Record], float], is_share: bool = False) -> Measure:
    """A score that the test images have no part in."""
    return Measure(lambda run: np.array([score(run)]), is_share)
