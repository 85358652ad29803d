"""The library holds methods. It knows nothing of a paper's numbers or of a page."""

import ast
import subprocess
import sys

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


@pytest.mark.parametrize(
    "program",
    [
        "main(['run', 'train', '-p', 'epoch', '2'])",
        "main(['run', 'train', '-p', 'model', 'vgg'])",
        f"main(['sweep', {str(sources.ROOT / 'sweeps' / 'paper.yml')!r}, '--dry-run'])",
        "import numpy, neuroprior.corf as corf; corf.find_contours(numpy.eye(9))",
    ],
)
def test_quick_commands_do_without_pytorch(program, tmp_path):
    code = f"import sys; from neuroprior.cli import main; {program}; print('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("False\n"), done.stderr


def test_the_check_sees_an_import():
    assert offences("studies", ["evidence.claims"])
