import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and referees beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public data is not in ../shared")
    return folder


@pytest.fixture(scope="session")
def command():
    """Run `hitsieve` as a user would. It must end with `status` and print no traceback."""

    def run(*arguments, status=0, **options):
        line = [sys.executable, "-m", "hitsieve", *map(str, arguments)]
        result = subprocess.run(line, capture_output=True, text=True, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    """Write a detector's TOML file. With `based_on`, another such file, the text holds only what differs."""

    def write(text, based_on=None):
        path = tmp_path_factory.mktemp("detector") / "detector.toml"
        path.write_text(text if based_on is None else f"based_on = '{based_on}'\n{text}")
        return path

    return write
