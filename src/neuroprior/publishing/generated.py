"""The parts of the book that are written from the executed notebooks: the scoreboard and the status page."""

from collections import Counter
from collections.abc import Mapping

from cpuinfo import get_cpu_info
from nbformat import NotebookNode

from neuroprior.errors import UserError
from neuroprior.evidence import markup
from neuroprior.evidence.claims import NOT_RUN, Verdict
from neuroprior.evidence.records import Record

STUDIES = {"corf": "Receptive fields", "population": "Divisive normalisation", "stability": "Saturation"}


def _raw(html: str) -> str:
    # On one line, no text inside it can close the fence.
    return "```{raw} html\n" + " ".join(html.splitlines()) + "\n```\n"


def collect_findings(notebooks: Mapping[str, NotebookNode]) -> list[dict[str, str]]:
    """Every finding that the notebooks showed, with the page that it is on."""
    findings = [
        {**finding, "page": f"notebooks/{name}.html"}
        for name, notebook in notebooks.items()
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        for finding in output.get("metadata", {}).get("neuroprior", {}).get("findings", ())
    ]
    if twice := [name for name, count in Counter(finding["id"] for finding in findings).items() if count > 1]:
        raise UserError(f"these claims are judged more than once: {', '.join(twice)}")
    return findings


def scoreboard(findings: list[dict[str, str]]) -> str:
    """MyST for the count of verdicts by study, then each study's claims."""
    if unlisted := {finding["study"] for finding in findings} - set(STUDIES):
        raise UserError(f"the scoreboard has no study {', '.join(unlisted)}; add it to STUDIES in {__name__}")
    by_study = {title: [f for f in findings if f["study"] == study] for study, title in STUDIES.items()}
    by_study = {title: rows for title, rows in by_study.items() if rows}
    counts = [
        {"Study": title} | {str(verdict): sum(f["verdict"] == verdict for f in rows) for verdict in Verdict}
        for title, rows in by_study.items()
    ]
    sections = []
    for title, rows in by_study.items():
        judged = [finding for finding in rows if finding["measured"] != NOT_RUN]
        sections += [f"### {title}\n", _raw(markup.findings_table(judged))]
        if waiting := [f for f in rows if f["measured"] == NOT_RUN]:
            summary = f"<summary>Not run, so inconclusive: {len(waiting)} more</summary>"
            sections.append(_raw(f"<details>{summary}{markup.findings_table(waiting)}</details>"))
    return "\n".join([_raw(markup.table(counts)), *sections])


def _origin(record: Record) -> dict[str, str]:
    config = record["config"]
    made = record["provenance"]
    hardware = made.get("hardware", {})
    commit = made.get("commit") or "none"
    return {
        "Notebook": record["notebook"],
        "Run": ", ".join(
            f"{name} {config[name]}" for name in ("dataset", "model", "epochs", "seed") if name in config
        ),
        "Hardware": hardware.get("gpu") or f"{hardware.get('cpu')}, threads: {hardware.get('threads')}",
        "Commit": commit[:8] + "+" * commit.endswith("dirty"),
        "Date": made.get("time", "")[:10],
    }


def status(notebooks: Mapping[str, NotebookNode], records: list[Record]) -> str:
    """MyST for how long each notebook took, and where each record came from."""
    live = [
        {
            "Notebook": name,
            "Seconds": round(notebook.metadata.neuroprior.seconds),
            "Run (UTC)": notebook.metadata.papermill.start_time[:16].replace("T", " "),
        }
        for name, notebook in notebooks.items()
    ]
    recorded = markup.table(list(map(_origin, records)))
    cpu = get_cpu_info()
    machine = f"Built on {cpu.get('brand_raw', cpu['arch'])} with {cpu['count']} logical cores."
    return "\n".join(["## Live\n", _raw(markup.table(live, machine)), "## Recorded\n", _raw(recorded)])
