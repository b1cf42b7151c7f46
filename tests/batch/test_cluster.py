"""A real scheduler and real workers, each a process of its own on the loopback interface."""

import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from hitsieve import InputError
from hitsieve.api.run import run_finder
from hitsieve.batch import ordered_map
from hitsieve.data.hits import MAX_HITS, require_hit_limit
from hitsieve.io import read_tracks

distributed = pytest.importorskip("distributed")
LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
DASK = "import sys; from dask.__main__ import main; main()"
DASK_ALONE = DASK.replace("; ", "; sys.modules['hitsieve'] = None; ", 1)  # where hitsieve cannot be imported


@pytest.fixture
def start_worker(start, tmp_path):
    options = (*LOCAL, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
    return lambda address, dask=DASK: start("-c", dask, "worker", address, *options, stderr=subprocess.DEVNULL)


@pytest.fixture
def cluster(start, start_worker, tmp_path, wait_for):
    card = tmp_path / "scheduler.json"
    start("-c", DASK_ALONE, "scheduler", *LOCAL, "--port", 0, "--scheduler-file", card, stderr=subprocess.DEVNULL)
    wait_for(lambda: card.exists() and card.read_text().strip().endswith("}"))
    address = json.loads(card.read_text())["address"]
    workers = [start_worker(address) for _ in range(2)]
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield address, {worker.pid: worker for worker in workers}, client


def our_plugins(client):
    plugins = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    return [name for name in plugins if name.startswith("hitsieve")]


def test_a_cluster_gives_a_local_runs_output_whatever_is_lost(cluster, finder, events, tmp_path, start_run, wait_for):
    address, workers, client = cluster
    expected = run_finder(finder, events).to_arrow()
    finder.log.unlink()

    assert run_finder(finder, events, scheduler=address).to_arrow() == expected
    assert {pid for _, pid, _ in finder.notes("event")} == set(workers)
    assert sorted(pid for (pid,) in finder.notes("arrived") if pid in workers) == sorted(workers)

    def held_run():
        finder.log.unlink()
        hold.touch()
        run = start_run(events, tmp_path / "tracks.parquet", scheduler=address)
        return run, wait_for(lambda: [pid for event, pid, _ in finder.notes("event") if event == 12])[0]

    hold = finder.log.with_suffix(".hold-12")
    run, _ = held_run()
    run.send_signal(signal.SIGINT)
    run.wait(20)
    assert not our_plugins(client)
    hold.unlink()
    wait_for(lambda: not any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()))

    run, _ = held_run()
    run.kill()
    run.wait()
    hold.unlink()
    wait_for(lambda: not any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()))

    run, busy_worker = held_run()
    workers[busy_worker].kill()
    hold.unlink()
    message = run.communicate(timeout=120)[1]
    assert (run.returncode, "resuming" in message, "Traceback" in message) == (0, True, False), message
    assert read_tracks(tmp_path / "tracks.parquet").to_arrow() == expected
    assert not our_plugins(client)


def test_blocks_go_to_workers_whole(cluster, finder, block_finder, small_events):
    found = run_finder(block_finder, small_events, scheduler=cluster[0])
    assert found.to_arrow() == run_finder(finder, small_events).to_arrow()
    assert (len(block_finder.notes("block")), block_finder.notes("event")) == (7, [])


def test_fit_workers_do_the_events_of_unfit_ones(cluster, start_worker, finder, events, tmp_path, capsys, wait_for):
    address, (fit, without_gpu), client = cluster
    expected = run_finder(finder, events).to_arrow()
    finder.log.unlink()
    finder.log.with_suffix(f".unfit-{without_gpu}").touch()

    def growing():
        yield from range(10)
        start_worker(address, DASK_ALONE)
        client.wait_for_workers(3, timeout=120)
        yield from range(10, 20)

    assert list(ordered_map(abs, growing(), scheduler=address)) == list(range(20))
    assert len(client.nthreads()) == 3
    capsys.readouterr()

    assert run_finder(finder, events, scheduler=address).to_arrow() == expected
    assert sorted(note[:2] for note in finder.notes("event")) == [(event, fit) for event in range(20)]
    notes = capsys.readouterr().err
    assert (notes.count("going on without"), "no GPU" in notes) == (2, True)

    finder.log.with_suffix(".hold-12").touch()
    finder.log.unlink()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(run_finder, finder, events, tmp_path / "tracks.parquet", scheduler=address)
        wait_for(lambda: 12 in [note[0] for note in finder.notes("event")])
        cluster[1][fit].kill()
        with pytest.raises(InputError, match=r"^no worker of the cluster .* can do this work .*hitsieve.*no GPU"):
            run.result(120)
    assert not our_plugins(client)


def test_a_worker_that_dies_as_the_run_ends_costs_nothing(cluster, wait_for):
    address, workers, client = cluster
    die = {"plugin-remove": lambda **_: os._exit(1)}
    client.run(lambda dask_worker: dask_worker.handlers.update(die), workers=[min(client.nthreads())])
    assert list(ordered_map(abs, range(20), scheduler=address)) == list(range(20))
    wait_for(lambda: [worker.poll() for worker in workers.values()].count(1) == 1)


def test_results_before_a_mistake_arrive_and_then_the_mistake(cluster):
    results = ordered_map(require_hit_limit, range(MAX_HITS - 39, MAX_HITS + 9), scheduler=cluster[0])
    assert len(list(islice(results, 40))) == 40
    with pytest.raises(InputError, match="the limit"):
        next(results)


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("hitsieve.batch.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answers at {address}"):
            list(ordered_map(abs, [1], scheduler=address))
