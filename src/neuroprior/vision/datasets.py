"""The data sets that are known by name, and where each one's pictures come from."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from torchvision.datasets import CIFAR10, CIFAR100, Imagenette

from neuroprior.errors import UserError
from neuroprior.vision.folders import Listing, read_layout


def _digits(_: str) -> Listing:
    from sklearn.datasets import load_digits  # slow to import

    digits = load_digits()
    pixels = (digits.images * 255 / 16).round().astype(np.uint8)[..., None].repeat(3, axis=-1)
    return Listing("scikit-learn", {"train": list(zip(pixels, map(str, digits.target), strict=True))})


@contextmanager
def _downloads(name: str) -> Iterator[Path]:
    """The folder for downloads. Jobs that want the same data set take turns, so only the first fetches it."""
    root = Path(torch.hub.get_dir(), "datasets").absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f".{name}.lock"):
            yield root
    except (OSError, RuntimeError, EOFError, HTTPException) as error:
        raise UserError(
            f"could not download {name} ({error}). Try again, or set data_dir to a copy"
        ) from None


def _cifar(kind: type[CIFAR10], data_dir: str) -> Listing:
    def read(source: str, root: Path) -> Listing:
        listing = Listing(source, {})
        for split in ("train", "test"):
            part = kind(root, train=split == "train", download=not data_dir)
            listing.splits[split] = list(zip(part.data, (part.classes[i] for i in part.targets), strict=True))
        return listing

    if not data_dir:
        with _downloads(kind.__name__.lower()) as root:
            return read("torchvision", root)
    root = Path(data_dir).absolute()
    if (root / "train").is_dir():
        return read_layout(root)
    try:
        return read("local archive", root.parent if root.name == kind.base_folder else root)
    except (OSError, RuntimeError, EOFError):
        raise UserError(
            f"{root} must hold all of {kind.base_folder}/, or train/ and test/ with class folders"
        ) from None


def _imagenette(data_dir: str) -> Listing:
    if data_dir:
        return read_layout(data_dir)
    with _downloads("imagenette") as root:
        folder = root / "imagenette2-320"
        if not folder.exists():
            # torchvision would take a half-unpacked folder for a whole one.
            with TemporaryDirectory(dir=root) as partial_copy:
                Imagenette(partial_copy, size="320px", download=True)
                Path(partial_copy, folder.name).rename(folder)
    return Listing("torchvision", read_layout(folder).splits)


class DataSet(NamedTuple):
    """A data set's reader, and the defaults that suit it."""

    read: Callable[[str], Listing]
    """Takes `data_dir`, which may be empty."""
    image_size: int = 32
    flip: bool = True
    data_dir: Literal["refused", "optional", "required"] = "optional"
    paper_recipe: bool = False
    """Whether it is trained as the paper trains it. Otherwise the schedule follows the amount of data."""


OWN_FOLDER = DataSet(read_layout, data_dir="refused")
DATASETS = {
    "digits": DataSet(_digits, flip=False, data_dir="refused"),  # mirrored, they are no digits
    "cifar10": DataSet(partial(_cifar, CIFAR10), paper_recipe=True),
    "cifar100": DataSet(partial(_cifar, CIFAR100), paper_recipe=True),
    "imagenet100": DataSet(read_layout, image_size=224, data_dir="required", paper_recipe=True),
    "imagenette": DataSet(_imagenette, image_size=160),
    "tiny_imagenet": DataSet(read_layout, image_size=64, data_dir="required"),
}
