"""Notebook parameters. papermill passes anything through, so each notebook checks its own."""

import ast
import json
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from neuroprior.errors import UserError
from neuroprior.evidence.runs import MAY_CHANGE, default_folder


def _existing_folder(path: str) -> str:
    if path and not Path(path).expanduser().is_dir():
        raise ValueError("there is no such folder")
    return path and str(Path(path).expanduser())


Folder = Annotated[str, AfterValidator(_existing_folder)]
"""An existing folder, or "" for none."""
Seed = Annotated[int, Field(ge=0, lt=2**32)]


def _holds_integers(kind: Any) -> bool:
    return kind is int or any(map(_holds_integers, get_args(kind)))


def _exponent(value: Any) -> Any:
    """pydantic takes 1000.0 for an integer, but not "1e3"."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", value) else value


class Parameters(BaseModel):
    """Base of every notebook's parameters. Text such as `false`, `1e-3` and `[1,2]` means what it says."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    local: ClassVar[frozenset[str]] = frozenset({"out", "data_dir", "results", "rerun"})
    """Paths on the user's machine, and other parameters that stay out of records."""

    @field_validator("*", mode="before")
    @classmethod
    def _from_text(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if type(None) in get_args(kind) and isinstance(value, str) and value.lower() in ("none", "null"):
            return None
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError("true and false are not valid here")
        if get_origin(kind) is tuple and isinstance(value, str):
            value = [item.strip(" '\"") for item in value.strip("[]() ").split(",") if item.strip()]
        if get_origin(kind) is tuple and isinstance(value, int | float):
            return [value]
        if _holds_integers(kind):
            return list(map(_exponent, value)) if isinstance(value, list) else _exponent(value)
        return value

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        """The validated parameters, or a `UserError` with one line for each that is wrong."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise UserError("\n".join(cls._describe(problem, values) for problem in error.errors())) from None

    @classmethod
    def _describe(cls, problem: Mapping[str, Any], values: Mapping[str, Any]) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return message
        name = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            message = unknown_name(name, list(cls.model_fields))
        return f"parameter {name} = {values.get(name)!r}: {message}"

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> Self:
        """Check a notebook's `globals()`, and any name that papermill injected but the notebook lacks."""
        names = [name for name in cls.model_fields if name in namespace]
        for cell in namespace.get("_ih", ()):
            if cell.startswith("# Parameters\n"):
                names += assigned_names(cell)
        return cls.check({name: namespace.get(name) for name in names})

    def folder(self, notebook: str) -> Path:
        """The run folder: `out`, or else one under `runs/` that the same settings always lead back to."""
        values = self.model_dump(exclude={*self.local, *MAY_CHANGE}, exclude_defaults=True)
        return Path(getattr(self, "out", "") or default_folder(notebook, values)).expanduser()

    def changed(self) -> list[str]:
        """The parameters that make this another experiment than the default one. A seed does not."""
        return list(self.model_dump(exclude={*self.local, *MAY_CHANGE, "seed"}, exclude_defaults=True))

    def config(self) -> dict[str, Any]:
        """The parameters as a record stores them."""
        return json.loads(self.model_dump_json(exclude=set(self.local)))


class WithResults(Parameters):
    """The parameters of a chapter that shows records: `results` is a folder of the reader's own."""

    results: Folder = ""


class Recorded(WithResults):
    """The parameters of a slow study. `rerun` computes it even if a record has the same parameters."""

    out: str = ""
    rerun: bool = False


def assigned_names(source: str) -> list[str]:
    """The names that a cell assigns at its top level."""
    targets = [
        target for node in ast.parse(source).body if isinstance(node, ast.Assign) for target in node.targets
    ]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def unknown_name(name: str, known: list[str]) -> str:
    """What to tell someone who gave a parameter that does not exist."""
    guess = "".join(f" (did you mean {close}?)" for close in get_close_matches(name.lower(), known, n=1))
    return f"unknown name{guess}; the parameters are {', '.join(known) or 'none'}"
