"""A front end, a backbone, a data set, a model and an evaluation are each one entry."""

import re

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from neuroprior import sources
from neuroprior.fronts import FRONTS, Front, Pixels
from neuroprior.studies.two_tower import plots
from neuroprior.studies.two_tower.results import Group, variant_of
from neuroprior.vision import MODELS, TrainSettings, build_model, evaluate, load_model, train
from neuroprior.vision.architectures import Architecture
from neuroprior.vision.datasets import DATASETS
from neuroprior.vision.evaluation import EVALUATIONS


@pytest.fixture(autouse=True)
def _tables_are_put_back():
    before = [(table, dict(table)) for table in (FRONTS, MODELS, DATASETS, EVALUATIONS)]
    yield
    for table, entries in before:
        table.clear()
        table.update(entries)


def test_the_contributors_examples_work_together(tmp_path):
    page = (sources.ROOT / "book/manual/contributing.md").read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(example, {})
    chosen = {"dataset": "faces", "model": "corf4", "front": "negative", "epochs": 1, "noise_images": 0}
    record = train(TrainSettings(**chosen, image_size=8, out=str(tmp_path)))
    assert (record["classes"], record["initial_sigma"]) == (["background", "face"], None)
    assert load_model(tmp_path).towers.shallow.front(torch.zeros(1)) == 1
    assert 0.5 <= evaluate(tmp_path, on=["confidence"])["confidence"] <= 1


def test_a_model_is_what_its_entry_says_whatever_it_is_called():
    MODELS["corf_two_tower"] = Architecture("grey", 2 + 2, None)
    model = build_model("corf_two_tower")
    assert (model.corf, list(model.towers)) == (None, ["shallow"])


def test_a_setting_separates_runs_if_their_front_end_reads_it():
    FRONTS["other"] = Front(lambda k: Pixels(), settings=("k",))

    def variant(**settings):
        return variant_of({"config": TrainSettings(dataset="cifar10", k=1, beta=2, **settings).config()})

    assert variant(front="other") == {"front": "other", "k": 1}
    assert variant(front="corf", backbone="resnet18") == {"beta": 2, "k": 1}
    assert variant(model="pixel_two_tower") == {}


def test_fourteen_models_are_drawn_apart():
    MODELS.update({f"model {i}": MODELS["corf4"] for i in range(14 - len(MODELS))})
    axes = Figure().subplots()
    for name in MODELS:
        runs = {0: {"config": TrainSettings(dataset="cifar10", model=name).config()}}
        plots.over_seeds(axes, np.arange(2), np.ones((1, 2)), Group("cifar10", name, 1, {}, "", runs))
    assert len({(line.get_color(), line.get_marker()) for line in axes.lines}) == 14
