"""Figures of a reader's runs. Names are drawn as they are, and never read as mathematics."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import confusion_matrix

from neuroprior.errors import printable
from neuroprior.evidence import style
from neuroprior.evidence.estimates import Estimate
from neuroprior.vision.evaluation import NOISE_SDS
from neuroprior.vision.groups import Group

NAMED_CLASSES = 30


def _plain(name: object, longest: int = 22) -> str:
    text = printable(name)
    text = text if len(text) <= longest else f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    return text.replace("$", r"\$")


def _wrapped(label: str) -> str:
    """A model's label in full, as any part of it may be what tells it from another."""
    return fill(printable(label), 48).replace("$", r"\$")


def _lines(labels: Iterable[str]) -> list[int]:
    return [_wrapped(label).count("\n") + 1 for label in labels]


def mistakes(pictures: np.ndarray, rows: Sequence[Mapping[str, Any]]) -> Figure:
    """Pictures of shape (n, 3, H, W), each under its `truth`, `label` and `probability` and over its `file`."""
    lines = -(-len(rows) // 6)
    figure, grid = style.panels(lines, 6, height=1.85 * lines, squeeze=False)
    for axes, picture, row in zip(grid.flat, pictures, rows, strict=False):
        style.picture(axes, picture.transpose(1, 2, 0).clip(0, 1))
        axes.set_title(
            f"{_plain(row['truth'], 18)}\n→ {_plain(row['label'], 10)} ({row['probability']:.0%})", size=8.5
        )
        axes.set_xlabel(_plain(Path(row["file"]).name, 18), size=7)
    for axes in grid.flat[len(rows) :]:
        axes.set_axis_off()
    return figure


def confusion(scores: Mapping[str, Any], classes: Sequence[str]) -> Figure:
    """For each true class, the share of its test images that got each label."""
    counts = confusion_matrix(scores["labels"], scores["predictions"], labels=range(len(classes)))
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(1)
    figure, axes = style.panels(height=min(6.5, 2.6 + len(classes) / 5))
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=100), label="share of the true class (%)")
    axes.set(xlabel="predicted class", ylabel="true class")
    if len(classes) <= NAMED_CLASSES:
        names = list(map(_plain, classes))
        axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 3 else 0)
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 60 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=7.5)
    return figure


def noise(groups: Mapping[str, Group]) -> Figure:
    """Accuracy against the share of noisy pixels, as the mean over seeds: a panel for each strength of noise."""
    figure, panels = style.panels(1, len(NOISE_SDS), sharey=True, height=2.7 + sum(_lines(groups)) / 9)
    for number, (label, group) in enumerate(groups.items()):
        scores = group.noise("accuracy")
        for axes, sd in zip(panels, NOISE_SDS, strict=True) if scores else ():
            levels = [level for level in scores if level[0] in (0, sd)]
            points = [(100 * level[1], 100 * scores[level].mean()) for level in levels]
            axes.plot(*zip(*points, strict=True), label=_wrapped(label), **style.line(number))
            axes.set(title=f"noise of sd {sd}", xlabel="pixels with noise (%)")
    panels[0].set(ylabel="accuracy (%)", ylim=(0, 102))
    if len(groups) > 1:
        style.shared_legend(figure, columns=2)
    return figure


def curves(groups: Mapping[str, Group]) -> Figure:
    """Validation accuracy and training loss by epoch: the mean over seeds, in a band that spans them."""
    figure, (accuracy, loss) = style.panels(1, 2, height=3 + sum(_lines(groups)) / 9)
    for number, (label, group) in enumerate(groups.items()):
        for axes, values in (
            (accuracy, 100 * group.curve("val_accuracy")),
            (loss, group.curve("train_loss")),
        ):
            spans = [Estimate(column.mean(), column.min(), column.max()) for column in values.T]
            style.band(axes, 1 + np.arange(len(spans)), spans, label=_wrapped(label), **style.line(number))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    accuracy.set(xlabel="epoch", ylabel="validation accuracy (%)")
    loss.set(xlabel="epoch", ylabel="training loss (nats)")
    style.shared_legend(figure, columns=2)
    return figure


def intervals(estimates: Mapping[str, Estimate], title: str, reference: float) -> Figure:
    """A point and a bar for each estimate, beside a dashed line at `reference`."""
    heights = 0.7 + np.array(_lines(estimates))  # in lines of text
    middles = heights.cumsum() - heights / 2
    figure, axes = style.panels(height=1 + heights.sum() / 6)
    for row, (middle, estimate) in enumerate(zip(middles, estimates.values(), strict=True)):
        style.bars(axes, [middle], [estimate], sideways=True, color=style.line(row)["color"])
    axes.axvline(reference, color=style.GREY, ls="--", lw=1)
    axes.set_yticks(middles, [_wrapped(label) for label in estimates])
    axes.set(xlabel=title, ylim=(heights.sum(), 0))
    return figure
