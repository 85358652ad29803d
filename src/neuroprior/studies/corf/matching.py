"""Scoring a contour map against people's drawings, pixel to pixel."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow


def match(detected: np.ndarray, drawn: np.ndarray, tolerance: float) -> np.ndarray:
    """A largest one-to-one matching of pixels at most `tolerance` apart: True for each matched detected pixel."""
    reach = int(tolerance)
    count = int(detected.sum())
    numbers: np.ndarray = np.full(detected.shape, -1, dtype=np.int32)
    numbers[detected] = np.arange(count)
    numbers = np.pad(numbers, reach, constant_values=-1)
    dy, dx = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    steps = (dy * numbers.shape[1] + dx)[np.hypot(dy, dx) <= tolerance]
    y, x = np.nonzero(drawn)
    near = numbers.ravel()[((y + reach) * numbers.shape[1] + x + reach)[:, None] + steps]
    links = near >= 0
    # Unit flows from a source through drawn, then detected pixels to a sink. SciPy's bipartite matcher can
    # take minutes on these long chains.
    source, sink = count + len(y), count + len(y) + 1
    heads = np.concatenate([np.full(count, sink), near[links], count + np.arange(len(y))], dtype=np.int32)
    starts = np.concatenate(
        [np.arange(count + 1), count + links.sum(1).cumsum(), [len(heads)] * 2], dtype=np.int32
    )
    graph = csr_array((np.ones_like(heads), heads, starts), shape=(sink + 1, sink + 1))
    return maximum_flow(graph, source, sink).flow[[sink]].toarray()[0, :count] < 0


def counts(detected: np.ndarray, drawings: list[np.ndarray], tolerance: float) -> list[int]:
    """Detected pixels that match any drawing, all detected pixels, matched drawn pixels, all drawn pixels."""
    matched = np.array([match(detected, drawn, tolerance) for drawn in drawings])
    return [
        int(n) for n in (matched.any(0).sum(), detected.sum(), matched.sum(), sum(d.sum() for d in drawings))
    ]


def precision_recall_f(tallies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and their harmonic mean, from `counts` along the last axis."""
    precision, recall = (tallies[..., i] / np.maximum(tallies[..., i + 1], 1) for i in (0, 2))
    return precision, recall, 2 * precision * recall / np.maximum(precision + recall, 1e-12)
