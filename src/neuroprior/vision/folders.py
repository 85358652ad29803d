"""Finding and reading images in folders of class folders."""

import unicodedata
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from neuroprior.errors import UserError
from neuroprior.images import open_rgb

SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif"}
SUFFIXES |= {".tiff", ".webp"}
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= {"val": "val", "valid": "val", "validation": "val"}
Listing = list[tuple[Path, str]]
"""Image files with the name of their class."""


def _visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _folders(parent: Path) -> list[Path]:
    return [path for path in sorted(parent.iterdir()) if path.is_dir() and _visible(path.name)]


def _images(folder: Path) -> list[Path]:
    found = (
        path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES and not path.is_dir()
    )
    return [path for path in found if all(map(_visible, path.relative_to(folder).parts))]


def _listing(parent: Path) -> Listing:
    # macOS stores an accent apart from its letter, so one class can be spelt in two ways.
    return [
        (path, unicodedata.normalize("NFC", folder.name))
        for folder in _folders(parent)
        for path in _images(folder)
    ]


def list_splits(root: Path) -> dict[str, Listing]:
    """The images under `root` by split: "train", and "val" and "test" where the folder has them.

    Anything after a dot in a split's name is ignored, which joins Kaggle's `train.X1` to `train.X4`.
    """
    named = {folder: SPLIT_NAMES.get(folder.name.lower().split(".")[0]) for folder in _folders(root)}
    splits: dict[str, Listing] = {}
    # A class can be called "train" too, but then it holds images and not class folders.
    if any(split == "train" and _listing(folder) for folder, split in named.items()):
        for folder, split in named.items():
            listing = _listing(folder) if split else []
            if split and not listing and _images(folder):
                raise UserError(
                    f"the images in {folder} are not in class folders, so their labels are unknown"
                )
            if split and listing:
                splits.setdefault(split, []).extend(listing)
    else:
        splits["train"] = _listing(root)
    if len({name for _, name in splits["train"]}) < 2:
        raise UserError(f"{root} needs two or more class folders with images, directly or under train/")
    return splits


def centre_square(image: Image.Image, size: int) -> Tensor:
    """The largest central square of an RGB picture, resized: uint8 of shape (3, size, size)."""
    return torch.from_numpy(np.array(ImageOps.fit(image, (size, size), Image.Resampling.BILINEAR))).permute(
        2, 0, 1
    )


def load_image(path: Path | str, size: int) -> Tensor:
    """A picture prepared as test images are: floats in [0, 1] of shape (3, size, size)."""
    return centre_square(open_rgb(path), size) / 255
