"""The [[barrel]], [[disk]], [[plane]] and [[cone]] tables of a detector file. docs/detectors.md explains each key.

A table describes several layers of one build. A key declared with `each` takes one value for all, or one per layer.
"""

# ruff: noqa: RUF009  # `key` returns a dataclass field

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from hitsieve.simulation.schema import (
    Range,
    Reader,
    flag,
    key,
    number,
    rising,
    several,
    spaced,
    table,
    tables,
    vector,
    whole,
)
from hitsieve.support.errors import InputError

POSITION = number(-1e5, 1e5, "mm")
LENGTH = number(1e-4, 1e5, "mm")
WIDTH = number(0, 1e5, "mm")
ANGLE = number(-6.2832, 6.2832, "radians")
ID = whole(0, 2**31 - 1)
_TIPPED = number(-1.5708, 1.5708, "radians")
_MODULES = whole(1, 2000)


def each(reader: Reader, default: Any = dataclasses.MISSING) -> Any:
    return dataclasses.field(default=default, metadata={"reader": spaced(reader), "per_layer": True})


@dataclass(frozen=True, kw_only=True)
class Late:
    """A share of a layer's times is late, by an exponential delay."""

    share: float = key(number(0, 1))
    mean: float = key(number(0, 1e3, "ns"))


