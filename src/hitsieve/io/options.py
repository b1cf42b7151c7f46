"""Our column names and units, and how a file's own map onto them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hitsieve.data.hits import CLUSTER_COLUMNS, ERROR_COLUMNS
from hitsieve.data.units import LIGHT_SPEED
from hitsieve.support.errors import InputError

OPTIONAL_HIT_COLUMNS = ("volume_id", "module_id", "hit_id", "t", "event_id", *ERROR_COLUMNS)
HIT_COLUMNS = ("x", "y", "z", "layer_id")
PARTICLE_COLUMNS = ("q", "px", "py", "pz", "vx", "vy", "vz", "vt", "pdg")
MAPPABLE = (*HIT_COLUMNS, *OPTIONAL_HIT_COLUMNS, *CLUSTER_COLUMNS, "particle_id", "weight", *PARTICLE_COLUMNS)

_LENGTHS = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
_TIMES = {"ps": 1e-3, "ns": 1.0, "us": 1e3, "s": 1e9, "mm/c": 1 / LIGHT_SPEED}
_MOMENTA = {"kev": 1e-6, "mev": 1e-3, "gev": 1.0, "tev": 1e3}
UNITS: dict[str, dict[str, float]] = (
    dict.fromkeys(("x", "y", "z", "vx", "vy", "vz", "u_err", "v_err"), _LENGTHS)
    | dict.fromkeys(("t", "vt", "t_err"), _TIMES)
    | dict.fromkeys(("px", "py", "pz"), _MOMENTA)
)


@dataclass(frozen=True)
class ReadOptions:
    """How to read tables that do not use our names or units.

    `columns` maps our name to the file's, as in `{"layer_id": "plane"}`; "none" or "" says that there is no such
    column. `units` names those that are not mm, ns and GeV, as in `("cm", "MeV")`. With `clusters`, cluster sizes are
    read into `Hits.extras` where the source has them.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    units: Sequence[str] = ()
    clusters: bool = False

    def __post_init__(self) -> None:
        units = self.units.split(",") if isinstance(self.units, str) else self.units
        object.__setattr__(self, "units", tuple(sorted({unit.strip().lower() for unit in units})))
        named = {ours: "" if str(theirs).lower() == "none" else theirs for ours, theirs in self.columns.items()}
        object.__setattr__(self, "columns", named)
        for name, theirs in named.items():
            if name in HIT_COLUMNS and not theirs:
                raise InputError(f"hits cannot do without '{name}': write it as OURS=THEIRS, such as layer_id=plane")
            if name not in MAPPABLE:
                raise InputError(f"there is no column '{name}' to map: ours are {', '.join(MAPPABLE)}")
        for unit in self.units:
            if unit not in _LENGTHS | _TIMES | _MOMENTA:
                raise InputError(f"unknown unit '{unit}': use um, mm, cm, m; ps, ns, us, s, mm/c; keV, MeV, GeV or TeV")
        for kind in (_LENGTHS, _TIMES, _MOMENTA):
            if len(rivals := [unit for unit in self.units if unit in kind]) > 1:
                raise InputError(f"the units {' and '.join(rivals)} measure the same thing: give one of them")

    def with_time_in(self, unit: str) -> "ReadOptions":
        """Return these options with a unit of time, unless they name one."""
        return self if _TIMES.keys() & set(self.units) else replace(self, units=(*self.units, unit))

    def scale(self, name: str) -> float:
        """Return the factor that takes a column to our units."""
        kind = UNITS.get(name, {})
        return next((kind[unit] for unit in self.units if unit in kind), 1.0)


DEFAULTS = ReadOptions()
