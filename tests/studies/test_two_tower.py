"""Grouping and verdicts, on made-up records whose answers are known."""

import numpy as np
import pytest

from neuroprior.evidence.records import read_record, record_files
from neuroprior.studies.two_tower import claims, tables
from neuroprior.studies.two_tower.results import Results
from neuroprior.vision import TrainSettings, evaluation
from neuroprior.vision.groups import over_seeds_and_images


def made_up(model, accuracy, seed=0, status="ok", images=40_000, fingerprint="a", **settings):
    correct = np.random.default_rng(seed).random(10_000) < accuracy
    return {
        "config": TrainSettings(dataset="cifar10", model=model, seed=seed, **settings).config(),
        "provenance": {
            "precision": "float32",
            "data": {"fingerprint": fingerprint, "images": {"train": images, "val": 10_000, "test": 10_000}},
        },
        "status": status,
        "initial_sigma": [1] if model == "two_tower" else None,
        "history": [{"val_accuracy": accuracy, "train_loss": 1 - accuracy}],
        "test": {"labels": [1] * 10_000, "predictions": correct.astype(int), "accuracy": correct.mean()}
        | dict.fromkeys(("precision", "recall", "macro_f1"), accuracy),
    }


def seeds(model, accuracy, **settings):
    return [made_up(model, accuracy, seed, **settings) for seed in range(3)]


def verdicts(records):
    results = Results.of(records)
    return {f.id: f.verdict for f in (*claims.table_findings(results), *claims.comparison_findings(results))}


@pytest.mark.parametrize(
    "change", [{"epochs": 5}, {"learning_rate": 0.1}, {"k": 0}, {"fingerprint": "b"}, {"status": "chance"}]
)
def test_different_runs_are_never_averaged(change):
    results = Results.of([made_up("two_tower", 0.8), made_up("two_tower", 0.1, seed=1, **change)])
    assert all(len(group.runs) == 1 for group in results.groups)


def test_seeds_are_averaged_once_whatever_does_not_affect_them():
    records = [
        made_up("resnet18", 0.8),
        made_up("resnet18", 0.8),
        made_up("resnet18", 0.7, 1, device="cpu", k=0),
    ]
    (row,) = tables.every_group(Results.of(records))
    assert (row["Seeds"], row["Macro-F1"]) == (2, "75.0 ± 7.1")


def test_each_run_is_listed_with_every_float_type_that_it_used():
    later, first = (made_up("resnet18", 1.0, seed) | {"best_epoch": 11} for seed in (1, 0))
    first["provenance"] |= {"precision": "float32"}
    later["provenance"] |= {"precision": "bfloat16", "resumed_from": [{"precision": "float32"}] * 2}
    rows = tables.every_run(Results.of([later, first, made_up("resnet18", 0.1, 2, status="chance")]))
    assert [(row["Seed"], row["Arithmetic"]) for row in rows] == [(0, "float32"), (1, "float32, bfloat16")]
    assert (rows[0]["Epoch kept"], rows[0]["Accuracy"]) == ("11 of 12", "100.0")


def test_a_short_schedule_can_support_an_accuracy_but_not_refute_it():
    assert verdicts(seeds("two_tower", 0.8))["accuracy-cifar10-two_tower"] == "inconclusive"
    assert verdicts(seeds("two_tower", 0.95))["accuracy-cifar10-two_tower"] == "reproduced"
    assert verdicts(seeds("two_tower", 0.8, epochs=2000))["accuracy-cifar10-two_tower"] == "not reproduced"


def test_a_subset_or_a_variant_decides_nothing():
    records = seeds("two_tower", 0.95, images=500) + seeds("two_tower", 0.95, max_first=True)
    assert set(verdicts(records).values()) == {"inconclusive"}


def test_the_longest_schedule_that_has_both_models_decides():
    records = seeds("two_tower", 0.85) + seeds("resnet18", 0.75) + seeds("two_tower", 0.7, epochs=50)
    assert verdicts(records)["gain-accuracy-cifar10"] == "reproduced"
    assert verdicts(records + seeds("resnet18", 0.86, epochs=50))["gain-accuracy-cifar10"] == "not reproduced"


@pytest.mark.parametrize(
    ("epochs", "baseline", "verdict"),
    [(12, 0.9, "inconclusive"), (50, 0.8, "inconclusive"), (50, 0.9, "not reproduced")],
)
def test_only_a_longer_schedule_on_which_the_baseline_is_as_published_refutes_a_gain(
    epochs, baseline, verdict
):
    records = seeds("two_tower", baseline, epochs=epochs) + seeds("resnet18", baseline, epochs=epochs)
    assert verdicts(records)["gain-accuracy-cifar10"] == verdict


def test_one_seed_borrows_the_spread_of_the_models_that_have_several():
    steady, erratic = (
        [made_up("resnet18", 0.7 + step * seed, seed) for seed in range(3)] for step in (0, 0.1)
    )
    found = [
        verdicts([made_up("two_tower", 0.95), *others])["accuracy-cifar10-two_tower"]
        for others in (steady, erratic, [])
    ]
    assert found == ["reproduced", "inconclusive", "inconclusive"]
    books = {finding.id: finding for finding in claims.table_findings(Results.load())}
    assert books["accuracy-cifar100-resnet18"].verdict == "reproduced"


