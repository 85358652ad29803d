import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from neuroprior import images
from neuroprior.cli import main
from neuroprior.errors import UserError
from neuroprior.vision import load_image

GREY = np.random.default_rng(0).integers(0, 256, (9, 14), dtype=np.uint8)
GREY[:3] = 255


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


def see_through(path):
    pixels = np.dstack([GREY, GREY, GREY, np.full_like(GREY, 255)])
    pixels[:3] = 0
    Image.fromarray(pixels).save(path)


def mistyped_tag(path):
    """Orientation 6, then a resolution that is text where it should be a fraction."""
    tags = struct.pack(">HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack(">HHI4s", 0x011A, 2, 3, b"72")
    Image.fromarray(np.rot90(GREY)).save(path, exif=b"Exif\0\0MM\0*\0\0\0\x08\0\x02" + tags + bytes(4))


def with_thumbnail(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(GREY)
        tiff.write(GREY[::2, ::2], subfiletype=1)


COLOUR = np.dstack([GREY] * 3)
FORMS = {
    "mistyped.png": mistyped_tag,
    "thumbnail.tif": with_thumbnail,
    "phone.heic": lambda path: Image.fromarray(GREY).save(path, quality=-1, chroma=444),
    "float colour.tif": lambda path: tifffile.imwrite(
        path, COLOUR.astype(np.float32) / 255, photometric="rgb"
    ),
    "deep rotated.tif": lambda path: tifffile.imwrite(
        path, np.rot90(GREY).astype(np.uint16) * 257, extratags=[(274, "H", 1, 6)]
    ),
    "grey.png": Image.fromarray(GREY).save,
    "palette.gif": Image.fromarray(GREY).convert("P").save,
    "cmyk.tif": Image.fromarray(GREY).convert("CMYK").save,
    "deep.png": Image.fromarray(GREY.astype(np.uint16) * 257).save,
    "deep.pgm": Image.fromarray(GREY.astype(np.uint16) * 257).save,
    "float.tif": Image.fromarray(GREY.astype(np.float32) / 255).save,
    "rotated.png": rotated,
    "rotated.tif": rotated,
    "alpha.png": see_through,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_picture_reads_the_same(tmp_path, name):
    FORMS[name](tmp_path / name)
    np.testing.assert_array_equal(images.open_picture(tmp_path / name).array(), np.dstack([GREY] * 3))


def test_bad_files_get_one_line(tmp_path, monkeypatch):
    (tmp_path / "text.png").write_text("hello")
    with pytest.raises(UserError, match=r"text\.png: it is damaged, or not an image$"):
        images.open_picture(tmp_path / "text.png")
    FORMS["grey.png"](tmp_path / "large.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(UserError, match="limit"):
        images.open_picture(tmp_path / "large.png")


COUNTS = (2000 + np.arange(14 * 13).reshape(14, 13)).astype(np.uint16)
DEEP = {
    "grey.tif": lambda path, counts: tifffile.imwrite(path, counts),
    "negative.tif": lambda path, counts: tifffile.imwrite(path, 65535 - counts, photometric="miniswhite"),
    "big-endian.tif": lambda path, counts: tifffile.imwrite(path, counts, byteorder=">"),
    "colour.tif": lambda path, counts: tifffile.imwrite(
        path, np.dstack([counts] * 3), photometric="rgb", compression="lzw"
    ),
    "planar.tif": lambda path, counts: tifffile.imwrite(
        path, np.stack([counts] * 3), photometric="rgb", planarconfig="separate"
    ),
    "colour.png": lambda path, counts: path.write_bytes(imagecodecs.png_encode(np.dstack([counts] * 3))),
}


@pytest.mark.parametrize("name", DEEP)
def test_twelve_bit_counts_keep_their_detail_and_polarity(tmp_path, name):
    DEEP[name](tmp_path / name, COUNTS[:13])
    np.testing.assert_allclose(load_image(tmp_path / name, 13)[1] * 65535, COUNTS[:13], atol=0.01)
    DEEP[name](
        tmp_path / name, np.where(np.arange(40) < 20, 2000, 2060).astype(np.uint16)[None].repeat(40, 0)
    )
    assert main(["contours", str(tmp_path / name), "-o", str(tmp_path / "out.png")]) == 0
    rows, columns = np.nonzero(np.array(Image.open(tmp_path / "out.png")) == 0)
    assert len(rows) > 30
    assert set(columns) <= {19, 20}


@pytest.mark.parametrize("name", ["stack.tif", "moving.gif", "moving.webp"])
def test_several_pictures_in_one_file_are_refused(tmp_path, name):
    Image.fromarray(GREY).save(tmp_path / name, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(UserError, match="holds 2 pages or frames"):
        images.open_picture(tmp_path / name)


@pytest.mark.parametrize("suffix", ["avif", "heic", "jpg", "jp2", "tif", "webp"])
def test_a_file_that_is_cut_short_is_named(tmp_path, suffix):
    Image.fromarray(np.tile(COLOUR, (8, 8, 1))).save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match=f"cut.{suffix}: it is damaged"):
        images.open_picture(path)
