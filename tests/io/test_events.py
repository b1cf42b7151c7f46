"""Tables become events: ids, folders, truth, mappings, tables in memory and limits."""

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hitsieve
from hitsieve import Event, Hits, InputError, Labels, Particles, read
from hitsieve.cli.options import read_options
from hitsieve.io import ReadOptions, read_events, write_event


def save_tree(path, **trees):
    with uproot.recreate(path) as file:
        for name, columns in trees.items():
            file.mktree(name, dict(columns))


def as_lists(table):
    events = [rows for _, rows in table.groupby("event_id", sort=False)]
    lists = {name: ak.Array([rows[name].to_numpy() for rows in events]) for name in table if name != "event_id"}
    return lists | {"event_id": table.event_id.unique()}


def save(table, path, layout):
    columns = as_lists(table) if "jagged" in layout else {name: table[name].to_numpy().copy() for name in table}
    if "rntuple" in layout:
        with uproot.recreate(path) as file:
            file.mkrntuple("tree", columns)
    elif path.suffix == ".root":
        save_tree(path, tree=columns)
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        pq.write_table(ak.to_arrow_table(ak.Array(columns), extensionarray=False), path, row_group_size=5)


@pytest.mark.parametrize(
    "layout",
    [
        "flat.parquet",
        "flat.csv",
        "flat.root",
        "flat rntuple.root",
        "jagged.parquet",
        "jagged.root",
        "jagged rntuple.root",
    ],
)
def test_each_layout_holds_several_events_with_their_truth(tmp_path, table, particles, assert_hits, layout):
    suffix = layout.split(".")[1]
    table["event_id"], particles["event_id"] = np.repeat([9, 4, 4, 6], 3), [9, 4, 4, 6]
    save(table, tmp_path / f"run-hits.{suffix}", layout)
    save(particles[:3][::-1], tmp_path / f"run-particles.{suffix}", layout)
    events = list(read(tmp_path))
    assert [(event.event_id, len(event.particles)) for event in events] == [(9, 1), (4, 2), (6, 0)]
    for event in events:
        own = table[table.event_id == event.event_id]
        assert_hits(event.hits, own)
        assert event.labels.particle_id.tolist() == own.particle_id.tolist()
        assert set(event.particles.particle_id) <= set(own.particle_id)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(event_ids=st.lists(st.integers(-1, 3), min_size=1, max_size=20), batch=st.integers(1, 7))
def test_rows_reach_their_event_whatever_their_order_and_the_batches(tmp_path, monkeypatch, event_ids, batch):
    monkeypatch.setattr("hitsieve.io.parquet.BATCH_ROWS", batch)
    rows = np.arange(len(event_ids))
    pq.write_table(pa.table(dict(x=rows, y=rows, z=rows, layer_id=rows, event_id=event_ids)), tmp_path / "a.parquet")
    found = [(event.event_id, event.hits.x.tolist()) for event in read(tmp_path / "a.parquet")]
    assert sorted(found) == [(own, rows[np.equal(event_ids, own)].tolist()) for own in sorted(set(event_ids))]


def test_a_folder_stands_for_its_events_in_natural_order(tmp_path, table):
    for name in ("run3-event10-hits", "run3-event9-hits", "run3-event9-labels", "tracks", ".event1-hits"):
        table.to_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "timing.json").write_text("{}")
    assert [event.event_id for event in read_events(tmp_path, truth=False)] == [9, 10]
    with pytest.raises(InputError, match="both hold event 9"):
        read([tmp_path, tmp_path / "run3-event9-hits.parquet"])


def test_colliderml_keeps_its_particles_in_a_folder_of_their_own(tmp_path, table, particles):
    for kind, rows in {"tracker_hits": table, "particles": particles}.items():
        (tmp_path / f"ttbar_{kind}").mkdir()
        save(rows.assign(event_id=5), tmp_path / f"ttbar_{kind}" / "train-00000-of-01000.parquet", "jagged")
    (event,) = read(tmp_path / "ttbar_tracker_hits")
    assert (event.event_id, len(event.hits), len(event.particles)) == (5, 12, 4)


def test_missing_inputs_are_named(tmp_path):
    with pytest.raises(InputError, match="holds no events"):
        read(tmp_path)
    with pytest.raises(InputError, match="absent: there is no such file"):
        read(tmp_path / "absent")


def test_without_truth_none_of_it_is_read(tmp_path, table):
    table.assign(particle_id="unreadable").to_parquet(tmp_path / "a-hits.parquet")
    (tmp_path / "a-particles.parquet").write_text("damaged")
    (event,) = read(tmp_path, truth=False)
    assert (len(event.hits), event.labels, event.particles) == (12, None, None)
    with pytest.raises(InputError, match=r"a-particles\.parquet"):
        list(read(tmp_path))


def test_other_names_and_units(tmp_path, table, particles, assert_hits):
    table.assign(x=table.x / 10, y=table.y / 10, z=table.z / 10).rename(columns={"layer_id": "plane"}).to_parquet(
        tmp_path / "a-hits.parquet"
    )
    particles.rename(columns={"px": "p1"}).to_csv(tmp_path / "a-particles.csv")
    with pytest.raises(InputError, match=r"no column 'layer_id'.*'plane'.*--column layer_id="):
        list(read(tmp_path))
    (event,) = read(tmp_path, options=read_options(["layer_id=plane,px=p1"], ["cm", "MeV"]))
    assert_hits(event.hits, table)
    assert (event.particles["px"][2], event.particles["vz"][0]) == (0.002, 50)
    with pytest.raises(InputError, match="no column 'crossing'"):
        list(read(tmp_path, options=ReadOptions({"layer_id": "plane", "event_id": "crossing"})))


