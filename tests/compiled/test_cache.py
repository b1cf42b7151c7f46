"""The kernels here lie in a toy package, so that their source can be edited."""

import os
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest
from filelock import FileLock

import hitsieve
from hitsieve import presets
from hitsieve.compiled import cache as kernel_cache
from hitsieve.support import cache

KERNEL = "from hitsieve.compiled.jit import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
OLD, NEW = "0123456789abcdef", "fedcba9876543210"


def write(path, text="", days_ago=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    age(path, days_ago)


def age(path, days):
    os.utime(path, (time.time() - days * 86_400,) * 2, follow_symlinks=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for module in (cache, kernel_cache, presets):
        monkeypatch.setattr(module, "cache_folder", lambda: tmp_path / "cache")
    cache._tell_once.cache_clear()
    return tmp_path / "cache"


@pytest.fixture
def compiles(folder, tmp_path, monkeypatch):
    """Call a kernel as a new process would, and return whether it had to be compiled."""

    def forget():
        kernel_cache._key.cache_clear()
        kernel_cache._folder.cache_clear()

    def call(module="toy/double.py", argument=21):
        forget()
        write(kernel_cache._ROOT / module, KERNEL)
        double = runpy.run_path(str(kernel_cache._ROOT / module), run_name=__name__)["double"]
        assert double(argument) == 2 * argument
        return not double.stats.cache_hits

    monkeypatch.setitem(sys.modules, __name__, sys.modules.get(__name__, sys))
    monkeypatch.setattr(kernel_cache, "_ROOT", tmp_path / "source")
    yield call
    forget()


@pytest.fixture(scope="module")
def model():
    return hitsieve.train(hitsieve.simulate("planes", sample=2000))


@pytest.fixture
def trainings(model, folder, monkeypatch):
    """The names of the presets that were trained. Each is a copy of one small model."""
    names = []
    monkeypatch.setattr(presets, "_trained", lambda name: names.append(name) or model)
    monkeypatch.setattr(presets, "_trained_for_this_process", presets.cache(presets._trained))
    return names


DAMAGES = [lambda whole: b"", lambda whole: whole[:-99], lambda whole: whole[:999] + bytes(999) + whole[1998:]]


def test_a_damaged_kernel_is_compiled_again_once(compiles, folder):
    assert [compiles(), compiles()] == [True, False]
    (path,) = folder.glob("kernels/*/*")
    for damage in DAMAGES:
        path.write_bytes(damage(path.read_bytes()))
        assert [compiles(), compiles()] == [True, False]
    assert [compiles(argument=0.5), compiles(argument=0.5), compiles()] == [True, False, False]


def test_a_kernel_is_compiled_again_if_what_it_may_use_changes(compiles, monkeypatch):
    assert compiles()
    for edited in ("toy/any.py", "toy/deep/any.py", "support/any.py", "compiled/any.py", "data/units.py"):
        write(kernel_cache._ROOT / edited, "LIMIT = 1")
        assert compiles(), edited
    assert compiles("toy/training/double.py")
    for edited in ("other/any.py", "toy/cuda/any.py", "toy/training/any.py"):
        write(kernel_cache._ROOT / edited, "LIMIT = 1")
        assert (compiles(), compiles("toy/training/double.py")) == (False, "training" in edited), edited
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert compiles()


def test_a_damaged_preset_is_trained_again_once(trainings, folder):
    fingerprint = presets.load_model("planes").fingerprint
    (path,) = folder.glob("models/*.npz")
    for damage in DAMAGES:
        path.write_bytes(damage(path.read_bytes()))
        assert {presets.load_model("planes").fingerprint for _ in range(2)} == {fingerprint}
    assert len(trainings) == 1 + len(DAMAGES)


def test_without_a_cache_all_works_and_the_user_is_told_once(trainings, compiles, folder, capsys):
    folder.write_text("a file where the folder should be")
    assert [compiles(), compiles()] == [True, True]
    assert presets.load_model("planes").fingerprint == presets.load_model("planes").fingerprint
    assert trainings == ["planes"]
    assert capsys.readouterr().err.count("XDG_CACHE_HOME") == 1


def test_a_user_without_a_home_has_no_cache(monkeypatch):
    def homeless(name):
        raise RuntimeError

    monkeypatch.setattr(cache, "user_cache_path", homeless)
    with pytest.raises(NotADirectoryError):
        (cache.cache_folder() / "kernels").mkdir(parents=True)


@pytest.fixture
def environment(tmp_path):
    """For processes that run in `tmp_path`, where the toy package is installed."""
    if sys.platform != "linux":
        pytest.skip("it sets XDG_CACHE_HOME")
    package = tmp_path / "hitsieve"
    for part in ("support", "compiled"):
        shutil.copytree(Path(hitsieve.__file__).parent / part, package / part)
    write(package / "toy" / "double.py", KERNEL)
    write(package / "__init__.py")
    return os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))


