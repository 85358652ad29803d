"""HTML for tables and findings. Every value is escaped, so a class name or a path stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

# MathJax skips these classes, so a dollar sign stays one too.
PLAIN = "tex2jax_ignore mathjax_ignore"

# An interval, a mean with its spread, or a name such as CIFAR-10.
_UNBROKEN = re.compile(r"\[[^\s\[\]]{1,12}, [^\s\[\]]{1,12}\]|[\d.]+ ± [\d.]+|\b[A-Z][A-Za-z]+-F?\d+\b")


def _cell(value: object) -> str:
    """Escaped text in which no line can break inside a figure."""
    return _UNBROKEN.sub(r'<span class="np-unbroken">\g<0></span>', escape(str(value)))


def _frame(head: Sequence[str], rows: Iterable[str], caption: str = "", kind: str = "") -> str:
    header = "".join(f"<th>{_cell(name)}</th>" for name in head)
    title = paragraph(caption, "np-caption") if caption else ""
    table = f"<table><thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'{title}<div class="np-table {kind} {PLAIN}" tabindex="0">{table}</div>'


def paragraph(text: str, kind: str = "") -> str:
    """A paragraph of plain text."""
    return f'<p class="{kind} {PLAIN}">{escape(text)}</p>'


def table(rows: Sequence[Mapping[str, Any]], caption: str = "") -> str:
    """A table with a column for each key that any row has."""
    head = list(dict.fromkeys(name for row in rows for name in row))
    cells = ("".join(f"<td>{_cell(row.get(name, ''))}</td>" for name in head) for row in rows)
    return _frame(head, (f"<tr>{row}</tr>" for row in cells), caption)


def findings_table(findings: Iterable[Mapping[str, str]]) -> str:
    """Findings with their rules and notes or, if they have a `page`, with links to that evidence."""
    rows = []
    for finding in findings:
        text = {
            name: escape(value) if name in ("id", "page") else _cell(value) for name, value in finding.items()
        }
        anchor, small = f"claim-{text['id']}", "<br><small>{}</small>".format
        if "page" in text:
            claim = f'<a href="{text["page"]}#{anchor}">{text["statement"]}</a>'
            published = text["published"]
        else:
            claim = text["statement"] + small(f"{text['place']}. {text['note']}")
            published = text["published"] + (small(f"Rule: {text['rule']}") if text["rule"] else "")
        verdict = f'<span class="np-verdict np-{text["verdict"].replace(" ", "-")}">{text["verdict"]}</span>'
        cells = "".join(f"<td>{cell}</td>" for cell in (claim, published, text["measured"], verdict))
        rows.append(f'<tr id="{anchor}">{cells}</tr>')
    return _frame(("Claim", "Published", "Measured", "Verdict"), rows, kind="np-claims")
