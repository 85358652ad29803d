"""The parameters of a trial of front ends."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from neuroprior.evidence.parameters import Device, Folder, Parameters, Seed
from neuroprior.studies.fronts.variants import VARIANTS
from neuroprior.vision.settings import TrainSettings

RECIPE: dict[str, Any] = {"model": "single", "backbone": "small", "recalibrate": False}
RECIPE |= {"optimiser": "sgd", "batch_size": 50, "learning_rate": 0.025, "momentum": 0.9}
"""Chosen for plain pixels on validation pictures. No front end has a recipe of its own."""


class TrialSettings(Parameters):
    """Several front ends, each before the same backbone, on the same pictures and from the same seed."""

    dataset: str = "digits"
    data_dir: Folder = ""
    fronts: tuple[str, ...] = Field(default=("pixels", "standardised", "v1"), min_length=1)
    on: tuple[Literal["corruptions", "attack", "jacobian"], ...] = ("corruptions",)
    train_images: int | None = Field(default=200, ge=2)
    epochs: int = Field(default=20, ge=1, le=100_000)
    image_size: int | None = Field(default=None, ge=8, le=1024)
    scored_on: Literal["test", "val"] = "test"
    seed: Seed = 0
    device: Device = "auto"
    out: str = ""

    @field_validator("fronts")
    @classmethod
    def _known(cls, fronts: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in fronts if name not in VARIANTS]:
            raise ValueError(f"there is no {', '.join(unknown)}; choose from {', '.join(VARIANTS)}")
        return tuple(dict.fromkeys(fronts))

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        self.training()
        return self

    def training(self, name: str = "pixels") -> TrainSettings:
        """The settings of one front end's training."""
        shared = self.model_dump(include=set(TrainSettings.model_fields) - {"out"})
        return TrainSettings.check(shared | RECIPE | VARIANTS[name].settings)

    def paths(self) -> dict[str, str]:
        return self.training().paths()

    def describe_data(self) -> dict[str, Any]:
        return self.training().describe_data()

    def config(self) -> dict[str, Any]:
        resolved = self.training().config()
        return super().config() | {name: resolved[name] for name in ("dataset", "image_size")}