def test_of_processes_and_threads_that_start_together_one_compiles(tmp_path, environment):
    program = (
        "from concurrent.futures import ThreadPoolExecutor; from hitsieve.toy.double import double as f;"
        "print(sum(ThreadPoolExecutor(4).map(f, range(4))), len(f.stats.cache_misses))"
    )
    line = [sys.executable, "-c", program]
    runs = [subprocess.Popen(line, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert sorted(run.communicate()[0] for run in runs) == ["12 0\n", "12 0\n", "12 1\n"]


def test_a_stopped_process_is_not_waited_for_without_end(compiles, folder, monkeypatch):
    assert compiles()
    (path,) = folder.glob("kernels/*/*")
    path.unlink()
    monkeypatch.setattr(kernel_cache, "_PATIENCE", 0.1)
    with FileLock(path.with_suffix(".kernel.lock")):
        assert [compiles(), compiles()] == [True, False]


def test_a_read_only_machine_uses_its_warm_cache(tmp_path, environment):
    program = "from hitsieve.toy.double import double as f; print(f(21), f(0.5), len(f.stats.cache_hits))"
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)

    def run(text):
        line = [*as_user, sys.executable, "-c", text]
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)

    assert run(program.replace(" f(0.5),", "")).stdout == "42 0\n"
    subprocess.run(["chmod", "-R", "a-w", tmp_path], check=True)
    try:
        result = run(program)
    finally:
        subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)
    assert (result.stdout, result.stderr.count("Permission denied")) == ("42 1.0 1\n", 1)


def test_only_our_long_unused_entries_of_other_versions_are_pruned(trainings, compiles, folder, tmp_path):
    write(kernel_cache._ROOT / "other" / "any.py")
    compiles("other/double.py")
    presets.load_model("velo")
    current = [path for path in folder.rglob("*") if path.is_file()]
    gone = [
        f"kernels/toy-{OLD}/double.kernel", f"kernels/hough-{OLD}/hough_1f/vote-7.py311.1.nbc",
        f"models/velo-timed-{OLD}.npz", f"models/velo-{OLD}.lock", f"models/.velo-{OLD}.npz.0a1b2c3d.partial",
    ]  # fmt: skip
    foreign = [f"kernels/toy-{OLD}/notes.txt", "kernels/mine/a.nbc", "models/mine.npz", f"models/mine-{OLD}.txt"]
    recent = [f"kernels/toy-{NEW}/double.kernel", f"models/velo-{NEW}.npz"]
    for name in [*gone, *foreign, *recent]:
        write(folder / name)
    write(linked := tmp_path / "elsewhere" / "double.kernel")
    (folder / "kernels" / f"link-{OLD}").symlink_to(linked.parent)
    for path in folder.glob("*/*"):
        age(path, cache.KEPT_DAYS + (-1 if NEW in path.name else 1))
    compiles()
    presets.load_model("planes")
    assert [name for name in [*gone, *foreign, *recent] if (folder / name).exists()] == [*foreign, *recent]
    assert len(current) >= 2
    assert all(path.exists() for path in [*current, linked])
    assert not (folder / "kernels" / f"hough-{OLD}").exists()


def test_using_an_entry_keeps_another_version_from_pruning_it(trainings, compiles, folder):
    compiles()
    presets.load_model("planes")
    entries = [*folder.glob("kernels/toy-*"), *folder.glob("models/*.npz")]
    for path in entries:
        age(path, 2 * cache.KEPT_DAYS)
    assert not compiles()
    presets.load_model("planes")
    for path in entries:
        cache.prune(path.parent, lambda name, key: False)
    assert [path.exists() for path in entries] == [True, True]
