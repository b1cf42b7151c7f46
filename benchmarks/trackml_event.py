"""Both TrackML presets on a public TrackML event, each beside ACTS's time for such tracks at pile-up 200.

    python benchmarks/trackml_event.py event000021000-hits.csv.gz

The event's cells, particles and labels must lie beside it. Our time is the CPU cost of one more such event to the whole
`hitsieve find --threads 1` process, reading the files included.
"""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from acts_tools import common, costs
from acts_tools.common import percent, print_table
from acts_tools.generators import Collisions
from acts_tools.workspace import reconstruct

from hitsieve.io.naming import event_id_of

FIGURES = ("prompt", "primary", "all", "fakes", "duplicates")
FEW, MANY = 2, 32
PEERS = {"trackml": "prompt", "trackml-all": "whole"}
CASES = [("trackml", ("hits",)), ("trackml-all", ("hits", "cells")), ("trackml-all", ("hits",))]


def row(preset: str, kinds: tuple[str, ...], event: Path, peer_seconds: float) -> list[str]:
    """Find copies of the event that have only these kinds of file. The first copy keeps its id."""
    first, suffix = event_id_of(event.name), "".join(event.suffixes)
    with TemporaryDirectory() as scratch:
        for number, kind in product(range(first, first + MANY), kinds):
            source = event.with_name(event.name.replace("-hits.", f"-{kind}.")).resolve(strict=True)
            Path(scratch, f"event{number}-{kind}{suffix}").symlink_to(source)
        links = [Path(scratch, f"event{number}-hits{suffix}") for number in range(first, first + MANY)]
        tracks = Path(scratch, "tracks.parquet")

        def find(*inputs: Path) -> costs.Cost:
            return costs.run("find", *inputs, "--model", preset, "--threads", 1, "-o", tracks)

        find(links[0])  # trains and compiles
        figures, few, many = costs.evaluate(tracks, event), find(*links[:FEW]), find(*links)
    seconds = (many.cpu - few.cpu) / (MANY - FEW)
    cost = (
        f"{seconds * 1e3:.0f}",
        f"{peer_seconds * 1e3:,.0f}",
        f"{seconds / peer_seconds:.3f}",
        f"{many.peak_bytes / 1e6:,.0f}",
    )
    return [preset, " and ".join(kinds), *(percent(figures[key]) for key in FIGURES), *cost]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("event", type=Path)
    arguments = parser.parse_args()
    collisions = Collisions(arguments.events, 200, arguments.seed)
    peers = {
        peer: sum(reconstruct(collisions, arguments.work, arguments.work / f"{peer}.parquet", peer).seconds.values())
        for peer in PEERS.values()
    }
    rows = [row(preset, kinds, arguments.event, peers[PEERS[preset]]) for preset, kinds in CASES]
    print_table(["preset", "files", *FIGURES, "CPU ms an event", "ACTS's", "ours over ACTS's", "peak MB"], rows)


if __name__ == "__main__":
    main()
