"""A whole training run: from settings to a run folder with a record, resumable at every epoch."""

import time
from typing import Any

import numpy as np
import torch
from scipy.stats import permutation_test
from tqdm import tqdm

from neuroprior.devices import resolve_device
from neuroprior.errors import UserError
from neuroprior.evidence import runs
from neuroprior.evidence.records import Record
from neuroprior.vision import predictions
from neuroprior.vision.data import load_data
from neuroprior.vision.evaluation import run_evaluations
from neuroprior.vision.own_network import Build, for_own_network
from neuroprior.vision.rehearsal import explaining_memory_errors, rehearse
from neuroprior.vision.settings import TrainSettings
from neuroprior.vision.trained import WEIGHTS
from neuroprior.vision.trainer import Trainer

GPU_CHECKPOINT_SECONDS = 30
"""A GPU can finish an epoch sooner than a disk takes its checkpoint."""


def _prepare(settings: TrainSettings) -> runs.Inputs:
    data = load_data(settings, resolve_device(settings.device))
    completed = settings.model_copy(update=settings.schedule(len(data.train))._asdict())
    return runs.Inputs(completed, data, data.description)


def _optimise(trainer: Trainer, run: runs.Run, about_data: dict[str, Any]) -> None:
    epochs = trainer.schedule.epochs
    steps = trainer.steps_per_epoch
    first = len(trainer.history) * steps
    saved = time.monotonic()
    with tqdm(total=epochs * steps, initial=first, unit="step", smoothing=0, mininterval=2) as progress:
        while not trainer.done:
            progress.set_description(f"epoch {len(trainer.history) + 1}/{epochs}", refresh=False)
            trainer.run_epoch(progress.update)
            if (
                trainer.device.type == "cpu"
                or trainer.done
                or time.monotonic() - saved > GPU_CHECKPOINT_SECONDS
            ):
                run.save(about_data | trainer.state_dict())
                saved = time.monotonic()
            progress.set_postfix({name: trainer.history[-1][name] for name in ("val_loss", "val_accuracy")})


def beats_chance(labels: np.ndarray, answers: np.ndarray) -> bool:
    """Whether answers match the labels more often than the same answers shuffled, at p < 0.01.

    Shuffling leaves a constant answer as good as it was, however common its class is.
    """
    if np.array_equal(labels, answers):  # on a handful of images, not even a perfect score is significant
        return len(set(labels)) > 1

    def accuracy(shuffled: np.ndarray, axis: int) -> np.ndarray:
        return (shuffled == labels).mean(axis)

    options: Any = {"permutation_type": "pairings", "alternative": "greater", "n_resamples": 999, "batch": 50}
    return permutation_test([answers], accuracy, random_state=0, **options).pvalue < 0.01


def _status(trainer: Trainer, test: dict[str, Any]) -> str:
    """Judged on the validation and test images together, as a small data set has too few of either."""
    if len(set(test["predictions"])) == 1 < len(set(test["labels"])):
        return "chance"
    others = [trainer.data.val]
    if len({*test["labels"], *trainer.data.val.labels.tolist()}) == 1:
        others.append(trainer.data.train)  # one class cannot tell learning from a constant answer
    labels = np.concatenate([test["labels"], *(images.labels.cpu() for images in others)])
    answers = np.concatenate(
        [test["predictions"], *(trainer.logits(images).argmax(1).cpu() for images in others)]
    )
    return "ok" if beats_chance(labels, answers) else "chance"


def _carry_out(run: runs.Run, build: Build | None) -> dict[str, Any]:
    """Train from wherever the run stands, keep the best weights, and evaluate them."""
    data = run.data
    for name in () if run.checkpoint else (WEIGHTS, *predictions.FILES):
        if (run.folder / name).exists():
            raise UserError(f"{run.folder} already holds a {name}; choose another folder")
    trainer = Trainer(run.settings, data, resolve_device(run.settings.device), build, run.checkpoint)
    model = trainer.model
    image, _ = next(data.train.batches([np.arange(1)]))
    rehearse(
        model, image, len(data.classes), min(trainer.schedule.batch_size, len(data.train)), trainer.precision
    )
    run.provenance.update(precision=trainer.precision, corf_path=model.corf and model.corf.path_for(image))
    if run.checkpoint:
        run.provenance["resumed_from"][-1]["epochs"] = len(trainer.history)
    about_data = {"classes": data.classes, "seen": data.seen}
    scores: dict[str, Any] = {"test": None, "noise": []}
    try:
        _optimise(trainer, run, about_data)
    except FloatingPointError:
        status = "diverged"
    else:
        model.load_state_dict(trainer.best)
        on = ["clean", "noise"] if run.settings.noise_images else ["clean"]
        scores |= run_evaluations(on, model, data.test, run.settings, trainer.precision)
        predictions.keep(run.folder, scores["test"], data.test_set, data.classes)
        status = _status(trainer, scores["test"])
    if trainer.best:
        run.save(about_data | {"best": trainer.best}, WEIGHTS)
    return {
        "status": status,
        "classes": data.classes,
        "parameter_count": sum(weight.numel() for weight in model.parameters() if weight.requires_grad),
        "initial_sigma": model.corf and list(model.corf.initial_sigmas),
        "steps_per_epoch": trainer.steps_per_epoch,
        "best_epoch": trainer.best_epoch,
        "history": trainer.history,
    } | scores


def train(settings: TrainSettings, build: Build | None = None) -> Record:
    """Train a model and return the run's record. The same call resumes a broken run, or reads a finished one.

    Args:
        settings: The data, the model and the schedule.
        build: For a network of your own: a function from the number of classes to a new module, which takes
            RGB images in [0, 1] and returns logits.

    >>> settings = TrainSettings(dataset="my/pictures", model="single", backbone="small")
    >>> train(settings)["status"]
    'ok'
    """
    if build:
        settings = for_own_network(settings, build)
    with (
        torch.random.fork_rng(range(torch.cuda.device_count())),
        explaining_memory_errors(),
        runs.open_run("train", settings, _prepare) as run,
    ):
        return run.record or run.finish(_carry_out(run, build))
