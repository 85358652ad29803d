"""What a notebook puts on its page. Only notebooks import this module, as it needs IPython."""

import inspect
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from IPython.display import display
from matplotlib.figure import Figure
from myst_nb import glue

from neuroprior.evidence import markup, style
from neuroprior.evidence.claims import Finding


def _show(data: Mapping[str, str], metadata: Mapping[str, Any] | None = None) -> None:
    display(dict(data), metadata=dict(metadata or {}), raw=True)


class _Bare(str):
    """Text that glue shows without quotation marks."""

    def __repr__(self) -> str:
        return str(self)


def say(**values: Any) -> None:
    """Make values available to the prose, as {glue:text}`name`."""
    for name, value in values.items():
        glue(name, _Bare(value), display=False)


def text(message: str) -> None:
    """Show a paragraph that depends on the results."""
    _show({"text/html": markup.paragraph(message), "text/plain": message})


def table(rows: Sequence[Mapping[str, Any]], caption: str = "") -> None:
    """Show a table, one mapping from column to value per row."""
    if rows:
        _show({"text/html": markup.table(rows, caption)})


def figure(drawing: Figure | bytes, caption: str, alt: str) -> None:
    """Show a figure or a PNG file with its caption, and a description for those who cannot see it."""
    png = drawing if isinstance(drawing, bytes) else style.png(drawing)
    _show({"image/png": b64encode(png).decode()}, {"image/png": {"alt": alt, "width": 760}})
    _show({"text/html": markup.paragraph(caption, "np-caption"), "text/plain": caption})


def source(*functions: Any) -> None:
    """Show the code of library functions as it is now."""
    _show({"text/markdown": "```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```"})


def command(*lines: str) -> None:
    """Show shell commands."""
    _show({"text/markdown": "\n".join(f"    {line}" for line in lines)})


def findings(found: Iterable[Finding], changed: Sequence[str] = ()) -> None:
    """Show findings, and hand them to the scoreboard and, by id, to the prose. `changed` names altered parameters."""
    if changed:
        text(
            f"You changed {', '.join(changed)}, so these verdicts describe your experiment and not the published one."
        )
    rows = [asdict(finding) for finding in found]
    say(**{row["id"]: row["measured"] for row in rows})
    _show({"text/html": markup.findings_table(rows)}, {"neuroprior": {"findings": rows}})
