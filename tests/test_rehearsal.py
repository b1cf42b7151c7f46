import hitsieve
from hitsieve import rehearsal
from hitsieve.fitting.fitter import _fit_all
from hitsieve.fitting.learning.field import _fill
from hitsieve.fitting.learning.noise import _add_up
from hitsieve.hough.backends.cpu.chunks import find_candidates


def test_the_rehearsal_compiles_what_a_real_training_needs():
    kernels = _add_up, _fill, _fit_all, find_candidates
    rehearsal.rehearse()
    rehearsed = [len(kernel.signatures) for kernel in kernels]
    hitsieve.train(hitsieve.simulate("pixel-barrel", sample=2000), hits=1000, force=True)
    assert all(rehearsed)
    assert [len(kernel.signatures) for kernel in kernels] == rehearsed


def test_the_second_process_starts_only_if_it_helps_and_ends_with_the_block(monkeypatch):
    started, start = [], rehearsal.Popen
    monkeypatch.setattr(rehearsal, "Popen", lambda *line, **how: started.append(start(*line, **how)) or started[-1])
    for awaited, cores in [(False, 2), (True, 1), (True, 2)]:
        monkeypatch.setattr(rehearsal, "awaits_compiling", lambda _, awaited=awaited: awaited)
        monkeypatch.setattr(rehearsal, "usable_cores", lambda cores=cores: cores)
        with rehearsal.compiling_ahead():
            assert len(started) == (awaited and cores > 1)
    assert started[0].returncode == 0
