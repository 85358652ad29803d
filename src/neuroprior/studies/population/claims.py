"""What Qamar et al. and the report on them claim. A published loss is matched to a tenth of it, or 0.1 points."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from neuroprior.evidence.claims import Claim, Finding, Within
from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.records import Record
from neuroprior.studies.population.results import NAMES, PUBLISHED, Row, losses, over_seeds, tested, where

ARCHIVE = "The archived MATLAB, its figure files and the report's own code are not available."
_PAPER = "Qamar et al., supplement"
_CORRECTED = "Report, published vs replicated vs corrected"
_SCRIPT = "Report, the missing QDN script"
_SPEED = "Report, speed"


def _claim(name: str, place: str, statement: str, published: str, rule: Within | None = None) -> Claim:
    return Claim(f"population-{name}", "population", place, statement, published, rule)


def _near(loss: float) -> Within:
    return Within.near(loss, max(0.1, loss / 10))


def _gap(first: Row, second: Row) -> Estimate:
    """Treating the two tests as independent is cautious, as they share their trials."""
    return Estimate.from_error(
        tested(first).value - tested(second).value, math.hypot(first["error"] or 0, second["error"] or 0)
    )


def of_training(record: Record, start: Estimate) -> Iterator[Finding]:
    """The published losses, and the report's corrections."""
    middle = {}
    for name, published in PUBLISHED.items():
        low, middle[name], high = where(record["faithful"], readout=name)
        others = {f"Starting rate {row['learning_rate']:.0e}": tested(row) for row in (low, high)}
        statement = f"{NAMES[name]}'s information loss under Eq. S6, %"
        claim = _claim(name, _PAPER, statement, str(published), _near(published))
        yield claim.judge(tested(middle[name]), other_readings=others)

    claim = _claim(
        "order", _PAPER, "QDN beats QUAD, and QUAD beats LIN: the smaller gap, points", "20.6", Within(0)
    )
    gaps = _gap(middle["lin"], middle["quad"]), _gap(middle["quad"], middle["qdn"])
    yield claim.judge(min(gaps, key=lambda gap: gap.value))

    lin, quad, _ = record["optima"]
    statement = "The published LIN loss is close to its asymptote: ratio to the optimum"
    ratio = Estimate(*(PUBLISHED["lin"] / loss for loss in (lin["loss"], tested(lin).high, tested(lin).low)))
    note = f"For QUAD it is {PUBLISHED['quad'] / quad['loss']:.2f}. The report doubts this claim too."
    yield _claim("asymptotic", _PAPER, statement, "close", Within(high=1.1)).judge(ratio, note=note)

    corrected = {row["readout"]: row for row in record["corrected"]}
    statement = "Corrected LIN ends at the optimum: excess, points"
    claim = _claim("lin-optimum", _CORRECTED, statement, "the same", Within.near(0, 0.3))
    yield claim.judge(_gap(corrected["lin"], lin), ".2f")
    claim = _claim("quad-optimum", _CORRECTED, "QUAD's optimum, %", "at or below about 16", Within(high=16.5))
    yield claim.judge(tested(quad), ".2f")

    claim = _claim("start", _SCRIPT, "The second term of d alone loses, %", "60.0", _near(60))
    note = "Close, but the interval need not hold 60.0: the report tested on fewer trials."
    yield claim.judge(start, ".1f", note=note)
    claim = _claim("qdn-trained", _SCRIPT, "QDN trained from there loses, %", "0.3", _near(0.3))
    yield claim.judge(tested(corrected["qdn"]))

    claim = _claim(
        "days", _SPEED, "2.56 million iterations of 2.07 s take, days", "about 61", Within.near(61, 1)
    )
    yield claim.judge(Estimate.exact(2.56e6 * 2.07 / 86400), ".1f", note="Arithmetic only.")
    trials = sum(row["iterations"] * row["batch"] for row in middle.values())
    statement = "The faithful replication sees, billions of trials"
    claim = _claim("trials", _SPEED, statement, "2.1", Within.near(2.1, 0.05))
    yield claim.judge(Estimate.exact(trials / 1e9), ".1f")

    statement = "The authors' own curve fit put LIN and QUAD short of their asymptotes"
    yield _claim("curve-fit", _CORRECTED, statement, "91% and 87% of the way").not_testable(ARCHIVE)
    statement = "The archived figure's QDN loss, and that the archived rate does not move it"
    yield _claim("archived-rule", _SCRIPT, statement, "0.38631%").not_testable(ARCHIVE)
    claim = _claim(
        "audit", "Report, network code audit", "Audit items N1 to N8", "faults in the archived code"
    )
    yield claim.not_testable(ARCHIVE)
    statement = "MATLAB's iteration, and the JAX code's lead over it"
    yield _claim("speed", _SPEED, statement, "2.07 s; 65 to 110 times; 41 minutes in all").not_testable(
        ARCHIVE
    )


