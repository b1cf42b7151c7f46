"""Input that could be taken for something else: folders, events, noise, layer names and nested records."""

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

import hitsieve
from hitsieve import Event, Hits, InputError, Labels, Particles, read
from hitsieve.data.event import PARTICLE_ZERO
from hitsieve.io import ReadOptions, read_tracks


@pytest.mark.parametrize(
    "other", ["run2-hits-fixed.csv", "run3_hits_v3.csv", "run4.csv", "run5", "run6-hits.csv.bz2", "with_truth_7.csv"]
)
def test_a_folder_skips_no_hits(tmp_path, table, other):
    table.to_csv(tmp_path / "run1-hits.csv")
    table.to_csv(tmp_path / other)
    with pytest.raises(InputError, match=f"there are hits in {other}:"):
        read(tmp_path)
    assert len(list(read(tmp_path / "run1-hits.csv"))) == 1


def test_skipped_hits_are_known_under_any_column_names_and_other_files_are_left_alone(tmp_path, table):
    table, options = table.rename(columns={"layer_id": "plane"}), ReadOptions({"layer_id": "plane"})
    table.to_parquet(tmp_path / "run1-hits.parquet")
    table[["x", "y", "z"]].to_csv(tmp_path / "vertices.csv")
    table[["plane"]].to_csv(tmp_path / "hits_per_plane.csv")
    for name in ("README", "notes.txt", "timing.json", "run2-hits.png"):
        (tmp_path / name).write_text("{}")
    assert len(list(read(tmp_path, options=options))) == 1
    table.to_parquet(tmp_path / "run2.parquet")
    (tmp_path / "third.json").write_text('{"module_prefix_sum": [0]}')
    with pytest.raises(InputError, match=r"hits in run2\.parquet, third\.json"):
        read(tmp_path, options=options)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("numbers", [[3, 4, 7, 8], [3.0, 4.0, 7.0, 8.0], [9, 8, 7, 2], [1, 1, 2, 2]])
def test_an_event_column_under_another_name_is_refused(tmp_path, table, suffix, numbers):
    path = tmp_path / f"run.{suffix}"
    getattr(table.assign(note="text", trigger=np.repeat(numbers, 3)), f"to_{suffix}")(path)
    with pytest.raises(InputError, match=r"event_id=trigger.*event_id=none"):
        list(read(path, truth=False))
    assert len(list(read(path, options=ReadOptions({"event_id": "trigger"})))) == len(set(numbers))
    for none in ("none", "", None):
        assert [len(event.hits) for event in read(path, options=ReadOptions({"event_id": none}))] == [12]


