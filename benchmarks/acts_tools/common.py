"""The options, training and printing of both benchmarks."""

import argparse
import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from acts_tools import costs
from acts_tools.generators import MuonGun
from acts_tools.workspace import simulated
from hitsieve.support.cache import cache_folder


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if not all(map(find_spec, ["acts", "pythia8mc", "pandas"])):
        options.exit(1, "This needs the 'acts' extra: run pip install '.[acts]' in a clone of hitsieve\n")
    work = cache_folder() / "acts-benchmark"
    options.add_argument("--work", type=Path, default=work, help="where samples, events and results are kept")
    options.add_argument("--events", type=positive, default=4, help="events at each pile-up (4)")
    options.add_argument("--seed", type=positive, default=2, help="of the events (2)")
    options.add_argument("--muons", type=positive, help="tracks in the training sample")
    options.add_argument("--model", type=Path, help="use this model, and train none")
    return options


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def trained_model(arguments: argparse.Namespace, whole_event: bool = False) -> Path:
    """Train on an ACTS sample, unless a model was given, and say what that took."""
    print(f"hitsieve {version('hitsieve')}, ACTS {version('pyacts')}, {platform.machine()}, in {arguments.work}")
    if arguments.model:
        return arguments.model
    if whole_event:
        gun = MuonGun(arguments.muons or 1_000_000, min_pt=0.15, max_eta=4.0, displaced=0.3)
    else:
        gun = MuonGun(arguments.muons or 250_000)
    model = arguments.work / ("whole-event.model" if whole_event else "prompt.model")
    cost = costs.run("train", simulated(gun, arguments.work), "-o", model)
    sizes = f"peak {cost.peak_bytes / 1e6:,.0f} MB; the model has {model.stat().st_size / 1e6:.1f} MB"
    print(f"Training on {gun.muons:,} tracks: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU, {sizes}")
    return model


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.2%}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown that is aligned for the terminal too."""
    cells = [list(map(str, row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print("", *("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells), sep="\n", flush=True)
