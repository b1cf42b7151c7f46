"""Every name that the manual of 6ed24be shows, with the help to which it refers. Add to these, and drop nothing."""

import inspect
from functools import reduce
from pathlib import Path
from pkgutil import resolve_name
from typing import get_type_hints

import pytest
import typer

import hitsieve
from hitsieve.cli import app

RELEASED = Path(__file__).parent / "released"
BARREL = "field min_pt wedges size max_z0 margin resolution material"

# What may be given by position, in order, and then what is given by keyword.
SIGNATURES = {
    "hitsieve:demo": "output *",
    "hitsieve:simulate": "detector * sample events pileup background seed",
    "hitsieve:train": "source output * tracks seed options",
    "hitsieve:tune": "model source output * efficiency loss fakes selection events options",
    "hitsieve:find": "source model output * backend threads scheduler stats options",
    "hitsieve:explain": "source model particles * selection options",
    "hitsieve:evaluate": "tracks source * compare report stats options",
    "hitsieve:show": "source tracks output * event model wedge size method options",
    "hitsieve:cover": f"source output * {BARREL} method threads stats options",
    "hitsieve:trigger": f"source output * {BARREL} threads scheduler stats options",
    "hitsieve:hardware": "model output * verify cells ranges pass_number block depth simulator synthesis options",
    "hitsieve:read": "source * truth options",
    "hitsieve:write": "data path * events",
    "hitsieve:Hits": "x y z layer_id * volume_id hit_id t event_id extras",
    "hitsieve:Event": "hits labels particles *",
    "hitsieve:Labels": "hit_id particle_id weight *",
    "hitsieve:Particles": "particle_id columns *",
    "hitsieve:Tracks": "event_id track_id offsets hit_ids columns *",
    "hitsieve:Model.load": "path *",
    "hitsieve.io:ReadOptions": "columns units *",
    "hitsieve.io:read_tracks": "path *",
    "hitsieve.evaluation:match": "tracks event *",
    "hitsieve.patches:Field": "near far *",
    "hitsieve.patches:Gate": "position low high *",
    "hitsieve.patches:cover_lines": "layer coordinate positions field * size method margin threads",
    "hitsieve.api.acts_seeder:acts_seeder": "model *",
}
TRAINING = "frame symmetric time layers ranges displaced clusters hits cells width misses method parameters coordinates"

# Of a class, or of what a function returns. A dot goes on to the attribute's own type.
ATTRIBUTES = {
    "hitsieve:Event": "hits labels particles",
    "hitsieve:Tracks": "__getitem__ __len__ hits_of to_arrow track_id",
    "hitsieve:Model": "save load describe",
    "hitsieve:tune": "model best trials",
    "hitsieve.evaluation:match": "missed particles.particle_id fitted.track_id tracks.fake",
    "hitsieve.patches:cover_lines": "__len__ acceptance members loss polygon",
}

READING, WRITING = "--column --units", "-o --output"
WEDGES = "--field --min-pt --wedges --size --max-z0 --margin --resolution --material"
COMMANDS = {
    "demo": WRITING,
    "simulate": f"DETECTOR {WRITING} --sample --events --pileup --background --seed --threads --scheduler",
    "train": f"FILES {WRITING} {READING} --frame --symmetric --no-symmetric --time --no-time --displaced "
    "--no-displaced --clusters --no-clusters --layers --range --method --hits --cells --width --misses",
    "tune": f"MODEL FILES {WRITING} {READING} --efficiency --loss --fakes --selection --events",
    "find": f"FILES {WRITING} {READING} --model --threads --backend --scheduler --stats",
    "explain": f"FILES {READING} --model --particle --selection",
    "evaluate": f"TRACKS FILES {READING} --json --report --compare --stats",
    "show": f"FILE {WRITING} {READING} --tracks --event --model --wedge --size --method",
    "cover": f"FILES {WRITING} {READING} {WEDGES} --method --threads --stats",
    "trigger": f"FILES {WRITING} {READING} {WEDGES} --threads --scheduler --stats",
    "hardware": f"MODEL {WRITING} {READING} --verify --range --cells --pass --block --depth --simulator --synthesis "
    "--no-synthesis",
}


def type_of(kind, name):
    assert hasattr(kind, name) or name in get_type_hints(kind), f"{kind.__name__} has no {name}"
    return get_type_hints(kind).get(name)


@pytest.mark.parametrize(("name", "arguments"), SIGNATURES.items())
def test_signatures(name, arguments):
    signature = inspect.signature(resolve_name(name))
    positional, keywords = (part.split() for part in arguments.split("*"))
    assert set(keywords) <= set(signature.parameters)
    bound = signature.bind(*positional, **{keyword: keyword for keyword in keywords})
    assert bound.arguments == {argument: argument for argument in positional + keywords}


@pytest.mark.parametrize("keyword", TRAINING.split())
def test_training_keywords(keyword, tmp_path):
    """An unknown keyword is refused before the file is looked for."""
    with pytest.raises(hitsieve.InputError, match=r"absent\.parquet"):
        hitsieve.train(tmp_path / "absent.parquet", **{keyword: None})
    with pytest.raises((hitsieve.InputError, TypeError), match=f"{keyword}_"):
        hitsieve.train(tmp_path / "absent.parquet", **{f"{keyword}_": None})


@pytest.mark.parametrize(("name", "paths"), ATTRIBUTES.items())
def test_attributes(name, paths):
    owner = resolve_name(name)
    kind = owner if inspect.isclass(owner) else get_type_hints(owner)["return"]
    for path in paths.split():
        reduce(type_of, path.split("."), kind)


def test_bad_events_error():
    error = resolve_name("hitsieve.batch:BadEventsError")
    assert issubclass(error, hitsieve.InputError)
    summary = get_type_hints(error.__init__)["summary"](errors=["a message"])
    raised = error(summary, "the tracks")
    assert (raised.summary.errors, raised.tracks) == (["a message"], "the tracks")


def test_circuit(tmp_path):
    pytest.importorskip("amaranth")
    circuit = hitsieve.hardware(RELEASED / "planes.model", tmp_path, cells=(0, 2), block=2, depth=8, synthesis=False)
    assert (list(circuit.numbers), circuit.shape.depth, circuit.model_blocks) == ([0, 1], 8, 60)
    assert circuit.verification is circuit.resources is None
    (event,) = get_type_hints(get_type_hints(type(circuit))["verification"].__args__[0])["events"].__args__
    assert {"fired", "overflowed", "clocks", "latency"} <= set(get_type_hints(event))


@pytest.mark.parametrize(("name", "words"), COMMANDS.items())
def test_commands(name, words):
    """An argument's name is never typed, so only their number is pinned."""
    parameters = typer.main.get_command(app).commands[name].params
    options = {word for word in words.split() if word.startswith("-")}
    assert options <= {word for each in parameters for word in each.opts + each.secondary_opts}
    assert sum(each.param_type_name == "argument" for each in parameters) == len(set(words.split()) - options)