def of_gains(record: Record) -> Iterator[Finding]:
    """The sweep over gain sets."""

    def gap(gains: list[float]) -> np.ndarray:
        return np.subtract(
            *(losses(where(record["adam"], readout=name, gains=gains)) for name in ("quad", "qdn"))
        )

    share = 100 * gap(record["adam"][0]["gains"]) / gap(record["adam"][-1]["gains"])
    statement = "QUAD's disadvantage shrinks with fewer gains: at one gain, % of that at all"
    yield _claim(
        "gain-range", "Report, the range of gains", statement, "shrinks quickly", Within(high=50)
    ).judge(over_seeds(share), ".0f")


def growth(row: Row) -> float:
    """How many times larger the denominator is at the highest spike counts than at the lowest."""
    return row["denominator"][-1] / (row["denominator"][0] or math.nan)


def of_emergence(record: Record) -> Iterator[Finding]:
    """The report does not give its random start, so free denominators are the first reading."""
    place = "Report, does normalisation emerge"
    note = "With a free but slow denominator, chosen after the other free ones had failed. "
    note += "A denominator rises from its random start already."

    def judged(claim: Claim, measure: Callable[[list[Row]], np.ndarray]) -> Finding:
        free = over_seeds(measure(where(record["runs"], condition="free, slow denominator")))
        positive = over_seeds(measure(where(record["runs"], condition="kept positive")))
        return claim.judge(free, other_readings={"Kept positive": positive}, note=note)

    statement = "A learned denominator grows with spike count: log₁₀ of its rise"
    claim = _claim("denominator", place, statement, "grows", Within(0))
    yield judged(claim, lambda rows: np.log10([growth(row) for row in rows]))
    statement = "From a random start, normalisation beats QUAD: lead, points"
    claim = _claim("beats-quad", place, statement, "beats it", Within(0))
    yield judged(claim, lambda rows: record["quad"]["loss"] - losses(rows))
    statement = "A random start stays short of the analytic one: ratio of losses"
    claim = _claim("random-short", place, statement, "5 to 30", Within(5, 30))
    analytic = losses(where(record["runs"], condition="analytic start"))
    yield judged(claim, lambda rows: losses(rows) / analytic)


def of_lesions(record: Record) -> Iterator[Finding]:
    """The lesion pattern, and the bound on total count."""
    place = "Report, the General network"
    full, l1, l2, l3, t3, table = (
        losses(where(record["runs"], readout=name))
        for name in ("full", "l1", "l2", "l3", "t3", "count, labels")
    )
    notes = {
        "l3": "Ours may weight the neurons unequally, and so learn more than their total.",
        "count": "The exact value is 100, and any excess is the error of a finite table.",
    }
    for name, statement, published, rule, values in (
        ("full", "The Full network loses, %", "0.008 in the archive", Within(high=0.008), full),
        ("l2", "L2 is about as good as Full: excess, points", "about equal", Within.near(0, 0.1), l2 - full),
        ("l3", "L3, without normalisation, loses, %", "about 100", Within.near(100, 1), l3),
        ("t3", "T3 alone is near the optimum: loss, %", "0.29, 0.39 or 1.14", Within(high=1.14), t3),
        ("count", "The best function of total count loses, %", "100.2", Within.near(100, 1), table),
    ):
        yield _claim(name, place, statement, published, rule).judge(
            over_seeds(values), ".2f" if values.mean() > 0.1 else ".2g", note=notes.get(name, "")
        )
    yield _claim("l1", place, "L1 is worse than L2: excess, points", "worst of the rest", Within(0)).judge(
        over_seeds(l1 - l2), ".2g", other_readings={"With T1 and T2 swapped": over_seeds(l2 - l1)}
    )
    yield _claim("t3-runs", place, "Which runs gave the archive's three T3 losses", "unknown").not_testable(
        ARCHIVE
    )


def of_behaviour(records: list[Record]) -> Iterator[Finding]:
    """The paper's main result, from the first record."""
    statement = "The optimal observer predicts people's choices better than a fixed boundary: mean lead, nats"
    claim = _claim("behaviour", "Qamar et al., results", statement, "better", Within(0))
    if not records:
        yield claim.not_run()
        return
    leads = np.array([person["lead"] for person in records[0]["people"]])
    note = f"It leads for {np.sum(leads > 0)} of {len(leads)} people."
    note += " The paper finds Fixed best for nobody, but among more models, some with a bias."
    yield claim.judge(Estimate.mean_of(leads), ".0f", note=note)
