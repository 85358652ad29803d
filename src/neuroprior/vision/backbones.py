"""Backbones: the deep networks that turn a front end's maps into one vector of features.

timm is imported only when it is used, as that takes seconds.
"""

import re
from collections import OrderedDict
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from torch import nn
from torchvision.models import resnet18

from neuroprior.errors import UserError
from neuroprior.vision.convolution import SparingConv, use_sparing_convolutions

Backbone = tuple[OrderedDict[str, nn.Module], int]
"""Named layers, and the number of features that they give."""


def _resnet18(channels: int) -> Backbone:
    """Section IV-B."""
    resnet = resnet18()
    resnet.fc = nn.Identity()
    if channels != 3:
        resnet.conv1 = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
    return OrderedDict(resnet=use_sparing_convolutions(resnet)), 512


def _resnet18_cifar(channels: int) -> Backbone:
    """A 3 × 3 stem and no pooling, so that a small image keeps its resolution."""
    resnet = resnet18()
    resnet.conv1 = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
    resnet.maxpool = resnet.fc = nn.Identity()
    return OrderedDict(resnet=use_sparing_convolutions(resnet)), 512


def _small(channels: int) -> Backbone:
    """Three convolutions, for experiments that need many runs."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, filters in enumerate((32, 64, 128), start=1):
        convolution = SparingConv(channels, filters, 3, padding=1, bias=False)
        layers[f"block{number}"] = nn.Sequential(
            convolution, nn.MaxPool2d(2), nn.BatchNorm2d(filters), nn.ReLU()
        )
        channels = filters
    return OrderedDict(**layers, pool=nn.AdaptiveAvgPool2d(2), flatten=nn.Flatten()), 128 * 2 * 2


BACKBONES: dict[str, Callable[[int], Backbone]] = {
    "resnet18": _resnet18,
    "resnet18_cifar": _resnet18_cifar,
    "small": _small,
}
"""Each is built for the number of channels that it reads. Other names, and all published weights, are timm's."""


def timm_config(name: str, pretrained: bool) -> dict[str, Any]:
    """What a timm model expects: its `input_size`, `mean` and `std`. Raises `ValueError` if there is no such model."""
    import timm

    # A prefix such as hf-hub: would let a stored file name something to fetch.
    if not re.fullmatch(r"[\w.]+", name) or not timm.is_model(name):
        if name in BACKBONES:
            raise ValueError(f"backbone {name!r} has no published weights")
        guesses = "".join(
            f" (did you mean {close}?)" for close in get_close_matches(name, timm.list_models(), n=1)
        )
        raise ValueError(f"backbone {name!r} is not {', '.join(BACKBONES)} or a timm model{guesses}")
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise ValueError(f"backbone {name!r}: {error}") from None
    if pretrained and not (config and config.has_weights):
        raise ValueError(f"backbone {name!r} has no published weights")
    return config.to_dict() if config else {}


def timm_backbone(name: str, channels: int, size: int, download: bool) -> Backbone:
    """A timm model without its classifier, with its published weights if `download`."""
    import timm

    sized: Any = {"img_size": size} if timm_config(name, download).get("fixed_input_size") else {}
    try:
        network: Any = timm.create_model(name, pretrained=download, num_classes=0, in_chans=channels, **sized)
    except Exception as error:  # timm and the model hub raise many kinds
        verb = "download" if download else f"build, for {size} px,"
        raise UserError(f"could not {verb} the backbone {name}: {str(error).partition(chr(10))[0]}") from None
    return OrderedDict(timm=network), getattr(network, "head_hidden_size", network.num_features)
