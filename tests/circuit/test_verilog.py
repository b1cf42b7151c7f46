"""The generated Verilog, in Icarus, Verilator and Yosys."""

from dataclasses import replace

import numpy as np
import pytest

import hitsieve
from hitsieve.circuit.image import write_image
from hitsieve.circuit.region import Boxes, select
from hitsieve.circuit.vectors import CELL, END, OVERFLOW, TAG
from hitsieve.hough.hits.local import to_local
from hitsieve.hough.model.array import quantise
from hitsieve.hough.model.layers import T
from hitsieve.hough.voting import reference

pytest.importorskip("amaranth")

from hitsieve.circuit import builtin, verilated
from hitsieve.circuit.pages import report
from hitsieve.circuit.synthesis import synthesise
from hitsieve.circuit.verilog import SOURCES


def passes(result):
    return result.returncode == 0 and "PASS" in result.stdout.splitlines()


def ends(result, side):
    return np.array([int(line.split()[1]) for line in result.stdout.splitlines() if line.startswith(f"{side} ")])


def cells_near_first_track(model, event, reach):
    """Return ranges about the event's first particle, for a telescope or a collider."""
    particles = event.particles
    px, py, pz, charge = (particles[name][0] for name in ("px", "py", "pz", "q"))
    pt = np.hypot(px, py)
    values = {"phi": np.arctan2(py, px), "eta": np.arcsinh(pz / pt), "q_over_pt": charge / pt}
    values |= {"tx": px / pz, "ty": py / pz, "q_over_p": charge / np.hypot(pt, pz)}
    return {name: (values[name] - half, values[name] + half) for name, half in reach.items()}


def first_track(event, delays, event_id=0):
    """Return the hits of the event's first particle, once for each delay."""
    hits, labels = event.hits, event.labels
    own = np.flatnonzero(np.isin(hits.hit_id, labels.hit_id[labels.particle_id == event.particles.particle_id[0]]))
    rows = np.tile(own, len(delays))
    columns, times = (hits.x, hits.y, hits.z, hits.layer_id), hits.t[rows] + np.repeat(delays, len(own))
    return hitsieve.Hits(*(each[rows] for each in columns), volume_id=hits.volume_id[rows], t=times, event_id=event_id)


@pytest.fixture(scope="module")
def planes_events(with_empty_events):
    return with_empty_events([event.hits for event in hitsieve.simulate("planes", events=2, background=100, seed=1)])


@pytest.fixture(scope="module")
def planes_bench(bench, planes, planes_events):
    return bench(planes, range(planes.cell_count), planes_events, block=32)


def test_expected_cells_are_the_reference_backends(planes, planes_events, planes_bench):
    cells, beats = planes.passes[0].cells, planes_bench.vectors.expected
    events = np.split(beats, np.flatnonzero(beats[:, END]) + 1)[:-1]
    assert [len(each) > 100 for each in events] == [False, True, False, False, True, False]
    assert not beats[:, OVERFLOW].any()
    for hits, event in zip(planes_events, events, strict=True):
        points, layers, *_ = to_local(planes.layers, planes.coordinates, hits)
        rows = np.flatnonzero(layers >= 0)
        codes = quantise(cells, points[rows], layers[rows])
        fired = reference.vote(cells, codes, layers[rows], 0, len(cells.sector)).row
        attached = reference.attached(planes_bench.limits, codes, layers[rows]).any(1)
        wanted = [(cell, row) for cell in fired for row in rows[attached[cell]]]
        assert sorted(map(tuple, event[:-1, [CELL, TAG]])) == wanted


@pytest.mark.parametrize(("plusargs", "gated"), [((), True), (("+stall",), True), (("+stall",), False)])
def test_planes(icarus, planes_bench, plusargs, gated):
    assert passes(icarus(planes_bench.folder, *plusargs, gated=gated))


