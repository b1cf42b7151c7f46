import os
import signal
import time
from pathlib import Path

import pytest

from hitsieve.api.run import run_finder
from hitsieve.batch import ordered_map
from hitsieve.io import read_tracks
from hitsieve.support.errors import UnfitMachineError
from hitsieve.support.threads import usable_cores


@pytest.mark.parametrize(("threads", "source"), [(1, ""), (4, ""), (4, "event12-hits.parquet")])
def test_ctrl_c_ends_a_run_that_is_inside_a_compiled_call(
    finder, events, tmp_path, start_run, wait_for, capsys, threads, source
):
    (stuck := finder.log.with_suffix(".stuck-12")).touch()
    run = start_run(events / source, tmp_path / "tracks.parquet", threads=threads)
    wait_for(lambda: 12 in [note[0] for note in finder.notes("event")])
    run.send_signal(signal.SIGINT)
    assert run.wait(20) == -signal.SIGINT
    stuck.unlink()
    run_finder(finder, events / source, tmp_path / "tracks.parquet")
    assert ("resuming" in capsys.readouterr().err) == (not source)
    assert read_tracks(tmp_path / "tracks.parquet").to_arrow() == run_finder(finder, events / source).to_arrow()


def test_an_error_drops_the_items_that_wait_and_lets_short_ones_finish():
    started, finished = [], []

    def work(item):
        started.append(item)
        time.sleep(0.1 / item)
        finished.append(item)

    with pytest.raises(ZeroDivisionError):
        list(ordered_map(work, [0, *[1] * 99], threads=2))
    assert len(finished) == len(started) - 1 < 4


def test_an_unfit_machine_ends_the_run_and_makes_no_event_bad(finder, events):
    finder.log.with_suffix(f".unfit-{os.getpid()}").touch()
    with pytest.raises(UnfitMachineError, match=r"^it has no GPU$"):
        run_finder(finder, events)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_the_usable_cores_respect_a_containers_quota(tmp_path, monkeypatch, files, cores):
    def redirected(function):
        return lambda path, *rest, **options: function(
            str(path).replace("/sys/fs/cgroup", str(tmp_path)), *rest, **options
        )

    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        Path(tmp_path, name).write_text(text)
    with monkeypatch.context() as patch:
        patch.setattr("os.cpu_count", lambda: 64)
        patch.setattr("os.sched_getaffinity", lambda _: set(range(16)), raising=False)
        patch.setattr("os.path.exists", redirected(os.path.exists))
        patch.setattr("builtins.open", redirected(open))
        assert usable_cores() == cores
