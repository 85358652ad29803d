"""Running a sweep through submitit, on this machine or on Slurm."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit

from neuroprior.errors import UserError
from neuroprior.evidence.outcomes import problem
from neuroprior.evidence.parameters import MAY_CHANGE
from neuroprior.evidence.records import RECORD, read_record
from neuroprior.evidence.runs import find_folder
from neuroprior.publishing import execution
from neuroprior.publishing.sweep_file import SweepFile, read_sweep

POLL_SECONDS = {"local": 1, "slurm": 30}


@dataclass
class Run(submitit.helpers.Checkpointable):
    """One point of a sweep. At its time limit Slurm queues it again, and it resumes."""

    notebook: str
    values: dict[str, Any]
    folder: Path
    keeps_record: bool
    environment: dict[str, str] | None = None

    def __call__(self) -> str:
        """Run it, and return what went wrong, if anything."""
        if self.environment is not None:
            # submitit hides every GPU from a local job.
            os.environ.pop("CUDA_VISIBLE_DEVICES", None)
            os.environ.update(self.environment)
        try:
            execution.run(self.notebook, self.values, self.folder)
        except UserError as error:
            return str(error)
        return ""

    @property
    def state(self) -> str:
        """What the run's folder shows of it: "new", "resume", "finished", or its record's verdict on itself."""
        if (self.folder / RECORD).exists():
            status = read_record(self.folder / RECORD).get("status", "ok")
            return "finished" if status == "ok" else status
        if not self.keeps_record and (self.folder / f"{Path(self.notebook).stem}.ipynb").exists():
            return "finished"
        return "resume" if self.folder.exists() else "new"

    def __str__(self) -> str:
        return f"{self.folder.name}  " + " ".join(f"{name}={value}" for name, value in self.values.items())


def plan(file: SweepFile, out: Path) -> list[Run]:
    """Every run once, with its parameters checked and its folder chosen by them."""
    source = execution.find_notebook(file.notebook)
    runs: dict[Path, Run] = {}
    keeps_record = "out" in execution.parameter_names(source)
    for values in file.runs():
        if "out" in values:
            raise UserError("a sweep chooses each run's folder; set out at the top of the file")
        folder = find_folder(source.stem, execution.checked_settings(source, values), under=out)
        first = runs.setdefault(folder, Run(file.notebook, values, folder, keeps_record)).values
        if clash := [name for name in (*MAY_CHANGE, "data_dir") if first.get(name) != values.get(name)]:
            raise UserError(
                f"two runs differ only in {clash[0]}, so they would share a folder; give each value its own sweep"
            )
    return list(runs.values())


def _executor(file: SweepFile, logs: Path) -> submitit.AutoExecutor:
    if file.cluster == "slurm" and not shutil.which("sbatch"):
        raise UserError("cluster is slurm, but there is no sbatch on the PATH")
    executor = submitit.AutoExecutor(logs / "%j", cluster=file.cluster, slurm_max_num_timeout=1000)
    if file.cluster == "slurm":
        executor.update_parameters(timeout_min=24 * 60, name="neuroprior")
        options = {name.replace("_", "-"): value for name, value in file.slurm.items()}
        executor.update_parameters(slurm_additional_parameters=options, slurm_array_parallelism=file.jobs)
    else:
        executor.update_parameters(timeout_min=10**7)  # the default stops a local job after two minutes
    return executor


def _local_environment(jobs: int) -> dict[str, str]:
    """The user's choice of GPUs and threads or, for threads, an equal share of the cores."""
    share = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // jobs))} if jobs > 1 else {}
    return share | {
        name: os.environ[name] for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS") if name in os.environ
    }


def _ended(jobs: list[submitit.Job], cluster: str) -> list[submitit.Job]:
    if cluster == "local":
        return [job for job in jobs if job.done()]
    # submitit asks sacct, which knows nothing on a cluster without accounting, and would wait for ever.
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    queue = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return [] if queue.returncode else [job for job in jobs if job.job_id not in queue.stdout.split()]


def _problem(run: Run, job: submitit.Job) -> str:
    if job.paths.result_pickle.exists():
        with suppress(submitit.core.utils.FailedJobError, submitit.core.utils.UncompletedJobError):
            return job.result() or (
                "" if run.state == "finished" else problem(read_record(run.folder / RECORD))
            )
    return f"the job ended early; see {job.paths.stderr}"


def _carry_out(waiting: list[Run], file: SweepFile, logs: Path) -> list[Run]:
    """Run everything, `file.jobs` at a time, and return the runs that failed."""
    executor = _executor(file, logs)
    active: dict[submitit.Job, Run] = {}
    failed = []
    if file.cluster == "slurm":
        active = dict(zip(executor.submit_array(waiting), waiting, strict=True))
        waiting = []
        print(f"submitted {len(active)} jobs, which go on if this command is stopped", flush=True)
    try:
        while waiting or active:
            while waiting and len(active) < file.jobs:
                run = waiting.pop(0)
                run.environment = _local_environment(file.jobs)
                active[job := executor.submit(run)] = run
                print(f"started   {run.folder.name}  progress: {job.paths.stderr}", flush=True)
            time.sleep(POLL_SECONDS[file.cluster])
            for job in _ended(list(active), file.cluster):
                run = active.pop(job)
                reason = _problem(run, job)
                failed += [run] if reason else []
                print(f"FAILED    {run}\n{reason}" if reason else f"finished  {run}", flush=True)
    finally:
        if file.cluster == "local":
            for job in active:
                job.cancel()
    return failed


def _tabulate(folders: list[Path]) -> None:
    """Print the comparison of a sweep's training runs."""
    if folders and read_record(folders[0] / RECORD)["notebook"] == "train":
        from neuroprior.vision.comparison import compare_runs  # imports PyTorch

        print(f"\n{compare_runs(folders)}", flush=True)


def sweep(path: Path, out: Path | None = None, dry_run: bool = False) -> None:
    """Do whatever is left of the sweep in a file. Raises `UserError` at the end if any run failed."""
    file = read_sweep(path)
    out = Path(out or file.out or Path("runs") / path.stem).expanduser()
    runs = plan(file, out)
    for run in runs:
        print(f"{run.state:<9} {run}")
    waiting = [run for run in runs if run.state in ("new", "resume")]
    print(f"{len(waiting)} of {len(runs)} runs to do, in {out}", flush=True)
    if dry_run:
        return
    failed = [run for run in runs if run.state not in ("new", "resume", "finished")]
    failed += _carry_out(waiting, file, out / "logs") if waiting else []
    _tabulate([run.folder for run in runs if (run.folder / RECORD).exists()])
    if failed:
        names = ", ".join(run.folder.name for run in failed)
        raise UserError(f"{len(failed)} of {len(runs)} runs failed: {names}")
