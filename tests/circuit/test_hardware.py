"""The command and its function."""

import csv
import os
import re
from dataclasses import replace

import numpy as np
import pytest

import hitsieve
from hitsieve.circuit import image, spot_check, vectors

pytest.importorskip("amaranth")

QUICK = {"cells": (0, 6), "block": 4, "synthesis": False}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_verifying_with_no_outside_program(command, icarus, planes, tmp_path):
    folder, model, events = tmp_path / "a circuit", tmp_path / "planes.npz", tmp_path / "events"
    planes.save(model)
    for event in hitsieve.simulate("planes", events=2, background=200):
        hitsieve.write(event, events / f"event{event.hits.event_id}-hits.parquet")
    options = "--verify", events, "--range", "x0=-50:50", "--range", "TX=0:0.1", "--block", "4"
    result = command("hardware", model, "-o", folder, *options, env=os.environ | {"PATH": ""})
    report = (folder / "report.md").read_text()
    assert "PASS (builtin): 2 events" in result.stdout
    assert "warning" not in result.stdout
    assert "| clocks | clocks less hits | latency |" in report
    assert "were not counted" in report
    assert "Hz" not in report + (folder / "datasheet.md").read_text()
    assert not any(str(tmp_path).encode() in text or b"/home/" in text for text in contents(folder).values())
    assert icarus(folder).stdout.splitlines()[0] == "PASS"


@pytest.mark.parametrize("most_hits", [1, 400])
def test_a_spot_check_says_so_and_counts_all_overflows(planes, tmp_path, monkeypatch, most_hits):
    monkeypatch.setattr(spot_check, "MOST_CELLS", 8)
    monkeypatch.setattr(spot_check, "MOST_HITS", most_hits)
    events = hitsieve.simulate("planes", events=10, background=300)
    circuit = hitsieve.hardware(planes, tmp_path, verify=events, depth=8, simulator="builtin", synthesis=False)
    results = circuit.verification.events
    expected = np.loadtxt(tmp_path / "expected.hex", int, comments="//", converters=lambda text: int(text, 16))
    assert re.search(r"spot check on [48] of \d+ cells, \d of 10 events, [\d,]+ of [\d,]+ hits", circuit.describe())
    assert "not simulated" in circuit.warnings[0]
    assert "spot check" in (tmp_path / "report.md").read_text()
    assert [event.clocks for event in results] == [None] * 10
    assert sum(event.beats for event in results) == len(expected)
    assert 8 * sum(event.overflowed for event in results) == expected[:, vectors.OVERFLOW].sum() > 0


def test_one_changed_limit_fails_the_verification(planes, tmp_path, monkeypatch):
    write_image = image.write_image

    def with_a_wider_cell(folder, shape, limits):
        high = limits.high.copy()
        high[3, 0, 0] += 4
        write_image(folder, shape, limits._replace(high=high))

    monkeypatch.setattr(image, "write_image", with_a_wider_cell)
    events = hitsieve.simulate("planes", events=1, background=600)
    with pytest.raises(hitsieve.InputError, match=r"FAIL: in event 0, the circuit gave hit \d+ .* at position 3"):
        hitsieve.hardware(planes, tmp_path, verify=events, simulator="builtin", **QUICK)
    assert "**FAIL.**" in (tmp_path / "report.md").read_text()

    hitsieve.hardware(planes, tmp_path, **QUICK)
    assert not {"testbench.v", "events.hex", "expected.hex"} & set(contents(tmp_path)), "they were the earlier run's"
    assert {"testbench.v.old", "events.hex.old", "expected.hex.old"} <= set(contents(tmp_path))


def test_regions_of_one_size_differ_only_in_their_limits(muon_collider, tmp_path):
    for name, first, count in (("a", 0, 128), ("b", 10**6, 128), ("large", 0, 16_384)):
        hitsieve.hardware(muon_collider, tmp_path / name, cells=(first, first + count), depth=32, synthesis=False)
    a, b, large = (contents(tmp_path / name) for name in ("a", "b", "large"))
    assert {name for name in a if a[name] != b[name]} == {"limits.hex", "cells.csv"}
    assert all(len(large[name]) <= len(a[name]) + 2 for name in a if name.endswith(".v"))
    assert len(large["limits.hex"].splitlines()) == 16_384 * 8
    assert b["cells.csv"].splitlines()[2].startswith(b"1,1000001,")


def test_names_stay_text(planes, tmp_path):
    name = '=x<script>|`\n*/ $finish; "'
    family = replace(planes.families[0], parameters=(name, "tx"))
    model = replace(planes, families=(family,), coordinates=replace(planes.coordinates, names=(name,)))
    hitsieve.hardware(model, tmp_path, **QUICK)
    assert not any(b"<script" in text for file, text in contents(tmp_path).items() if file != "cells.csv")
    with (tmp_path / "cells.csv").open(newline="") as file:
        assert next(csv.reader(file)) == ["position", "cell", f"centre_{name}", "centre_tx"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block": 48}, "block is 48: choose a power of two"),
        ({"depth": 0}, "depth is 0"),
        ({"simulator": "spice"}, "choose verilator or builtin"),
        ({"verify": []}, "no event"),
        ({"verify": hitsieve.Hits(*np.zeros((3, 20)), np.full(20, 77))}, "another detector"),
    ],
)
def test_a_refusal_writes_nothing(planes, tmp_path, options, message):
    with pytest.raises(hitsieve.InputError, match=message):
        hitsieve.hardware(planes, tmp_path / "circuit", **options)
    assert not contents(tmp_path)


def test_too_long_a_simulation_is_refused(planes, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "MAX_BEATS", 100)
    with pytest.raises(hitsieve.InputError, match="the limit is 100 hits"):
        hitsieve.hardware(planes, tmp_path, verify=hitsieve.simulate("planes", events=1))


def test_other_peoples_files_are_kept(planes, tmp_path):
    (tmp_path / "testbench.v").write_text("mine")
    hitsieve.hardware(planes, tmp_path, **QUICK)
    with pytest.raises(hitsieve.InputError, match=r"testbench\.v is not from hitsieve"):
        hitsieve.hardware(planes, tmp_path, verify=hitsieve.simulate("planes", events=1))
    with pytest.raises(hitsieve.InputError, match="is a file"):
        hitsieve.hardware(planes, tmp_path / "testbench.v")
    with pytest.raises(hitsieve.InputError, match="is an input"):
        hitsieve.hardware(tmp_path / "limits.hex", tmp_path, overwrite=True)
    assert (tmp_path / "testbench.v").read_text() == "mine"


def test_the_command_refuses_a_large_model(command, muon_collider, tmp_path):
    muon_collider.save(model := tmp_path / "model.npz")
    assert "--range phi=" in command("hardware", model, "-o", tmp_path / "out", status=1).stderr
    assert "FIRST:STOP" in command("hardware", model, "-o", tmp_path / "out", "--cells", "7", status=1).stderr
    assert not (tmp_path / "out").exists()