def test_a_comparison_says_when_it_mixes_float_types():
    records = seeds("two_tower", 0.85) + seeds("resnet18", 0.75)
    records[0]["provenance"]["precision"] = "bfloat16"
    (gain,) = (f for f in claims.comparison_findings(Results.of(records)) if f.id == "gain-accuracy-cifar10")
    assert "mixing bfloat16 and float32" in gain.note


@pytest.mark.parametrize(
    ("others", "basis"), [((0, 1, 2), "3 seeds"), ((2, 3, 4), "one seed"), ((3, 4, 5), "no seed in common")]
)
def test_a_comparison_counts_the_seeds_that_it_pairs(others, basis):
    results = Results.of(seeds("two_tower", 0.85) + [made_up("resnet18", 0.75, seed) for seed in others])
    (gain,) = (f for f in claims.comparison_findings(results) if f.id == "gain-accuracy-cifar10")
    assert basis in gain.note


def test_speed_is_judged_on_each_curve():
    records = seeds("two_tower", 0.7) + seeds("resnet18", 0.8)
    for record in records[:3]:
        record["history"][0]["train_loss"] = 0.1
    found = verdicts(records)
    assert (found["optimises-faster"], found["optimises-faster-loss"]) == ("inconclusive", "reproduced")


def test_a_variant_is_compared_with_its_own_recipe_only():
    recipe, variant = made_up("two_tower", 1.0), made_up("two_tower", 0.8, k=0)
    unmatched = [made_up("two_tower", 0.5, k=0, epochs=5), made_up("two_tower", 0.5, k=0, fingerprint="b")]
    (row,) = tables.ablations(Results.of([made_up("resnet18", 0.6), recipe, variant, *unmatched]))
    assert row["Changes"] == "k = 0.0"
    assert row["Seeds and images"] == f"−{100 * (1 - variant['test']['accuracy']):.1f}"


def test_a_failed_variant_is_not_listed_as_a_failure_of_the_recipe():
    records = [made_up("two_tower", 0.1, status="chance", **change) for change in ({}, {"max_first": True})]
    assert [row["Changes"] for row in tables.failures(Results.of(records))] == ["", "max_first = True"]


def test_resilience_is_the_share_of_the_clean_score_that_is_kept():
    def swept(model, *accuracies):
        noise = [
            {"accuracy": accuracy, "macro_f1": accuracy**2, "images": TrainSettings().noise_images, "sd": sd}
            for sd, accuracy in zip((0, 0.1, 0.2, 0.3), accuracies, strict=True)
        ]
        return [run | {"noise": noise} for run in seeds(model, accuracies[0])]

    # two_tower is ahead of the ResNet at every level, but keeps 70% to its 80%.
    records = (
        swept("two_tower", 1, 0.8, 0.7, 0.6)
        + swept("resnet18", 0.5, 0.45, 0.4, 0.35)
        + swept("grey_two_tower", 1, 0.5, 0.5, 0.5)
        + swept("pixel_two_tower", 1, 0.9, 0.3, 0.3)
    )
    found = {f.id: f for f in claims.noise_findings(Results.of(records))}
    rival, control = found["noise-cifar10"], found["noise-control-grey"]
    assert (rival.measured.split()[0], rival.verdict) == (
        "−10.0",
        "inconclusive",
    )  # the paper's data is another
    assert (control.measured.split()[0], control.verdict) == ("+20.0", "reproduced")
    assert found["noise-f1-cifar10"].measured.split()[0] == "−15.0"
    assert found["noise-control-pixel"].verdict == "depends on reading"  # it loses at the lowest level
    assert "after seeing the curves" in control.statement


def test_the_interval_covers_the_truth_when_seeds_and_images_both_vary():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        values = rng.normal(0, 0.1, (3, 1)) + rng.normal(0, 1, 200) + rng.normal(0, 0.5, (3, 200))
        estimate = over_seeds_and_images(values)
        covered.append(estimate.low < 0 < estimate.high)
    assert 0.92 < np.mean(covered) < 0.995


def test_a_scale_that_follows_the_closed_form_of_decay_is_not_called_learned():
    run = made_up("two_tower", 0.8, epochs=1, warmup_epochs=0)
    left = np.exp(-5e-4 / (1 - 0.9) * 0.2 / 2 * 1000)  # a cosine schedule averages half its first rate
    run |= {"initial_sigma": [1, 2, 3], "steps_per_epoch": 1000, "best_epoch": 1}
    run["history"] = [{"sigma": [left, 2, 1.5 * left]}]
    assert claims.near_decay(Results.of([run]).groups[0]).tolist() == [[True, False, False]]


def test_an_ablation_is_of_corf4_and_has_exactly_its_changes():
    def layered(model, **settings):
        return made_up(model, 0.7, **settings) | {"initial_sigma": [1]}

    changes = ({}, {"k": 0}, {"k": 0, "learn_k": False})
    records = [layered(model, **change) for model in ("two_tower", "corf4") for change in changes]
    changed, recipe = Results.of(records).ablation("no_pull")
    assert changed.runs[0] is records[5]
    assert recipe.runs[0] is records[3]


def test_the_books_records_agree_with_their_own_predictions():
    records = [record for record in map(read_record, record_files()) if record["notebook"] == "train"]
    assert records
    for test in (record["test"] for record in records if record["status"] != "diverged"):
        recomputed = evaluation.metrics(np.array(test["labels"]), np.array(test["predictions"]))
        assert recomputed == pytest.approx({name: test[name] for name in recomputed})
