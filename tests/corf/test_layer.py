"""The three paths against each other and against finite differences, and the layer as a PyTorch module."""

import copy
import runpy
import subprocess
import sys

import numba
import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from neuroprior.corf import DEFAULT_SIGMAS, MIN_SIGMA, PushPullCORF, reference
from neuroprior.corf.kernels import compiling, portable, simd

PATHS = ["reference", "portable", "fused"]


def outputs(layer, images, input_gradient=True):
    """The response, then the gradients of a fixed random projection of it."""
    images = images.clone().requires_grad_(input_gradient)
    response = layer(images)
    direction = torch.randn(response.shape, generator=torch.Generator().manual_seed(1)).to(response)
    wanted = [layer.sigma, layer.k] + [images] * input_gradient
    return response, *torch.autograd.grad(response, wanted, direction)


@given(
    shape=st.tuples(st.integers(1, 3), st.sampled_from([1, 3]), st.integers(1, 12), st.integers(1, 70)),
    start=st.sampled_from([1, 2.2, 3.75, 5]),
    learned=st.floats(0.3, 9),
    options=st.fixed_dictionaries(
        {
            "reading": st.sampled_from(["usual", "max_first", "oriented"]),
            "normalise": st.booleans(),
            "beta": st.sampled_from([0, 3, 8]),
            "k": st.floats(0, 2),
        }
    ),
)
@example(shape=(2, 3, 32, 32), start=5, learned=5, options={"k": 0.7})
@example(shape=(1, 1, 3, 33), start=5, learned=18, options={"max_first": True})
@example(shape=(2, 1, 5, 19), start=5, learned=4, options={"oriented": True, "k": 0.5})
def test_paths_agree(shape, start, learned, options):
    options = dict(options)
    if (reading := options.pop("reading", "usual")) != "usual":
        options[reading] = True
    images = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    layers = [PushPullCORF([start], path=path, **options).double() for path in PATHS]
    for layer in layers:
        layer.sigma.data.fill_(learned)
    expected, *others = (outputs(layer, images) for layer in layers)
    for found in others:
        assert_close(found, expected, rtol=1e-6, atol=1e-10)
    with torch.no_grad():
        assert_close(layers[2](images), expected[0], rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize(
    "options", [{"k": 0.8}, {"max_first": True, "normalise": False}, {"k": 0.8, "floor": 0}]
)
@pytest.mark.parametrize("path", ["portable", "fused"])
def test_input_gradients_agree(path, options):
    images = torch.rand(2, 3, 13, 18, dtype=torch.float64)
    found, expected = (
        outputs(PushPullCORF([1, 3], path=p, **options).double(), images) for p in (path, "reference")
    )
    assert expected[-1].abs().max() > 0
    assert_close(found, expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("path", ["portable", "fused"])
def test_float32_is_close_to_float64_at_all_17_scales(path):
    # The derivative jumps where an LGN response crosses zero, so keep rounding from deciding any sign.
    def clear_of_zero(images):
        dogs = (reference.dog_on(torch.tensor(sigma).double()) for sigma in DEFAULT_SIGMAS)
        return all(reference.convolve(images.double(), dog).abs().min() > 5e-7 for dog in dogs)

    images = next(filter(clear_of_zero, torch.rand(20, 1, 1, 20, 32)))
    expected = outputs(PushPullCORF(k=0.8, path="portable").double(), images.double(), input_gradient=False)
    for found, exact in zip(outputs(PushPullCORF(k=0.8, path=path), images, False), expected, strict=True):
        assert (found - exact).norm() < 1e-3 * exact.norm()


@pytest.mark.parametrize("options", [{}, {"max_first": True, "normalise": False}])
@pytest.mark.parametrize("path", PATHS)
def test_gradients_match_finite_differences(path, options):
    layer = PushPullCORF([1.5], k=0.6, floor=1e-4, path=path, **options).double()
    inputs = [t.detach().double().requires_grad_() for t in (layer.sigma, layer.k, torch.rand(1, 1, 7, 9))]

    def respond(sigma, k, images=inputs[2].detach()):  # noqa: B008
        return torch.func.functional_call(layer, {"sigma": sigma, "k": k}, images)

    assert torch.autograd.gradcheck(respond, inputs[:2], eps=1e-7, atol=1e-8, fast_mode=True)
    assert torch.autograd.gradcheck(respond, inputs, eps=1e-7, atol=1e-8, fast_mode=True)


def test_forward_mode_and_vmap_work_by_default():
    layer, images = PushPullCORF([1.5], k=0.6).double(), torch.rand(2, 1, 8, 8, dtype=torch.float64)
    step = torch.randn_like(images)
    _, tangent = torch.func.jvp(layer, (images,), (step,))
    assert_close(
        tangent, (layer(images + 1e-8 * step) - layer(images - 1e-8 * step)) / 2e-8, atol=1e-6, rtol=1e-4
    )
    assert_close(torch.func.vmap(layer)(images[:, None])[:, 0], layer(images))


@pytest.mark.parametrize("floor", [0, 1e-6])
@pytest.mark.parametrize("path", PATHS)
def test_blank_images_give_finite_gradients(path, floor):
    images = torch.tensor([0, 0.5, 1]).reshape(3, 1, 1, 1).expand(3, 3, 8, 8)
    for input_gradient in (False, True):
        response, *gradients = outputs(PushPullCORF([1, 4], floor=floor, path=path), images, input_gradient)
        assert response.abs().max() < 1e-6
        assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("path", ["portable", "fused"])
def test_a_nan_stays_visible_and_in_its_own_image(path):
    images = torch.rand(2, 1, 8, 8)
    images[0, 0, 3, 3] = torch.nan
    assert PushPullCORF([1], path=path)(images).isnan().flatten(1).any(1).tolist() == [True, False]


@pytest.mark.parametrize("path", ["portable", "fused"])
def test_an_empty_batch_gives_an_empty_response(path):
    assert PushPullCORF([1, 2], path=path)(torch.rand(0, 3, 5, 6)).shape == (0, 2, 5, 6)


@pytest.mark.parametrize("diverged", [1001, torch.inf, torch.nan])
def test_a_diverged_sigma_gives_no_plausible_answer(diverged):
    layer, images = PushPullCORF([1, 2], path="portable"), torch.rand(1, 1, 8, 8)
    layer.sigma.data[0] = diverged
    assert layer(images)[0].isnan().flatten(1).all(1).tolist() == [True, False]
    layer.path = "fused"
    with pytest.raises(FloatingPointError, match="diverged"):
        layer(images)


@pytest.mark.parametrize("first", ["inference", "grad", "vmap"])
def test_the_first_call_leaves_tables_that_later_calls_can_use(first):
    layer, images = PushPullCORF([1.5], k=0.6, path="portable").double(), torch.rand(2, 1, 8, 8).double()
    portable._kept_tables.cache_clear()
    {
        "inference": torch.inference_mode()(layer),
        "grad": torch.func.grad(lambda x: layer(x).sum()),
        "vmap": torch.func.vmap(lambda x: layer(x[None])),
    }[first](images)
    found, layer.path = outputs(layer, images), "reference"
    assert_close(found, outputs(layer, images), rtol=1e-6, atol=1e-10)


def test_sigma_is_held_at_its_minimum_and_can_leave_it():
    layer = PushPullCORF([1, 2], k=0.5, normalise=False)
    layer.sigma.data[0] = -3
    layer(torch.rand(1, 1, 8, 8)).sum().backward()
    assert layer.sigma.tolist() == pytest.approx([MIN_SIGMA, 2])
    assert layer.sigma.grad[0] != 0


@pytest.mark.parametrize("path", PATHS)
def test_autocast_does_not_lower_the_precision(path):
    layer, images = PushPullCORF([2], k=0.5, path=path), torch.rand(2, 3, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        response = layer(images)
    assert torch.equal(response, layer(images))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("path", ["portable", "fused"])
def test_half_precision_is_float32_rounded(path, dtype):
    layer, images = PushPullCORF([2], k=0.5, path=path), torch.rand(2, 3, 8, 8).to(dtype)
    expected = layer(images.float()).to(dtype)
    assert torch.equal(layer.to(dtype)(images), expected)


def test_copies_keep_the_learned_scales_and_the_subunits():
    layer, images = PushPullCORF([1, 4], k=0.5, beta=6), torch.rand(1, 1, 16, 16)
    layer.sigma.data *= 0.6
    loaded = PushPullCORF([2.5, 2.5])
    loaded.load_state_dict(layer.state_dict())
    assert torch.equal(loaded(images), layer(images))
    assert torch.equal(copy.deepcopy(layer)(images), layer(images))


def test_the_fused_kernel_is_the_default_for_training():
    images = torch.rand(1, 1, 4, 4)
    assert PushPullCORF().path_for(images) == "fused"
    assert PushPullCORF().path_for(images.requires_grad_()) == "fused"


@pytest.mark.parametrize(
    "arguments", [{"sigmas": []}, {"sigmas": [-1]}, {"sigmas": [0.2]}, {"floor": -1}, {"path": "gpu"}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))[:5]):
        PushPullCORF(**arguments)


def test_bad_images_are_refused():
    with pytest.raises(ValueError, match="1 or 3"):
        PushPullCORF()(torch.rand(1, 4, 8, 8))
    with pytest.raises(TypeError, match="255"):
        PushPullCORF()(torch.zeros(1, 3, 8, 8, dtype=torch.uint8))


def test_vector_log_and_exp_match_numpy():
    @numba.njit
    def log_then_exp(values, logs, back):
        for i in range(0, len(values), simd.LANES):
            simd.store(logs, i, simd.log(simd.load(values, i)))
            simd.store(back, i, simd.exp(simd.load(logs, i)))

    values = np.geomspace(1e-30, 1e30, 100 * simd.LANES, dtype=np.float32)
    logs, back = np.empty_like(values), np.empty_like(values)
    log_then_exp(values, logs, back)
    np.testing.assert_allclose(logs, np.log(values.astype(float)), rtol=2e-7, atol=2e-7)
    np.testing.assert_allclose(back, np.exp(logs.astype(float)), rtol=1e-6)


def test_importing_the_layer_imports_little_but_torch():
    code = "import sys; from neuroprior.corf import PushPullCORF; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "torch" in loaded
    assert not {"numba", "IPython", "sphinx", "matplotlib", "sklearn", "papermill"} & set(loaded)


def test_an_edit_to_the_vector_operations_does_not_meet_a_stale_kernel(tmp_path, monkeypatch):
    def compiled(value):
        (tmp_path / "simd.py").write_text(f"VALUE = {value}")
        namespace = runpy.run_path(str(tmp_path / "toy.py"), {"VALUE": value}, run_name="math")
        return compiling.entry_point(namespace["toy"])

    (tmp_path / "toy.py").write_text("def toy():\n    return VALUE\n")
    monkeypatch.setattr(compiling, "SOURCES", tmp_path)
    assert [compiled(1)(), compiled(2)()] == [1, 2]
    again = compiled(1)
    assert (again(), len(again.stats.cache_hits)) == (1, 1)
