"""Training records, sorted into the cells of the paper's tables."""

from dataclasses import dataclass
from typing import Any

from neuroprior.evidence.formats import ADDED_SETTINGS
from neuroprior.evidence.records import Record, load_records
from neuroprior.studies.two_tower.published import DATASETS
from neuroprior.vision import groups
from neuroprior.vision.schedule import PAPER_RECIPE
from neuroprior.vision.settings import NOISE_IMAGES

ABLATIONS: dict[str, dict[str, Any]] = {
    "as_printed": {"max_first": True, "normalise": False},
    "no_pull": {"k": 0, "learn_k": False},
    "no_decay": {"decay_corf": False},
}


class Group(groups.Group):
    """A group of runs, as it stands to the paper."""

    @property
    def variant(self) -> dict[str, Any]:
        """The settings that differ from the paper's recipe."""
        return variant_of(self.first)

    @property
    def is_full(self) -> bool:
        """Whether the data has the size of the published data set."""
        counts = self.first["provenance"]["data"]["images"]
        sizes = (counts["train"] + counts["val"], counts["test"])
        paper = DATASETS.get(self.dataset)
        return paper is not None and sizes == (paper.training_images, paper.test_images)


def variant_of(record: Record) -> dict[str, Any]:
    """The settings of a run that differ from the paper's recipe and bear on its model, in order of name."""
    config = record["config"]
    paper = DATASETS.get(config["dataset"], DATASETS["cifar10"])
    recipe = ADDED_SETTINGS["train"] | dict(PAPER_RECIPE) | {"image_size": paper.image_size}
    return {name: value for name, value in groups.settings_of(record).items() if value != recipe.get(name)}


@dataclass(frozen=True)
class Results:
    """Every training record. Runs that diverged or stayed at chance are kept apart, in `failed`."""

    groups: list[Group]
    failed: list[Record]

    @classmethod
    def load(cls, results: str = "") -> "Results":
        """The book's records and those under the folder `results`."""
        return cls.of(load_records("train", results))

    @classmethod
    def of(cls, records: list[Record]) -> "Results":
        """Group the records whose status is ok."""
        ok = Group.all_in(record for record in records if record["status"] == "ok")
        return cls(ok, [record for record in records if record["status"] != "ok"])

    def with_noise(self) -> "Results":
        """The runs whose noise sweep has the standard size."""
        runs = [run for group in self.groups for run in group.runs.values()]
        return self.of([run for run in runs if run["noise"] and run["noise"][0]["images"] == NOISE_IMAGES])

    def longest(self, dataset: str, *models: str) -> list[Group]:
        """The models' groups on the longest schedule that has them all, or [].

        Only the paper's recipe on the full data set counts, and the groups share one copy of the data.
        """
        usable = [g for g in self.groups if g.dataset == dataset and g.is_full and not g.variant]
        for first in sorted(usable, key=lambda group: (-group.epochs, -len(group.runs))):
            peers = {
                g.model: g for g in usable if (g.epochs, g.fingerprint) == (first.epochs, first.fingerprint)
            }
            if all(model in peers for model in models):
                return [peers[model] for model in models]
        return []

    def variants(self) -> list[tuple[Group, Group]]:
        """Each group with changed settings, and the paper's recipe for the same model, schedule and data."""
        recipes = {(g.dataset, g.model, g.epochs, g.fingerprint): g for g in self.groups if not g.variant}
        return [
            (g, recipe)
            for g in self.groups
            if g.variant and (recipe := recipes.get((g.dataset, g.model, g.epochs, g.fingerprint)))
        ]

    def ablation(self, name: str, model: str = "corf4") -> tuple[Group, Group]:
        """The first pair of `variants` that is this one of `ABLATIONS`, on CIFAR-10. The book has each for corf4."""
        pairs = (pair for pair in self.variants() if (pair[0].dataset, pair[0].model) == ("cifar10", model))
        return next(pair for pair in pairs if pair[0].variant == ABLATIONS[name])
