"""The parameters of a training run."""

from collections.abc import Collection
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from neuroprior.devices import Device
from neuroprior.evidence.parameters import Folder, Parameters, Seed
from neuroprior.fronts import FRONTS
from neuroprior.vision.backbones import BACKBONES
from neuroprior.vision.datasets import DATASETS, OWN_FOLDER, DataSet
from neuroprior.vision.models import MODELS

NOISE_IMAGES = 2000
PAPER_RECIPE = MappingProxyType(
    {"batch_size": 128, "learning_rate": 0.2, "momentum": 0.9, "weight_decay": 5e-4, "patience": 200}
    | {"warmup_epochs": 1, "flip": True, "k": 1.8, "learn_k": True, "decay_corf": True}
    | {"beta": 8.0, "floor": 1e-6, "max_first": False, "normalise": True}
)
"""Section V as the book reads it. Tables compare runs with this, whatever the defaults become."""


def _one_of(table: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in table:
            raise ValueError(f"must be one of {', '.join(map(repr, table))}")
        return name

    return AfterValidator(check)


class TrainSettings(Parameters):
    """Section V's recipe on the short schedule. The manual's training page describes each field."""

    dataset: str = "digits"
    data_dir: Folder = ""
    model: Annotated[str, _one_of(MODELS)] = "two_tower"
    epochs: int = Field(default=12, ge=1)
    seed: Seed = 0
    device: Device = "auto"
    out: str = ""

    front: Annotated[str, _one_of(FRONTS)] | None = None
    backbone: Annotated[str, _one_of(BACKBONES)] | None = None

    image_size: int | None = Field(default=None, ge=8, le=1024)
    flip: bool | None = None
    batch_size: int = Field(default=128, ge=2)
    learning_rate: float = Field(default=0.2, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=5e-4, ge=0)
    warmup_epochs: int = Field(default=1, ge=0)
    patience: int = Field(default=200, ge=1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    noise_images: int = Field(default=NOISE_IMAGES, ge=0)

    k: float = Field(default=1.8, ge=0)
    learn_k: bool = True
    decay_corf: bool = True
    beta: float = Field(default=8.0, ge=0, le=100)
    floor: float = Field(default=1e-6, ge=0)
    max_first: bool = False
    normalise: bool = True

    @field_validator("dataset")
    @classmethod
    def _known_or_folder(cls, dataset: str) -> str:
        if dataset in DATASETS:
            return dataset
        if not dataset or not Path(dataset).expanduser().is_dir():
            raise ValueError(f"must be {', '.join(DATASETS)} or an existing folder of class folders")
        return str(Path(dataset).expanduser().resolve())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.source.data_dir == "required" and not self.data_dir:
            raise ValueError(
                f"dataset {self.dataset!r} has no download: set data_dir to the folder that holds it"
            )
        if self.data_dir and self.source.data_dir == "refused":
            raise ValueError(
                "data_dir is a copy of a data set that has to be fetched; name your own folder as dataset"
            )
        if self.backbone and not MODELS[self.model].backbone:
            raise ValueError(f"model {self.model!r} has no backbone to choose")
        return self

    @property
    def source(self) -> DataSet:
        """The data set's entry. An own folder is an absolute path, so it cannot be taken for a name."""
        return DATASETS.get(self.dataset, OWN_FOLDER)

    @property
    def size(self) -> int:
        """The side of the images that the model sees."""
        return self.image_size or self.source.image_size

    @property
    def flips(self) -> bool:
        """Whether to mirror training images."""
        return self.source.flip if self.flip is None else self.flip

    def paths(self) -> dict[str, str]:
        """The settings that say where the data is."""
        return {"dataset": self.dataset} if self.source is OWN_FOLDER else super().paths()

    def config(self) -> dict[str, Any]:
        """The parameters as a record stores them: defaults resolved, and a folder known by its name alone."""
        resolved = {"dataset": Path(self.dataset).name, "image_size": self.size, "flip": self.flips}
        # Naming the model's own part makes no other model.
        usual = {
            part: None
            for part in ("front", "backbone")
            if getattr(self, part) == getattr(MODELS[self.model], part)
        }
        return super().config() | resolved | usual