@pytest.mark.parametrize(
    ("columns", "units", "cause"),
    [(["x"], [], "OURS=THEIRS"), (["w=x"], [], "no column 'w'"), ([], ["inch"], "unknown"), ([], ["cm,m"], "one of")],
)
def test_mistakes_in_the_options(columns, units, cause):
    with pytest.raises(InputError, match=cause):
        read_options(columns, units)


def test_one_root_file_with_several_trees(tmp_path, table, particles, assert_hits):
    path = tmp_path / "run.root"
    save_tree(path, pixels=table[:6].items(), strips=table[6:].items(), generated=particles.items())
    with pytest.raises(InputError, match="--column x=pixels/x"):
        list(read(path))
    (event,) = read(path, options=ReadOptions({"x": "strips/x"}))
    assert_hits(event.hits, table[6:])
    assert len(event.particles) == 4


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.set_index(table.columns[0]),
        lambda table: table.convert_dtypes(),
        lambda table: table.to_dict("list"),
        lambda table: {name: table[name].to_numpy().astype(">" + table[name].dtype.str[1:]) for name in table},
        lambda table: table.to_records(index=False),
        pa.table,
        lambda table: ak.Array(table.to_dict("list")),
        lambda table: ak.Array([table.to_dict("records")]),
        lambda table: pd.DataFrame([table.to_dict("list")]),
    ],
)
def test_tables_in_memory(table, particles, assert_hits, convert):
    (event,) = read((convert(table), convert(particles)))
    assert_hits(event.hits, table)
    assert event.labels.particle_id.tolist() == table.particle_id.tolist()
    assert event.particles["px"].tolist() == [0, 1, 2, 3]


def test_tables_without_event_ids_are_numbered_by_their_place(table):
    assert [event.event_id for event in read([table, table, dict(table) | {"event_id": 7}])] == [0, 1, 7]


def test_large_ids_stay_distinct_beside_a_null(tmp_path, table):
    table = table[:3].assign(particle_id=pd.array([2**59 + 1, None, 2**59 + 2], "Int64"))
    table.to_parquet(tmp_path / "a-hits.parquet")
    for source in (table, tmp_path):
        assert next(read(source)).labels.particle_id.tolist() == [2**59 + 1, 2**59 + 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"z": [np.nan] * 12}, "'z' is NaN"),
        ({"hit_id": [5] * 12}, "hit_id 5 is repeated"),
        ({"hit_id": 2.0**59 + np.arange(12)}, "stored as integers"),
        ({"y": [1.0]}, "same number of rows"),
        ({"x": ["left"] * 12}, "'x' holds 'left'"),
        ({"x": [{"a": 1}] * 12}, "one number in each row"),
    ],
)
def test_bad_columns_are_named(table, change, cause):
    with pytest.raises(InputError, match=cause):
        list(read(dict(table) | change))


@pytest.mark.parametrize("source", [5, None, np.zeros((4, 4))])
def test_other_objects_are_refused(source):
    with pytest.raises(InputError, match="pass a"):
        read(source)


@pytest.mark.parametrize("layout", ["flat.parquet", "flat.csv", "flat.root"])
def test_too_many_hits_are_refused(tmp_path, table, monkeypatch, layout):
    monkeypatch.setattr("hitsieve.data.hits.MAX_HITS", 10)
    monkeypatch.setattr("hitsieve.io.assembly.Hits", None)  # before any is converted
    save(table, tmp_path / layout, layout)
    with pytest.raises(InputError, match="12 hits, and the limit is 10"):
        list(read(tmp_path / layout))


@pytest.mark.parametrize("pairs", [[(5, 1), (6, 0), (7, 1)], [(7, 2)], [(5, 1), (5, 2), (6, 0)]])
def test_a_written_event_reads_back(tmp_path, pairs):
    values = np.arange(3.0)
    hits = Hits(values, values, values, [1, 2, 3], hit_id=[5, 6, 7], t=values, event_id=8, extras={"cluster_u": values})
    event = Event(hits, Labels(*zip(*pairs, strict=True)), Particles([1, 2], {"pdg": [13, 211], "mass": [0.1, 0.2]}))
    (back,) = read(write_event(event, tmp_path, "name"), options=ReadOptions(clusters=True))
    assert (back.event_id, back.hits.t.tolist(), back.hits.extras["cluster_u"].tolist()) == (8, [0, 1, 2], [0, 1, 2])
    assert list(zip(back.labels.hit_id, back.labels.particle_id, strict=True)) == pairs
    assert back.particles["mass"].tolist() == [0.1, 0.2]
    hitsieve.write(hits, tmp_path / "name-hits.parquet", overwrite=True)
    assert next(read(tmp_path)).labels is None


@pytest.mark.parametrize("event_id", [0, np.arange(12) // 6])
def test_the_field_comes_from_the_metadata(tmp_path, table, event_id):
    def fields(metadata):
        pq.write_table(pa.table(table.assign(event_id=event_id)).replace_schema_metadata(metadata), tmp_path / "a.pq")
        return {event.hits.field for event in read(tmp_path)}

    assert (fields({"hitsieve_field": "-3.8"}), fields({})) == ({-3.8}, {None})
    with pytest.raises(InputError, match="in tesla"):
        fields({"hitsieve_field": "nan"})
