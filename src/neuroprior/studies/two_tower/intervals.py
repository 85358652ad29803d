"""Intervals for models that have one seed, and when a schedule is long enough to refute a claim."""

import numpy as np

from neuroprior.evidence.estimates import Estimate
from neuroprior.studies.two_tower import published
from neuroprior.studies.two_tower.results import Group, Results
from neuroprior.vision.groups import accuracy_gain, over_seeds_and_images, shared_seeds
from neuroprior.vision.schedule import SHORT_SCHEDULE


def seed_variance(results: Results) -> tuple[float, int]:
    """How much accuracy varies between seeds, pooled over the models that have several, and its degrees of freedom.

    It is in units of p (1 − p) for accuracy p, so that it carries over to a harder data set.
    """
    repeated = [
        g.scores("accuracy") for g in results.groups if len(g.runs) > 1 and g.is_full and not g.variant
    ]
    freedom = sum(len(scores) - 1 for scores in repeated)
    squares = sum(
        len(scores) * scores.var() / (scores.mean() * (1 - scores.mean()) or 1) for scores in repeated
    )
    return squares / max(freedom, 1), freedom


def accuracy(results: Results, first: Group, minus: Group | None = None) -> Estimate:
    """A model's accuracy, or its paired gain, over seeds and test images. One seed borrows `seed_variance`."""
    groups = [first, minus] if minus else [first]
    seeds = shared_seeds(*groups)
    if minus and not seeds:
        return accuracy_gain(first, minus)
    correct = [group.correct(seeds) for group in groups]
    values = correct[0] - correct[1] if minus else correct[0]
    borrowed, freedom = seed_variance(results)
    if len(seeds) > 1 or not freedom:
        return over_seeds_and_images(values)
    by_seed = borrowed * sum(each.mean() * (1 - each.mean()) for each in correct)
    by_image = values.var(ddof=1) / values.size
    return Estimate.from_error(values.mean(), np.sqrt(by_seed + by_image), freedom)


def why_too_short(results: Results, group: Group) -> str:
    """Why this group's schedule cannot refute a comparison, or nothing if it can."""
    if group.epochs >= published.EPOCHS:
        return ""
    if group.epochs <= SHORT_SCHEDULE.epochs:
        return "The short schedule refutes nothing."
    mean, spread = published.SCORES[group.dataset, "resnet18"][0]
    baselines = [
        other
        for other in results.groups
        if (other.dataset, other.model, other.epochs) == (group.dataset, "resnet18", group.epochs)
        and not other.variant
    ]
    if any(100 * baseline.scores("accuracy").mean() >= mean - spread for baseline in baselines):
        return ""
    return "A schedule can refute this only once resnet18 reaches its published accuracy on it."
