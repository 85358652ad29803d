"""The choices in fitting a readout, and their defaults."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from neuroprior.population.readouts import ReadoutName
from neuroprior.population.starts import Start, valid_starts

FAITHFUL_RATES = {"lin": 1e-4, "quad": 1e-6, "qdn": 1e-2}
"""The supplement gives no rate. These are the middles of ranges in which the first steps were stable."""


class Recipe(BaseModel):
    """How to fit. Whatever is left out takes its method's default; the manual describes each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    readout: ReadoutName
    method: Literal["newton", "adam", "faithful"]
    start: Start
    iterations: int = Field(default=10_000, ge=0, le=10_000_000)
    batch: int = Field(default=2000, ge=2, le=20_000_000)
    pool: int | None = Field(default=None, ge=1, le=20_000_000)
    learning_rate: float = Field(default=0.01, gt=0)
    denominator_rate: float | None = Field(default=None, gt=0)
    positive: bool = True
    teacher: Literal["posterior", "labels"] = "posterior"
    modes: int | None = Field(default=None, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        name = str(given.get("readout"))
        convex = name in ("lin", "quad")
        method = given.get("method", "newton" if convex else "adam")
        starts_near = name in ("qdn", "t3") and given.get("start", "analytic") != "random"
        by_method: dict[str, dict[str, Any]] = {
            "newton": {"iterations": 50, "batch": 400_000, "modes": 8 if name == "quad" else None},
            "adam": {"pool": 2_000_000} | ({"iterations": 2500} if starts_near else {}),
            "faithful": {"batch": 10_000, "learning_rate": FAITHFUL_RATES.get(name, 1e-2), "positive": False}
            | {"teacher": "labels"}
            | ({"start": "taylor", "iterations": 100_000} if convex else {}),
        }
        return {"method": method, "start": valid_starts(name)[0]} | by_method.get(method, {}) | given

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.method == "newton" and self.readout not in ("lin", "quad"):
            raise ValueError(f"method 'newton' needs a convex problem, lin or quad, not {self.readout}")
        return self
