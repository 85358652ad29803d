"""How Numba compiles the CPU kernel's parts, and keeps the result between processes."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit

SOURCES = Path(__file__).parents[1]

helper = njit(inline="always", error_model="numpy")
# Nothing here allocates, so Numba's atomic reference counts can go.
stage = njit(error_model="numpy", _nrt=False)


def entry_point(function: Any) -> Any:
    """A function that Python calls. It releases the GIL, and is cached if there is anywhere to write."""
    # Numba's cache notices edits to the function's own file only. It files by name, so the others go into that.
    sources = b"".join(path.read_bytes() for path in sorted(SOURCES.rglob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(sources):x}"
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only install without a home compiles in each process
        compiled.enable_caching()
    return compiled
