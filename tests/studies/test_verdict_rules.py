"""Each study's rules, on the book's records with one number moved across a bound."""

import math
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroprior.errors import UserError
from neuroprior.evidence.claims import Within
from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.records import load_records
from neuroprior.publishing.generated import scoreboard
from neuroprior.studies.corf.claims import contour_findings
from neuroprior.studies.population import claims as population
from neuroprior.studies.population.results import where
from neuroprior.studies.stability import claims as stability

INTERVAL = st.lists(st.integers(-5, 5), min_size=2, max_size=2).map(sorted)


def verdicts(findings):
    return {finding.id: finding.verdict for finding in findings}


@given(INTERVAL, INTERVAL)
def test_a_verdict_is_how_much_of_the_interval_is_in_the_range(rule, measured):
    inside = [rule[0] <= value <= rule[1] for value in range(measured[0], measured[1] + 1)]
    expected = "reproduced" if all(inside) else "inconclusive" if any(inside) else "not reproduced"
    assert Within(*rule).decide(Estimate(measured[0], *measured)) == expected


@pytest.mark.parametrize(
    ("losses", "verdict"),
    [
        ((90, 41.7 * 1.09, 90), "reproduced"),
        ((90, 41.7 * 1.11, 90), "not reproduced"),
        ((41.7, 30, None), "depends on reading"),
        ((90, None, 90), "not reproduced"),
    ],
)
def test_a_published_loss_is_matched_to_a_tenth_at_the_middle_rate(losses, verdict):
    (record,) = load_records("population_fits")
    for row, loss in zip(where(record["faithful"], readout="lin"), losses, strict=True):
        row.update(loss=loss, error=0)
    assert verdicts(population.of_training(record, Estimate.exact(60)))["population-lin"] == verdict


def test_the_order_needs_both_gaps():
    (record,) = load_records("population_fits")
    assert verdicts(population.of_training(record, Estimate.exact(60)))["population-order"] == "reproduced"
    where(record["faithful"], readout="qdn")[1]["loss"] = 25
    assert (
        verdicts(population.of_training(record, Estimate.exact(60)))["population-order"] == "not reproduced"
    )


@pytest.mark.parametrize(
    ("last", "verdict"), [(1.0, "reproduced"), (9.0, "inconclusive"), (None, "not reproduced")]
)
def test_one_bad_seed_is_never_averaged_away(last, verdict):
    (record,) = load_records("population_lesions")
    for row, loss in zip(where(record["runs"], readout="t3"), [1.0] * 4 + [last], strict=True):
        row["loss"] = loss
    assert verdicts(population.of_lesions(record))["population-t3"] == verdict


@pytest.mark.parametrize(
    ("free", "positive", "verdict"),
    [(1, 99, "reproduced"), (99, 1, "depends on reading"), (99, 99, "not reproduced")],
)
def test_the_free_denominator_is_the_first_reading(free, positive, verdict):
    (record,) = load_records("population_emergence")
    for row in record["runs"]:
        row["loss"] = positive if row["condition"] == "kept positive" else free
    assert verdicts(population.of_emergence(record))["population-beats-quad"] == verdict


@pytest.mark.parametrize(("one_gain", "verdict"), [(4.9, "reproduced"), (5.1, "not reproduced")])
def test_the_gap_at_one_gain_must_be_under_half(one_gain, verdict):
    (record,) = load_records("population_gains")
    for row in record["adam"]:
        row["loss"] = 0 if row["readout"] == "qdn" else one_gain if len(row["gains"]) == 1 else 10
    assert verdicts(population.of_gains(record)) == {"population-gain-range": verdict}


@pytest.mark.parametrize(("leads", "verdict"), [((9, 10, 11), "reproduced"), ((-9, 1, 99), "inconclusive")])
def test_behaviour_is_judged_over_people(leads, verdict):
    record = {"people": [{"lead": lead} for lead in leads]}
    assert verdicts(population.of_behaviour([record])) == {"population-behaviour": verdict}


def test_contours_are_judged_on_the_standard_settings_and_in_the_stated_direction():
    record = next(record for record in load_records("corf_benchmark") if record["config"]["dataset"] == "rug")
    swapped, changed = deepcopy(record), deepcopy(record)
    for row in swapped["methods"]:
        row["method"] = {"CORF": "push-pull CORF", "push-pull CORF": "CORF"}.get(row["method"], row["method"])
    changed["config"]["k"] = 1
    found = [
        verdicts(contour_findings([r]))["contours-push-pull-corf-rug"] for r in (record, swapped, changed)
    ]
    assert found == ["reproduced", "not reproduced", "inconclusive"]


@pytest.mark.parametrize(
    ("measure", "low", "high"), [(stability.NORM, 0.7, 1.5), (stability.P95, 1.35, 2.25)], ids=["±", "bare"]
)
def test_a_stability_figure_is_matched_to_twice_its_spread_or_to_a_quarter(measure, low, high):
    def verdict(*values):
        readings = {
            str(i): dict.fromkeys(measure.claims, Estimate.exact(value)) for i, value in enumerate(values)
        }
        return measure.findings(readings)[1].verdict  # tanh

    assert [verdict(low + 0.01), verdict(high - 0.01)] == ["reproduced"] * 2
    assert [verdict(low - 0.01), verdict(high + 0.01), verdict(math.inf)] == ["not reproduced"] * 3
    assert verdict(high + 1, high - 0.01) == "depends on reading"


def test_a_study_that_the_scoreboard_does_not_list_is_an_error():
    with pytest.raises(UserError, match="no study fronts"):
        scoreboard([{"study": "fronts"}])
