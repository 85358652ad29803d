"""Backbones: the deep networks that turn a front end's maps into one vector of features."""

from collections import OrderedDict
from collections.abc import Callable

from torch import nn
from torchvision.models import resnet18

from neuroprior.vision.convolution import use_sparing_convolutions

Backbone = tuple[OrderedDict[str, nn.Module], int]
"""Named layers, and the number of features that they give."""


def _resnet18(channels: int) -> Backbone:
    """Section IV-B."""
    resnet = resnet18()
    resnet.fc = nn.Identity()
    if channels != 3:
        resnet.conv1 = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
    return OrderedDict(resnet=use_sparing_convolutions(resnet)), 512


BACKBONES: dict[str, Callable[[int], Backbone]] = {"resnet18": _resnet18}
"""Each is built for the number of channels that it reads."""
