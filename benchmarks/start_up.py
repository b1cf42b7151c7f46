"""Time the first `hitsieve demo`, with an empty cache, and then `find` on its event, beside another checkout's source.

python benchmarks/start_up.py OTHER/src [--rounds 5]

Both are whole processes. The first run takes two cores if it can, so run this on an idle machine.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from acts_tools import costs
from acts_tools.common import positive, print_table


def row(name: str, ours: costs.Cost, theirs: costs.Cost) -> list[str]:
    figures = ours.wall, theirs.wall, ours.wall / theirs.wall, ours.cpu, theirs.cpu
    return [name, *(f"{figure:.2f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("--rounds", type=positive, default=5, help="of `find`; the best counts (5)")
    options = parser.parse_args()
    if not (options.other / "hitsieve").is_dir():
        parser.error("give a checkout's src folder")
    with TemporaryDirectory() as work:
        sides = {"ours": {}, "theirs": {"PYTHONPATH": str(options.other.absolute())}}

        def run(side: str, *arguments: object) -> costs.Cost:
            return costs.run(*arguments, XDG_CACHE_HOME=f"{work}/{side}-cache", **sides[side])

        demos = [run(side, "demo", "-o", f"{work}/{side}") for side in sides]
        find = "find", f"{work}/theirs/event0-hits.parquet", "--model", "trackml", "-o"
        turns = [[run(side, *find, f"{work}/{side}{n}.parquet") for side in sides] for n in range(options.rounds)]
    finds = [min(own, key=lambda cost: cost.wall) for own in zip(*turns, strict=True)]
    header = ["run", "seconds", "the other's", "ratio", "CPU seconds", "the other's"]
    print_table(header, [row("the first demo", *demos), row("find, one event", *finds)])


if __name__ == "__main__":
    main()
