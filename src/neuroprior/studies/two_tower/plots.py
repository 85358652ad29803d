"""How the two-tower chapters draw a model."""

import numpy as np
from matplotlib.axes import Axes

from neuroprior.evidence import style
from neuroprior.studies.two_tower.results import Group
from neuroprior.vision.architectures import MODELS

# Curves that nearly coincide differ in their line and marker, so that neither hides the other.
_LOOKS: dict[str, dict] = {
    "corf4": {"marker": "o", "mfc": "none", "ms": 6, "zorder": 3},
    "pixel_two_tower": {"ls": "--", "color": "black"},
    "grey_two_tower": {"ls": ":", "color": style.GREY},
    "single": {"color": style.COLOURS[5]},
}


def over_seeds(axes: Axes, x: np.ndarray, values: np.ndarray, group: Group) -> None:
    """The mean and range of (seeds, x) values, in the model's colour. Our controls have broken lines."""
    look = style.line(list(MODELS).index(group.model)) | _LOOKS.get(group.model, {})
    seeds = f"{len(values)} seed" + "s" * (len(values) > 1)
    axes.plot(x, values.mean(0), label=f"{group.model}, {group.epochs} epochs, {seeds}", **look)
    axes.fill_between(x, values.min(0), values.max(0), color=look["color"], alpha=0.2, lw=0)
