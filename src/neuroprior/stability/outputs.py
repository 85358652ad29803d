"""What a model returns, as one vector of floats. Nothing that could depend on the input is dropped in silence."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

Choice = str | int | Callable[[Any], Any] | None
"""A key or attribute, with dots between several; an index; a function of the output; or None for all of it."""


def _children(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return vars(value) if isinstance(value, SimpleNamespace) else None


def choose(output: Any, choice: Choice) -> tuple[Any, str]:
    """The chosen part of an output, and its name."""
    if choice is None:
        return output, "output"
    if callable(choice):
        return choice(output), "output"
    for step in str(choice).split("."):
        children = _children(output) or {}
        by_name = {str(key): value for key, value in children.items()}
        if step in by_name:
            output = by_name[step]
        elif step.lstrip("-").isdigit() and -len(children) <= int(step) < len(children):
            output = list(children.values())[int(step)]
        elif not children and not isinstance(output, Tensor) and hasattr(output, step):
            output = getattr(output, step)
        else:
            offered = f"has {', '.join(by_name)}" if by_name else f"is a {type(output).__name__}"
            raise ValueError(f"output={choice!r}: there is no {step!r}; the output {offered}")
    return output, f"output.{choice}"


def _parts(value: Any, name: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        if value.is_complex():
            yield name, torch.stack([value.real, value.imag], dim=-1)
        elif value.is_floating_point():
            yield name, value.to_dense()
    elif (children := _children(value)) is not None:
        for key, child in children.items():
            yield from _parts(child, f"{name}.{key}")
    elif not (value is None or isinstance(value, str | int)):  # like whole-number tensors, they have no slope
        raise ValueError(
            f"{name} is a {type(value).__name__}, which cannot be differentiated; pick a tensor with output="
        )


def joined(value: Any, name: str) -> tuple[Tensor, str]:
    """All the floats in a nest of containers as a new vector, and the names and shapes that went into it."""
    parts = dict(_parts(value, name))
    if not any(tensor.numel() for tensor in parts.values()):
        raise ValueError(f"the model's {name} holds no tensor of floats")
    description = ", ".join(f"{path} {tuple(tensor.shape)}" for path, tensor in parts.items())
    return torch.cat([tensor.flatten() for tensor in parts.values()]), description
