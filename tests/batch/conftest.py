import json
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hitsieve import Event, Hits
from hitsieve.io import write_event

HERE = Path(__file__).parent


@pytest.fixture
def finder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    return import_module("toy_finder").ToyFinder(tmp_path / "calls.log")


@pytest.fixture
def block_finder(finder, tmp_path, monkeypatch):
    monkeypatch.setattr("hitsieve.io.plain.BLOCK_EVENTS", 16)
    return import_module("toy_finder").ToyBlockFinder(tmp_path / "blocks.log")


@pytest.fixture
def small_events():
    """A table of a hundred events of 1 to 20 hits, with falling event ids and large hit ids that repeat among them."""
    random = np.random.default_rng(3)
    sizes = random.integers(1, 21, 100)
    hit_id = 2**62 - np.concatenate([random.permutation(size) for size in sizes])
    table = {"event_id": np.repeat(500 - 5 * np.arange(100), sizes), "hit_id": hit_id, "layer_id": hit_id % 3}
    return pd.DataFrame(table | dict(zip("xyzt", random.normal(size=(4, len(hit_id))), strict=True)))


@pytest.fixture
def events(tmp_path):
    """A folder of twenty events. The third has no hits and the fourth has two."""
    random = np.random.default_rng(2)
    for number in range(20):
        size = {2: 0, 3: 2}.get(number, 300 + number)
        hits = Hits(*random.normal(size=(3, size)), np.arange(size) % 3, event_id=number)
        write_event(Event(hits), tmp_path / "events", f"event{number}")
    return tmp_path / "events"


@pytest.fixture
def start():
    """Start a Python process, which ends with the test at the latest."""
    processes = []

    def begin(*arguments, **options):
        processes.append(subprocess.Popen([sys.executable, *map(str, arguments)], cwd=HERE, text=True, **options))
        return processes[-1]

    yield begin
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def start_run(start, finder):
    def begin(source, output, *, preexec_fn=None, **options):
        arguments = ("toy_finder.py", source, output, finder.log, json.dumps(options))
        return start(*arguments, stderr=subprocess.PIPE, preexec_fn=preexec_fn)

    return begin


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    return wait
