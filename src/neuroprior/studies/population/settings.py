"""The parameters of the population chapters."""

from pydantic import Field

from neuroprior.devices import Device
from neuroprior.evidence.parameters import Parameters, Recorded, Seed
from neuroprior.population.task import Population


class TaskSettings(Parameters, Population):
    """A population and a seed."""

    seed: Seed = 0

    @property
    def population(self) -> Population:
        """The population alone."""
        return Population(**self.model_dump(include=set(Population.model_fields)))


class StudySettings(TaskSettings, Recorded):
    """A recorded study of a population."""

    device: Device = "auto"
    test_trials: int = Field(default=1_000_000, ge=1000)


class FitsSettings(StudySettings):
    """The supplement's iteration counts, and the trials behind the exact optima."""

    polynomial_iterations: int = Field(default=100_000, ge=1)
    qdn_iterations: int = Field(default=10_000, ge=1)
    optimum_trials: int = Field(default=1_000_000, ge=10_000)


class GainsSettings(StudySettings):
    """The report's sweep."""

    iterations: int = Field(default=1500, ge=1)
    seeds: int = Field(default=3, ge=1)
    optimum_trials: int = Field(default=300_000, ge=10_000)


class EmergenceSettings(StudySettings):
    """Random starts, on the supplement's budget of iterations."""

    iterations: int = Field(default=10_000, ge=1)
    seeds: int = Field(default=5, ge=2)


class LesionsSettings(StudySettings):
    """The General network, on the report's budget of iterations."""

    iterations: int = Field(default=2000, ge=1)
    seeds: int = Field(default=5, ge=2)
