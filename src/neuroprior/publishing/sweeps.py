"""Doing whatever is left of a sweep, and saying how it went."""

from contextlib import closing
from pathlib import Path

from neuroprior.errors import UserError
from neuroprior.evidence.records import RECORD, read_record
from neuroprior.lazy import later
from neuroprior.publishing import slurm
from neuroprior.publishing.planning import TO_DO, Run, plan
from neuroprior.publishing.sweep_file import SweepFile, read_sweep


def _carry_out(waiting: list[Run], file: SweepFile, logs: Path) -> list[Run]:
    """Run everything, `file.jobs` at a time, and return the runs that failed."""
    if file.cluster == "slurm":
        ended = slurm.carry_out(waiting, file, logs)
    else:
        ended = later("publishing.local:carry_out")(waiting, file.jobs, logs)
    failed = []
    with closing(ended):
        for run, stopped_by in ended:
            reason = stopped_by
            if not reason and (run.folder / RECORD).exists():
                reason = later("evidence.outcomes:problem")(read_record(run.folder / RECORD))
            failed += [run] if reason else []
            print(f"FAILED    {run}\n{reason}" if reason else f"finished  {run}", flush=True)
    return failed


def _tabulate(folders: list[Path]) -> None:
    """Print the comparison of a sweep's training runs."""
    if folders and read_record(folders[0] / RECORD)["notebook"] == "train":
        print(f"\n{later('vision.comparison:compare_runs')(folders)}", flush=True)


def sweep(path: Path, out: Path | None = None, dry_run: bool = False) -> None:
    """Do whatever is left of the sweep in a file. Raises `UserError` at the end if any run failed."""
    file = read_sweep(path)
    out = Path(out or file.out or Path("runs") / path.stem).expanduser()
    runs = plan(file, out, allow_missing_data=dry_run)
    queued = slurm.still_queued(out / "logs")
    if queued and file.cluster == "local" and not dry_run:
        raise UserError(
            f"Slurm still has {len(queued)} jobs that work in {out}; wait for them, or cancel them"
        )
    states = [(run, run.state()) for run in runs]
    for run, state in states:
        print(f"{'queued' if run.folder.name in queued else state:<9} {run}")
    waiting = [run for run, state in states if state in TO_DO]
    print(f"{len(waiting)} of {len(runs)} runs to do, in {out}", flush=True)
    if dry_run:
        return
    failed = [run for run, state in states if state not in (*TO_DO, "finished")]
    failed += _carry_out(waiting, file, out / "logs") if waiting else []
    _tabulate([run.folder for run in runs if (run.folder / RECORD).exists()])
    if failed:
        names = ", ".join(run.folder.name for run in failed)
        raise UserError(f"{len(failed)} of {len(runs)} runs failed: {names}")