@dataclass(frozen=True, kw_only=True)
class Layers:
    """What all shapes share. u runs across a layer (along phi, or x), and v along it (z, r or y)."""

    volume_id: int = key(ID, 0)
    layer_id: tuple[int, ...] | None = each(ID, None)
    shared_id: bool = key(flag, False)
    passive: bool = key(flag, False)
    x0: tuple[float, ...] = each(number(0, 1, "radiation lengths"), (0.0,))
    l0: tuple[float, ...] | None = each(number(0, 1, "nuclear interaction lengths"), None)
    kick: float = key(number(0, 1, "GeV"), 0.0)
    efficiency: tuple[float, ...] = each(number(0, 1), (1.0,))
    longest_path: float = key(number(1, 100, "thicknesses"), 100.0)
    resolution: Range | None = key(vector(number(0, 1e3, "mm"), "u", "v"), None)
    time_resolution: float | None = key(number(0, 1e3, "ns"), None)
    late: Late | None = key(table(Late), None)
    strip_length: tuple[float, ...] | None = each(number(1e-4, math.inf, "mm"), None)
    stereo: tuple[float, ...] = key(several(ANGLE), (0.0,))
    pitch: Range | None = key(vector(LENGTH, "u", "v"), None)
    thickness: float | None = key(LENGTH, None)
    drift: float = key(number(-2, 2), 0.0)
    shift: float = key(number(-10, 10, "mm"), 0.0)
    binary: bool = key(flag, False)
    noise_share: tuple[float, ...] = each(number(0), (1.0,))
    noise_delay: float | None = key(number(1e-4, 1e3, "ns"), None)

    @property
    def positions(self) -> tuple[float, ...]:
        raise NotImplementedError

    def __post_init__(self) -> None:
        count = len(self.positions)
        for field in dataclasses.fields(self):
            values = getattr(self, field.name)
            if field.metadata.get("per_layer") and values is not None:
                if len(values) not in (1, count):
                    raise InputError(f"{field.name} has {len(values)} values for {count} layers: give 1 or {count}")
                object.__setattr__(self, field.name, values * (count // len(values)))
        if (self.pitch is None) != (self.thickness is None):
            raise InputError("pitch and thickness go together: give both, or neither")
        if not self.passive and self.resolution is None and self.pitch is None:
            raise InputError("resolution is missing: give it in mm, or pitch and thickness, or passive = true")
        if any(self.stereo) and not self.strip_length:
            raise InputError("stereo needs strip_length: give it in mm, or inf for strips as long as the sensor")
        if self.strip_length and self.pitch:
            raise InputError("strip_length and pitch are both given: for strips, give resolution in place of pitch")
        if self.late and self.time_resolution is None:
            raise InputError("late needs time_resolution: add that, or remove it")
        if self.shared_id and not self.layer_id:
            raise InputError("shared_id needs layer_id: give the ids that are shared")


@dataclass(frozen=True, kw_only=True)
class Mirrored(Layers):
    mirror: bool = key(flag, False)
    mirror_volume_id: int | None = key(ID, None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mirror_volume_id is not None and not self.mirror:
            raise InputError("mirror_volume_id needs mirror = true: add that, or remove it")


@dataclass(frozen=True, kw_only=True)
class BarrelModules:
    size: Range = key(vector(LENGTH, "width", "length"))
    rows: int = key(whole(1, 500))
    tilt: float = key(number(-0.8, 0.8, "radians"), 0.0)
    stagger: float = key(number(-50, 50, "mm"), 0.0)


@dataclass(frozen=True, kw_only=True)
class Barrel(Layers):
    radius: tuple[float, ...] = each(LENGTH)
    half_length: tuple[float, ...] = each(LENGTH)
    staves: tuple[int, ...] | None = each(whole(3, 2000), None)
    modules: BarrelModules | None = key(table(BarrelModules), None)
    lean: tuple[float, ...] = each(_TIPPED, (0.0,))
    lean_beyond: tuple[float, ...] = each(WIDTH, (0.0,))

    @property
    def positions(self) -> tuple[float, ...]:
        return self.radius

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.staves is None) != (self.modules is None):
            raise InputError("staves and modules go together: give both, or neither for ideal cylinders")
        if self.modules and self.modules.size[1] > 2 * min(self.half_length):
            raise InputError("modules.size is longer than the barrel: shorten it, or raise half_length")
        if any(self.lean) and not self.modules:
            raise InputError("lean needs staves and modules: add them, or describe a [[cone]]")


@dataclass(frozen=True, kw_only=True)
class Ring:
    radius: float = key(LENGTH)
    count: int = key(_MODULES)
    length: float = key(LENGTH)
    width: Range = key(vector(LENGTH, "inner", "outer"))
    offsets: tuple[float, ...] = key(several(number(-50, 50, "mm")), (0.0,))
    lean: float = key(_TIPPED, 0.0)


@dataclass(frozen=True, kw_only=True)
class Disk(Mirrored):
    z: tuple[float, ...] = each(POSITION)
    r_min: tuple[float, ...] = each(WIDTH, (0.0,))
    r_max: tuple[float, ...] | None = each(LENGTH, None)
    rings: tuple[Ring, ...] = key(tables(Ring), ())

    @property
    def positions(self) -> tuple[float, ...]:
        return self.z

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.r_max is None) != bool(self.rings):
            raise InputError("r_max or rings must give the disk's extent: use one of them")
        if self.r_max and any(inner >= outer for inner, outer in zip(self.r_min, self.r_max, strict=True)):
            raise InputError(f"r_min is {list(self.r_min)}: make it less than r_max, {list(self.r_max)}")


@dataclass(frozen=True, kw_only=True)
class Cone(Mirrored):
    z_from: tuple[float, ...] = each(POSITION)
    z_to: tuple[float, ...] = each(POSITION)
    r_from: tuple[float, ...] = each(LENGTH)
    r_to: tuple[float, ...] = each(LENGTH)

    @property
    def positions(self) -> tuple[float, ...]:
        return max(self.z_from, self.z_to, self.r_from, self.r_to, key=len)

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(abs(start - end) < 1e-4 for start, end in zip(self.z_from, self.z_to, strict=True)):
            raise InputError("z_from equals z_to: make them differ, or describe a [[disk]]")


@dataclass(frozen=True, kw_only=True)
class Sensor:
    u: Range = key(rising(POSITION))
    v: Range = key(rising(POSITION))
    offset: float = key(number(-50, 50, "mm"), 0.0)

    def __post_init__(self) -> None:
        if self.u[0] == self.u[1] or self.v[0] == self.v[1]:
            raise InputError("u and v must each span a length: give [lowest, highest]")


@dataclass(frozen=True, kw_only=True)
class Plane(Layers):
    z: tuple[float, ...] = each(POSITION)
    size: Range | None = key(vector(LENGTH, "x", "y"), None)
    sensors: tuple[Sensor, ...] = key(tables(Sensor), ())
    rotations: tuple[float, ...] = key(several(ANGLE), (0.0,))
    turn_x: tuple[float, ...] = each(_TIPPED, (0.0,))
    turn_y: tuple[float, ...] = each(_TIPPED, (0.0,))
    x: tuple[float, ...] = each(POSITION, (0.0,))
    y: tuple[float, ...] = each(POSITION, (0.0,))
    measures_y: bool = key(flag, True)

    @property
    def positions(self) -> tuple[float, ...]:
        return self.z

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.size is None) != bool(self.sensors):
            raise InputError("size or sensors must give the plane's extent: use one of them")
        if any(self.rotations) and not self.measures_y:
            raise InputError("rotations need measures_y = true: a plane that measures x alone cannot be rotated")
        if (any(self.turn_x) or any(self.y) or self.strip_length) and not self.measures_y:
            raise InputError("turn_x, y and strip_length need measures_y = true: to measure x alone, use strips")
