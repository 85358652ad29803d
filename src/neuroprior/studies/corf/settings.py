"""The parameters of the chapters that show the CORF model."""

from pathlib import Path

from pydantic import Field, field_validator

from neuroprior.evidence.parameters import Parameters, Seed
from neuroprior.studies.corf.stimuli import PHOTOGRAPHS, photograph


class PictureSettings(Parameters):
    """A picture to show the model: a bundled photograph's name, or the path of an image file."""

    image: str = "camera"

    @field_validator("image")
    @classmethod
    def _readable(cls, image: str) -> str:
        if image not in PHOTOGRAPHS and not Path(image).is_file():
            raise ValueError(f"must be {', '.join(PHOTOGRAPHS)} or an image file")
        photograph(image)
        return image


class ScaleSettings(PictureSettings):
    """A picture, and the scale of the LGN cells."""

    sigma: float = Field(default=2.2, ge=1, le=5)


class CellSettings(ScaleSettings):
    """One push-pull cell. The defaults are the example of Azzopardi's release."""

    beta: float = Field(default=8.0, ge=0, le=20)
    k: float = Field(default=1.8, ge=0, le=10)
    seed: Seed = 0


class TracingSettings(CellSettings):
    """A cell, and the threshold at which its response becomes a contour."""

    high: float = Field(default=0.2, gt=0, le=1)
