import os

import pytest

from neuroprior import sources
from neuroprior.errors import UserError
from neuroprior.publishing.sweep_file import read_sweep
from neuroprior.publishing.sweeps import POLL_SECONDS, plan, sweep

CLEAN = "notebook: train\nparameters:\n  weight_decay: 0.001\n  learn_k: false\ngrids:\n  - seed: [8, 10]\n"
DIVIDING = """
from neuroprior.evidence.parameters import Parameters

class Settings(Parameters):
    x: int = 1

settings = Settings.from_notebook(globals())

# %%
1 / settings.x
"""


def folders(path):
    return [run.folder for run in plan(read_sweep(path), path.parent)]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("10", "1e1").encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.001", "1e-3").replace("false", "FALSE").replace("8, 10", "08, 010, 8").encode(),
    ],
)
def test_files_as_people_save_them_mean_the_same(tmp_path, saved):
    (tmp_path / "clean.yml").write_text(CLEAN)
    (tmp_path / "saved.yml").write_bytes(saved)
    assert folders(tmp_path / "saved.yml") == folders(tmp_path / "clean.yml")
    assert len(folders(tmp_path / "clean.yml")) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "job: 2", "did you mean jobs"),
        (CLEAN + "    model: [corf4, vgg]", "model = 'vgg'"),
        (CLEAN + "    seed: 3", "seed is given twice"),
        (CLEAN + "    model: []", "model is empty"),
        (CLEAN + "    precision: [float32, bfloat16]", "differ only in precision"),
        (CLEAN + "cluster: Slurm", "cluster = 'Slurm'.*'local' or 'slurm'"),
        ("notebook: [", "not valid YAML"),
        ("", "the file"),
    ],
)
def test_a_bad_file_starts_nothing(tmp_path, text, message):
    (tmp_path / "bad.yml").write_text(text)
    with pytest.raises(UserError, match=message):
        sweep(tmp_path / "bad.yml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_empty_out_is_the_default(tmp_path, capsys):
    (tmp_path / "grid.yml").write_text(CLEAN + "out:\n")
    sweep(tmp_path / "grid.yml", dry_run=True)
    assert capsys.readouterr().out.endswith("in runs/grid\n")


def test_a_sweep_carries_on_past_a_failure_and_skips_what_is_finished(tmp_path, write_notebook, capsys):
    notebook = write_notebook(tmp_path / "dividing.py", "x = 1", DIVIDING, tags=' tags=["check"]')
    (tmp_path / "grid.yml").write_text(f"notebook: {notebook}\ngrids:\n- x: [0, 2]\n")
    with pytest.raises(UserError, match="1 of 2 runs failed"):
        sweep(tmp_path / "grid.yml", tmp_path / "out")
    assert "ZeroDivisionError" in capsys.readouterr().out
    sweep(tmp_path / "grid.yml", tmp_path / "out", dry_run=True)
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["new", "finished", "1"]


def test_slurm_jobs_that_vanish_are_reported_and_a_silent_controller_is_waited_for(
    tmp_path, monkeypatch, capsys
):
    answers = "echo >> asked; case $(wc -l < asked) in *1) exit 1;; *2) echo 7_0;; esac"
    for name, script in {"sbatch": "echo Submitted batch job 7", "srun": "", "squeue": answers}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setitem(POLL_SECONDS, "slurm", 0)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "grid.yml").write_text(CLEAN + "cluster: slurm\n")
    with pytest.raises(UserError, match="2 of 2 runs failed"):
        sweep(tmp_path / "grid.yml")
    failed = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED")]
    assert [line.split()[-1] for line in failed] == ["seed=10", "seed=8"]
    assert (tmp_path / "asked").read_text() == "\n" * 3


@pytest.mark.parametrize(("name", "count"), [("tables", 22), ("paper", 60)])
def test_the_shipped_sweeps_are_valid(tmp_path, monkeypatch, name, count):
    (tmp_path / "data" / "imagenet100").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert len(folders(sources.ROOT / "sweeps" / f"{name}.yml")) == count
