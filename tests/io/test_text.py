"""CSV as people save it gives the same event as a clean file, or an error that names the cause."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hitsieve import InputError, read


def only_event(path):
    (event,) = read(path)
    return event


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ",")]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(
        ["", "Hits of run 7\n", "# x and y, in mm\n", "Run 3, layer; all\n\n", "a,b,c,d,e,f,g,h,i\n"]
    ),
    header=st.sampled_from([str, str.upper, lambda name: " " + name.replace("_", " ").title()]),
    blank=st.sampled_from([None, "", "  ", "separators", "# a remark"]),
    flags=st.sets(st.sampled_from(["mark", "index", "float layers", "quotes", "gzip"])),
)
def test_any_mix_of_habits_gives_the_same_event(
    tmp_path, table, assert_hits, dialect, line_end, title, header, blank, flags
):
    separator, decimal = dialect
    saved = table.astype({"layer_id": float} if "float layers" in flags else {}).rename(columns=header)
    options = dict(sep=separator, decimal=decimal, index="index" in flags, quoting=int("quotes" in flags))
    lines = saved.to_csv(**options).splitlines()
    if blank is not None:
        lines[3:3] = [blank.replace("separators", separator * (saved.shape[1] - 1))]
        lines.append(lines[3])
    text = ("\ufeff" * ("mark" in flags) + title + "\n".join(lines) + "\n").replace("\n", line_end).encode()
    path = tmp_path / ("a-hits.csv.gz" if "gzip" in flags else "a-hits.csv")
    path.write_bytes(gzip.compress(text) if "gzip" in flags else text)
    event = only_event(path)
    assert_hits(event.hits, table)
    assert event.labels.particle_id.tolist() == table.particle_id.tolist()


def test_an_awkward_name(tmp_path, table, assert_hits):
    path = tmp_path / "it's [a] {b}*-hits.CSV"
    table.to_csv(path)
    (tmp_path / "it's a {b}-hits.CSV").write_text("x,y,z,layer_id\n1,2,3,4\n")
    assert_hits(only_event(path).hits, table)


def test_numpy_savetxt(tmp_path, table, assert_hits):
    wanted = table[["x", "y", "z", "layer_id"]]
    np.savetxt(tmp_path / "hits.txt", wanted, delimiter=",", header="x,y,z,layer_id")
    assert_hits(only_event(tmp_path / "hits.txt").hits, wanted)


@pytest.mark.parametrize(
    ("separator", "name"), [(";", "size (u,v)"), (",", "a;b"), ("\t", "|p|"), (",", '"a;b;c;d;e;f"')]
)
def test_a_name_may_hold_another_separator(tmp_path, separator, name):
    (tmp_path / "hits.csv").write_text("x y z layer NAME\n1 2 3 4 5\n".replace(" ", separator).replace("NAME", name))
    assert only_event(tmp_path / "hits.csv").hits.z.tolist() == [3]


def test_units_in_the_header(tmp_path):
    (tmp_path / "hits.csv").write_text("x [cm],Y (m),z,layer,time [ps]\n1,2,3,4,500\n")
    hits = only_event(tmp_path / "hits.csv").hits
    assert (hits.x[0], hits.y[0], hits.z[0], hits.layer_id[0], hits.t[0]) == (10, 2000, 3, 4, 0.5)


def test_large_ids_stay_distinct_beside_an_empty_cell(tmp_path):
    rows = [f"1,2,3,4,{particle}" for particle in (2**59 + 1, "", f"{2**59 + 2}.0", "NaN")]
    (tmp_path / "hits.csv").write_text("\n".join(["x,y,z,layer_id,particle_id", *rows]))
    labels = only_event(tmp_path / "hits.csv").labels
    assert (labels.hit_id.tolist(), labels.particle_id.tolist()) == ([0, 2], [2**59 + 1, 2**59 + 2])


GOOD = "1.5,2,3,4,5\n"


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (GOOD + "nan,2,3,4,5\n", "'x' is NaN, infinite or empty in row 1"),
        (GOOD + "1,,3,4,5\n", "'y' is NaN, infinite or empty in row 1"),
        (GOOD + ",,,,5\n", "row 1"),
        (GOOD + "1,2,three,4,5\n", "'z' holds 'three' in row 1"),
        (GOOD + "#DIV/0!,2,3,4,5\n", "'x' holds '#DIV/0!' in row 1"),
        (GOOD + "1,2,3,4.5,5\n", "'layer_id' is 4.5 in row 1"),
        (GOOD + "1,2,3,5.76E+17,5\n", "large ones stored as integers"),
        (GOOD + "1,2\n" + GOOD, "row 1"),
        ("1,5,2,5,3,5,4,5\n", "row 0 .* more numbers than the header"),
        (GOOD * 5000 + "1,5,2,3,4,5\n", "row 5000 .* more numbers than the header"),
        (GOOD + "1.5,2,3,1", "cut short"),
    ],
    ids=range(11),
)
def test_a_bad_row_is_named(tmp_path, rows, cause):
    (tmp_path / "hits.csv").write_text("x,y,z,layer_id,module_id\n" + rows)
    with pytest.raises(InputError, match=f"hits.csv: .*{cause}"):
        only_event(tmp_path / "hits.csv")


@pytest.mark.parametrize("before", [1, 5000])
def test_a_stray_quote_swallows_no_rows(tmp_path, before):
    (tmp_path / "hits.csv").write_text("x,y,z,layer_id,module_id\n" + GOOD * before + '1,2,3,4,"5\n' + GOOD * 3)
    assert len(only_event(tmp_path / "hits.csv").hits) == before + 4


def test_a_header_alone_is_an_empty_event_and_nothing_is_an_error(tmp_path):
    (tmp_path / "hits.csv").write_text("x,y,z,layer_id\n")
    assert len(only_event(tmp_path / "hits.csv").hits) == 0
    (tmp_path / "hits.csv").write_text("\n")
    with pytest.raises(InputError, match="empty"):
        only_event(tmp_path / "hits.csv")


def test_another_separator_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "hits.txt").write_text("x y z layer_id\n1 2 3 4\n")
    with pytest.raises(InputError, match="cannot tell the separator"):
        only_event(tmp_path / "hits.txt")


def test_utf16_is_refused_with_the_remedy(tmp_path, table):
    (tmp_path / "hits.csv").write_text(table.to_csv(), encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        only_event(tmp_path / "hits.csv")


def test_a_file_longer_than_a_batch(tmp_path, assert_hits):
    text = "x,y,z,layer_id\n" + "".join(f"{row},2,3,{row % 7}\n" for row in range(70_000))
    (tmp_path / "hits.csv").write_text("A title\n\n" + text)
    assert_hits(only_event(tmp_path / "hits.csv").hits, pd.read_csv(io.StringIO(text)))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    endings=st.lists(st.sampled_from([",7", ",", "", ",7,", ",7,,a remark", ",7\n", ",7\n# 1,2"]), min_size=1),
    block=st.sampled_from([64, 1 << 20]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_rows_of_unequal_length_stay_in_order(tmp_path, monkeypatch, endings, block, line_end):
    monkeypatch.setattr("hitsieve.support.text._BLOCK", block)
    lines = "".join(f"{row},2,3,4{ending}\n" for row, ending in enumerate(endings))
    (tmp_path / "hits.csv").write_text("x,y,z,layer_id,particle_id\n" + lines, newline=line_end)
    event = only_event(tmp_path / "hits.csv")
    assert event.hits.x.tolist() == list(range(len(endings)))
    assert event.labels.hit_id.tolist() == [row for row, ending in enumerate(endings) if "7" in ending]


def test_an_open_quote_in_a_quoted_file_is_refused(tmp_path):
    (tmp_path / "hits.csv").write_text('"x",y,z,layer_id,note\n' + GOOD * 200 + '1,2,3,4,"5\n' + GOOD * 3)
    with pytest.raises(InputError, match="quotation mark"):
        only_event(tmp_path / "hits.csv")
