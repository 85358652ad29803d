"""Comparing a reader's runs: accuracies and paired differences with intervals, as text and as one page."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from tabulate import tabulate

from neuroprior.errors import UserError, printable
from neuroprior.evidence import markup
from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.outcomes import chance_level
from neuroprior.evidence.records import RECORD, read_record
from neuroprior.files import replacing
from neuroprior.vision import naming
from neuroprior.vision.groups import (
    Group,
    accuracy_gain,
    gain_over_images,
    over_seeds_and_images,
    shared_seeds,
)

ALL_PAIRS = 6
"""With more groups than this, each is compared with the best one only."""


def _accuracy(group: Group) -> Estimate:
    """Never narrower than one run's interval: on images that every seed gets right, the variances are zero."""
    correct = group.correct()
    alone = Estimate.proportion(correct.mean(), correct.shape[1])
    if len(correct) == 1:
        return alone
    both = over_seeds_and_images(correct)
    return Estimate(both.value, max(0, min(both.low, alone.low)), min(1, max(both.high, alone.high)))


def _difference(first: Group, second: Group) -> dict[str, str]:
    seeds = len(shared_seeds(first, second))
    gain = accuracy_gain(first, second) if seeds > 1 else gain_over_images(first, second)
    return {
        "Points": f"{gain * 100:+.1f}",
        "Interval over": f"{seeds} seeds and the test images" if seeds > 1 else "the test images alone",
    }


@dataclass(frozen=True)
class Section:
    """The runs on one data set, by label, from the most accurate down."""

    groups: dict[str, Group]

    @property
    def test(self) -> dict[str, Any]:
        """One run's test scores, for the labels that all share."""
        return next(iter(self.groups.values())).first["test"]

    @property
    def title(self) -> str:
        """The data set, told from other versions of it."""
        group = next(iter(self.groups.values()))
        count = len(self.test["labels"])
        return f"{group.dataset} ({group.fingerprint[:8]}): {count:,} test images, chance {chance_level(self.test):.1%}"

    @property
    def usual(self) -> str:
        """A sentence with the settings that the labels leave out, or nothing if they leave none out."""
        usual = naming.usual_settings(self.groups.values())
        spelt = naming.spell_out({name: value for name, value in usual.items() if value is not None})
        return f"Unless a name says otherwise: {', '.join(spelt)}." if spelt else ""

    def accuracies(self) -> list[dict[str, Any]]:
        """A row for each group, with its 95% interval."""
        return [
            {"Model": label, "Seeds": len(group.runs), "Epochs": group.epochs}
            | {
                "Accuracy (%)": f"{_accuracy(group) * 100:.1f}",
                "Macro-F1 (%)": f"{100 * group.scores('macro_f1').mean():.1f}",
            }
            for label, group in self.groups.items()
        ]

    def differences(self) -> list[dict[str, Any]]:
        """A row for each pair of groups, paired by test image and by seed."""
        pairs = list(combinations(self.groups, 2))
        return [
            {"Model": first, "Minus": second} | _difference(self.groups[first], self.groups[second])
            for first, second in (pairs if len(self.groups) <= ALL_PAIRS else pairs[: len(self.groups) - 1])
        ]

    def figures(self) -> dict[str, str]:
        """PNG files in base 64, by name."""
        from neuroprior.evidence import style  # Matplotlib is slow to import
        from neuroprior.vision import figures

        accuracies = {label: _accuracy(group) * 100 for label, group in self.groups.items()}
        drawn = {
            "accuracy": figures.intervals(accuracies, "test accuracy (%)", 100 * chance_level(self.test)),
            "curves": figures.curves(self.groups),
        }
        if any(group.noise("accuracy") for group in self.groups.values()):
            drawn["noise"] = figures.noise(self.groups)
        return {name: b64encode(style.png(figure)).decode() for name, figure in drawn.items()}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. It prints as tables, and shows as a page in Jupyter.

    >>> compare("runs").save("report.html")
    """

    sections: list[Section]
    failed: list[dict[str, Any]]
    """A row for each run that diverged or stayed at chance. These are in no average."""

    def __repr__(self) -> str:
        parts: list[str] = []
        for section in self.sections:
            tables = filter(None, [section.accuracies(), section.differences()])
            parts += filter(None, [section.title, section.usual])
            parts += [tabulate(rows, "keys", disable_numparse=True, maxcolwidths=48) for rows in tables]
        if self.failed:
            parts += [
                "Failed runs, which are in no average",
                tabulate(self.failed, "keys", disable_numparse=True),
            ]
        return "\n\n".join([*parts, "Brackets are 95% intervals."] if self.sections else parts)

    def _repr_html_(self) -> str:
        return markup.templates.get_template("comparison.html").render(comparison=self)

    def save(self, path: Path | str) -> None:
        """Write the page, which needs no other file and no network."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise UserError(f"cannot write {path}: the page must be an .html file")
        page = markup.templates.get_template("comparison.html").render(comparison=self, whole_page=True)
        with replacing(Path(path).expanduser()) as file:
            file.write(page.encode())


def compare_runs(folders: Iterable[Path]) -> Comparison:
    """Compare the training runs in these run folders."""
    records = {folder: read_record(folder / RECORD) for folder in folders}
    records = {folder: record for folder, record in records.items() if record["notebook"] == "train"}
    by_data: dict[tuple[str, str], list[Group]] = defaultdict(list)
    for group in Group.all_in(record for record in records.values() if record["status"] == "ok"):
        by_data[group.dataset, group.fingerprint].append(group)
    sections = []
    for groups in by_data.values():
        groups.sort(key=lambda group: -group.scores("accuracy").mean())
        sections.append(Section(dict(zip(naming.labels(groups), groups, strict=True))))
    failed = [
        {"Folder": printable(folder.name), "Model": record["config"]["model"], "Status": record["status"]}
        for folder, record in records.items()
        if record["status"] != "ok"
    ]
    return Comparison(sections, failed)


def compare(folder: Path | str) -> Comparison:
    """Compare the finished training runs anywhere under a folder. Print the result, or `save` it as a page.

    >>> print(compare("runs"))
    pictures (...): 6 test images, chance 50.0%
    ...
    """
    comparison = compare_runs(path.parent for path in sorted(Path(folder).expanduser().rglob(RECORD)))
    if not comparison.sections and not comparison.failed:
        raise UserError(f"there is no finished training run under {folder}")
    return comparison
