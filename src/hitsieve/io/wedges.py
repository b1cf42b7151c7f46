"""The supertracking authors' wedge files: a wedge a line, as (layer,r,phi,z) tuples in cm."""

import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hitsieve.data.columns import Floats, Ids
from hitsieve.data.hits import require_hit_limit
from hitsieve.io.formats import detect
from hitsieve.io.naming import event_id_of
from hitsieve.support.errors import InputError
from hitsieve.support.table import reading

_MM_PER_CM = 10.0
_AUTHORS_RADII, _AUTHORS_HALF_LENGTH = np.array([50.0, 100.0, 150.0, 200.0, 250.0]), 500.0
_SAME_RADIUS = 0.5  # mm; the files give a layer's nominal radius
_HEAD = 1 << 16  # bytes that tell a wedge file from a table
_LIKE_A_HIT = re.compile(rb"(^|[\r\n\xbf)])[ \t,;]*\(\s*[0-9.]+\s*[,;]")
_HIT = re.compile(r"\(([^()]*)\)")
_BETWEEN_HITS = " \t\r\n,;"


class WedgeFile(NamedTuple):
    """A row per hit, in mm. A wedge is its line and a hit's id its place in the line, both from 0."""

    event_id: int
    wedges: int
    radii: Floats
    half_length: float
    wedge: Ids
    hit_id: Ids
    layer: Ids  # a row of `radii`
    z: Floats


def is_wedge_file(path: Path) -> bool:
    with reading(path):
        if detect(path) != "text":
            return False
        with pa.input_stream(path) as stream:
            return bool(_LIKE_A_HIT.search(stream.read(_HEAD)))


def read_wedges(path: Path) -> WedgeFile:
    """Read a wedge file. An empty line is a wedge with no hits."""
    with reading(path), io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as file:
        lines, total = [], 0
        for number, line in enumerate(file, 1):
            lines.append(_hits_of(line, number))
            total += len(lines[-1])
            require_hit_limit(total)
        if not total:
            raise InputError("it holds no hits: write each as (layer,r,phi,z), a wedge a line")
        counts = np.array([len(line) for line in lines])
        wedge = np.repeat(np.arange(len(lines)), counts)
        hit_id = np.arange(total) - (counts.cumsum() - counts)[wedge]
        label, r, _, z = np.concatenate(lines).T
        layer, radii, half_length = _layers(label, r * _MM_PER_CM, z * _MM_PER_CM, wedge, hit_id)
        return WedgeFile(event_id_of(path.name), len(lines), radii, half_length, wedge, hit_id, layer, z * _MM_PER_CM)


def _hits_of(line: str, number: int) -> Floats:
    parts = _HIT.split(line)
    hits = np.empty((len(parts) // 2, 4))
    for place, between in enumerate(parts[::2]):
        if stray := between.strip(_BETWEEN_HITS):
            raise InputError(f"line {number}, hit {place + 1}: {stray[:40]!r} is no hit: write it as (layer,r,phi,z)")
    for place, text in enumerate(parts[1::2]):
        try:
            label, r, phi, z = map(float, text.split(","))
        except ValueError:
            raise InputError(
                f"line {number}, hit {place + 1}: ({text[:60]}) is not four numbers: write it as (layer,r,phi,z)"
            ) from None
        hits[place] = label, r, phi, z
    sound = (abs(hits) < 1e6).all(axis=1) & (hits[:, 0] == hits[:, 0].round()) & (hits[:, :2] > 0).all(axis=1)
    if not sound.all():
        place = int(np.argmin(sound))
        raise InputError(
            f"line {number}, hit {place + 1}: ({parts[2 * place + 1][:60]}) needs a whole layer from 1, a positive "
            "radius and finite lengths in cm"
        )
    return hits


def _layers(label: Floats, r: Floats, z: Floats, wedge: Ids, hit_id: Ids) -> tuple[Ids, Floats, float]:
    """Return each hit's layer, the radii and the half-length. The authors' barrel is known, even where it is empty."""
    labels, layer, counts = np.unique(label, return_inverse=True, return_counts=True)
    radii = r[np.lexsort((r, layer))[counts.cumsum() - counts + counts // 2]]
    if (astray := abs(r - radii[layer]) > _SAME_RADIUS).any():
        row = np.argmax(astray)
        raise InputError(
            f"line {wedge[row] + 1}, hit {hit_id[row] + 1}: the hits are not on cylinders: this one of layer "
            f"{label[row]:g} is at r = {r[row] / _MM_PER_CM:g} cm, and most at {radii[layer[row]] / _MM_PER_CM:g}. "
            "Give each layer one radius"
        )
    if labels[-1] <= len(_AUTHORS_RADII) and np.allclose(radii, _AUTHORS_RADII[labels.astype(int) - 1]):
        return label.astype(np.int64) - 1, _AUTHORS_RADII, _AUTHORS_HALF_LENGTH
    if len(radii) < 2 or (np.diff(radii) <= 0).any():
        raise InputError(f"its layers lie at {radii / _MM_PER_CM} cm: give two or more, numbered outwards")
    return layer, radii, max(_AUTHORS_HALF_LENGTH, abs(z[layer == len(radii) - 1]).max())
