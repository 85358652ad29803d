"""The data sets that are known by name, and where each one's pictures come from."""

from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from sklearn.datasets import load_digits
from torchvision.datasets import CIFAR10, CIFAR100

from neuroprior.errors import UserError
from neuroprior.vision.folders import list_splits

Splits = dict[str, list[tuple[Any, str]]]
"""For "train", and "val" and "test" if there are any: pictures with the name of their class.

A picture is a path, or uint8 of shape (H, W, 3).
"""


def _digits(_: str) -> tuple[str, Splits]:
    digits = load_digits()
    pixels = (digits.images * 255 / 16).round().astype(np.uint8)[..., None].repeat(3, axis=-1)
    return "scikit-learn", {"train": list(zip(pixels, map(str, digits.target), strict=True))}


def _class_folders(folder: str) -> tuple[str, Splits]:
    return "class folders", list_splits(Path(folder))


def _cifar(kind: type[CIFAR10], data_dir: str) -> tuple[str, Splits]:
    if data_dir and Path(data_dir, "train").is_dir():
        return _class_folders(data_dir)
    root = Path(data_dir or Path(torch.hub.get_dir()) / "datasets").absolute()
    root = root.parent if root.name == kind.base_folder else root
    splits: Splits = {}
    for split in ("train", "test"):
        try:
            part = kind(root, train=split == "train", download=not data_dir)
        except (OSError, RuntimeError, EOFError, HTTPException) as error:
            name = kind.__name__.lower()
            problem = (
                f"{data_dir} has no whole copy of {name}"
                if data_dir
                else f"could not download {name} ({error})"
            )
            advice = f"a folder that holds {kind.base_folder}/, or train/ and test/ with class folders"
            raise UserError(f"{problem}; set data_dir to {advice}") from None
        splits[split] = list(zip(part.data, (part.classes[label] for label in part.targets), strict=True))
    return "local archive" if data_dir else "torchvision", splits


class DataSet(NamedTuple):
    """A data set's reader, and the defaults that suit it."""

    read: Callable[[str], tuple[str, Splits]]
    """Takes `data_dir`, which may be empty. Returns a name for the source, and the pictures."""
    image_size: int = 32
    flip: bool = True
    data_dir: Literal["refused", "optional", "required"] = "optional"


OWN_FOLDER = DataSet(_class_folders, data_dir="refused")
DATASETS = {
    "digits": DataSet(_digits, flip=False, data_dir="refused"),  # mirrored, they are no digits
    "cifar10": DataSet(partial(_cifar, CIFAR10)),
    "cifar100": DataSet(partial(_cifar, CIFAR100)),
    "imagenet100": DataSet(_class_folders, image_size=224, data_dir="required"),
}
