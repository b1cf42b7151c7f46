"""Find our columns among a table's own, whatever their letter case, spacing or unit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from hitsieve.data.hits import require_hit_limit
from hitsieve.io.options import DEFAULTS, HIT_COLUMNS, MAPPABLE, PARTICLE_COLUMNS, UNITS, ReadOptions
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import Arrays, Table, reading

_OTHER_NAMES = {
    "event_id": ("event", "eventnr", "eventnumber", "evt"),
    "hit_ids": ("measurementsid",),
    "layer_id": ("layer",),
    "volume_id": ("volume",),
    "module_id": ("module", "surfaceid", "sensorid", "sensor"),
    "t": ("time",),
    "vt": ("time",),
    "q": ("charge",),
    "pdg": ("pdgid", "particletype"),
}
_HEADER_NAMES = (*HIT_COLUMNS, *PARTICLE_COLUMNS, "hit_id", "particle_id", "track_id", "measurement_id", "geometry_id")
_PLACES = ("cell_id",)  # within a layer
_UNIT_IN_NAME = re.compile(r"\s*[(\[]\s*(\w+)(?:/c)?\s*[)\]]\s*$")


@lru_cache(1024)
def _plain(name: str) -> str:
    return re.sub(r"[\s_#-]", "", _UNIT_IN_NAME.sub("", name)).lower()


_PLAIN_HEADER_NAMES = frozenset(map(_plain, _HEADER_NAMES))
_MEANINGFUL = frozenset(
    _plain(name) for ours in (*_HEADER_NAMES, *MAPPABLE, *_PLACES) for name in (ours, *_OTHER_NAMES.get(ours, ()))
)


@lru_cache(16)
def _by_plain_name(names: tuple[str, ...]) -> dict[str, list[str]]:
    """A run's files mostly have the same columns."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_plain(name), []).append(name)
    return groups


def is_known(name: str, options: ReadOptions) -> bool:
    """Tell whether a cell is evidence of a header."""
    mapped = name.strip() in filter(None, options.columns.values())
    return mapped or (not name[-1].isdigit() and _plain(name) in _PLAIN_HEADER_NAMES)


def find_column(table: Table, ours: str, options: ReadOptions = DEFAULTS) -> str | None:
    """Return the table's name for one of our columns."""
    mapped = [options.columns[ours]] if ours in options.columns else []
    if mapped == [""]:
        return None
    by_plain_name = _by_plain_name(tuple(table.names))
    for wanted in (*mapped, *(name.rpartition("/")[2] for name in mapped), ours, *_OTHER_NAMES.get(ours, ())):
        alike = by_plain_name.get(_plain(wanted), [])
        matches = [name for name in alike if name == wanted] or alike
        if len(matches) > 1:
            raise InputError(f"the columns {' and '.join(map(repr, matches))} could each be '{ours}': rename one")
        if matches:
            return matches[0]
    return None


def unknown_columns(table: Table, options: ReadOptions) -> list[str]:
    """Return the columns of single values whose meaning neither their name nor the options give."""
    known = _MEANINGFUL | {_plain(theirs.rpartition("/")[2]) for theirs in options.columns.values()}
    return [name for name in table.names if name and name not in table.lists and _plain(name) not in known]


def _scale(ours: str, theirs: str, options: ReadOptions) -> float:
    stated = _UNIT_IN_NAME.search(theirs)
    if not stated or ours not in UNITS or stated[1].isdigit():
        return options.scale(ours)
    unit = stated[1].lower().replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u")
    if unit not in UNITS[ours]:
        raise InputError(f"column '{theirs}' has a unit that is none of {', '.join(UNITS[ours])}: convert it")
    return UNITS[ours][unit]


@dataclass(frozen=True)
class Selection:
    """Some columns of a table, under our names and in our units."""

    table: Table
    theirs: dict[str, str]
    scales: dict[str, float]
    of_hit: frozenset[str] = frozenset()  # the table's columns whose lists belong to one hit, not to an event

    @property
    def jagged(self) -> bool:
        return not (self.table.lists - self.of_hit).isdisjoint(self.theirs.values())

    def only(self, *names: str) -> "Selection":
        return replace(self, theirs={name: self.theirs[name] for name in names})

    def without(self, unwanted: str) -> "Selection":
        return self.only(*(name for name in self.theirs if name != unwanted))

    def read(self) -> Rows:
        with reading(self.table.origin):
            if self.table.rows is not None:
                require_hit_limit(self.table.rows)
                return self._renamed(self.table.read(self._names))
            parts, rows = [], 0
            for part in self.batches():
                parts.append(part)
                rows += len(part)
                require_hit_limit(rows)
            return parts[0] if len(parts) == 1 else Rows.concatenate(parts)

    def batches(self) -> Iterator[Rows]:
        return map(self._renamed, self.table.batches(self._names))

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(self.theirs.values()))

    def _renamed(self, arrays: Arrays) -> Rows:
        return Rows({ours: arrays[theirs] for ours, theirs in self.theirs.items()}, self.scales)


def select(
    table: Table, required: Sequence[str], optional: Sequence[str] = (), options: ReadOptions = DEFAULTS
) -> Selection:
    """Choose columns, or say which are missing and what the table has."""
    with reading(table.origin):
        found = {ours: find_column(table, ours, options) for ours in (*required, *optional)}
        if missing := [ours for ours in required if found[ours] is None]:
            raise missing_columns(table, [options.columns.get(ours, ours) for ours in missing], missing[0])
        theirs = {ours: name for ours, name in found.items() if name is not None}
        return Selection(table, theirs, {ours: _scale(ours, name, options) for ours, name in theirs.items()})


def missing_columns(table: Table, missing: Sequence[str], ours: str) -> InputError:
    present = ", ".join(repr(name[:40]) for name in table.names[:30] if name) or "none"
    return InputError(
        f"there is no column {', '.join(map(repr, missing))} (it has {present}): "
        f"add it, or give its name with --column {ours}=NAME"
    )
