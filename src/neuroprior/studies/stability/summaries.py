"""From measurements of shape (depths, networks, ...) to the estimates in the tables."""

from collections.abc import Callable, Mapping

import numpy as np

from neuroprior.evidence.estimates import Estimate

ByActivation = Mapping[str, np.ndarray]


def over_networks(values: np.ndarray) -> Estimate:
    """The mean of (networks, ...), with an interval over networks."""
    return Estimate.mean_of(values.reshape(len(values), -1).mean(1))


def percent_over_networks(holds: np.ndarray) -> Estimate:
    """How often something holds in (networks, ...), with an interval over networks."""
    return over_networks(100 * holds).clipped(0, 100)


def by_depth(values: np.ndarray) -> list[Estimate]:
    """`over_networks` for each row."""
    return [over_networks(row) for row in values]


def percentile_95(values: np.ndarray) -> Estimate:
    """Over all of (networks, inputs), with a bootstrap over networks."""
    draws = np.random.default_rng(0).integers(len(values), size=(1000, len(values)))
    low, high = np.percentile(np.percentile(values[draws].reshape(1000, -1), 95, axis=1), [2.5, 97.5])
    return Estimate(float(np.percentile(values, 95)), low, high)


def deepest(
    values: ByActivation, summary: Callable[[np.ndarray], Estimate] = over_networks
) -> dict[str, Estimate]:
    """Each activation's estimate at the greatest depth."""
    return {name: summary(array[-1]) for name, array in values.items()}


def all_depths(values: ByActivation) -> dict[str, Estimate]:
    """Each activation's mean over the depths."""
    return {name: over_networks(array.mean(0)) for name, array in values.items()}


def exponential_fit(singular_values: np.ndarray) -> float:
    """R² of a straight line through the logarithms of a spectrum, down to a millionth of its largest value."""
    logs = np.log(singular_values[singular_values > singular_values[0] / 1e6])
    return float(np.corrcoef(np.arange(len(logs)), logs)[0, 1] ** 2) if len(logs) > 2 else np.nan