def test_telescope_with_an_overflow(icarus, bench, telescope, with_empty_events):
    events = hitsieve.simulate("telescope", events=2, background=0, seed=2)
    ranges = cells_near_first_track(telescope, events[0], {"tx": 0.03, "ty": 0.01, "q_over_p": 0.2})
    numbers = select(Boxes.of(telescope, telescope.passes[0]), telescope.passes[0].cells, None, ranges)
    near = [e.hits.take(abs(e.hits.y / e.hits.z - np.mean(ranges["ty"])) < 0.03) for e in events]
    made = bench(telescope, numbers, with_empty_events(near), depth=8)
    sizes = np.concatenate([vote.sizes for vote in made.votes])
    assert sizes.min() <= 8 < sizes.max()
    assert made.vectors.expected[:, OVERFLOW].sum() == 8 * np.sum(sizes > 8)
    assert passes(icarus(made.folder, "+stall"))


@pytest.mark.skipif(not verilated.is_installed(), reason="verilator is not installed")
def test_timed_muon_collider(muon_collider, with_empty_events, tmp_path):
    event = hitsieve.simulate("muon-collider", events=1, background=20_000, seed=3)[0]
    chosen = muon_collider.passes[0]
    boxes = Boxes.of(muon_collider, chosen)
    for step in range(40):
        ranges = cells_near_first_track(
            muon_collider, event, {"phi": 0.01 * 1.2**step, "eta": 0.004, "q_over_pt": 0.01}
        )
        if len(select(boxes, chosen.cells, None, ranges)) >= 1024:
            break

    delays = [0], np.linspace(-0.4, 0.4, 30), [0] * 4
    events = with_empty_events([event.hits, *(first_track(event, each, n) for n, each in enumerate(delays, 1))])
    circuit = hitsieve.hardware(muon_collider, tmp_path, verify=events, ranges=ranges, depth=16, synthesis=False)

    results = {each.event_id: each for each in circuit.verification.events}
    assert len(circuit.numbers) >= 1024
    assert circuit.verification.simulator == "verilator"
    assert results[0].hits > 10_000
    assert results[0].fired >= results[1].fired > 0
    assert results[2].fired > 0
    assert "t" in circuit.shape.coordinates
    assert results[1].overflowed == 0 < results[3].overflowed
    assert "overflow" in circuit.describe()


def test_limits_in_time_turn_hits_away(icarus, bench, muon_collider):
    event = hitsieve.simulate("muon-collider", events=1, background=0, seed=3)[0]
    chosen = muon_collider.passes[0]
    ranges = cells_near_first_track(muon_collider, event, {"phi": 0.008, "eta": 0, "q_over_pt": 0})
    numbers = select(Boxes.of(muon_collider, chosen), chosen.cells, None, ranges)
    low, high = chosen.cells.low.copy(), chosen.cells.high.copy()
    low[..., T], high[..., T] = 0, chosen.cells.bins[chosen.cells.layer, T] - 1
    timeless = replace(muon_collider, passes=(replace(chosen, cells=chosen.cells._replace(low=low, high=high)),))
    smeared = first_track(event, np.linspace(-0.24, 0.24, 9))
    narrow, wide = (bench(model, numbers, [smeared], depth=128) for model in (muon_collider, timeless))
    assert 0 < len(narrow.vectors.expected) - 1 < len(wide.vectors.expected) - 1
    assert passes(icarus(narrow.folder))


def test_one_changed_limit_fails_the_bench(icarus, bench, planes, planes_events):
    made = bench(planes, range(32), planes_events)
    assert passes(icarus(made.folder))
    vote = made.votes[1]
    position, hit = vote.positions[0], vote.members[0]
    voter = list(made.limits.layer[position]).index(vote.layers[hit])
    made.limits.low[position, voter, 0] = vote.codes[hit, 0] + 1
    write_image(made.folder, made.shape, made.limits)
    result = icarus(made.folder)
    assert result.returncode != 0
    assert "FAIL" in result.stdout
    assert "PASS" not in result.stdout


@pytest.mark.parametrize("name", ["limits.hex", "events.hex", "expected.hex"])
def test_bench_fails_without_one_of_its_files(icarus, bench, planes, planes_events, name):
    made = bench(planes, range(16), planes_events)
    (made.folder / name).unlink()
    result = icarus(made.folder)
    assert result.returncode != 0
    assert "PASS" not in result.stdout


