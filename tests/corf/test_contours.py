from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage import data
from skimage.feature import canny

from neuroprior.cli import main
from neuroprior.corf import PushPullCORF, contours
from neuroprior.studies.corf import detectors, matching, stimuli


def test_tiles_give_the_layers_response(monkeypatch):
    monkeypatch.setattr(contours, "TILE", 48)
    image = stimuli.photograph("camera", 150)
    tiled, _ = contours.corf_response(image.numpy(), 2.2, 1.8, 8.0)
    with torch.no_grad():
        whole = PushPullCORF((2.2,))(image[None, None])[0, 0]
    np.testing.assert_allclose(tiled, whole, atol=1e-6)


@pytest.mark.parametrize("method", detectors.METHODS)
def test_a_disc_gives_one_thin_ring_on_its_rim(method):
    found = contours.trace(detectors.ridges(method, stimuli.disc(129, 36).numpy(), 2.2, 1.8, 8.0), 0.5)
    y, x = np.array(np.nonzero(found)) - 64
    assert np.abs(np.hypot(y, x) - 36).max() < 1.5
    # An 8-connected circle one pixel wide has 4√2 r pixels.
    assert found.sum() == pytest.approx(4 * 2**0.5 * 36, rel=0.1)


def test_our_hysteresis_on_cannys_ridges_is_scikit_images_canny():
    grey = stimuli.photograph("camera", 128).double().numpy()
    ours = contours.hysteresis(detectors.canny_ridges(grey, 1.5), high=0.3, low=0.15)
    assert ours.any()
    assert (ours == canny(grey, 1.5, 0.15, 0.3, mode="reflect")).all()


@given(seed=st.integers(0, 999), tolerance=st.floats(0, 4), density=st.floats(0, 0.4))
def test_matching_is_as_large_as_an_optimal_assignment(seed, tolerance, density):
    detected, drawn = np.random.default_rng(seed).random((2, 12, 15)) < density
    near = cdist(np.argwhere(detected), np.argwhere(drawn)) <= tolerance
    matched = matching.match(detected, drawn, tolerance)
    assert matched.sum() == near[linear_sum_assignment(near, maximize=True)].sum()
    assert near[matched].any(1).all()


def test_a_doubled_line_halves_precision():
    drawn, doubled = np.zeros((2, 9, 20), bool)
    drawn[4], doubled[[3, 5]] = True, True
    scores = matching.precision_recall_f(np.array(matching.counts(doubled, [drawn], 2)))
    assert scores == pytest.approx((0.5, 1, 2 / 3))


def draw(path, *flags):
    out = path.with_name(f"{path.name}-out.png")
    assert main(["contours", str(path), "-o", str(out), *flags]) == 0
    return np.array(Image.open(out))


def test_every_form_of_a_picture_gives_the_same_contours(tmp_path):
    pixels = data.camera()[::4, 100:420:4]
    grey, exif = Image.fromarray(pixels), Image.Exif()
    exif[274] = 6
    for mode in ("L", "RGB", "RGBA", "LA", "P"):
        grey.convert(mode).save(tmp_path / f"{mode}.png")
    grey.convert("CMYK").save(tmp_path / "cmyk.tif")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    grey.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    maps = [draw(path) for path in sorted(tmp_path.iterdir())]
    assert 0.01 < (maps[0] == 0).mean() < 0.2
    assert all(np.array_equal(maps[0], other) for other in maps)


def test_flags_take_effect_and_a_blank_picture_has_no_contours(tmp_path):
    Image.fromarray(data.camera()[::4, ::4]).save(path := tmp_path / "a.png")
    flags = [(), ("--sigma", "4"), ("--k", "0"), ("--high", "0.6"), ("--low", "0.2"), ("--soft",)]
    assert not any(np.array_equal(a, b) for a, b in permutations([draw(path, *f) for f in flags], 2))
    Image.new("L", (40, 1), 77).save(path)
    assert (draw(path) == 255).all()
    assert (draw(path, "--soft") == 255).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.png -o a.png", "is the input"),
        ("a.png -o link.png", "is the input"),
        ("text.png -o b.png", "not an image"),
        ("none.png -o b.png", "No such file"),
        ("a.png -o nowhere/b.png", "existing folder"),
        ("a.png -o b.png --sigma 9", "sigma"),
        ("a.png -o b.png --low 0.9", "above high"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(data.camera()[:32, :32]).save("a.png")
    (tmp_path / "link.png").symlink_to("a.png")
    (tmp_path / "text.png").write_text("hello")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["contours", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
