"""Exact Poisson counts by inversion. Most rates in a population are tiny, where this beats a general sampler."""

import numpy as np

from neuroprior.corf.kernels.compiling import entry_point

MAX_RATE = 500.0  # the chance of no spike is still a normal float64
BLOCK = 64


@entry_point
def _invert(rates: np.ndarray, chances: np.ndarray, uniforms: np.ndarray, counts: np.ndarray) -> None:
    """Take the chances of 0, 1, 2, ... spikes off each uniform until it is used up. A block walks in step."""
    for first in range(0, len(rates), BLOCK):
        part = slice(first, first + BLOCK)
        rate = rates[part]
        chance = chances[part]
        left = uniforms[part]
        count = counts[part]
        spikes = 0
        walking = 1
        while walking:
            spikes = spikes + 1
            walking = 0
            inverse = 1 / spikes
            for i in range(len(rate)):
                rest = left[i] - chance[i]
                # The second test ends the walk if rounding leaves the sum of all chances short of the uniform.
                more = (rest >= 0) & (chance[i] > 0)
                left[i] = rest
                chance[i] = (chance[i] if more else 0.0) * (rate[i] * inverse)
                count[i] += more
                walking += more


def poisson(rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A float32 count for each rate from 0 to `MAX_RATE`."""
    flat = np.ravel(rates)
    counts = np.zeros(rates.size)
    _invert(flat, np.exp(-flat), rng.random(rates.size), counts)
    return counts.reshape(rates.shape).astype(np.float32)
