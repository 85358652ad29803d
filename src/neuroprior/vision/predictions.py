"""Predictions as files that people open: a table for a spreadsheet, and a picture of the worst mistakes."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuroprior.errors import printable
from neuroprior.files import replacing
from neuroprior.vision.data import TestSet

TABLE = "test_predictions.csv"
MISTAKES = "test_mistakes.png"
FILES = (TABLE, MISTAKES)


def _as_text(value: object) -> str:
    """A spreadsheet takes a cell that begins with one of these signs for a formula, unless an apostrophe leads."""
    text = printable(value)
    return f"'{text}" if re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"[+-][\d.]+", text) else text


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """A table in which names stay text."""
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(map(_as_text, row.values()) for row in rows)])
    return text.getvalue()


def write_csv(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Save `as_csv` in UTF-8."""
    with replacing(path) as file:
        file.write(as_csv(rows).encode())


def keep(folder: Path, scores: dict[str, Any], test: TestSet, classes: list[str], suffix: str = "") -> None:
    """Write a clean evaluation's `FILES`, with `suffix` after their stems. Takes `probabilities` out of `scores`."""
    from neuroprior.evidence import style  # Matplotlib is slow to import
    from neuroprior.vision import figures

    columns = zip(
        test.files, scores["labels"], scores["predictions"], scores.pop("probabilities"), strict=True
    )
    rows = [
        {
            "file": path or f"test image {index}",
            "truth": classes[truth],
            "label": classes[label],
            "probability": chance,
        }
        for index, (path, truth, label, chance) in enumerate(columns)
    ]
    table, mistakes = (Path(folder, name.replace(".", f"{suffix}.")) for name in FILES)
    write_csv(rows, table)
    wrong = [index for index, row in enumerate(rows) if row["truth"] != row["label"]]
    if worst := sorted(wrong, key=lambda index: -rows[index]["probability"])[:12]:
        pictures, _ = next(test.images.batches([np.array(worst)]))
        with replacing(mistakes) as file:
            file.write(style.png(figures.mistakes(pictures.cpu().numpy(), [rows[index] for index in worst])))
