"""Naming a function without importing it, so that checking a parameter does not wait seconds for PyTorch."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def later(name: str, *first: Any, **fixed: Any) -> Callable[..., Any]:
    """Like `functools.partial` for "module:function" within this package, which is imported when it is called."""
    return lambda *rest, **more: resolve_name(f"neuroprior.{name}")(*first, *rest, **fixed, **more)
