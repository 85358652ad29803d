import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage import data
from skimage.color import rgb2gray
from skimage.feature import canny

from neuroprior.cli import main
from neuroprior.corf import PushPullCORF, contours, find_contours
from neuroprior.errors import UserError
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


@pytest.fixture
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(["a.jpg", "trip/b.png", "trip/b.bmp", "trip/day 2/c.tif"]):
        (path := Path("album", name)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(data.camera()[index * 40 :: 8, ::8]).save(path)
    return {
        "a.png": "a.jpg",
        "trip/b.png.png": "trip/b.png",
        "trip/b.bmp.png": "trip/b.bmp",
        "trip/day 2/c.png": "trip/day 2/c.tif",
    }


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("out", ["lines", "album/lines"])
def test_a_tree_is_mirrored_past_its_bad_files_and_a_repeat_adds_nothing(album, out, capsys):
    Path("album/trip/torn.jpg").write_text("not a picture")
    Path("album/gone.png").symlink_to("nowhere.png")
    for _ in range(2):
        assert main(["contours", "album", "-o", out]) == 1
        said = capsys.readouterr().err
        assert all(words in said for words in ("torn.jpg", "gone.png", "2 of 6 pictures"))
        assert files_in(out) == set(album)
    for output, picture in album.items():
        assert np.array_equal(
            np.array(Image.open(Path(out, output))) == 0, find_contours(Path("album", picture))
        )


def test_files_of_one_name_from_two_folders_stay_apart(album):
    shutil.copy("album/a.jpg", "album/trip/a.jpg")
    assert main(["contours", "album/a.jpg", "album/trip/a.jpg", "album/trip/../a.jpg", "-o", "lines"]) == 0
    assert files_in("lines") == {"a.png", "trip/a.png"}


@pytest.mark.parametrize(
    ("extra", "out", "cause"),
    [
        ("trip/a.png", "album/trip", "is the input"),
        ("d.png", "album", "is the input"),
        ("trip/b.bmp.jpg", "lines", "both be written"),
    ],
)
def test_no_output_replaces_an_input_or_another_output(album, capsys, extra, out, cause):
    shutil.copy("album/trip/b.png", Path("album", extra))
    before = files_in(".")
    assert main(["contours", "album", "-o", out]) == 1
    assert cause in capsys.readouterr().err
    assert files_in(".") == before


def test_arrays_of_every_type_give_the_contours_of_their_file(tmp_path):
    colour = data.astronaut()[::6, ::5]
    Image.fromarray(colour).save(tmp_path / "a.png")
    expected = find_contours(str(tmp_path / "a.png"))
    assert (expected.dtype, expected.shape) == (bool, colour.shape[:2])
    for array in (
        colour,
        colour / 255,
        colour.astype(np.uint16) * 257,
        Image.fromarray(colour),
        torch.tensor(colour),
    ):
        assert np.array_equal(find_contours(array), expected)
    assert (find_contours(rgb2gray(colour)) == expected).mean() > 0.95
    for bad, cause in ((colour * 1.0, "0, 1"), (colour.T, "shape"), (colour.astype(int), "uint8")):
        with pytest.raises(UserError, match=cause):
            find_contours(bad)


def test_a_smaller_size_finds_the_outline_that_texture_hides():
    rng = np.random.default_rng(0)
    picture = (0.3 + 0.1 * stimuli.disc(1032, 288).numpy() + 0.5 * rng.random((1032, 1032))).clip(0, 1)
    y, x = np.array(np.nonzero(find_contours(picture, size=129, high=0.5))) - 64
    assert len(y) > 150
    assert np.abs(np.hypot(y, x) - 36).max() < 2
    assert find_contours(picture[:20, :30], size=129).shape == (20, 30)
