"""Rows of the two-tower chapters' tables."""

from collections.abc import Iterable, Iterator
from itertools import starmap

import numpy as np

from neuroprior.evidence.claims import NOT_RUN
from neuroprior.evidence.records import Record
from neuroprior.studies.two_tower import intervals
from neuroprior.studies.two_tower.published import METRICS, SCORES, TITLES
from neuroprior.studies.two_tower.results import Group, Results, variant_of
from neuroprior.vision.datasets import DATASETS
from neuroprior.vision.groups import gain_over_images, shared_seeds
from neuroprior.vision.schedule import schedule_for

Row = dict[str, object]


def mean_and_spread(fractions: np.ndarray) -> str:
    """Percent, with the standard deviation over seeds if there are several."""
    percent = 100 * fractions
    return f"{percent.mean():.1f}" + (f" ± {percent.std(ddof=1):.1f}" if len(percent) > 1 else "")


def _ours(group: Group) -> Row:
    scores = {title: mean_and_spread(group.scores(name)) for name, title in METRICS.items()}
    return {"Epochs": group.epochs, "Seeds": len(group.runs), **scores}


def against_published(results: Results, *models: str) -> list[Row]:
    """Each published row with ours under it, on a schedule that the models share if there is one."""
    rows: list[Row] = []
    for dataset, title in TITLES.items():
        together = {group.model: [group] for group in results.longest(dataset, *models)}
        for model in models:
            theirs = dict(
                zip(METRICS.values(), starmap("{} ± {}".format, SCORES[dataset, model]), strict=True)
            )
            rows.append(
                {"Data": title, "Model": model, "From": "paper", "Epochs": "≤ 2000", "Seeds": 5} | theirs
            )
            groups = together.get(model) or results.longest(dataset, model)
            rows.append(
                {
                    "Data": title,
                    "Model": model,
                    "From": "ours",
                    **(_ours(groups[0]) if groups else {"Accuracy": NOT_RUN}),
                }
            )
    return rows


def _changes(variant: Row) -> list[str]:
    return [f"{name} = {value}" for name, value in variant.items()]


def describe(group: Group) -> str:
    """How a group departs from the paper's recipe on the full data."""
    variant = group.variant
    if images := variant.get("train_images"):  # a subset brings its own schedule, which is no further change
        usual = schedule_for(images, group.settings["pretrained"], None, "adamw")._asdict()
        variant = {name: value for name, value in variant.items() if value != usual.get(name)}
    return ", ".join(_changes(variant) + ([] if group.is_full else [f"data {group.fingerprint[:8]}"]))


def label(group: Group) -> str:
    """The model, followed by any departures."""
    return ", ".join(filter(None, [group.model, describe(group)]))


def _in_order(results: Results) -> list[Group]:
    return sorted(results.groups, key=lambda g: (g.dataset, g.model, -g.epochs, describe(g)))


def every_group(results: Results) -> list[Row]:
    """One row for each set of runs that share their settings."""
    return [{"Data": g.dataset, "Model": label(g), **_ours(g)} for g in _in_order(results)]


def arithmetic(run: Record) -> str:
    """The float types that a run was trained in."""
    stages = [*run["provenance"].get("resumed_from", []), run["provenance"]]
    return ", ".join(dict.fromkeys(stage["precision"] for stage in stages))


def every_run(results: Results) -> list[Row]:
    """One row for each run that is in an average, with the float types that it was trained in."""
    return [
        {
            "Data": group.dataset,
            "Model": label(group),
            "Seed": seed,
            "Arithmetic": arithmetic(run),
            "Epoch kept": f"{run['best_epoch']} of {group.epochs}",
            "Accuracy": f"{100 * run['test']['accuracy']:.1f}",
        }
        for group in _in_order(results)
        for seed, run in sorted(group.runs.items())
    ]


def failures(results: Results) -> list[Row]:
    """The runs that are in no average, and why."""
    reasons = {"diverged": "the loss diverged", "chance": "no better than chance"}
    return [
        {name.title(): run["config"][name] for name in ("dataset", "model", "epochs", "seed")}
        | {"Changes": ", ".join(_changes(variant_of(run))), "Outcome": reasons[run["status"]]}
        for run in results.failed
    ]


def float_types(*groups: Group) -> list[str]:
    """Every float type among the runs that a comparison pairs or, if it pairs none, among all of them."""
    seeds = shared_seeds(*groups)
    runs = [group.runs[seed] for group in groups for seed in seeds or group.runs]
    return sorted({kind for run in runs for kind in arithmetic(run).split(", ")})


def _difference(results: Results, first: Group, second: Group) -> Row:
    return {
        "Seeds and images": f"{intervals.accuracy(results, first, second) * 100:+.1f}",
        "Images alone": f"{gain_over_images(first, second) * 100:+.1f}",
        "Epochs": first.epochs,
        "Seeds": len(shared_seeds(first, second)),
        "Arithmetic": " and ".join(float_types(first, second)),
    }


def contrasts(results: Results, pairs: dict[str, tuple[str, str]]) -> Iterator[Row]:
    """Paired differences in accuracy, in points, for each question and data set."""
    for dataset in ("cifar10", "cifar100"):
        for question, models in pairs.items():
            row: Row = {"Data": TITLES[dataset], "Question": question, "Contrast": " − ".join(models)}
            if not (groups := results.longest(dataset, *models)):
                yield row | {"Seeds and images": NOT_RUN}
                continue
            yield row | _difference(results, *groups)


def ablations(results: Results) -> list[Row]:
    """What each change of settings does to accuracy, in points."""
    return [
        {"Data": group.dataset, "Model": group.model, "Changes": describe(group)}
        | _difference(results, group, recipe)
        for group, recipe in results.variants()
    ]


def missing_commands(results: Results, *models: str, datasets: Iterable[str] = TITLES) -> list[str]:
    """The command for each cell that has no record."""
    return [
        f"neuroprior run train -p dataset {dataset} -p model {model}"
        + " -p data_dir FOLDER" * (DATASETS[dataset].data_dir == "required")
        for dataset in datasets
        for model in models
        if not results.longest(dataset, model)
    ]
