"""Intervals over seeds and test images, and when a schedule is long enough to refute a claim."""

from collections.abc import Iterable

import numpy as np

from neuroprior.evidence.estimates import Estimate
from neuroprior.studies.two_tower import published
from neuroprior.studies.two_tower.measures import ACCURACY, Measure
from neuroprior.studies.two_tower.results import Group, Results
from neuroprior.vision.groups import over_seeds_and_images, shared_seeds
from neuroprior.vision.schedule import SHORT_SCHEDULE


def _values(measure: Measure, group: Group, seeds: Iterable[int]) -> np.ndarray:
    """(seeds, images)."""
    return np.array([measure.values(group.runs[seed]) for seed in seeds])


def scores(measure: Measure, group: Group) -> np.ndarray:
    """The score of each seed."""
    return _values(measure, group, group.runs).mean(1)


def _unit(measure: Measure, score: float) -> float:
    """Variance between seeds is carried from one model to another in this unit: p (1 − p) for a share p."""
    return max(score * (1 - score), 0) if measure.is_share else 1


def seed_variance(results: Results, measure: Measure) -> tuple[float, int]:
    """How much a score varies between seeds, pooled over the models that have several, and its degrees of freedom."""
    repeated = [scores(measure, g) for g in results.groups if len(g.runs) > 1 and g.follows_recipe]
    freedom = sum(len(each) - 1 for each in repeated)
    squares = sum(len(each) * each.var() / (_unit(measure, each.mean()) or 1) for each in repeated)
    return squares / max(freedom, 1), freedom


def estimate(results: Results, measure: Measure, first: Group, minus: Group | None = None) -> Estimate:
    """A model's score, or its paired lead, over seeds and test images. One seed borrows `seed_variance`."""
    groups = [first, minus] if minus else [first]
    seeds = shared_seeds(*groups)
    if minus and not seeds:
        return Estimate.mean_of([scores(measure, first).mean() - scores(measure, minus).mean()])
    of_each = [_values(measure, group, seeds) for group in groups]
    values = of_each[0] - of_each[1] if minus else of_each[0]
    has_images = values.shape[1] > 1
    if len(seeds) > 1:
        return over_seeds_and_images(values) if has_images else Estimate.mean_of(values[:, 0])
    borrowed, freedom = seed_variance(results, measure)
    if not freedom:
        return Estimate.mean_of([values.mean()])
    by_seed = borrowed * sum(_unit(measure, each.mean()) for each in of_each)
    by_image = values.var(ddof=1) / values.size if has_images else 0
    return Estimate.from_variances(values.mean(), (by_seed, freedom), (by_image, values.size - 1))


def accuracy(results: Results, first: Group, minus: Group | None = None) -> Estimate:
    """`estimate` of the accuracy on the test images."""
    return estimate(results, ACCURACY, first, minus)


def baseline_to_reach(dataset: str) -> float:
    """The accuracy, in percent, at which our ResNet-18 counts as the paper's: its mean less its spread."""
    mean, spread = published.SCORES[dataset, "resnet18"][0]
    return mean - spread


def why_too_short(results: Results, group: Group) -> str:
    """Why this group's schedule cannot refute a comparison, or nothing if it can."""
    if group.epochs >= published.EPOCHS:
        return ""
    if group.epochs <= SHORT_SCHEDULE.epochs:
        return "The short schedule refutes nothing."
    baseline = results.budget_of(group).models.get("resnet18")
    if baseline and 100 * baseline.scores("accuracy").mean() >= baseline_to_reach(group.dataset):
        return ""
    return "A schedule can refute this only once resnet18 reaches its published accuracy on it."
