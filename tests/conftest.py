import numpy as np
import pytest
import torch
from hypothesis import settings
from PIL import Image

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))


@pytest.fixture
def image_folder(tmp_path):
    """Makes class folders of noisy pictures, whose brightness tells their class."""
    rng = np.random.default_rng(0)

    def make(where="pictures", classes=("dark", "light"), count=15, size=(12, 12)):
        for name in classes:
            (tmp_path / where / name).mkdir(parents=True)
            for i in range(count):
                pixels = rng.integers(0, 100, (*size, 3)) + (0 if name == "dark" else 150)
                Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / where / name / f"{i}.png")
        return tmp_path / where

    return make