@pytest.mark.parametrize("cells", [16, 64])
def test_an_event_takes_its_hits_and_one_clock(icarus, bench, planes, cells):
    """The events are one track and noise, which keeps to two layers and so adds few hits to the output."""
    rng, sizes, events = np.random.default_rng(0), [150, 1500, 500, 150], []
    x0, tx = Boxes.of(planes, planes.passes[0]).centres(np.array([5]))[0]
    for size in sizes:
        layer = np.r_[np.arange(6), np.full(size - 6, 5)]
        x = np.r_[x0 + tx * 100 * np.arange(6), rng.uniform(380, 400, size - 6)]
        events.append(hitsieve.Hits(x, np.zeros(size), 100.0 * layer, layer))
    made = bench(planes, range(cells), events)
    result = icarus(made.folder, "+timing")
    beats = np.diff(np.flatnonzero(made.vectors.expected[:, END]), prepend=-1) - 1
    assert passes(result)
    assert beats.min() >= 6
    assert list(np.diff(ends(result, "in"), prepend=-1)) == [size + 1 for size in sizes]
    assert list(ends(result, "out") - ends(result, "in")) == list(made.shape.blocks + 2 + beats)


def test_two_chained_blocks_equal_one_of_twice_the_size(icarus, bench, planes, planes_events):
    two, one = (bench(planes, range(32), planes_events, block=block) for block in (16, 32))
    assert (two.shape.blocks, one.shape.blocks) == (2, 1)
    assert set(two.vectors.expected[:, CELL] // 16) == {0, 1}
    for name in ("limits.hex", "events.hex", "expected.hex"):
        assert (two.folder / name).read_text() == (one.folder / name).read_text()
    assert passes(icarus(two.folder, "+stall"))
    assert passes(icarus(one.folder, "+stall"))


def test_builtin_simulator_keeps_time_with_the_verilog(icarus, bench, planes, planes_events):
    made = bench(planes, range(6), planes_events, block=2)
    simulator, vectors = builtin.Simulator(made.folder, made.shape, range(6)), made.vectors
    assert set(vectors.expected[:, CELL] // 2) == {0, 1, 2}
    for stall in (False, True):
        trace, result = simulator.run(vectors, stall), icarus(made.folder, "+timing", *["+stall"] * stall)
        assert np.array_equal(trace.outputs, vectors.expected)
        assert list(trace.taken_at[vectors.inputs[:, END] == 1]) == list(ends(result, "in"))
        assert list(trace.given_at[trace.outputs[:, END] == 1]) == list(ends(result, "out"))


@pytest.mark.parametrize(
    ("name", "block", "depth"),
    [("planes", 64, None), ("planes", 2, 2), ("telescope", 8, None), ("muon_collider", 16, 4096)],
)
def test_lint_is_clean(tool, request, tmp_path, name, block, depth):
    model = request.getfixturevalue(name)
    hitsieve.hardware(model, tmp_path, cells=(0, block + 1), block=block, depth=depth, synthesis=False)
    result = tool(tmp_path, "verilator", "--lint-only", "-Wall", *SOURCES)
    assert (result.returncode, result.stdout) == (0, "")


def test_synthesis_has_no_latches(tool, muon_collider, tmp_path):
    circuit = hitsieve.hardware(muon_collider, tmp_path, cells=(0, 8), block=4, depth=16, synthesis=False)
    script = f"read_verilog {' '.join(SOURCES)}; hierarchy -auto-top; proc; flatten; check -assert; "
    result = tool(tmp_path, "yosys", "-q", "-p", script + "select -assert-none t:$*latch*; select -assert-any w:link*")
    assert (result.returncode, result.stdout) == (0, "")
    used, shape = synthesise(tmp_path), circuit.shape
    assert used.latches == 0
    assert used.flip_flops > shape.block * shape.voters * shape.layer_bits
    assert used.logic_luts > 0
    assert used.memory_luts > 0
    assert not any(name.startswith(("$", "hitsieve")) for name in used.primitives)

    page = report(replace(circuit, resources=used))
    assert f"| one block (measured) | 1 | {used.logic_luts:,} | {used.memory_luts:,} | {used.flip_flops:,} |" in page
    assert f"| this array (extrapolated) | 2 | {2 * used.logic_luts:,} |" in page
