"""Published claims, and the one rule by which a measurement gives each its verdict."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from neuroprior.evidence.estimates import Estimate

NOT_RUN = "not run"
NOT_MEASURED = "not measured"
MAX_LISTED = 6
"""More readings than this are counted, not listed. Among so many, one will straddle a bound, which decides nothing."""


class Verdict(StrEnum):
    """What became of a claim."""

    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    DEPENDS_ON_READING = "depends on reading"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTABLE = "not testable"
    CHECK = "check only"


@dataclass(frozen=True)
class Within:
    """The range of values that would bear a claim out."""

    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def near(cls, value: float, tolerance: float) -> Self:
        """`value` ± `tolerance`."""
        return cls(value - tolerance, value + tolerance)

    def decide(self, estimate: Estimate) -> Verdict:
        """Reproduced if the whole interval is in the range, not reproduced if none of it is."""
        if self.low <= estimate.low and estimate.high <= self.high:
            return Verdict.REPRODUCED
        if estimate.high < self.low or self.high < estimate.low:
            return Verdict.NOT_REPRODUCED
        return Verdict.INCONCLUSIVE

    def __str__(self) -> str:
        low, high = (f"{bound:.4g}".replace("-", "−") for bound in (self.low, self.high))
        if math.isinf(self.low):
            return f"at most {high}"
        return f"at least {low}" if math.isinf(self.high) else f"{low} to {high}"


@dataclass(frozen=True)
class Finding:
    """A claim with its verdict: one row of the scoreboard, and one object of `claims.json`."""

    id: str
    study: str
    place: str
    statement: str
    published: str
    rule: str
    measured: str
    verdict: Verdict
    note: str
    interval: tuple[float, float, float] | None = None
    """The measurement and the ends of its interval, if all three are finite."""


@dataclass(frozen=True)
class Claim:
    """A published statement: where it stands, what it says, and what would bear it out."""

    id: str
    study: str
    place: str
    statement: str
    published: str
    rule: Within | None = None

    def _finding(self, measured: str, verdict: Verdict, *notes: str) -> Finding:
        claim: dict[str, Any] = vars(self) | {"rule": str(self.rule or "")}
        return Finding(**claim, measured=measured, verdict=verdict, note=" ".join(filter(None, notes)))

    def judge(
        self,
        estimate: Estimate,
        spec: str = ".3g",
        *,
        other_choices: Mapping[str, Estimate] | None = None,
        null: tuple[str, Estimate] | None = None,
        too_small: str = "",
        note: str = "",
    ) -> Finding:
        """Apply the rule to a measurement, which is printed with the format `spec`.

        Args:
            other_choices: The same measurement under other readings of the paper, or other arbitrary choices of
                ours, by name. If any two disagree, the verdict depends on the reading.
            null: A name, and the same measurement without what the claim credits. If that would pass too, the
                claim is not confirmed.
            too_small: Why this run cannot refute the claim, if it cannot.
        """
        if self.rule is None:
            raise ValueError(f"claim {self.id} has no rule to judge by")
        others = other_choices or {}
        verdict = self.rule.decide(estimate)
        verdicts = Counter(map(self.rule.decide, (estimate, *others.values())))
        notes = [note]
        if len(others) > MAX_LISTED:
            notes.append(f"It holds under {verdicts[Verdict.REPRODUCED]} of {verdicts.total()} readings.")
        else:
            notes += [f"{name}: {other:{spec}}." for name, other in others.items()]
        if verdicts[Verdict.REPRODUCED] and verdicts[Verdict.NOT_REPRODUCED]:
            verdict = Verdict.DEPENDS_ON_READING
        elif verdicts[Verdict.INCONCLUSIVE] and len(others) <= MAX_LISTED:
            verdict = Verdict.INCONCLUSIVE
        if null:
            notes.append(f"{null[0]}: {null[1]:{spec}}.")
            if verdict == Verdict.REPRODUCED and self.rule.decide(null[1]) == Verdict.REPRODUCED:
                verdict = Verdict.INCONCLUSIVE
                notes.append("That null would pass too.")
        if too_small and verdict == Verdict.NOT_REPRODUCED:
            verdict = Verdict.INCONCLUSIVE
            notes.append(too_small)
        finding = self._finding(format(estimate, spec), verdict, *notes)
        numbers = (float(estimate.value), float(estimate.low), float(estimate.high))
        return replace(finding, interval=numbers) if all(map(math.isfinite, numbers)) else finding

    def check(self, estimate: Estimate, spec: str, why: str) -> Finding:
        """A figure that is arithmetic, or that we fitted. It can fail, but passing reproduces nothing."""
        finding = self.judge(estimate, spec, note=why)
        return replace(finding, verdict=Verdict.CHECK) if finding.verdict == Verdict.REPRODUCED else finding

    def not_run(self, note: str = "") -> Finding:
        """No record covers the claim yet."""
        return self._finding(NOT_RUN, Verdict.INCONCLUSIVE, note)

    def not_testable(self, reason: str) -> Finding:
        """The material that a test would need is missing."""
        return self._finding(NOT_MEASURED, Verdict.NOT_TESTABLE, reason)
