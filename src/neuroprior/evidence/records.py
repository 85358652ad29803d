"""Reading and writing a run's files: its record, and the checkpoints and weights that hold tensors."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import rapidjson

from neuroprior import sources
from neuroprior.errors import UserError
from neuroprior.evidence.formats import FORMAT, check_fields, upgrade
from neuroprior.files import replacing

RECORD = "record.json"
Record = dict[str, Any]
consulted: set[str] = set()
"""The notebooks whose records this process has asked for. The build's cache reads it."""


def read_file(path: Path) -> Any:
    """The contents of a `.json` or `.pt` file, or a `UserError` that names it. Reading one runs no code."""
    try:
        if path.suffix == ".json":
            return json.loads(path.read_bytes())
        import torch  # slow to import, and records do without it

        with path.open("rb") as file:
            # torch.load ignores the checksums that torch.save wrote.
            if damaged := ZipFile(file).testzip():
                raise ValueError(f"{damaged} fails its checksum")
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
    except (ValueError, BadZipFile, UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"{path} is damaged, or not from neuroprior ({reason})") from None


def read_stored(path: Path) -> dict[str, Any]:
    """A record, checkpoint or weights file of any release, brought up to date."""
    return upgrade(read_file(path), path)


def read_record(path: Path) -> Record:
    """The record in a file, or a `UserError` that names the file and the field."""
    record = read_stored(path)
    check_fields(record, path, record["notebook"])
    return record


def write_record(folder: Path, contents: Mapping[str, Any]) -> Record:
    """Write a folder's `record.json`, and return it as it will read back."""
    # An array takes one line, so that ten thousand predictions do not take ten thousand.
    mode = rapidjson.WM_SINGLE_LINE_ARRAY
    text = rapidjson.dumps({"format": FORMAT, **contents}, allow_nan=False, indent=1, write_mode=mode)
    with replacing(folder / RECORD) as file:
        file.write(text.encode() + b"\n")
    return json.loads(text)


def write_tensors(path: Path, contents: Mapping[str, Any]) -> None:
    """Write a checkpoint or weights file, keeping the old one if that fails."""
    import torch

    # torch.save would report a full disk as an error in its archive writer.
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **contents}, buffer)
    try:
        with replacing(path) as file:
            file.write(buffer.getbuffer())
    except OSError as error:
        raise UserError(
            f"cannot write {path}: {error.strerror}. Mend that; the same command resumes"
        ) from None


def record_files(results: str | Path = "") -> list[Path]:
    """The book's own record files, then those anywhere under the folder `results`."""
    folders = [sources.RESULTS, *([Path(results)] if results else [])]
    return [path for folder in folders for path in sorted(folder.rglob(RECORD))]


def load_records(notebook: str, results: str | Path = "") -> list[Record]:
    """Every record that `notebook` made: the book's and those under `results`. Copies count once."""
    consulted.add(notebook)
    records: list[Record] = []
    for record in map(read_record, record_files(results)):
        if record["notebook"] == notebook and record not in records:
            records.append(record)
    return records
