"""The geometry and the plain equations, against Azzopardi's code and closed forms."""

import csv
import math
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from neuroprior.corf import DEFAULT_SIGMAS, PushPullCORF, geometry, reference
from neuroprior.corf.plan import Options
from neuroprior.studies.corf import stimuli


@pytest.fixture
def original():
    if "NEUROPRIOR_REFERENCE" not in os.environ:
        pytest.skip("NEUROPRIOR_REFERENCE does not name the outputs of Azzopardi's code")
    return Path(os.environ["NEUROPRIOR_REFERENCE"])


def test_subunits_are_azzopardis(original):
    expected = {}
    for row in csv.DictReader((original / "corf_subunits.csv").read_text().splitlines()):
        unit = geometry.SubUnit(int(row["polarity"]), float(row["rho"]), float(row["phi_degrees"]))
        expected.setdefault(float(row["sigma"]), set()).add(unit)
    assert len(expected) == 17
    assert {sigma: set(geometry.push_cell(sigma)) for sigma in expected} == expected


@pytest.mark.parametrize("path", ["reference", "portable", "fused"])
@pytest.mark.parametrize("name", ["photo", "disc"])
def test_responses_are_azzopardis(original, name, path):
    stored, sigmas = np.load(original / "corf_responses.npz"), (1, 2.2, 3.25, 5)
    with torch.no_grad():
        ours = PushPullCORF(sigmas, floor=0, path=path).double()(torch.tensor(stored[name])[None, None])[0]
    for sigma, channel in zip(sigmas, ours.numpy(), strict=True):
        theirs = stored[f"{name}_sigma_{sigma}"][:-1, :-1]  # the release is off centre by one pixel
        assert np.linalg.norm(channel[1:, 1:] - theirs) < 1e-3 * np.linalg.norm(theirs)


@pytest.mark.parametrize("sigma", DEFAULT_SIGMAS)
def test_centre_on_subunits_lie_on_the_bright_side(sigma):
    cell = geometry.push_cell(sigma)
    assert {unit.rho for unit in cell} == set(geometry.radii(sigma))
    assert all(unit.polarity * unit.position()[0] < 0 for unit in cell)


@given(st.floats(1, 5), st.floats(0, 12))
def test_pull_moves_sideways_only_and_reverses_polarity(sigma, beta):
    push = geometry.push_cell(sigma)
    for before, after in zip(push, geometry.pull_cell(push, beta), strict=True):
        (x, y), moved = before.position(), after.position()
        assert moved == pytest.approx((x + math.copysign(beta / 2, x), y), abs=1e-6)
        assert after.polarity == -before.polarity


def test_a_plateau_that_wraps_around_has_one_peak():
    assert geometry.peaks_on_circle(np.array([2.0, 2, 0, 1, 1, 0, 0, 2])) == [0, 3.5]


@given(st.integers(1, 9), st.integers(0, 40))
def test_mirror_is_numpys_symmetric_padding(size, margin):
    expected = np.pad(np.arange(size), margin, mode="symmetric")
    assert geometry.mirror(np.arange(-margin, size + margin), size).tolist() == expected.tolist()


def test_lgn_is_scipys_difference_of_gaussians():
    image, radius = torch.rand(15, 21, dtype=torch.float64), geometry.lgn_radius(1.5)
    narrow, wide = (ndimage.gaussian_filter(image.numpy(), sd, radius=radius) for sd in (0.75, 1.5))
    ours = reference.lgn_response(image, reference.dog_on(torch.tensor(1.5, dtype=torch.float64)))
    np.testing.assert_allclose(ours, np.maximum(narrow - wide, 0), atol=1e-14)


def test_equation_1_as_printed_peaks_at_its_closed_form():
    assert reference.dog_on(torch.tensor(0.35), normalise=False).max() == pytest.approx(
        3 / (2 * math.pi * 0.35**2)
    )


@pytest.mark.parametrize("degrees", [0, 60, 210])
def test_the_winning_orientation_is_the_edges(degrees):
    cell, sigma = geometry.push_cell(1.5), torch.tensor(1.5, dtype=torch.float64)
    responses = reference.cell_responses(stimuli.edge(41, degrees), sigma, cell, 15, Options())
    assert geometry.ORIENTATIONS[responses[:, 20, 20].argmax()] == degrees
