"""Data sets, split for training.

Images are put in the order of a digest of their pixels. Splits, test predictions and the fingerprint
therefore depend on the pictures and their class names, and not on where or how they were stored.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from neuroprior.errors import UserError
from neuroprior.images import open_rgb
from neuroprior.vision.batches import Images, InMemory, Streamed
from neuroprior.vision.folders import centre_square
from neuroprior.vision.settings import TrainSettings

LARGEST_IN_MEMORY = 64


class _Item(NamedTuple):
    digest: bytes
    name: str
    content: Tensor | Path


@dataclass(frozen=True)
class Data:
    """A data set's three splits, its class names, and what a record says about it."""

    train: Images
    val: Images
    test: Images
    classes: list[str]
    description: dict[str, Any]


def _read(picture: Path | np.ndarray, name: str, size: int) -> _Item:
    """Decodes a file even if it will be streamed, so that a damaged one is named now and not hours into a run."""
    if isinstance(picture, np.ndarray):
        return _Item(
            hashlib.sha256(picture.tobytes()).digest(), name, torch.from_numpy(picture).permute(2, 0, 1)
        )
    image = open_rgb(picture)
    content = centre_square(image, size) if size <= LARGEST_IN_MEMORY else picture
    return _Item(hashlib.sha256(image.tobytes()).digest(), name, content)


def _hold_out(items: list[_Item], seed: int) -> tuple[list[_Item], list[_Item]]:
    """Split 80:20 within each class. Copies of one picture stay together, and each class keeps one."""
    by_class: dict[str, list[bytes]] = {}
    for digest, name in {item.digest: item.name for item in items}.items():
        by_class.setdefault(name, []).append(digest)
    rng = np.random.default_rng(seed)
    held = set()
    for digests in by_class.values():
        count = min(len(digests) - 1, max(1, round(len(digests) / 5)))
        held |= {digests[i] for i in rng.permutation(len(digests))[:count]}
    kept = [item for item in items if item.digest not in held]
    return kept, [item for item in items if item.digest in held]


def _images(items: list[_Item], classes: list[str], size: int, device: torch.device) -> Images:
    label_of = {name: label for label, name in enumerate(classes)}
    labels = torch.tensor([label_of[item.name] for item in items], device=device)
    contents: list[Any] = [item.content for item in items]
    if isinstance(contents[0], Path):
        return Streamed(contents, labels, size)
    return InMemory(torch.stack(contents).to(device), labels, size)


def load_data(settings: TrainSettings, device: torch.device) -> Data:
    """Read and split a data set. The test set is the same for every seed; the validation set follows it."""
    source, listings = settings.source.read(settings.data_dir or settings.paths().get("dataset", ""))
    splits = {}
    for split, listing in listings.items():
        progress = tqdm(listing, f"reading {split} images", unit="image", delay=2, mininterval=2)
        splits[split] = [_read(picture, name, settings.size) for picture, name in progress]
    fingerprint = hashlib.sha256()
    for split, items in sorted(splits.items()):
        items.sort(key=lambda item: item[:2])
        fingerprint.update(split.encode() + b"".join(item.digest + item.name.encode() for item in items))
    classes = sorted({item.name for item in splits["train"]})
    for split, items in splits.items():
        if strangers := sorted({item.name for item in items} - set(classes)):
            raise UserError(f"the {split} split has classes with no training images: {', '.join(strangers)}")
    if "test" not in splits and "val" in splits:
        splits["test"] = splits.pop("val")  # as the paper does with ImageNet-100
    if "test" not in splits:
        splits["train"], splits["test"] = _hold_out(splits["train"], seed=0)
    if "val" not in splits:
        splits["train"], splits["val"] = _hold_out(splits["train"], settings.seed)
    counts = {split: len(splits[split]) for split in ("train", "val", "test")}
    if not all(counts.values()):
        raise UserError(f"too few different images to split ({counts}); give each class at least three")
    train, val, test = (_images(splits[split], classes, settings.size, device) for split in counts)
    description = {"source": source, "fingerprint": fingerprint.hexdigest(), "images": counts}
    return Data(train, val, test, classes, description)
