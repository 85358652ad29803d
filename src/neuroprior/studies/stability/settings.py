"""The parameters of the stability chapters."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model

from neuroprior.evidence.parameters import Device, Parameters, Recorded, Seed
from neuroprior.stability.ensembles import Ensemble


class _WithEnsemble(Parameters):
    @property
    def ensemble(self) -> Ensemble:
        """The networks that these settings describe."""
        return Ensemble(**self.model_dump(include=set(Ensemble.model_fields)))


def _with_fields(*names: str) -> Any:
    """A base class that has these of `Ensemble`'s fields. A chapter offers only those that change its output."""
    fields: Any = {
        name: (Ensemble.model_fields[name].annotation, Ensemble.model_fields[name]) for name in names
    }
    return create_model("EnsembleFields", __base__=_WithEnsemble, **fields)


if TYPE_CHECKING:
    _Draws = _WithEnsemble
    _Reading = _WithEnsemble
else:
    _Draws = _with_fields("weights", "depths", "width", "networks", "seed")
    _Reading = _with_fields("standardise", "gain", "weights", "depths", "width", "networks", "seed")


class StabilitySettings(_Reading):
    """A reading of the paper, and the networks to draw under it."""

    @property
    def label(self) -> str:
        """What to call the reading in a table."""
        return (
            "Your reading"
            if {"standardise", "gain", "noise", "weights"} & set(self.changed())
            else "Standardised"
        )


class ManifoldSettings(StabilitySettings):
    """The same, with the noise on the manifold."""

    noise: Literal["coordinate", "norm"] = "coordinate"


class ReadingsSettings(_Draws, Recorded):
    """The networks that are drawn under every reading."""


class ProbeSettings(Parameters):
    """How long to train the two image classifiers, and at how many test images to probe them."""

    epochs: int = Field(default=4, ge=1, le=1000)
    images: int = Field(default=6, ge=1, le=300)
    seed: Seed = 0
    device: Device = "auto"
