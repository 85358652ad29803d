"""What stored files hold, and the one step that brings an older one up to date as it is read.

Records, checkpoints and weights all name their `format`, `notebook`, `config` and `provenance`.
"""

from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from neuroprior.errors import UserError

FORMAT = 1

ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "train": dict.fromkeys(("front", "backbone", "train_images", "sigmas"))
    | dict.fromkeys(("oriented", "divisive", "bounded"), True)
    | {
        "pretrained": False,
        "recalibrate": False,
        "optimiser": "sgd",
        "compile": False,
        "smallest_crop": 0.08,
    },
}
"""By notebook, the settings that older files lack, each with the value that describes how those were made."""

FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    "train": {"epochs": 12, "batch_size": 128, "learning_rate": 0.2, "momentum": 0.9, "warmup_epochs": 1},
}
"""By notebook, the defaults that have changed. Older run folders were named by how they differed from these."""

# A shape is a type, [shape] for a list, (shape, None) for one that may be null, or a dict of shapes.
# A name that ends in ? may be absent, and fields that are not named may hold anything.
_MADE_WITH = {"commit?": str | None, "time?": str, "hardware?": dict, "data?": {"fingerprint": str}}
_HEADER = {"format": int, "notebook": str, "config": dict, "provenance": _MADE_WITH}
_METRICS = dict.fromkeys(("accuracy", "precision", "recall", "macro_f1"), float)
_EPOCH = dict.fromkeys(("train_loss", "train_accuracy", "val_loss", "val_accuracy", "seconds"), float)
_TEST = _METRICS | {"labels": [int], "predictions": [int]}
_NOISE = _METRICS | {"sd": float, "fraction": float, "images": int, "correct": str}
_CORRUPTED = {"corruption": str, "severity": int, "images": int, "accuracy": float, "correct": str}
_ATTACKED = {"epsilon": float, "images": int, "accuracy": float, "gradient_accuracy": float, "correct": str}
_ROBUSTNESS = {"corruptions?": [_CORRUPTED], "attack?": [_ATTACKED], "jacobian?": [float]}
_TRAIN = (
    {
        "config": dict.fromkeys(("dataset", "model"), str)
        | dict.fromkeys(("epochs", "seed", "image_size", "batch_size", "warmup_epochs", "noise_images"), int)
        | dict.fromkeys(("learning_rate", "momentum", "weight_decay", "k", "beta", "floor"), float)
        | dict.fromkeys(("flip", "learn_k", "decay_corf", "max_first", "normalise"), bool),
        "provenance": _MADE_WITH | {"precision": str, "data": {"fingerprint": str, "images": dict[str, int]}},
        "status": Literal["ok", "chance", "diverged"],
        "classes": [str],
        "initial_sigma": ([float], None),
        "history": [_EPOCH | {"epoch": int, "sigma": ([float], None), "k": float | None}],
        "test": (_TEST, None),
        "noise": [_NOISE],
        "other_tests?": [{"provenance": _MADE_WITH, "test?": _TEST, "noise?": [_NOISE]} | _ROBUSTNESS],
    }
    | _ROBUSTNESS
    | dict.fromkeys(("parameter_count", "steps_per_epoch", "best_epoch"), int)
)
_FIT: dict = {"readout": str, "loss": float | None, "error": float | None, "curve?": (dict[str, list], None)}
_FIT |= {"seed?": int, "gains?": [float], "by_gain?": list[float | None]}
_METHOD = {"method": str, "sigma": float, "high": float, "tuning_f": [[float]], "counts": [[[int]]]}
_PERSON = {"lead": float, "lead_error": float, "fits": dict[str, dict[str, float]], "psychometric": dict}
_POPULATION = {
    "neurons": int,
    "tuning_width": float,
    "gains": [float],
    "category_widths": [float],
    "seed": int,
}
_PATH = {
    "path": str,
    "ok": bool,
    "errors?": dict[str, float],
    "seconds?": {"step": [float], "image": [float]},
}
_TIMED_EPOCH = {"compile": bool, "precision": str, "steps_timed": int, "seconds": float}
_RESULTS: dict[str, dict[str, Any]] = {
    "train": _TRAIN,
    "corf_benchmark": {"scales": [float], "thresholds": [float], "images": [str], "methods": [_METHOD]},
    "population_fits": {"config": _POPULATION, "optima": [_FIT], "corrected": [_FIT], "faithful": [_FIT]},
    "population_gains": {"config": _POPULATION, "test_gains": [float], "adam": [_FIT], "optima": [_FIT]},
    "population_emergence": {"config": _POPULATION, "runs": [_FIT | {"condition": str}], "quad": _FIT},
    "population_spread": {"config": _POPULATION, "runs": [_FIT]},
    "population_lesions": {"config": _POPULATION, "runs": [_FIT]},
    "population_division": {
        "config": _POPULATION,
        "test_gains": [float],
        "rates": dict[str, float],
        "analytic": _FIT,
    }
    | {name: [_FIT] for name in ("all_gains", "low_gains", "labels", "lesions", "few_trials", "long")},
    "population_behaviour": {"bins": [float], "people": [_PERSON]},
    "stability_readings": {
        "readings": [
            {
                "standardise": str,
                "gain": float,
                "noise": str,
                "depth": int | None,
                "estimates": dict[str, list[float | None]],
            }
        ]
    },
    "fronts_trial": {
        "config": {"dataset": str, "train_images": int | None, "epochs": int, "seed": int},
        "fronts": [
            {"name": str, "images": int, "correct": str, "seconds": float}
            | {"corrupted?": dict[str, str], "attack?": [_ATTACKED], "jacobian?": [float]}
        ],
    },
    "check": {"auto": str, "resnet": [float], "paths": [_PATH], "epochs": [_TIMED_EPOCH]},
    "performance": dict.fromkeys(("rivals", "threads", "qdn", "jacobians"), dict[str, list[float]])
    | dict.fromkeys(("floor", "contours?", "fits", "probe"), dict[str, float])
    | {"scaling": [{"seconds": [float]}], "memory": [dict[str, float]], "step": {"seconds": dict}},
}


