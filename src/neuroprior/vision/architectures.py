"""The models that training knows by name, and the parts that each is made of."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from neuroprior.fronts import FRONTS


class Architecture(NamedTuple):
    """The front end feeds a shallow tower of `depth` convolutions, or the backbone if there is no such tower."""

    front: str
    depth: int
    backbone: str | None
    always_hidden: bool = False
    """Whether even a lone backbone gets the hidden layer that joins two towers."""


MODELS = {
    "resnet18": Architecture("pixels", 0, "resnet18"),
    "two_tower": Architecture("corf", 4, "resnet18"),
    "corf4": Architecture("corf", 4, None),
    "corf6": Architecture("corf", 6, None),
    "pixel_two_tower": Architecture("pixels", 4, "resnet18"),
    "grey_two_tower": Architecture("grey", 4, "resnet18"),
    "single": Architecture("pixels", 0, "resnet18"),
    "resnet18_head": Architecture("pixels", 0, "resnet18", always_hidden=True),
}
OWN = "own"
"""What a run calls its model when that is the user's own network."""


def architecture_of(config: Mapping[str, Any]) -> Architecture:
    """A run's model, with the front end and backbone that it chose."""
    usual = MODELS[config["model"]]
    return usual._replace(front=config["front"] or usual.front, backbone=config["backbone"] or usual.backbone)


def idle_settings(config: Mapping[str, Any]) -> set[str]:
    """The settings that have no effect on this run, as they belong to other front ends."""
    if config["model"] not in MODELS or architecture_of(config).front not in FRONTS:
        return set()
    of_any_front = {name for front in FRONTS.values() for name in front.settings}
    return of_any_front - set(FRONTS[architecture_of(config).front].settings)
