"""From a built-in name or a TOML file to a checked `Detector`."""

import dataclasses
import hashlib
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hitsieve.simulation.description import Description, Gun
from hitsieve.simulation.faults import AsBuilt, as_built
from hitsieve.simulation.field import FieldGrid, field_grid
from hitsieve.simulation.geometry import Geometry, build_geometry
from hitsieve.simulation.schema import suggestion, table, text
from hitsieve.support.errors import InputError

_BUILT_IN = Path(__file__).parent / "detectors"
# A key that is set replaces the inherited keys that it contradicts.
_RIVALS = {
    "pt": ("p",), "p": ("pt",), "eta": ("slope_x", "slope_y"), "slope_x": ("eta",), "slope_y": ("eta",),
    "map": ("bx", "by", "bz", "solenoid"), "bx": ("map",), "by": ("map",), "bz": ("map",),
}  # fmt: skip


@dataclass(frozen=True, kw_only=True, repr=False)
class Detector(Description):
    """A detector file's tables, with the arrays that the kernels read."""

    name: str = dataclasses.field(compare=False)
    geometry: Geometry = dataclasses.field(compare=False)
    grid: FieldGrid = dataclasses.field(compare=False)
    built: AsBuilt | None = dataclasses.field(compare=False)  # for events, if the detector has faults

    def __repr__(self) -> str:
        return f"Detector({self.name!r}, {self.geometry.surfaces['sensitive'].sum()} layers)"

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any value that changes the simulation, and not with comments or the file's place."""
        tables = (self.physics, self.beam, self.barrel, self.disk, self.plane, self.sample, self.event, self.collisions)
        more = (self.cone, self.magnet, self.faults)
        field = (self.grid.origin, self.grid.density, self.grid.axis, self.grid.values.shape)
        return hashlib.sha256(repr((tables, more, field)).encode() + self.grid.values.tobytes()).hexdigest()[:16]


def built_in_detectors() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_detector(name_or_path: str | Path) -> Detector:
    """Read a built-in detector or a TOML file. A mistake raises `InputError`, which names the key and the remedy."""
    path = _locate(str(name_or_path), Path())
    try:
        tables = _read(path, ())
        if isinstance(tables.get("sample"), dict) and isinstance(tables.get("event"), dict):
            gun = {field.name for field in dataclasses.fields(Gun)}
            inherited = {name: value for name, value in tables["sample"].items() if name in gun}
            tables["event"] = _merged(inherited, tables["event"])
        description = table(Description)(tables, "")
        geometry = build_geometry(description)
        grid = field_grid(description.field, geometry)
        built = as_built(description.faults, geometry)
    except InputError as error:
        raise InputError(f"{name_or_path}: {error}") from None
    return Detector(name=path.stem, geometry=geometry, grid=grid, built=built, **vars(description))


def _locate(name: str, folder: Path) -> Path:
    if name in built_in_detectors():
        return _BUILT_IN / f"{name}.toml"
    if not (folder / name).is_file():
        raise InputError(
            f"'{name}' is neither a file nor a built-in detector: {suggestion(name, built_in_detectors())}"
        )
    return (folder / name).resolve()


def _read(path: Path, heirs: tuple[Path, ...]) -> dict[str, Any]:
    """Return a file's tables, laid over those of the file that it is based on."""
    if path in heirs:
        raise InputError(f"based_on leads back to {path.name}: name another detector")
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name if heirs else 'this'} is not valid TOML in UTF-8: {error}") from None
    field = tables.get("field")
    if isinstance(field, dict) and "map" in field:
        field["map"] = str(path.parent / text(field["map"], "field.map"))
    if "based_on" not in tables:
        return tables
    base = _locate(text(tables["based_on"], "based_on"), path.parent)
    return _merged(_read(base, (*heirs, path)), tables)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, and one table changes each of a list of layers. Anything else is replaced whole."""
    replaced = {rival for name in changes for rival in _RIVALS.get(name, ())}
    merged = {name: value for name, value in base.items() if name not in replaced}
    for name, value in changes.items():
        old = merged.get(name)
        if isinstance(value, dict) and isinstance(old, dict) and name != "particles":
            value = _merged(old, value)
        elif isinstance(value, dict) and isinstance(old, list) and name in ("barrel", "disk", "plane", "cone"):
            value = [_merged(one, value) if isinstance(one, dict) and not one.get("passive") else one for one in old]
        merged[name] = value
    return merged
