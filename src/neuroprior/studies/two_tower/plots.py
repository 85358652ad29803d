"""How the two-tower chapters draw a model."""

import numpy as np
from matplotlib.axes import Axes

from neuroprior.evidence import style
from neuroprior.studies.two_tower.results import Group
from neuroprior.vision.architectures import MODELS

_CONTROLS: dict[str, dict] = {"pixel_two_tower": {"ls": "--"}, "grey_two_tower": {"ls": ":"}}


def over_seeds(axes: Axes, x: np.ndarray, values: np.ndarray, group: Group) -> None:
    """The mean and range of (seeds, x) values, in the model's colour. Our controls have broken lines."""
    look = style.line(list(MODELS).index(group.model)) | _CONTROLS.get(group.model, {})
    seeds = f"{len(values)} seed" + "s" * (len(values) > 1)
    axes.plot(x, values.mean(0), label=f"{group.model}, {group.epochs} epochs, {seeds}", **look)
    axes.fill_between(x, values.min(0), values.max(0), color=look["color"], alpha=0.2, lw=0)
