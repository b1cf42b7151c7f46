"""The data behind the report's zoomable event display, which `display.js` draws."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from hitsieve.evaluation import Match
from hitsieve.report.scene import COLOURS, HIT_COLOUR, Paths, Scene

MOST_HITS = 200_000  # off the lines; keeps the page under ten megabytes, and zooming smooth


def display_data(matches: Sequence[Match]) -> dict[str, Any]:
    """Return one event as each finder saw it."""
    scene = Scene(matches[0].truth.hits)
    paths = [scene.judged_paths(match) for match in matches]
    step = len(scene.hits) // MOST_HITS + 1
    on_lines = [lines.hit_row for groups in paths for lines in groups.values()]
    kept = np.unique(np.concatenate([np.arange(0, len(scene.hits), step), *on_lines]))
    return {
        "points": {name: _packed(scene.coordinates[name][kept], "<f4") for name in "xyz"},
        "views": [view._asdict() for view in scene.views],
        "colours": COLOURS | {"hits": HIT_COLOUR},
        "finders": [
            {name: _group(name, lines, kept, match) for name, lines in groups.items()}
            for groups, match in zip(paths, matches, strict=True)
        ],
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _group(name: str, lines: Paths, kept: np.ndarray, match: Match) -> dict[str, Any]:
    describe = _particle_note if name.endswith("missed") else _track_note
    return {
        "offsets": _packed(lines.offsets, "<i4"),
        "points": _packed(np.searchsorted(kept, lines.hit_row), "<i4"),
        "notes": [describe(match, row) for row in lines.rows],
    }


def _kinematics(columns: dict[str, np.ndarray], row: int) -> str:
    formats = {"pt": ", pT {:.3g} GeV", "eta": ", eta {:.2f}", "phi": ", phi {:.2f}"}
    known = (name for name in formats if name in columns and np.isfinite(columns[name][row]))
    return "".join(formats[name].format(columns[name][row]) for name in known)


def _particle_note(match: Match, row: int) -> str:
    truth = match.truth
    return (
        f"particle {truth.particles.particle_id[row]}, {truth.layers[row]} layers{_kinematics(truth.kinematics, row)}"
    )


def _track_note(match: Match, row: int) -> str:
    fitted, owner = match.fitted, match.tracks.particle_id[row]
    note = f"track {fitted.track_id[row]}, {len(fitted.hits_of(row))} hits{_kinematics(fitted.columns, row)}"
    if not match.tracks.judged[row]:
        return f"{note}; too few labelled hits to judge"
    return f"{note}; {match.tracks.purity[row]:.0%} from {f'particle {owner}' if owner else 'noise'}"
