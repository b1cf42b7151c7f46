import numpy as np
import pytest

import hitsieve
from hitsieve import InputError, MismatchError
from hitsieve.calibration.mismatch import _search_again
from hitsieve.data import Found
from hitsieve.io import read_tracks

CHANGES = {
    "beam": ("[beam]\ncentre = [2.0, -1.6, 4]", "the beam is"),
    "modules": ("[faults]\nmodules = [{ sigma_shift = 0.2, sigma_turn = 0.0003 }]", "layers or modules|have moved"),
    "clock": ("[faults]\nlayers = [{ clock = 1.0 }]", "clock"),
    "dead layers": ("[faults]\nlayers = [{ layer_id = [1, 3], dead = true }]", "the layers 1, 3 give no hits"),
}


def widths(model, events):
    result = hitsieve.evaluate(hitsieve.find(events, model), events)
    return result, {name: result["resolutions"][name]["width"] for name in ("z0", "phi", "eta", "q_over_pt")}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_detector_is_named_and_then_calibrated(model, recorded, change, tmp_path):
    text, cause = CHANGES[change]
    others = recorded(text, 3, seed=2)
    with pytest.raises(MismatchError, match=f"({cause}).*calibrate") as caught:
        hitsieve.find(others, model)
    assert len(caught.value.tracks) < 0.95 * 900
    hitsieve.calibrate(model, [event.hits for event in recorded(text, 25)], tmp_path / "real.model")
    tracks = hitsieve.find(others, tmp_path / "real.model")
    result = hitsieve.evaluate(tracks, others)
    assert result["all"] > 0.98
    assert result["fakes"] + result["duplicates"] < 0.005
    assert np.median(tracks["chi2"] / tracks["ndf"]) == pytest.approx(0.95, abs=0.2)


def test_a_perfect_detector_is_made_no_worse(model, recorded):
    calibrated, others = hitsieve.calibrate(model, recorded("", 15)), recorded("", 4, seed=2)
    assert "no layer or module has moved" in calibrated.describe()
    assert widths(calibrated, others)[1] == pytest.approx(widths(model, others)[1], rel=0.03)


def test_momenta_follow_a_restated_field(model, recorded):
    others = recorded("[field]\nbz = 1.8", 2, seed=2)
    calibrated = hitsieve.calibrate(model, recorded("[field]\nbz = 1.8", 10), field=1.8)
    tracks = hitsieve.find(others, calibrated)
    result = hitsieve.evaluate(tracks, others)
    assert result["all"] > 0.98
    assert result["pulls"]["q_over_pt"]["width"] == pytest.approx(1, abs=0.15)
    assert tracks["bz"] == pytest.approx(1.8, rel=0.01)


def test_dead_and_noisy_modules_are_counted(model, recorded):
    faults = "{ layer_id = 2, module_id = [3, 4, 20], dead = true }, { layer_id = 0, module_id = 7, noise = 400 }"
    calibrated = hitsieve.calibrate(model, recorded(f"[faults]\nmodules = [{faults}]", 12))
    assert "3 dead and 1 noisy" in calibrated.describe()


def test_too_few_tracks_are_refused_with_the_number_of_events_that_would_do(model, recorded, tmp_path):
    with pytest.raises(InputError, match=r"give about \d+ such events"):
        hitsieve.calibrate(model, recorded("[event]\ntracks = 20", 2), tmp_path / "real.model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["tracks = 0\nnoise = 3000", "tracks = 2\nnoise = 300", "tracks = 1\nnoise = 0"])
def test_background_and_sparse_events_raise_no_alarm(model, recorded, text):
    events = recorded(f"[event]\n{text}", 30)
    assert len(hitsieve.find(events, model)) == pytest.approx(30 * int(text.split()[2]), abs=2)


def test_only_tracks_that_are_really_gained_on_a_blamed_layer_count_as_lost(model, recorded):
    hits = recorded("", 1)[0].hits
    tracks, every = hitsieve.find(hits, model), np.ones(7, bool)
    first, last = tracks.take(np.arange(200)), tracks.take(np.arange(len(tracks))[-200:])

    def gain(again, blamed):
        return _search_again(model, lambda _: Found(again, {}), [(hits, first)], blamed)[1]

    assert gain(tracks, every) == pytest.approx(len(tracks) - 200, abs=8)
    assert gain(last, every) == pytest.approx(0, abs=8)
    assert gain(tracks, ~every) == 0


def test_times_in_another_unit_are_named(model, recorded):
    hits = recorded("", 1)[0].hits
    with pytest.raises(InputError, match="--units ps"):
        hitsieve.find(hits.changed(t=hits.t * 1000), model)


def test_the_command_keeps_its_tracks_and_exits_with_status_1(model, recorded, command, tmp_path):
    model.save(tmp_path / "my.model")
    hitsieve.write(recorded(CHANGES["beam"][0], 1)[0].hits, tmp_path / "run-hits.parquet")
    arguments = "run-hits.parquet", "--model", "my.model", "-o", "tracks.parquet"
    assert "calibrate" in command("find", *arguments, status=1, cwd=tmp_path).stderr
    assert len(read_tracks(tmp_path / "tracks.parquet")) > 0


def test_planes_in_a_parallel_beam_do_not_drift(shared):
    run = shared / "data/testbeam/fei4-hits.parquet"
    given = hitsieve.train(run)
    moved = hitsieve.calibrate(given, run).placement.alignment.shift - given.placement.alignment.shift
    assert abs(moved).max() < 0.01


def test_a_telescope_in_a_magnet_is_aligned(detector):
    nominal = detector("[event]\ntracks = 100\nnoise = 200", "telescope")
    model = hitsieve.train(hitsieve.simulate(nominal, sample=20_000), hits=1000, cells=30_000)
    real = detector("[faults]\nlayers = [{ sigma_shift = 0.2, sigma_turn = 0.001 }]", nominal)
    calibrated = hitsieve.calibrate(model, hitsieve.simulate(real, events=20, seed=1))
    others, perfect = (hitsieve.simulate(each, events=10, seed=2) for each in (real, nominal))
    before = hitsieve.evaluate(hitsieve.find(perfect, model), perfect)["all"]
    assert hitsieve.evaluate(hitsieve.find(others, calibrated), others)["all"] > before - 0.015 > 0.95
    assert abs(calibrated.placement.alignment.shift).max() < 2


def test_dead_modules_cost_no_vote(model, recorded, tmp_path):
    faults = "[faults]\nmodules = [{ layer_id = [1, 2, 4], module_id = [3, 4, 5, 6, 20], dead = true }]"
    hitsieve.calibrate(model, recorded(faults, 12), tmp_path / "real.model")
    calibrated, others = hitsieve.Model.load(tmp_path / "real.model"), recorded(faults, 3, seed=2)
    share = np.bitwise_count(calibrated.dead.tiles.view(np.uint64)).mean(1) / 64
    assert np.flatnonzero(share).tolist() == [1, 2, 4]
    assert share[[1, 2, 4]] == pytest.approx(5 / 32, rel=0.25)
    ours, theirs = (each.passes[0].cells for each in (calibrated, model))
    assert (ours.voter_count - ours.threshold).max() == (theirs.voter_count - theirs.threshold).max()
    assert hitsieve.evaluate(hitsieve.find(others, calibrated), others)["all"] > 0.99