def test_an_event_counter_may_wrap_around_beside_an_unreadable_column():
    rows = np.arange(300)
    table = dict(x=rows, y=rows, z=rows, layer_id=rows % 3, bunch=rows // 3 % 32, other=[object()] * 300)
    with pytest.raises(InputError, match="event_id=bunch"):
        list(read(table))


def test_other_columns_that_rise_are_no_events(table):
    table = table.rename(columns={"particle_id": "mc"})
    assert len(list(read(table, truth=False, options=ReadOptions({"particle_id": "mc"})))) == 1
    table = table.drop(columns="mc").sort_values("layer_id")
    rising = dict(
        run=7, row=range(12), station=table.layer_id // 4, chip=np.arange(12) // 2, adc=[5, 5, 9, 9, 2, 2] * 2
    )
    assert len(list(read(table.assign(**rising)))) == 1


@pytest.mark.parametrize(
    ("given", "listed", "expected"),
    [
        ([0, -1, -7, 5], [5], [0, 0, 0, 5]),
        ([0, -1, -7, 5], [0, -7, 5], [PARTICLE_ZERO, 0, -7, 5]),
        ([0, 0, 1, 5], [0, 1, 5], [PARTICLE_ZERO, PARTICLE_ZERO, 1, 5]),
        ([0, -1, -7, 5], None, [PARTICLE_ZERO, 0, 0, 5]),
        ([0, 0, -7, 5], None, [0, 0, 0, 5]),
        (np.array([0, 2**64 - 1, 2**63 + 5, 5], np.uint64), None, [PARTICLE_ZERO, 0, 5 - 2**63, 5]),
    ],
)
def test_what_is_noise(tmp_path, table, given, listed, expected):
    table = table[:4].assign(particle_id=given)
    (event,) = read(table if listed is None else (table, {"particle_id": listed}))
    direct = Event(event.hits, Labels(table.hit_id, given), listed and Particles(listed, {}))
    hitsieve.write(event, tmp_path / "event0-hits.parquet")
    for own in (event, direct, *read(event), *read(tmp_path)):
        assert own.labels.particle_id.tolist() == expected
        assert listed is None or set(own.particles.particle_id) == set(expected) - {0}


def test_particle_zero_is_real_in_an_event_without_noise_if_its_file_marks_noise_negative(table):
    table = table[:4].assign(event_id=[0, 0, 1, 1], particle_id=[0, 0, 0, -1])
    assert [event.labels.particle_id.tolist() for event in read(table)] == [[PARTICLE_ZERO] * 2, [PARTICLE_ZERO, 0]]


def test_a_track_of_noise_labelled_minus_one_is_a_fake(table):
    table["particle_id"] = np.arange(12) // 3 - 1
    result = hitsieve.evaluate({"hit_ids": table.hit_id.to_numpy().reshape(4, 3).tolist()}, table)
    assert (result["fake_tracks"], result["all_but_one_found"], result["all_but_one_particles"]) == (1, 3, 3)


NAMES = ["Plane 0", "Plane 1", "7", "DUT", "Barrel 1", "Barrel 2", "Disk 1", "Disk -1", "Disk", "Disk 0", "T1x"]


def layers_of(names):
    place = np.zeros(len(names))
    return next(read(dict(x=place, y=place, z=place, layer_id=names))).hits.layer_id.tolist()


@given(st.lists(st.sampled_from(NAMES), min_size=1))
def test_a_layers_name_alone_gives_its_number(names):
    numbers = dict(zip(NAMES, layers_of(NAMES), strict=True))
    assert len(set(numbers.values())) == len(NAMES)
    assert layers_of(names) == [numbers[name] for name in names]


def test_layer_names_as_they_are_typed_and_stored(tmp_path, table):
    assert layers_of(["Plane 0", " plane_1", "PLANE-2", "Layer3", "L04"]) == [0, 1, 2, 3, 4]
    assert layers_of(["Barrel 2", "barrel_02", "BARREL2"]) == [6371967760002] * 3  # models store this number
    assert layers_of(["\u00c4u\u00dfere 1"]) == layers_of(["A\u0308u\u00dfere 1"])
    assert layers_of(pa.array(["Plane 5"]).dictionary_encode()) == Hits([0], [0], [0], ["Plane 5"]).layer_id.tolist()
    table.assign(layer_id="Plane " + table.layer_id.astype(str), volume_id="Pixel").to_csv(tmp_path / "a.csv")
    assert next(read(tmp_path)).hits.layer_id.tolist() == table.layer_id.tolist()


@pytest.mark.parametrize(
    ("other", "cause"), [("Layer 1", "both number 1"), (None, "empty in row 1"), ("1.5", "1.5"), ("#REF!", "a name")]
)
def test_layer_names_that_cannot_be_told(other, cause):
    with pytest.raises(InputError, match=cause):
        layers_of(["Plane 1", other])


def test_tracks_under_a_header_typed_as_words(tmp_path):
    (tmp_path / "tracks.csv").write_text('Event Id,Hit Ids,Q Over Pt,Q Over Pt Err\n1,"[0, 1]",0.5,0.25\n')
    columns = read_tracks(tmp_path / "tracks.csv").columns
    assert {name: column.tolist() for name, column in columns.items()} == {"q_over_pt": [0.5], "q_over_pt_err": [0.25]}


def test_an_rntuple_with_lists_of_records(tmp_path, table, particles, assert_hits):
    def split(rows):
        return ak.unflatten(ak.Array(rows.to_dict("records")), [len(rows) // 2, 0, len(rows) // 2])

    fields = dict(event=np.array([4, 5, 6]), hits=split(table), generated=split(particles))
    with uproot.recreate(tmp_path / "run.root") as file:
        file.mkrntuple(
            "events", fields | {"vertices": split(table[["x", "y", "z"]]), "beam": ak.Array([{"x": 1.0}] * 3)}
        )
    events = list(read(tmp_path))
    assert [(event.event_id, len(event.hits), len(event.particles)) for event in events] == [
        (4, 6, 2),
        (5, 0, 0),
        (6, 6, 2),
    ]
    assert_hits(events[2].hits, table[6:])
    assert events[2].labels.particle_id.tolist() == table.particle_id[6:].tolist()


def test_an_rntuple_with_records_within_records(tmp_path):
    with uproot.recreate(tmp_path / "run.root") as file:
        file.mkrntuple("events", {"hits": ak.Array([[{"position": dict(x=1.0, y=2.0, z=3.0), "layer": 4}]])})
    with pytest.raises(InputError, match=r"events/hits: position\.x"):
        list(read(tmp_path))
    (event,) = read(tmp_path, options=ReadOptions({axis: f"position.{axis}" for axis in "xyz"}))
    assert pd.DataFrame(vars(event.hits), columns=["x", "z", "layer_id"]).to_numpy().tolist() == [[1, 3, 4]]
