"""The package as a whole: its public names, the demo, and the manual's examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import hitsieve

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.M | re.S)
PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if BLOCK.search(page.read_text())]


def test_public_names():
    functions = "calibrate cover decays demo evaluate explain extrapolate find hardware read show simulate train"
    functions += " trigger tune vertex write"
    classes = "Event Hits InputError Labels MismatchError Model Particles Tracks Vertices"
    assert hitsieve.__all__ == [*classes.split(), *functions.split()]
    assert all(callable(getattr(hitsieve, name)) for name in hitsieve.__all__)


def test_help_imports_nothing_heavy():
    program = "import sys, hitsieve.cli; print({'numpy', 'numba', 'pyarrow'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


def test_demo(command, tmp_path):
    output = command("demo", "-o", tmp_path).stdout
    assert float(re.search(r"above 1 GeV\s+([\d.]+)%", output)[1]) > 97
    assert (tmp_path / "event.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_examples_run(page, tmp_path):
    """A page's blocks run in order in one folder, and its Python blocks share their variables."""
    steps = [
        code if kind == "python" else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for kind, code in BLOCK.findall(page.read_text())
    ]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    line = [sys.executable, "-c", "\n".join(steps)]
    result = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
