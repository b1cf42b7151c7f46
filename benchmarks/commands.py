"""Every command's time and peak memory, on a small and a large input, from the command line and from Python.

python benchmarks/commands.py [COMMAND...] [--size small|large] [--work DIR]

Each run is a process of its own, with the default threads and a warm cache, and its time is all of that process's.
"Again" is a second call in the same Python process, which is made if the first was short. The inputs are simulated,
and `--work` keeps them.
"""

import argparse
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from acts_tools import costs
from acts_tools.common import print_table

from hitsieve.support.cache import cache_folder

SHORT = 5  # seconds
PROGRAM = """import hitsieve, time
for turn in range(2):
    start = time.perf_counter()
    hitsieve.{command}({arguments})
    print(seconds := time.perf_counter() - start)
    if seconds > {short}:
        break"""
INPUTS = {
    "one": "simulate trackml --events 1 --pileup 20 -o one",
    "four": "simulate trackml --events 4 -o four",
    "twenty": "simulate trackml --events 20 -o twenty",
    "one-barrel": "simulate pixel-barrel --events 1 --pileup 20 -o one-barrel",
    "barrels": "simulate pixel-barrel --events 50 -o barrels",
    "lines": "simulate planes --sample 10000 -o lines",
    "beam": "simulate telescope --events 2 --background 100 -o beam",
    "beam-sample": "simulate telescope --sample 10000 -o beam-sample",
    "beam.model": "train beam-sample --hits 4000 --cells 20000 -o beam.model",
    "sample": "simulate trackml --sample 250000 -o sample",
    "one.parquet": "find one --model trackml -o one.parquet",
    "twenty.parquet": "find twenty --model trackml -o twenty.parquet",
    "few.model": "train lines --cells 256 -o few.model",
    "lines.model": "train lines -o lines.model",
}


class Case(NamedTuple):
    """The same work as a command's arguments and as its function's. Both name `INPUTS`, and write to OUT."""

    input: str
    line: str
    arguments: str


def _both(small: tuple[str, str], large: tuple[str, str], line: str, arguments: str) -> list[Case]:
    """Return a small and a large case that differ in their input alone, which is a description and a name."""
    return [Case(text, line.format(name), arguments.format(name)) for text, name in (small, large)]


ONE, FOUR, TWENTY = (
    ("1 event at pile-up 20", "one"),
    ("4 events at pile-up 200", "four"),
    ("20 events at pile-up 200", "twenty"),
)
BEAM = "2 telescope events"
BARRELS = ("1 barrel event at pile-up 20", "one-barrel"), ("50 barrel events at pile-up 200", "barrels")
CASES = {
    "demo": [Case("its own event", "-o OUT", "'OUT'")],
    "simulate": [
        Case(ONE[0], "trackml --events 1 --pileup 20 -o OUT", "'trackml', events=1, pileup=20"),
        Case(TWENTY[0], "trackml --events 20 -o OUT", "'trackml', events=20"),
    ],
    "train": _both(
        ("10,000 straight tracks", "lines"),
        ("250,000 TrackML tracks", "sample"),
        "{} -o OUT.model",
        "'{}', 'OUT.model'",
    ),
    "tune": [
        Case(BEAM, "beam.model beam -o OUT.model", "'beam.model', 'beam', 'OUT.model'"),
        Case(FOUR[0], "trackml four -o OUT.model", "'trackml', 'four', 'OUT.model'"),
    ],
    "calibrate": [
        Case(BEAM, "beam.model beam -o OUT.model", "'beam.model', 'beam', 'OUT.model'"),
        Case(TWENTY[0], "trackml twenty -o OUT.model", "'trackml', 'twenty', 'OUT.model'"),
    ],
    "find": _both(ONE, TWENTY, "{} --model trackml -o OUT.parquet", "'{}', 'trackml', 'OUT.parquet'"),
    "vertex": _both(ONE, TWENTY, "{}.parquet -o OUT.parquet", "'{}.parquet', 'OUT.parquet'"),
    "explain": _both(ONE, TWENTY, "{} --model trackml", "'{}', 'trackml'"),
    "evaluate": _both(ONE, TWENTY, "{0}.parquet {0}", "'{0}.parquet', '{0}'"),
    "show": _both(
        ONE,
        ("1 event at pile-up 200", "twenty"),
        "{0} --tracks {0}.parquet -o OUT.png",
        "'{0}', '{0}.parquet', 'OUT.png'",
    ),
    "cover": _both(*BARRELS, "{} -o OUT.parquet", "'{}', 'OUT.parquet'"),
    "trigger": _both(*BARRELS, "{} -o OUT.parquet", "'{}', 'OUT.parquet'"),
    "hardware": _both(
        ("up to 256 cells", "few.model"),
        ("up to 4,096 cells", "lines.model"),
        "{} -o OUT --no-synthesis",
        "'{}', 'OUT', synthesis=False",
    ),
}


def make_inputs(words: list[str]) -> None:
    for name in words:
        if name in INPUTS and not Path(name).exists():
            line = INPUTS[name].split()
            make_inputs(line[:-1])
            costs.run(*line)


def from_command_line(command: str, case: Case) -> costs.Cost:
    with TemporaryDirectory(dir=".") as output:
        return costs.run(command, *case.line.replace("OUT", f"{output}/out").split())


def from_python(command: str, case: Case) -> costs.Cost:
    with TemporaryDirectory(dir=".") as output:
        arguments = case.arguments.replace("OUT", f"{output}/out")
        return costs.run_python("-c", PROGRAM.format(command=command, arguments=arguments, short=SHORT))


def row(command: str, case: Case) -> list[str]:
    """A run that had to compile or to train a preset is repeated."""
    make_inputs(case.line.split())
    cached, line = set(cache_folder().rglob("*")), from_command_line(command, case)
    if cached != set(cache_folder().rglob("*")):
        line = from_command_line(command, case)
    python = from_python(command, case)
    print(f"{command}, {case.input}: {line.wall:.1f} s", file=sys.stderr)
    _, *again = map(float, python.printed.split())
    return [
        command, case.input, f"{line.wall:.2f}", f"{line.cpu:.2f}", f"{line.peak_bytes / 1e6:,.0f}",
        f"{python.wall - sum(again):.2f}", f"{again[0]:.2f}" if again else "", f"{python.peak_bytes / 1e6:,.0f}",
    ]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commands", nargs="*", default=list(CASES), metavar="COMMAND")
    parser.add_argument("--size", choices=["small", "large"], help="default: both")
    parser.add_argument("--work", type=Path, metavar="DIR")
    options = parser.parse_args()
    if not set(options.commands) <= set(CASES):
        parser.error(f"the commands are {', '.join(CASES)}")
    sizes, rows = {"small": slice(1), "large": slice(1, 2), None: slice(2)}[options.size], []
    with TemporaryDirectory() as temporary:
        (work := options.work or Path(temporary)).mkdir(parents=True, exist_ok=True)
        with chdir(work):
            for command in options.commands:
                rows += [row(command, case) for case in CASES[command][sizes]]
    print_table(["command", "input", "seconds", "of CPU", "MB", "Python: seconds", "again", "MB"], rows)


if __name__ == "__main__":
    main()
