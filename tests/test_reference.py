"""Every name in the API reference has an example, and the example runs."""

import doctest
import re
import shutil
from importlib import import_module

import numpy as np
import pytest
import torch

from neuroprior import sources
from neuroprior.vision import TrainSettings, train

PAGE = (sources.ROOT / "book/manual/api.md").read_text(encoding="utf-8")
NAMES = re.findall(r"\.\. auto\w+:: ([\w.]+)\.(\w+)", PAGE)


@pytest.mark.parametrize(("module", "name"), NAMES)
def test_the_example_runs(module, name, image_folder, tmp_path, monkeypatch):
    public = {each: getattr(import_module(home), each) for home, each in NAMES if home == module}
    text = public[name].__doc__
    monkeypatch.chdir(tmp_path)
    shutil.copy(image_folder("my/pictures") / "dark" / "0.png", "picture.jpg")
    if '"runs' in text:
        train(
            TrainSettings(
                dataset="my/pictures", model="single", backbone="small", noise_images=0, out="runs/first"
            )
        )
    names = public | {"np": np, "torch": torch, "nn": torch.nn}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (failed, attempted > 0) == (0, True)
