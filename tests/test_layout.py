"""The library holds methods. It knows nothing of a paper's numbers or of a page."""

import ast

import pytest

from neuroprior import sources

BOOK_ONLY = ("studies", "publishing", "cli", "evidence.claims", "evidence.page")


def imported(path):
    """Every dotted name that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def offences(folder, banned):
    paths = [path for path in (sources.PACKAGE / folder).rglob("*.py") if path.name != "page.py"]
    assert paths
    prefixes = tuple(f"neuroprior.{name}." for name in banned)
    return [(path.name, name) for path in paths for name in imported(path) if f"{name}.".startswith(prefixes)]


@pytest.mark.parametrize("folder", ["corf", "fronts", "vision", "population", "stability", "evidence"])
def test_the_library_does_not_import_the_book(folder):
    assert offences(folder, BOOK_ONLY) == []


def test_the_check_sees_an_import():
    assert offences("studies", ["evidence.claims"])
