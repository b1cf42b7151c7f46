"""Time commands on many small events in one file, as whole processes, beside another checkout's source.

python benchmarks/small_events.py OTHER/src [COMMAND...] [--events 20000] [--rounds 2] [--folder DIR]

`find` and `evaluate` get telescope events of three tracks and six noise hits. `trigger` and `cover` get a tenth as many
such events of the pixel barrel. Each side finds with its own preset, and both evaluate the other checkout's tracks.
`simulate` makes a tenth as many telescope events, which only this checkout packs into files.
A first run on a few events compiles and trains. Then the sides take turns, on one thread, and each counts with its
best round of CPU time. `--folder` keeps the files. The other checkout has a cache of its own there.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from acts_tools import costs

import hitsieve
from hitsieve.data.columns import rows_of
from hitsieve.data.hits import FIELD_KEY

TRACKS, NOISE, FEW = 3, 6, 20
DETECTORS = {"find": "telescope", "evaluate": "telescope", "trigger": "pixel-barrel", "cover": "pixel-barrel"}
COMMANDS = [*DETECTORS, "simulate"]


def write_events(detector: str, count: int, hits_file: Path) -> None:
    """Deal out a sample's tracks and one event's noise to `count` events."""
    sample = hitsieve.simulate(detector, sample=TRACKS * count, seed=1357)
    (noisy,) = hitsieve.simulate(detector, events=1, background=NOISE * count, seed=2468)
    noise = noisy.hits.take(rows_of(noisy.labels.hit_id[noisy.labels.particle_id == 0], noisy.hits.hit_id))
    signal, owner = sample.hits.take(rows_of(sample.labels.hit_id, sample.hits.hit_id)), sample.labels.particle_id
    of_particle, random = np.arange(len(sample.particles)) % count, np.random.default_rng(0)
    names = ("x", "y", "z", "volume_id", "layer_id")
    hits = {name: np.append(getattr(signal, name), getattr(noise, name)) for name in names}
    hits["particle_id"] = np.append(owner, np.zeros(len(noise), np.int64))
    of_signal = of_particle[rows_of(owner, sample.particles.particle_id)]
    hits["event_id"] = np.append(of_signal, random.permutation(len(noise)) % count)
    table = pa.table(hits, metadata={} if signal.field is None else {FIELD_KEY: str(signal.field)})
    pq.write_table(table.take(random.permutation(len(table))).sort_by("event_id"), hits_file)
    particles = {"event_id": of_particle, "particle_id": sample.particles.particle_id} | sample.particles.columns
    pq.write_table(pa.table(particles).sort_by("event_id"), str(hits_file).replace("-hits.", "-particles."))


def run(command: str, side: str, environment: dict[str, str], hits: Path) -> tuple[float, object]:
    """Return a command's CPU seconds and its result."""
    output = hits.with_name(hits.name.replace("-hits", f"-{command}-{side}"))
    output.unlink(missing_ok=True)
    arguments = [hits, "-o", output, "--threads", "1"]
    if command == "find":
        arguments += ["--model", DETECTORS[command]]
    elif command == "evaluate":
        arguments = [hits.with_name(hits.name.replace("-hits", "-find-theirs")), hits, "--json"]
    cost = costs.run(command, *arguments, **environment)
    return cost.cpu, json.loads(cost.printed) if command == "evaluate" else pq.read_table(output)


def differences(ours: object, theirs: object, name: str = "") -> list[str]:
    """Name the other side's figures that we do not have, to a part in 10^9."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return [each for key in theirs for each in differences(ours.get(key), theirs[key], name or key)]
    if isinstance(theirs, list) and isinstance(ours, list) and len(ours) == len(theirs):
        return [each for pair in zip(ours, theirs, strict=True) for each in differences(*pair, name)]
    close = isinstance(ours, float) and isinstance(theirs, float) and math.isclose(ours, theirs)
    return [] if close or ours == theirs else [name]


def agreement(ours: object, theirs: object) -> str:
    if isinstance(ours, dict):
        names = dict.fromkeys(differences(ours, theirs))
        return f"different {', '.join(names)}" if names else "the same figures"
    own, other = (
        set(zip(table["event_id"].to_pylist(), map(str, map(sorted, table["hit_ids"].to_pylist())), strict=True))
        for table in (ours, theirs)
    )
    return f"{len(own & other):,} sets of hits in common, of our {len(own):,} and its {len(other):,}"


def compare(command: str, sides: dict[str, dict[str, str]], events: int, rounds: int, folder: Path) -> None:
    detector = DETECTORS[command]
    events = events if detector == "telescope" else max(events // 10, FEW)
    few, many = (folder / f"{detector}-{count}-hits.parquet" for count in (FEW, events))
    for count, hits in ((FEW, few), (events, many)):
        if not hits.exists():
            write_events(detector, count, hits)
        if command == "evaluate" and not hits.with_name(hits.name.replace("-hits", "-find-theirs")).exists():
            run("find", "theirs", sides["theirs"], hits)
    for side, environment in sides.items():
        run(command, side, environment, few)
    turns = [[run(command, side, environment, many) for side, environment in sides.items()] for _ in range(rounds)]
    ours, theirs = (min(seconds for seconds, _ in own) for own in zip(*turns, strict=True))
    alike = agreement(*(result for _, result in turns[-1]))
    print(f"{ratio_in_words(command, events, ours, theirs)}, {alike}", flush=True)


def compare_simulating(sides: dict[str, dict[str, str]], events: int, rounds: int, folder: Path) -> None:
    detector = folder / "small.toml"
    detector.write_text(f'based_on = "telescope"\n[event]\ntracks = {TRACKS}\nnoise = {NOISE}\n')

    def seconds(side: str) -> float:
        with tempfile.TemporaryDirectory(dir=folder) as output:
            arguments = ["simulate", detector, "-o", output, "--events", events, "--threads", 1]
            return costs.run(*arguments, *["--packed"] * (side == "ours"), **sides[side]).cpu

    turns = [list(map(seconds, sides)) for _ in range(rounds + 1)]  # the first compiles
    print(ratio_in_words("simulate", events, *map(min, zip(*turns, strict=True))), flush=True)


def ratio_in_words(command: str, events: int, ours: float, theirs: float) -> str:
    return f"{command:9}{events:7,} events: {ours:6.2f} s against {theirs:6.2f}, {theirs / ours:5.1f} times as fast"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("commands", nargs="*", default=COMMANDS, metavar="COMMAND")
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    if not (options.other / "hitsieve").is_dir() or not set(options.commands) <= set(COMMANDS):
        parser.error(f"give a checkout's src folder, and then any of {', '.join(COMMANDS)}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        theirs = {"PYTHONPATH": str(options.other.absolute()), "XDG_CACHE_HOME": str(folder / "cache")}
        sides = {"ours": {}, "theirs": theirs}
        for command in options.commands:
            if command == "simulate":
                compare_simulating(sides, max(options.events // 10, FEW), options.rounds, folder)
            else:
                compare(command, sides, options.events, options.rounds, folder)


if __name__ == "__main__":
    main()
