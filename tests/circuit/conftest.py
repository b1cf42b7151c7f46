import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import hitsieve
from hitsieve.circuit.shape import shape_for
from hitsieve.hough.model.array import limits_of


@pytest.fixture(scope="session")
def planes():
    return hitsieve.train(hitsieve.simulate("planes", sample=20_000), cells=128)


@pytest.fixture(scope="session")
def telescope():
    """So many hits give it fine cells, and more fakes than its own check allows."""
    return hitsieve.train(hitsieve.simulate("telescope", sample=50_000), cells=30_000, hits=200_000, force=True)


@pytest.fixture(scope="session")
def muon_collider():
    return hitsieve.train(hitsieve.simulate("muon-collider", sample=30_000), hits=1_000_000)


@pytest.fixture(scope="session")
def tool():
    """Run an outside program in a folder, or skip the test if it is not installed."""

    def run(folder, *line):
        if not shutil.which(line[0]):
            pytest.skip(f"{line[0]} is not installed")
        return subprocess.run(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    return run


@pytest.fixture(scope="session")
def icarus(tool):
    """Run a folder's test bench as the manual says."""

    def run(folder, *plusargs, gated=True):
        sources = sorted(path.name for path in folder.glob("*.v"))
        built = tool(
            folder, "iverilog", "-g2012", *["-Ptestbench.GATE_CLOCKS=0"] * (not gated), "-o", "bench", *sources
        )
        assert (built.returncode, built.stdout) == (0, "")
        return tool(folder, "vvp", "bench", *plusargs)

    return run


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """Write a circuit and its test bench, and simulate nothing."""
    pytest.importorskip("amaranth")
    from hitsieve.circuit import image, vectors, verilog

    def write(model, numbers, events, block=16, depth=None):
        folder, cells = tmp_path_factory.mktemp("circuit"), model.passes[0].cells
        limits = limits_of(cells, np.asarray(numbers))
        shape = shape_for(model, cells, limits, block, depth, 0)
        votes = vectors.vote_on(model, cells, limits, events)
        beats = vectors.Vectors.of(shape, votes)
        verilog.write_circuit(folder, shape)
        image.write_image(folder, shape, limits)
        verilog.write_bench(folder, shape, beats)
        return SimpleNamespace(folder=folder, shape=shape, limits=limits, votes=votes, vectors=beats)

    return write


@pytest.fixture(scope="session")
def with_empty_events():
    """Return these events' Hits with empty events before, between and after them."""

    def interleave(events):
        first, *others = events
        none = [hitsieve.Hits([], [], [], [], t=[], event_id=100 + number) for number in range(4)]
        return [none[0], first, none[1], none[2], *others, none[3]]

    return interleave
