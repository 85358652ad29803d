"""The front ends that training knows by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from neuroprior.lazy import later


class Front(NamedTuple):
    """How to build a front end, and the training settings that `build` takes as keywords."""

    build: Callable[..., Any]
    settings: tuple[str, ...] = ()


FRONTS = {
    "pixels": Front(later("fronts.basic:Pixels")),
    "grey": Front(later("fronts.basic:Pixels", grey=True)),
    "corf": Front(
        later("fronts.basic:corf"),
        ("sigmas", "k", "learn_k", "decay_corf", "beta", "floor", "max_first", "normalise"),
    ),
}
