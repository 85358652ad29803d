"""How the two-tower chapters draw a model."""

import numpy as np
from matplotlib.axes import Axes

from neuroprior.evidence.style import COLOURS
from neuroprior.studies.two_tower.results import Group
from neuroprior.vision.models import MODELS

_CONTROLS = {"pixel_two_tower": ".--", "grey_two_tower": ".:"}


def over_seeds(axes: Axes, x: np.ndarray, values: np.ndarray, group: Group) -> None:
    """The mean and range of (seeds, x) values, in the model's colour. Our controls have broken lines."""
    lap, place = divmod(list(MODELS).index(group.model), len(COLOURS))
    colour = COLOURS[place]
    line = _CONTROLS.get(group.model, "s-." if lap else ".-")
    seeds = f"{len(values)} seed" + "s" * (len(values) > 1)
    axes.plot(x, values.mean(0), line, color=colour, label=f"{group.model}, {group.epochs} epochs, {seeds}")
    axes.fill_between(x, values.min(0), values.max(0), color=colour, alpha=0.2, lw=0)
