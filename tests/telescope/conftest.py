from pathlib import Path

import pytest

import hitsieve

EXAMPLE = Path(__file__).parents[2] / "examples" / "six_planes.toml"


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Simulate the example's telescope, with these changes to its file."""

    def simulate(changes="", **options):
        path = tmp_path_factory.mktemp("telescope") / "telescope.toml"
        path.write_text(f'based_on = "{EXAMPLE}"\n{changes}')
        return hitsieve.simulate(path, **options)

    return simulate


@pytest.fixture(scope="session")
def events(simulated):
    return simulated(events=400)
