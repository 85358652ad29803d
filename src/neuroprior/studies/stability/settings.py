"""The parameters of the stability chapters."""

from pydantic import Field

from neuroprior.evidence.parameters import Device, Parameters, Seed
from neuroprior.stability.ensembles import Ensemble


class StabilitySettings(Parameters, Ensemble):
    """A reading and an ensemble."""

    @property
    def ensemble(self) -> Ensemble:
        """The ensemble alone."""
        return Ensemble(**self.model_dump())

    @property
    def label(self) -> str:
        """What to call the reading in a table."""
        return (
            "Your reading" if {"standardise", "gain", "noise", "weights"} & set(self.changed()) else "Literal"
        )


class ProbeSettings(Parameters):
    """How long to train the two image classifiers, and at how many test images to probe them."""

    epochs: int = Field(default=4, ge=1)
    images: int = Field(default=6, ge=1, le=300)
    seed: Seed = 0
    device: Device = "auto"
