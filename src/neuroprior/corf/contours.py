"""From a cell's response to a contour map: thinning, then hysteresis."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
import torch
from PIL import Image
from pydantic import Field, model_validator
from scipy import ndimage
from skimage.morphology import skeletonize

from neuroprior.corf import geometry
from neuroprior.corf.kernels import fused
from neuroprior.corf.layer import to_grey
from neuroprior.corf.plan import Options, make_plan
from neuroprior.errors import UserError
from neuroprior.evidence.parameters import Parameters
from neuroprior.files import replacing
from neuroprior.images import Picture, gain_for, open_picture

TILE = 512
BAND = 64  # rows thinned at a time
# Well under the response to a step of one grey level, and well over rounding noise.
FAINTEST = 2e-5


class ContourSettings(Parameters):
    """The contour detector. `high` and `low` are shares of the image's strongest response."""

    sigma: float = Field(default=2.2, ge=1, le=5)
    k: float = Field(default=1.8, ge=0, le=10)
    beta: float = Field(default=8.0, ge=0, le=20)
    high: float = Field(default=0.2, gt=0, le=1)
    low: float | None = Field(default=None, gt=0, le=1)
    soft: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is not None and self.low > self.high:
            raise ValueError(f"low = {self.low} must not be above high = {self.high}")
        return self


def grey_tensor(picture: Picture) -> torch.Tensor:
    """A picture as the layer sees it: float32 of shape (H, W) in [0, 1]. A camera's counts are brought up to white."""
    pixels = torch.from_numpy(picture.array()).permute(2, 0, 1)
    gain = gain_for(pixels.max().item()) if picture.is_deep else 1
    return to_grey(pixels[None])[0, 0] / (255 / gain)


def corf_response(grey: np.ndarray, sigma: float, k: float, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """The push-pull response to an (H, W) image, and the direction across each pixel's edge in degrees.

    Overlapping tiles keep the kernel's memory small, and give the same result as one pass.
    """
    plan = make_plan(sigma, beta)
    image = torch.as_tensor(grey, dtype=torch.float32)
    halo = plan.reach + plan.blur_radii[-1] + geometry.lgn_radius(sigma)
    out = np.empty((2, *grey.shape), np.float32)

    def fill(corner: tuple[int, ...]) -> None:
        top, left = corner
        y, x = max(0, top - halo), max(0, left - halo)
        tile = image[None, y : top + TILE + halo, x : left + TILE + halo]
        results = fused.with_planes(tile, [sigma], k, (plan,), Options(), planes=1)
        for plane, values in zip(out, results, strict=True):
            inner = values.reshape(tile.shape[1:])[top - y :, left - x :]
            plane[top : top + TILE, left : left + TILE] = inner[:TILE, :TILE].numpy()

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(fill, product(*(range(0, side, TILE) for side in grey.shape))))
    return out[0], out[1] * np.float32(geometry.ORIENTATIONS[1])


def thin(response: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Non-maximum suppression: keep a response only where it tops both its neighbours across the edge."""
    ridges = np.zeros_like(response)
    sample = partial(ndimage.map_coordinates, order=1, mode="nearest")

    def fill(top: int) -> None:
        where = np.array(np.nonzero(response[top : top + BAND] > FAINTEST), dtype=np.int32)
        where[0] += top
        values = response[*where]
        angle = np.radians(degrees[*where] % 180)
        step = np.array([-np.sin(angle), np.cos(angle)])
        ahead, behind = sample(response, where + step), sample(response, where - step)
        ridges[*where] = np.where((values > ahead) & (values >= behind), values, 0)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(fill, range(0, len(response), BAND)))
    return ridges


def hysteresis(ridges: np.ndarray, high: float, low: float) -> np.ndarray:
    """Keep each 8-connected run of ridge pixels above `low` that somewhere reaches `high`."""
    runs, count = ndimage.label((ridges >= low) & (ridges > 0), structure=np.ones((3, 3)))
    keep = np.zeros(count + 1, dtype=bool)
    keep[runs[ridges >= high]] = True
    keep[0] = False
    return keep[runs]


def trace(ridges: np.ndarray, high: float, low: float | None = None) -> np.ndarray:
    """Contours one pixel wide. Thresholds are shares of the strongest ridge, and `low` defaults to half `high`."""
    strongest = ridges.max()
    return skeletonize(hysteresis(ridges, high * strongest, (low or high / 2) * strongest))


def write_contours(image: Path, out: Path, settings: ContourSettings) -> None:
    """Write the contours of a picture, or its soft response, dark on white, as a PNG."""
    if out.exists() and image.exists() and out.samefile(image):
        raise UserError(f"{out} is the input; choose another name for the output")
    if out.suffix.lower() != ".png" or out.is_dir() or not out.parent.is_dir():
        raise UserError(f"cannot write {out}: the output must be a .png file in an existing folder")
    grey = grey_tensor(open_picture(image)).numpy()
    response, degrees = corf_response(grey, settings.sigma, settings.k, settings.beta)
    if settings.soft:
        ink = response / response.max() if response.max() > FAINTEST else np.zeros_like(response)
    else:
        ink = trace(thin(response, degrees), settings.high, settings.low)
    with replacing(out) as file:
        Image.fromarray(np.rint(255 - np.float32(255) * ink).astype(np.uint8)).save(file, format="PNG")
