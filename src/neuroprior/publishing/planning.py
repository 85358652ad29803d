"""From a sweep file to its runs: each one's folder, and what is left to do in it."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuroprior.errors import UserError
from neuroprior.evidence.parameters import MAY_CHANGE, Parameters
from neuroprior.evidence.records import RECORD, Record, read_record
from neuroprior.evidence.runs import CHECKPOINT, find_folder, folders_under
from neuroprior.files import replacing
from neuroprior.lazy import later
from neuroprior.publishing.notebook_files import Declared, find_notebook
from neuroprior.publishing.sweep_file import SweepFile

TO_DO = ("new", "resume", "no data")


@dataclass
class Run:
    """One point of a sweep."""

    notebook: str
    values: dict[str, Any]
    folder: Path
    has_data: bool = True

    def state(self) -> str:
        """One of `TO_DO`, "finished", or its record's verdict on itself."""
        if not self.folder.exists():
            return "new" if self.has_data else "no data"
        # The executed notebook is written last.
        if not (self.folder / f"{Path(self.notebook).stem}.ipynb").exists():
            return "resume"
        if not (self.folder / RECORD).exists():
            return "resume" if (self.folder / CHECKPOINT).exists() else "finished"
        status = read_record(self.folder / RECORD).get("status", "ok")
        return "finished" if status == "ok" else status

    def carry_out(self, **options: Any) -> str:
        """Run it with `execution.execute`'s options, and return what stopped it, if anything."""
        try:
            later("publishing.execution:run")(self.notebook, self.values, self.folder, **options)
        except (UserError, OSError) as error:
            return str(error)
        return ""

    def __str__(self) -> str:
        return f"{self.folder.name}  " + " ".join(f"{name}={value}" for name, value in self.values.items())


class _Fingerprints:
    """What the data is now. Reading it takes long, so the answer is kept for as long as no file changes."""

    def __init__(self, out: Path) -> None:
        self.path = out / ".neuroprior-data.json"
        self.stamps: dict[str, str] = {}
        self.known: dict[str, str | None] = {}
        with suppress(OSError, ValueError):
            self.known = json.loads(self.path.read_bytes())

    def of(self, settings: Parameters) -> Record | None:
        """The data's description, as far as `find_folder` needs it."""
        paths = settings.paths()
        source = repr(([getattr(settings, name, "") for name in settings.selects_data], paths))
        if source not in self.stamps:
            stamp = hashlib.sha256(source.encode())
            for file in (
                file for path in paths.values() for file in later("vision.folders:visible_files")(Path(path))
            ):
                status = file.stat() if file.exists() else file.lstat()
                stamp.update(
                    os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
                )
            self.stamps[source] = stamp.hexdigest()
        key = self.stamps[source]
        if key not in self.known:
            self.known[key] = (settings.describe_data() or {}).get("fingerprint")
            with (
                suppress(OSError),
                replacing(self.path) as kept,
            ):  # a read-only folder only makes a repeat slower
                kept.write(json.dumps(self.known).encode())
        return {"fingerprint": self.known[key]} if self.known[key] else None


def plan(file: SweepFile, out: Path, allow_missing_data: bool = False) -> list[Run]:
    """Every run once, with its parameters checked, and its folder chosen by them and by the data."""
    points = file.runs()
    declared = Declared(find_notebook(file.notebook))
    name = declared.source.stem
    present = folders_under(out)
    existing = {folder for folders in present.values() for folder in folders}
    fingerprints = _Fingerprints(out)
    runs: dict[Path, Run] = {}
    for values in points:
        if "out" in values:
            raise UserError("a sweep chooses each run's folder; set out at the top of the file")
        data_dir = values.get("data_dir")
        missing = (
            allow_missing_data and isinstance(data_dir, str) and not Path(data_dir).expanduser().is_dir()
        )
        # Where the data lies has no say in the folder's name.
        settings = declared.settings(values | {"data_dir": "."} if missing else values)
        folder = find_folder(name, settings, under=out, present=present)
        if folder in existing and settings.paths() and not missing:
            folder = find_folder(name, settings, fingerprints.of(settings), out, present)
        first = runs.setdefault(folder, Run(file.notebook, values, folder, not missing)).values
        if clash := [key for key in (*MAY_CHANGE, "data_dir") if first.get(key) != values.get(key)]:
            raise UserError(
                f"two runs differ only in {clash[0]}, so they would share a folder; give each value its own sweep"
            )
    return list(runs.values())
