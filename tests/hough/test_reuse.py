"""Calling `find` again and again with one model."""

import gc
import weakref
from dataclasses import replace

import hitsieve
from hitsieve.api.find import _finder_for
from hitsieve.hough.track_table import Wanted


def test_earlier_events_do_not_change_the_tracks(barrel, barrel_file, barrel_event):
    model = replace(barrel)
    first = hitsieve.find(barrel_event, model, threads=1)
    for tracks, noise, threads in ((5, 0, 2), (900, 20_000, 3)):
        hitsieve.find(hitsieve.simulate(barrel_file(tracks=tracks, noise=noise), events=1), model, threads=threads)
    again = hitsieve.find(barrel_event, model, threads=2)
    assert len(first) > 250
    assert again.hit_ids.tolist() == first.hit_ids.tolist()
    assert again["chi2"].tolist() == first["chi2"].tolist()


def test_working_memory_lasts_as_long_as_the_model(barrel, barrel_event):
    model = replace(barrel)
    finder = weakref.ref(_finder_for(model, "cpu", Wanted()))
    hitsieve.find(barrel_event, model)
    assert finder() is _finder_for(model, "cpu", Wanted())
    del model
    gc.collect()
    assert finder() is None
