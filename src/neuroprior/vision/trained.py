"""Using a run once it has weights: loading its model, evaluating it, and labelling pictures."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from neuroprior.devices import choose_precision, resolve_device
from neuroprior.errors import UserError, tell
from neuroprior.evidence import runs
from neuroprior.evidence.formats import ADDED_SETTINGS
from neuroprior.evidence.provenance import provenance
from neuroprior.evidence.records import RECORD, Record, read_record, read_stored, write_record
from neuroprior.files import locked
from neuroprior.floats import full_precision
from neuroprior.vision import predictions
from neuroprior.vision.architectures import OWN
from neuroprior.vision.data import TestSet, check_depth, load_data, load_test_set
from neuroprior.vision.datasets import DATASETS
from neuroprior.vision.decoding import survey_files
from neuroprior.vision.evaluation import EVALUATIONS, run_evaluations
from neuroprior.vision.folders import find_pictures
from neuroprior.vision.models import Classifier, model_from_config
from neuroprior.vision.own_network import Build, OwnNetworkSettings
from neuroprior.vision.settings import TrainSettings

WEIGHTS = "model.pt"


def _read_weights(run_folder: Path | str) -> dict[str, Any]:
    paths = [Path(run_folder, name).expanduser() for name in (WEIGHTS, runs.CHECKPOINT)]
    contents = next((read_stored(path) for path in paths if path.exists()), {})
    if "best" not in contents:
        raise UserError(
            f"{run_folder} holds no trained {WEIGHTS} or {runs.CHECKPOINT}; a record has no weights"
        )
    if unknown := contents["config"].keys() - {*OwnNetworkSettings.model_fields, *ADDED_SETTINGS["train"]}:
        raise UserError(
            f"{run_folder} has settings from a later release ({', '.join(unknown)}); upgrade neuroprior"
        )
    return contents


def _restore(weights: dict[str, Any], build: Build | None) -> Classifier:
    if (weights["config"]["model"] == OWN) != bool(build):
        trained = (
            "one of the library's models, so leave out" if build else "your own network, so in Python pass"
        )
        raise UserError(f"this run trained {trained} build=")
    model = model_from_config(weights["config"], len(weights["classes"]), build, download=False)
    try:
        model.load_state_dict(weights["best"])
    except RuntimeError as error:
        raise UserError(
            f"the stored weights are not this network's: {' '.join(str(error).split())[:300]}"
        ) from None
    return model.eval()


def load_model(run_folder: Path | str, build: Build | None = None) -> Any:
    """A run's best model so far, on the CPU and in evaluation mode, with its `classes` and `image_size`.

    A run of your own network needs the `build` function that it was trained with, and gives that module back.

    >>> model = load_model("runs/first")
    >>> model.classes, model.image_size
    (['dark', 'light'], 32)
    """
    weights = _read_weights(run_folder)
    restored = _restore(weights, build)
    model: Any = restored.towers[OWN] if build else restored
    model.classes = weights["classes"]
    model.image_size = weights["config"]["image_size"]
    if (gain := weights["provenance"]["data"].get("gain", 1)) != 1:
        # Training brightened a camera's counts, and `load_image` does not.
        model.register_forward_pre_hook(lambda _, images: (images[0] * gain,))
    return model


def _own_test_set(folder: Path, record: Record, device: torch.device) -> TestSet:
    config = {name: value for name, value in record["config"].items() if name in ("dataset", "image_size")}
    paths = runs.stored_paths(folder)
    advice = "give the folder that holds it as data (--data)"
    if not paths and (
        config["dataset"] not in DATASETS or record["provenance"]["data"]["source"] == "class folders"
    ):
        raise UserError(f"{folder} does not say where its data is now; {advice}")
    test = load_data(TrainSettings.check(config | paths), device).test_set
    if runs.differences(record, "train", {}, test.description):
        raise UserError(
            f"the data of {folder} has changed since it was trained; to score it anyway, {advice}"
        )
    return test


def _entry_for(record: Record, description: dict[str, Any]) -> Record:
    """Where the record keeps the results on a test set: at its top, or in `other_tests`."""
    for entry in (record, *record.get("other_tests", ())):
        if entry["provenance"]["data"]["fingerprint"] == description["fingerprint"]:
            return entry
    record.setdefault("other_tests", []).append({"provenance": {"data": description}})
    return record["other_tests"][-1]


def evaluate(
    folder: Path | str,
    data: Path | str | None = None,
    on: Iterable[str] = ("clean",),
    build: Build | None = None,
) -> Record:
    """Score a finished run's weights, and add the results to its record. What the record has is not measured again.

    Args:
        folder: The run folder.
        data: A folder of class folders to score. By default, the run's own test set.
        on: The evaluations. "clean" fills the field `test`. "noise", "corruptions", "attack" and "jacobian" each
            fill the field of that name.
        build: As for `load_model`.

    Returns:
        The record or, for other data than the run's, its entry in `other_tests`, which has the same fields.

    >>> evaluate("runs/first", on=["clean"])["test"]["accuracy"]
    1.0
    """
    folder = Path(folder).expanduser()
    names = [on] if isinstance(on, str) else list(on)
    if unknown := set(names) - set(EVALUATIONS):
        raise UserError(
            f"no evaluation {', '.join(sorted(unknown))}; the evaluations are {', '.join(EVALUATIONS)}"
        )
    if not (folder / RECORD).exists():
        raise UserError(f"{folder} holds no finished run")
    with locked(folder):
        record = read_record(folder / RECORD)
        if data is None and all(record.get(EVALUATIONS[name].field) for name in names):
            return record
        weights = _read_weights(folder)
        model = _restore(weights, build)
        device = resolve_device("auto")
        test = (
            _own_test_set(folder, record, device)
            if data is None
            else load_test_set(Path(data).expanduser(), weights, device)
        )
        settings = TrainSettings.model_construct(**record["config"])
        precision = choose_precision(settings.precision, device)
        for name in names:  # each is saved as it ends, since one can take an hour
            entry = _entry_for(record, test.description)
            if entry.get(EVALUATIONS[name].field):
                continue
            entry |= run_evaluations([name], model.to(device), test.images, settings, precision)
            if name == "clean":
                suffix = "" if entry is record else f"-{test.description['fingerprint'][:8]}"
                predictions.keep(folder, entry["test"], test, weights["classes"], suffix)
            made_with = provenance("auto") | {"precision": precision}
            entry["provenance"].setdefault("evaluations", {})[name] = made_with
            record = write_record(folder, record)
        return _entry_for(record, test.description)


def _files_in(pictures: Iterable[Path | str]) -> list[Path]:
    notes: list[str] = []
    files = []
    for path in (Path(picture).expanduser() for picture in pictures):
        files += (
            [file for found in find_pictures(path, notes).values() for file in found]
            if path.is_dir()
            else [path]
        )
    tell(notes)
    if not files:
        raise UserError("there are no pictures to label")
    return list(dict.fromkeys(files))


def predict(
    folder: Path | str, pictures: Path | str | Iterable[Path | str], build: Build | None = None
) -> list[dict[str, Any]]:
    """Label pictures with a run's model.

    Args:
        folder: The run folder.
        pictures: Files, or folders to search.
        build: As for `load_model`.

    Returns:
        For each picture its `file`, the likeliest `label`, and the `probability` that the model gives that label.

    >>> predict("runs/first", "picture.jpg")[0]["label"]
    'dark'
    """
    files = _files_in([pictures] if isinstance(pictures, str | Path) else pictures)
    weights = _read_weights(folder)
    device = resolve_device("auto")
    model: nn.Module = _restore(weights, build).to(device)
    settings = TrainSettings.model_construct(**weights["config"])
    gain = weights["provenance"]["data"].get("gain", 1)
    rows = []
    for first in range(0, len(files), 20 * settings.scoring_batch):  # a part at a time bounds the memory
        part = files[first : first + 20 * settings.scoring_batch]
        surveys = zip(part, survey_files(part, settings.size), strict=True)
        while batch := list(islice(surveys, settings.scoring_batch)):
            for path, survey in batch:
                check_depth(path, survey, gain)
            pixels = torch.from_numpy(np.array([survey.square for _, survey in batch])).to(device)
            with torch.no_grad(), full_precision():
                chances, labels = model(pixels.permute(0, 3, 1, 2) * (gain / 255)).softmax(1).max(1)
            for (path, _), label, chance in zip(batch, labels.tolist(), chances.tolist(), strict=True):
                rows.append(
                    {"file": str(path), "label": weights["classes"][label], "probability": round(chance, 6)}
                )
    return rows
