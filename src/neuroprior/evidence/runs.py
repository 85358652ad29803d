"""The life of every kind of run: its folder, identity, lock, checkpoint and record."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

from neuroprior.errors import UserError
from neuroprior.evidence import records
from neuroprior.evidence.formats import FORMER_DEFAULTS
from neuroprior.evidence.parameters import MAY_CHANGE, Parameters
from neuroprior.evidence.provenance import provenance
from neuroprior.evidence.records import RECORD, Record
from neuroprior.files import locked, replacing

CHECKPOINT = "checkpoint.pt"
_CHECKPOINTS = (CHECKPOINT, "checkpoint.json")  # the first release gave studies the second
_PATHS = ".neuroprior-paths.json"
Settings = TypeVar("Settings", bound=Parameters)
opened: list[Path] = []
"""The run folders that this process has opened. `neuroprior run` saves the notebook in the last."""


def folder_name(notebook: str, values: Mapping[str, Any]) -> str:
    """A name that these values, and no others, always lead to."""
    values = {name: value for name, value in values.items() if name not in (*MAY_CHANGE, "out")}
    digest = hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()
    words = [Path(str(values[name])).name for name in ("dataset", "model") if name in values]
    return "-".join([notebook, *(re.sub(r"\W+", "_", word)[:24] for word in words), digest[:8]])


def stored_run(folder: Path) -> Record | None:
    """The folder's record or, if its run is unfinished, its checkpoint."""
    if (folder / RECORD).exists():
        return records.read_record(folder / RECORD)
    return next(
        (records.read_stored(folder / name) for name in _CHECKPOINTS if (folder / name).exists()), None
    )


def stored_paths(folder: Path) -> dict[str, str]:
    """The settings that said where the run's data was, if it is still there. Records hold no paths."""
    paths = records.read_file(folder / _PATHS) if (folder / _PATHS).exists() else {}
    return {name: path for name, path in paths.items() if Path(path).is_dir()}


def differences(
    stored: Record, notebook: str, config: Mapping[str, Any], data: Record | None = None
) -> list[str]:
    """Why the stored run is not the one that is described. Empty if it is."""
    if stored["notebook"] != notebook:
        return [f"notebook is {stored['notebook']!r}, not {notebook!r}"]
    shared = (name for name in config if name in stored["config"] and name not in MAY_CHANGE)
    found = [
        f"{n} is {stored['config'][n]!r}, not {config[n]!r}"
        for n in shared
        if stored["config"][n] != config[n]
    ]
    if data and stored["provenance"].get("data", {}).get("fingerprint") != data["fingerprint"]:
        found.append("its data fingerprint differs, so the data has changed")
    return found


def folders_under(under: Path) -> dict[str, list[Path]]:
    """The folders that exist, by the `folder_name` that they have with or without a number after it."""
    found = defaultdict(list)
    for folder in sorted(under.glob("*")):
        found[re.sub(r"-\d{1,7}$", "", folder.name)].append(folder)
    return dict(found)


def find_folder(
    notebook: str,
    settings: Parameters,
    data: Record | None = None,
    under: Path = Path("runs"),
    present: Mapping[str, list[Path]] | None = None,
) -> Path:
    """The run folder: `out`, or else the one `under` that holds this run, or else a free one.

    `present` is `folders_under(under)`, for a caller that asks many times.
    """
    if out := getattr(settings, "out", ""):
        return Path(out).expanduser()
    present = folders_under(under) if present is None else present
    name = folder_name(notebook, settings.non_default())
    if not present:
        return under / name
    # Earlier releases named a folder by other defaults or, on the command line, by the text as it was typed.
    former = settings.non_default(FORMER_DEFAULTS.get(notebook, {}))
    names = [name, *(folder_name(notebook, values) for values in (former, settings.as_typed))]
    for folder in (folder for each in dict.fromkeys(names) for folder in present.get(each, ())):
        config = settings.config()
        given = {key: config[key] for key in settings.model_fields_set if config.get(key) is not None}
        stored = stored_run(folder)
        if stored and not differences(stored, notebook, given, data):
            return folder
    numbered = (under / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(
        folder for folder in numbered if folder not in present.get(name, ()) or not stored_run(folder)
    )


def with_stored_values(notebook: str, settings: Settings, folder: Path) -> Settings:
    """The settings, with the folder's values for those that the user did not give."""
    stored = stored_run(folder)
    if not stored or stored["notebook"] != notebook:
        return settings
    try:
        return settings.continuing(stored["config"] | stored_paths(folder))
    except UserError as error:
        raise UserError(f"cannot go on with the run in {folder}: {error}") from None


@dataclass(frozen=True)
class Inputs(Generic[Settings]):
    """What a run works from: its final settings and, if it reads any, its data."""

    settings: Settings
    data: Any = None
    description: Record | None = None
    """What the record says of the data, with a `fingerprint`."""


class Run:
    """A run in its locked folder. It has a `record` if it has finished, and a `checkpoint` if it was broken."""

    def __init__(self, notebook: str, folder: Path, inputs: Inputs) -> None:
        self.folder = folder
        self.settings = inputs.settings
        self.data = inputs.data
        config = self.settings.config()
        stored = stored_run(folder)
        if stored and (found := differences(stored, notebook, config, inputs.description)):
            raise UserError(f"{folder} holds another run ({'; '.join(found)}); choose another folder")
        if (paths := self.settings.paths()) != stored_paths(folder):
            with replacing(folder / _PATHS) as file:
                file.write(json.dumps(paths).encode())
        self.record = stored if (folder / RECORD).exists() else None
        self.checkpoint = None if self.record else stored
        self.provenance = {} if self.record else provenance(getattr(self.settings, "device", "cpu"))
        if inputs.description:
            self.provenance["data"] = inputs.description
        if self.checkpoint:
            earlier = self.checkpoint["provenance"]
            self.provenance["resumed_from"] = [*earlier.pop("resumed_from", []), earlier]
        self.header = {"notebook": notebook, "config": config, "provenance": self.provenance}

    def save(self, state: Mapping[str, Any], name: str = CHECKPOINT) -> None:
        """Replace the checkpoint, or another file of tensors."""
        records.write_tensors(self.folder / name, {**self.header, **state})

    def finish(self, results: Mapping[str, Any]) -> Record:
        """Write the record, which takes the checkpoint's place."""
        record = records.write_record(self.folder, {**self.header, **results})
        for name in _CHECKPOINTS:
            (self.folder / name).unlink(missing_ok=True)
        return record


@contextmanager
def open_run(
    notebook: str, settings: Settings, prepare: Callable[[Settings], Inputs] = Inputs
) -> Iterator[Run]:
    """Find, check and lock the run that the settings stand for. `prepare` reads its data."""
    guess = with_stored_values(notebook, settings, find_folder(notebook, settings))
    inputs = prepare(guess)
    # Now that the data is known, it may turn out to belong to another folder, with other stored values.
    folder = find_folder(notebook, settings, inputs.description)
    chosen = with_stored_values(notebook, settings, folder)
    if chosen.model_dump() != guess.model_dump():
        inputs = prepare(chosen)
    with locked(folder):
        opened.append(folder)
        yield Run(notebook, folder, inputs)
