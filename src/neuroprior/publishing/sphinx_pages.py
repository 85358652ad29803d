"""A Sphinx extension that mends two things in the theme's pages."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

DOWNLOADS = "_downloadable"
"""The folder, beside the pages' sources, that holds each notebook as a reader should get it."""


def _mend(app: Sphinx, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    # The book runs no code in the browser, and Thebe's script is added twice.
    scripts = context["script_files"]
    context["script_files"] = [script for script in scripts if "thebe" not in repr(vars(script)).lower()]
    for group in context.get("header_buttons", ()):
        for button in group.get("buttons", ()):
            if button["label"] == "download-source-button":
                source = Path(app.env.doc2path(page))
                source = Path(app.srcdir, DOWNLOADS, source.name) if source.suffix == ".ipynb" else source
                # A page that was opened from disk may save only what it holds itself.
                contents = b64encode(source.read_bytes()).decode()
                button["url"] = f"data:application/octet-stream;name={source.name};base64,{contents}"


def setup(app: Sphinx) -> dict[str, Any]:
    """Run after the theme has made its buttons."""
    app.connect("html-page-context", _mend, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
