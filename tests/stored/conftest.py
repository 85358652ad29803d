"""Files as commit 2e04741 wrote them, in `format1/`. They are never rewritten: users have such files.

Weights are too large to commit. So a `*.pt.json` is the file's contents with each large tensor replaced by its
type and shape, and `fill` puts seeded numbers there.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

FORMAT1 = Path(__file__).parent / "format1"


def fill(value, name=""):
    if isinstance(value, list):
        return [fill(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "tensor" not in value:
        return {int(key) if key.isdigit() else key: fill(item, key) for key, item in value.items()}
    if "values" in value:
        return torch.tensor(value["values"], dtype=getattr(torch, value["tensor"]))
    shape = value["shape"]
    numbers = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        numbers *= 2 / np.prod(shape[1:]) ** 0.5
    else:
        numbers = numbers / 10 + name.endswith(("weight", "running_var"))
    return torch.tensor(numbers, dtype=getattr(torch, value["tensor"]))


@pytest.fixture
def format1():
    return FORMAT1


@pytest.fixture
def restore():
    """Lays out one of the stored run folders at `target`."""

    def copy(name, target):
        target.mkdir(parents=True)
        for path in (FORMAT1 / name).iterdir():
            if path.name.endswith(".pt.json"):
                torch.save(fill(json.loads(path.read_text())), target / path.stem)
            else:
                (target / path.name).write_bytes(path.read_bytes())
        return target

    return copy
