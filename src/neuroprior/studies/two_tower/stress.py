"""How the kept weights stand up to noise, corruptions and an attack."""

from collections.abc import Callable

import numpy as np

from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.records import Record
from neuroprior.studies.two_tower import measures, tables
from neuroprior.studies.two_tower.results import Group, Results


def _attacked(epsilon: int) -> Callable[[Record], list[dict]]:
    return lambda run: [row for row in run.get("attack", ()) if row["epsilon"] == epsilon]


TESTS: dict[str, Callable[[Record], list[dict]]] = {
    "Noise": lambda run: run["noise"][1:],
    "Corruptions": lambda run: run.get("corruptions", []),
    "Attack, ε = 1": _attacked(1),
    "Attack, ε = 2": _attacked(2),
}
"""The rows of a record that each test averages."""


def _accuracies(run: Record) -> dict[str, Estimate]:
    """In percent, with intervals over the test images. A test that the run has not met is left out."""
    right = {"Clean": measures.ACCURACY.values(run)}
    right |= {name: measures.correct(rows) for name, pick in TESTS.items() if (rows := pick(run))}
    return {name: _mean_share(values) * 100 for name, values in right.items()}


def _mean_share(values: np.ndarray) -> Estimate:
    """Wilson's interval where each image is right or wrong, as that still holds when none is right."""
    is_binary = np.isin(values, (0, 1)).all()
    return Estimate.proportion(values.mean(), len(values)) if is_binary else Estimate.mean_of(values)


def evaluated(results: Results) -> dict[tuple[str, str], dict[str, Estimate]]:
    """By budget and model: the accuracies of the first seed that has met corruptions or an attack."""
    found = {}
    for budget in results.budgets:
        changed: list[Group] = [variant for variant, recipe in results.variants() if recipe in budget.groups]
        for group in budget.groups + changed:
            runs = [
                run for _, run in sorted(group.runs.items()) if run.get("corruptions") or run.get("attack")
            ]
            if runs:
                found[budget.title, tables.label(group)] = _accuracies(runs[0])
    return found


def lead(test: str, first: Group, second: Group) -> Estimate:
    """In points, between the first runs of two groups. It is paired by test image, and leaves out the seeds."""
    ours, theirs = (measures.correct(TESTS[test](group.first)) for group in (first, second))
    return Estimate.mean_of(ours - theirs) * 100