def _as_type(shape: Any) -> Any:
    if isinstance(shape, list):
        return list[_as_type(shape[0])]  # type: ignore[misc]
    if isinstance(shape, tuple):
        return _as_type(shape[0]) | None
    if not isinstance(shape, dict):
        return shape
    fields: dict[str, Any] = {
        name.rstrip("?"): (_as_type(kind), None if name.endswith("?") else ...)
        for name, kind in shape.items()
    }
    return create_model("object", __config__=ConfigDict(strict=True), **fields)


@cache
def _schema(notebook: str | None) -> type[BaseModel]:
    return _as_type(_HEADER | _RESULTS.get(notebook or "", {}))


def check_fields(stored: Any, path: Path, notebook: str | None = None) -> None:
    """Refuse a file whose header, or whose results as `notebook` writes them, lack a field or have a wrong type."""
    try:
        _schema(notebook).model_validate(stored)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "top level"
        raise UserError(f"{path} is damaged, or not from neuroprior ({place}: {problem['msg']})") from None


def upgrade(stored: Any, path: Path) -> dict[str, Any]:
    """The contents of the file at `path`, as this release would have written them."""
    match stored:
        case {"format": int(found)} if found > FORMAT:
            raise UserError(f"{path} has format {found}, and this release reads {FORMAT}; upgrade neuroprior")
        case {"best": _}:  # the first weights and checkpoints did not name their notebook
            stored = {"notebook": "train"} | stored
        case {"run": {"notebook": notebook, "data fingerprint": fingerprint, **config}, "steps": steps}:
            made_with = {"data": {"fingerprint": fingerprint}} if fingerprint else {}
            stored = {
                "format": 1,
                "notebook": notebook,
                "config": config,
                "provenance": made_with,
                "steps": steps,
            }
    check_fields(stored, path)
    return stored | {"config": ADDED_SETTINGS.get(stored["notebook"], {}) | stored["config"]}
