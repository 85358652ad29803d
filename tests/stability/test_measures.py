import math

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from torch.testing import assert_close

from neuroprior.stability import (
    ACTIVATIONS,
    LITERAL,
    RAW,
    Activation,
    Ensemble,
    Network,
    Reading,
    sensitivity,
    theory,
)
from neuroprior.stability.activations import conditions
from neuroprior.stability.ensembles import draw_weights, gaussian_inputs
from neuroprior.studies.stability import manifolds, trained

RNG = np.random.default_rng


def network(name, depth, width, reading=LITERAL, seed=0):
    return Network(draw_weights(reading, depth, width, RNG(seed)), Activation(name, reading.standardise))


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_standardised_activations_have_mean_0_and_variance_1(name):
    phi = Activation(name)
    moments = [stats.norm.expect(lambda z, n=n: phi(torch.tensor(z).double()).item() ** n) for n in (1, 2)]
    assert moments == pytest.approx([0, 1], abs=1e-5)


def test_conditions_match_their_closed_forms():
    relu, tanh, soft = (conditions(Activation(name, "none")) for name in ACTIVATIONS)
    assert relu == (math.inf, 1, math.inf, 1)
    assert tanh == pytest.approx((1, 1, 4 / 27**0.5, 0), abs=1e-4)
    assert soft[:2] == pytest.approx((1, math.tanh(1)))
    assert [c.met for c in (relu, tanh, soft)] == [(False,) * 3, (True,) * 3, (True,) * 3]


@given(
    name=st.sampled_from(ACTIVATIONS),
    depth=st.integers(1, 5),
    width=st.integers(2, 12),
    count=st.integers(1, 9),
    weights=st.sampled_from(["gaussian", "orthogonal"]),
)
def test_jacobians_match_autograd(name, depth, width, count, weights):
    model, x = network(name, depth, width, Reading(weights=weights)), gaussian_inputs(count, width, RNG(1))
    assert_close(model.jacobians(x), torch.func.vmap(torch.func.jacrev(model))(x))


def test_a_condition_number_beyond_float64_matches_arbitrary_precision():
    model, x = network("tanh", 10, 8, Reading(gain=6)), gaussian_inputs(1, 8, RNG(1))
    with mpmath.workdps(200):
        product = mpmath.eye(8)
        for matrix, diagonal in zip(model.weights, model.slopes(x)[:, 0], strict=True):
            product = mpmath.diag(diagonal.tolist()) * mpmath.matrix(matrix.tolist()) * product
        values = mpmath.svd_r(product, compute_uv=False)
        expected = float(mpmath.log10(max(values) / min(values)))
    assert expected > 20
    assert sensitivity.log10_condition(model, x).item() == pytest.approx(expected, abs=1e-6)
    assert sensitivity.log10_condition(network("ReLU", 3, 8), x).item() == math.inf
    assert np.isnan(sensitivity.resolved(torch.linalg.svdvals(model.jacobians(x)).numpy())[0, -1])


@given(power=st.floats(0.1, 3), scale=st.floats(1e-3, 1e3))
def test_the_exponent_of_a_power_law_ignores_its_scale_and_what_is_outside_the_window(power, scale):
    epsilons = np.geomspace(1e-4, 10, 11)
    assert sensitivity.exponent(epsilons, scale * np.minimum(epsilons, 0.1) ** power) == pytest.approx(power)


@given(rank=st.integers(0, 9), scale=st.floats(1e-200, 1e200))
def test_equal_singular_values_have_their_count_as_effective_rank(rank, scale):
    assert sensitivity.effective_rank(scale * (np.arange(10) < rank)).item() == pytest.approx(rank)


def test_geometry_matches_scipy_and_a_scaled_rotation_has_none_to_lose():
    _, x = manifolds.latent_manifold(16, RAW, RNG(0), 100)
    y = network("tanh", 2, 16)(x)
    before, after, spread = pdist(x), pdist(y), np.linalg.eigvalsh(np.cov(y.T))
    found = manifolds.geometry(x, y)
    assert found.correlation == pytest.approx(stats.pearsonr(before, after).statistic)
    assert found.distortion == pytest.approx(np.mean(abs(after - before) / before))
    assert found.participation == pytest.approx(spread.sum() ** 2 / (spread**2).sum())
    rotated = network("linear", 1, 16, Reading(gain=9, weights="orthogonal", standardise="none"))(x)
    assert manifolds.geometry(x, rotated)[:3] == pytest.approx((1, 2, 0), abs=1e-9)


def test_the_relu_kernel_is_the_arc_cosine_kernel():
    x = gaussian_inputs(30, 4, RNG(0))
    expected = x @ x.T / 4
    for _ in range(5):
        lengths = expected.diagonal().outer(expected.diagonal()).sqrt()
        angle = (expected / lengths).clamp(-1, 1).arccos()
        expected = lengths * (angle.sin() + (math.pi - angle) * angle.cos()) / math.pi
    assert_close(theory.kernel(x, "ReLU", RAW, 5), expected, rtol=3e-4, atol=0)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_theory_predicts_wide_networks(name):
    ensemble, x = Ensemble(depths=(3,), width=300, networks=6), gaussian_inputs(4, 300, RNG(0))
    values = ensemble.measure(name, lambda net, rng: sensitivity.spectra(net, rng, 2))
    assert (values**2).mean() == pytest.approx(theory.growth(name, LITERAL, 3).prod(), rel=0.1)
    assert values[..., 0].mean() == pytest.approx(theory.spectral_edge(name, LITERAL, 3)[-1], rel=0.1)
    simulated, expected = (
        ensemble.measure(name, lambda net, _: net(x) @ net(x).T / 300)[0].mean(0),
        theory.kernel(x, name, LITERAL, 3),
    )
    np.testing.assert_allclose(simulated, expected, atol=0.15 * expected.max())


def test_the_edge_of_linear_networks_is_known():
    depths, reading = np.arange(1, 7), Reading(standardise="none", gain=1)
    np.testing.assert_allclose(
        theory.spectral_edge("linear", reading, 6) ** 2,
        (depths + 1) ** (depths + 1) / depths**depths,
        rtol=1e-3,
    )
    orthogonal = Reading(standardise="none", gain=4, weights="orthogonal")
    np.testing.assert_allclose(theory.spectral_edge("linear", orthogonal, 6), 2.0**depths, rtol=1e-3)


def test_alignment_is_one_for_kernels_that_differ_by_scale_and_offset():
    kernel = theory.laplace_kernel(gaussian_inputs(20, 3, RNG(0)))
    assert theory.alignment(kernel, 3 * kernel + 5) == pytest.approx(1)
    assert theory.alignment(kernel, torch.eye(20).double()) < 0.9


def test_a_trained_linear_classifier_is_accurate_and_noise_hurts_it():
    outcome = trained.train_on_digits("linear", RAW, 1, 32, seed=0)
    assert outcome.accuracy[0] > 0.92 > outcome.accuracy[-1]
