"""Images to show a cell: synthetic stimuli, and photographs that ship with scikit-image."""

import numpy as np
import torch
from PIL import Image
from skimage import data
from torch import Tensor

from neuroprior.corf.contours import to_grey
from neuroprior.images import Picture, open_picture

PHOTOGRAPHS = ("camera", "astronaut", "chelsea", "coffee", "coins")


def photograph(name: str, longest_side: int = 256) -> Tensor:
    """One of `PHOTOGRAPHS`, or the image file at the path `name`, in grey and scaled down to fit."""
    bundled = name in PHOTOGRAPHS
    picture = (
        Picture((Image.fromarray(getattr(data, name)()).convert("RGB"),)) if bundled else open_picture(name)
    )
    for plane in picture.planes:
        plane.thumbnail((longest_side, longest_side))
    return torch.from_numpy(to_grey(picture)).clamp(0, 1)


def _across(size: int, degrees: float) -> Tensor:
    """Each pixel's distance to the right of a vertical line through the centre, turned anticlockwise."""
    t = torch.arange(size, dtype=torch.float64) - size // 2
    angle = np.radians(degrees)
    return t * np.cos(angle) - t[:, None] * np.sin(angle)


def edge(size: int, degrees: float = 0, contrast: float = 1) -> Tensor:
    """A step through the central pixel, bright on the left before it is turned."""
    return 0.5 - contrast * _across(size, degrees).clamp(-0.5, 0.5)


def grating(size: int, frequency: float, degrees: float = 0, contrast: float = 1, phase: float = 0) -> Tensor:
    """A sine of `frequency` cycles per pixel. Phase 0, in cycles, puts the same edge at the centre."""
    return 0.5 - contrast / 2 * torch.sin(2 * np.pi * (frequency * _across(size, degrees) + phase))


def disc(size: int, radius: float) -> Tensor:
    """A light disc on a dark ground, both grey so that noise is seldom clipped."""
    return 0.5 + 0.5 * (radius - torch.hypot(_across(size, 0), _across(size, 90))).clamp(-0.5, 0.5)


def noisy(image: Tensor, sd: float, rng: np.random.Generator) -> Tensor:
    """The image with white Gaussian noise, clipped to [0, 1]."""
    return (image + torch.as_tensor(rng.normal(0, sd, image.shape)).to(image)).clamp(0, 1)
