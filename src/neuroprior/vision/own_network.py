"""Training a reader's own network. A run stores a digest of it, and never a name to import."""

import hashlib
from collections.abc import Callable
from typing import Literal

import torch
from torch import nn

from neuroprior.errors import UserError
from neuroprior.fronts import FRONTS
from neuroprior.vision.settings import TrainSettings

Build = Callable[[int], nn.Module]
"""Takes the number of classes, and returns a module from RGB images in [0, 1] to logits."""


class OwnNetworkSettings(TrainSettings):
    """`network` keeps the runs of different networks apart."""

    model: Literal["own"] = "own"
    network: str


def _plain(value: object) -> bool:
    return isinstance(value, bool | int | float | str) or (
        isinstance(value, tuple | list) and all(map(_plain, value))
    )


def _outline(module: nn.Module) -> object:
    """A module's kind, options and shapes, and the names and numbers in its `forward` if it is not PyTorch's."""
    options = {name: value for name, value in vars(module).items() if name[0] != "_" and name != "training"}
    code = None if type(module).__module__.startswith("torch.") else getattr(module.forward, "__code__", None)
    return (
        type(module).__name__,
        module.extra_repr(),
        sorted(
            (name, getattr(value, "__name__", value))
            for name, value in options.items()
            if _plain(value) or hasattr(value, "__name__")
        ),
        [(tuple(weight.shape), weight.requires_grad) for weight in module.parameters(recurse=False)],
        code and (code.co_names, [number for number in code.co_consts if isinstance(number, int | float)]),
    )


def for_own_network(settings: TrainSettings, build: Build) -> OwnNetworkSettings:
    """The settings, with the network that `build` makes in the place of one of ours."""
    ours = {
        "model",
        "front",
        "backbone",
        "pretrained",
        *(name for front in FRONTS.values() for name in front.settings),
    }
    if ignored := (ours - {"decay_corf"}) & settings.non_default().keys():
        raise UserError(
            f"build makes the whole network, so {', '.join(sorted(ignored))} would have no effect"
        )
    with torch.random.fork_rng(devices=[]):
        network = None if isinstance(build, nn.Module) else build(2)
    if not isinstance(network, nn.Module):
        raise UserError(
            "build must be a function that takes the number of classes and returns a new torch module"
        )
    digest = hashlib.sha256(repr([_outline(module) for module in network.modules()]).encode()).hexdigest()
    given = settings.model_dump(exclude_unset=True, exclude={"model"})
    return OwnNetworkSettings.check(
        given | {"model": "own", "network": f"{type(network).__name__} {digest[:8]}"}
    )
