"""The optimisation of section V-B, an epoch at a time."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from neuroprior.devices import autocast, choose_precision
from neuroprior.vision.batches import shuffled
from neuroprior.vision.data import Data
from neuroprior.vision.evaluation import logits_of
from neuroprior.vision.models import model_from_config
from neuroprior.vision.settings import TrainSettings


def rate_factor(step: int, warmup_steps: int, total_steps: int) -> float:
    """The learning rate as a share of its peak: a linear rise, then half a cosine down to zero."""
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    return (1 + math.cos(math.pi * (step - warmup_steps) / (total_steps - warmup_steps))) / 2


class Trainer:
    """A model, its optimiser and its history.

    Each epoch's randomness follows from the seed and the epoch's number, so `state_dict` is all that a
    resumed run needs to equal an unbroken one.
    """

    def __init__(self, settings: TrainSettings, data: Data, device: torch.device) -> None:
        self.settings = settings
        self.data = data
        self.device = device
        self.precision = choose_precision(settings.precision, device)
        self.model = model_from_config(settings.config(), len(data.classes))
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        groups = self.model.parameter_groups(settings.config())
        self.optimiser = torch.optim.SGD(
            groups, settings.learning_rate, settings.momentum, weight_decay=settings.weight_decay, fused=True
        )
        self.steps_per_epoch = max(1, len(data.train) // settings.batch_size)
        self.history: list[dict[str, Any]] = []
        self.best: dict[str, Any] = {}

    @property
    def best_epoch(self) -> int:
        """The epoch with the lowest validation loss, counting from 1, or 0 before the first."""
        return min(self.history, key=lambda row: row["val_loss"])["epoch"] if self.history else 0

    @property
    def done(self) -> bool:
        """Whether the schedule, or the patience, has run out."""
        epochs = len(self.history)
        return epochs >= self.settings.epochs or epochs - self.best_epoch >= self.settings.patience

    def _step(self, images: Tensor, labels: Tensor, rate: float) -> Tensor:
        """One step of SGD. Returns the loss and the accuracy without waiting for the device."""
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        with autocast(self.device, self.precision):
            logits = self.model(images.contiguous(memory_format=torch.channels_last))
            loss = cross_entropy(logits, labels)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return torch.stack([loss.detach(), (logits.argmax(1) == labels).float().mean()])

    def _validate(self) -> dict[str, float]:
        with autocast(self.device, self.precision):
            logits = logits_of(self.model, self.data.val, self.settings.batch_size)
        labels = self.data.val.labels
        accuracy = (logits.argmax(1) == labels).double().mean()
        return {"val_loss": cross_entropy(logits, labels).item(), "val_accuracy": accuracy.item()}

    def run_epoch(self, after_step: Callable[[], object] = lambda: None) -> None:
        """Train and validate once more. Raises `FloatingPointError` if the loss is no longer finite."""
        started = time.perf_counter()
        settings = self.settings
        steps = self.steps_per_epoch
        epoch = len(self.history) + 1
        rng = np.random.default_rng([settings.seed, epoch])
        order = shuffled(len(self.data.train), settings.batch_size, rng)
        totals = torch.zeros(2, device=self.device)
        self.model.train()
        for step, batch in enumerate(
            self.data.train.batches(order, rng, settings.flips), (epoch - 1) * steps
        ):
            rate = settings.learning_rate * rate_factor(
                step, settings.warmup_epochs * steps, settings.epochs * steps
            )
            totals += self._step(*batch, rate)
            after_step()
        loss, accuracy = (totals / steps).tolist()
        row = {"epoch": epoch, "train_loss": loss, "train_accuracy": accuracy} | self._validate()
        if not math.isfinite(loss + row["val_loss"]):
            raise FloatingPointError(f"the loss is not finite in epoch {epoch}")
        row |= {"learning_rate": rate, "seconds": round(time.perf_counter() - started, 3)}
        self.history.append(row | self.model.log())
        if self.best_epoch == epoch:
            self.best = deepcopy(self.model.state_dict())

    def state_dict(self) -> dict[str, Any]:
        """Everything that changes as the run goes."""
        weights = self.model.state_dict()
        optimiser = self.optimiser.state_dict()
        return {"model": weights, "optimiser": optimiser, "history": self.history, "best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Continue from a `state_dict`."""
        self.model.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.history = state["history"]
        self.best = state["best"]
