"""Simulated barrels, their wedges, and tables."""

import tempfile
from itertools import count
from pathlib import Path

import numpy as np

from hitsieve.patches import Field, Gate
from hitsieve.patches.barrel import barrel_of
from hitsieve.patches.settings import Settings
from hitsieve.patches.superpoints import Features
from hitsieve.patches.wedges import ideal_layout, sort_into_wedges
from hitsieve.simulation import Detector, load_detector, simulate_event

RADII, HALF_LENGTH = np.arange(1, 6) * 50.0, 500.0
FIELD = Field(Gate(0.0, -Settings.max_z0, Settings.max_z0), Gate(RADII[-1], -HALF_LENGTH, HALF_LENGTH))


def pixel_barrel(changes: str) -> Detector:
    """Return the built-in detector with some lines of TOML laid over it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "barrel.toml")
        path.write_text(f'based_on = "pixel-barrel"\n{changes}')
        return load_detector(path)


def simulated_wedges(total: int, settings: Settings, seed: int) -> Features:
    """Return `total` wedges of successive events at pile-up 200, with no margins, as in the paper."""
    detector, z, counts = load_detector("pixel-barrel"), [], []
    growth = ideal_layout(RADII, HALF_LENGTH, settings).growth
    for event in count():
        features = sort_into_wedges(barrel_of(simulate_event(detector, event, seed).hits), growth, settings.wedges)
        z.append(features.coordinate)
        counts.append(features.end - features.begin)
        if len(counts) * settings.wedges >= total:
            break
    sizes = np.concatenate(counts)[:total]
    return Features.grouped(np.concatenate(z)[: sizes.sum()], np.arange(sizes.sum()), sizes)


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
