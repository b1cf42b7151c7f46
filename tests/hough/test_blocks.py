"""Small events are found in one call of compiled code, and nothing but the time tells."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hitsieve
from hitsieve.hough.finder import HoughFinder


@pytest.mark.parametrize("options", [{}, {"beam_constraint": True}])
def test_a_file_of_small_events_gives_the_tracks_of_single_events(detector, tmp_path, monkeypatch, options):
    path = detector("[event]\ntracks = 3\nnoise = 8", "telescope")
    model = hitsieve.train(hitsieve.simulate(path, sample=10_000), cells=20_000, hits=100)
    events = [event.hits for event in hitsieve.simulate(path, events=60, seed=1)]
    columns = {
        name: np.concatenate([getattr(hits, name) for hits in events])
        for name in ("x", "y", "z", "layer_id", "module_id", "hit_id")
    }
    columns["event_id"] = np.repeat(np.arange(60), [len(hits) for hits in events])
    pq.write_table(pa.table(columns), tmp_path / "hits.parquet")
    alone, blocks, find_block = hitsieve.find(events, model, **options), [], HoughFinder.find_block
    monkeypatch.setattr(HoughFinder, "find_block", lambda *given: blocks.append(find_block(*given)) or blocks[-1])
    together = hitsieve.find(tmp_path / "hits.parquet", model, **options)
    assert blocks
    assert None not in blocks
    assert len(alone) > 170
    assert together.to_arrow() == alone.to_arrow()
