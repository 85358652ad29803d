"""A whole training run: from settings to a run folder with a record, resumable at every epoch."""

from typing import Any

import numpy as np
from scipy.stats import binomtest
from tqdm import tqdm

from neuroprior.devices import resolve_device
from neuroprior.errors import UserError
from neuroprior.evidence import runs
from neuroprior.evidence.records import Record
from neuroprior.vision.data import load_data
from neuroprior.vision.evaluation import run_evaluations
from neuroprior.vision.settings import TrainSettings
from neuroprior.vision.trained import WEIGHTS
from neuroprior.vision.trainer import Trainer


def _prepare(settings: TrainSettings) -> runs.Inputs:
    data = load_data(settings, resolve_device(settings.device))
    return runs.Inputs(settings, data, data.description)


def _optimise(trainer: Trainer, run: runs.Run) -> None:
    epochs = trainer.settings.epochs
    steps = trainer.steps_per_epoch
    first = len(trainer.history) * steps
    with tqdm(total=epochs * steps, initial=first, unit="step", smoothing=0, mininterval=2) as progress:
        while not trainer.done:
            progress.set_description(f"epoch {len(trainer.history) + 1}/{epochs}", refresh=False)
            trainer.run_epoch(progress.update)
            run.save({"classes": run.data.classes} | trainer.state_dict())
            progress.set_postfix({name: trainer.history[-1][name] for name in ("val_loss", "val_accuracy")})


def _beats_chance(trainer: Trainer) -> bool:
    """Whether the kept model beats always naming the commonest class, on the validation set at p < 0.05."""
    labels = trainer.data.val.labels.cpu().numpy()
    correct = round(trainer.history[trainer.best_epoch - 1]["val_accuracy"] * len(labels))
    chance = np.bincount(labels).max() / len(labels)
    # On a handful of images, not even a perfect score is significant.
    return correct == len(labels) or binomtest(correct, len(labels), chance, "greater").pvalue < 0.05


def _carry_out(run: runs.Run) -> dict[str, Any]:
    """Train from wherever the run stands, keep the best weights, and evaluate them."""
    settings = run.settings
    data = run.data
    trainer = Trainer(settings, data, resolve_device(settings.device))
    model = trainer.model
    layer = trainer.model.corf
    run.provenance.update(precision=trainer.precision, corf_path=layer and layer.path_for(data.train.labels))
    if run.checkpoint:
        trainer.load_state_dict(run.checkpoint)
        run.provenance["resumed_from"][-1]["epochs"] = len(trainer.history)
    elif (run.folder / WEIGHTS).exists():
        raise UserError(f"{run.folder} already holds a {WEIGHTS}; choose another folder")
    scores: dict[str, Any] = {"test": None, "noise": []}
    try:
        _optimise(trainer, run)
    except FloatingPointError:
        status = "diverged"
    else:
        status = "ok" if _beats_chance(trainer) else "chance"
        model.load_state_dict(trainer.best)
        on = ["clean", "noise"] if settings.noise_images else ["clean"]
        scores |= run_evaluations(on, model, data.test, settings, trainer.precision)
    if trainer.best:
        run.save({"classes": data.classes, "best": trainer.best}, WEIGHTS)
    return {
        "status": status,
        "classes": data.classes,
        "parameter_count": sum(weight.numel() for weight in model.parameters() if weight.requires_grad),
        "initial_sigma": layer and list(layer.initial_sigmas),
        "steps_per_epoch": trainer.steps_per_epoch,
        "best_epoch": trainer.best_epoch,
        "history": trainer.history,
    } | scores


def train(settings: TrainSettings) -> Record:
    """Train a model and return the run's record. The same call resumes a broken run, or reads a finished one."""
    with runs.open_run("train", settings, _prepare) as run:
        return run.record or run.finish(_carry_out(run))
