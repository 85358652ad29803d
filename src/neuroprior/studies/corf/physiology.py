"""Two measurements that physiologists have made on macaque V1, and the same on model cells."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from neuroprior.fronts import V1Block
from neuroprior.studies.corf import neuron, stimuli


class Histogram(NamedTuple):
    """How many recorded cells fell between each pair of edges."""

    edges: np.ndarray
    counts: tuple[int, ...]


FREQUENCY_RATIOS = Histogram(np.linspace(0, 100, 11), (0, 0, 0, 6, 5, 10, 7, 2, 0, 0))
"""Simple cells of Schiller et al. (1976)."""
SUPPRESSION = Histogram(np.linspace(0, 2, 11), (66, 44, 38, 23, 16, 3, 0, 0, 0, 0))
"""Cells of Cavanaugh et al. (2002)."""


def frequency_ratio(tuning: np.ndarray) -> float:
    """100 × the lower over the upper frequency at which a curve falls to 0.707 of its peak. NaN if it never does."""
    fine = np.geomspace(neuron.FREQUENCIES[0], neuron.FREQUENCIES[-1], 2000)
    curve = np.interp(fine, neuron.FREQUENCIES, tuning)
    stretches, _ = ndimage.label(curve >= curve.max() / np.sqrt(2))
    band = fine[stretches == stretches[curve.argmax()]]
    return 100 * band[0] / band[-1] if fine[0] < band[0] and band[-1] < fine[-1] else np.nan


def suppression_index(cell: neuron.Neuron, frequency: float) -> float:
    """The share of its best response to a patch of grating that a cell loses when the patch grows to its largest."""
    grating = stimuli.grating(neuron.SIZE, frequency) - 0.5
    steps = torch.arange(neuron.SIZE) - neuron.SIZE // 2
    distance = torch.hypot(steps[:, None].double(), steps.double())
    responses = [
        cell(0.5 + grating * (distance <= radius)) for radius in np.geomspace(1, neuron.SIZE / 2, 25)
    ]
    return 1 - responses[-1] / max(responses) if max(responses) > 0 else np.nan


def v1_neuron(**priors: bool) -> neuron.Neuron:
    """The vertical cell of `V1Block` that prefers a wavelength of 8 pixels."""
    block = V1Block(**priors)

    @torch.no_grad()
    def respond(stimulus: Tensor) -> float:
        centre = len(stimulus) // 2
        return block(stimulus.float().expand(1, 3, -1, -1))[0, 4, centre, centre].item()

    return respond


def measure(cell: neuron.Neuron) -> tuple[float, float]:
    """A cell's frequency ratio and suppression index."""
    tuning = neuron.frequency_tuning(cell)
    if not tuning.any():
        return np.nan, np.nan
    return frequency_ratio(tuning), suppression_index(cell, neuron.preferred_frequency(tuning))
