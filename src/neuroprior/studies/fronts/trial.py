"""Training and scoring several front ends in one process, so that they share the work of preparing pictures."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from torch.optim.swa_utils import update_bn
from tqdm import tqdm

from neuroprior.devices import resolve_device
from neuroprior.errors import UserError
from neuroprior.evidence import runs
from neuroprior.evidence.records import Record
from neuroprior.floats import full_precision
from neuroprior.studies.fronts.settings import TrialSettings
from neuroprior.studies.recording import Remember, record_study
from neuroprior.vision import robustness
from neuroprior.vision.batches import fixed_sample, in_order
from neuroprior.vision.corruptions import CORRUPTIONS
from neuroprior.vision.data import Data, load_data
from neuroprior.vision.evaluation import run_evaluations
from neuroprior.vision.groups import as_hex
from neuroprior.vision.trainer import Trainer

NOTEBOOK = "fronts_trial"


def _by_corruption(correct: dict[tuple[str, int], np.ndarray]) -> dict[str, str]:
    """For each corruption, which pictures were right, from the mildest severity's to the worst's."""
    levels = sorted(correct)
    return {
        name: as_hex(np.concatenate([correct[level] for level in levels if level[0] == name]))
        for name in CORRUPTIONS
    }


def train_and_score(name: str, settings: TrialSettings, data: Data, spoilt: list) -> dict[str, Any]:
    """Train one front end's network, and score its last weights."""
    started = time.perf_counter()
    training = settings.training(name)
    trainer = Trainer(training, data, resolve_device(settings.device))
    try:
        for _ in range(settings.epochs):
            trainer.run_epoch()
    except FloatingPointError as error:
        raise UserError(f"the front end {name} diverged: {error}") from None
    # Batch normalisation's running statistics lag the weights, and more so behind a front end with small outputs.
    seen = fixed_sample(data.train, 1000)
    update_bn(seen.batches(in_order(len(seen), 250)), trainer.model)
    right = (trainer.logits(data.test).argmax(1) == data.test.labels).cpu().numpy()
    scores = {"name": name, "images": len(right), "correct": as_hex(right)}
    if spoilt:
        with full_precision():
            scores["corrupted"] = _by_corruption(robustness.correct_under(trainer.model.eval(), spoilt))
    others = [evaluation for evaluation in settings.on if evaluation != "corruptions"]
    scores |= run_evaluations(others, trainer.model, data.test, training, "float32")
    return scores | {"seconds": round(time.perf_counter() - started, 1)}


def _compare(settings: TrialSettings, remember: Remember, data: Data) -> dict[str, Any]:
    # No epoch is chosen by validation, so a few pictures are enough to notice a divergence.
    data = replace(data, test=getattr(data, settings.scored_on), val=fixed_sample(data.val, 10))
    sample = fixed_sample(data.test, robustness.CORRUPTION_IMAGES)
    spoilt = list(robustness.spoilt_batches(sample, in_turn=True)) if "corruptions" in settings.on else []
    names = tqdm(settings.fronts, "front ends", delay=2)
    return {"fronts": [remember(name, train_and_score, name, settings, data, spoilt) for name in names]}


def _prepare(settings: TrialSettings) -> runs.Inputs:
    data = load_data(settings.training(), resolve_device(settings.device))
    return runs.Inputs(settings, data, data.description)


def run_trial(settings: TrialSettings) -> Record:
    """The trial's record. A repeat continues after the last finished front end."""
    return record_study(NOTEBOOK, settings, _compare, _prepare)
