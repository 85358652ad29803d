import random

import pytest

from neuroprior.evidence.estimates import Estimate
from neuroprior.vision import figures, naming
from neuroprior.vision.groups import Group


def group(model="corf4", epochs=12, **settings):
    return Group("pictures", model, epochs, settings, "", {})


def test_a_label_names_only_what_is_unusual():
    groups = [
        group(k=1.8, rate=0.2, size=32),
        group(k=0, rate=0.2, size=32),
        group("corf6", k=1.8, rate=0.2, size=32),
        group("resnet18", epochs=50, rate=None, size=32),
    ]
    assert naming.labels(groups) == ["corf4", "corf4, k 0", "corf6", "resnet18, epochs 50, rate None"]
    assert naming.usual_settings(groups) == {"epochs": 12, "k": 1.8, "rate": 0.2}


def test_without_a_majority_every_value_is_named():
    assert naming.labels([group(front="grey"), group(front="v1")]) == ["corf4, front grey", "corf4, front v1"]


@pytest.mark.parametrize("seed", range(4))
def test_different_runs_have_different_labels_in_the_figure_too(seed):
    rng = random.Random(seed)
    names = [f"a_long_setting_{number}" for number in range(7)]
    rows = dict.fromkeys(tuple(rng.choices([None, 0, 1], [1, 3, 3], k=len(names))) for _ in range(12))
    labels = naming.labels([group(**dict(zip(names, row, strict=True))) for row in rows])
    (axes,) = figures.intervals(dict.fromkeys(labels, Estimate(1, 0, 2)), "accuracy", 0).axes
    drawn = [tick.get_text().split() for tick in axes.get_yticklabels()]
    assert len(drawn) == len(rows)
    assert drawn == [label.split() for label in labels]
