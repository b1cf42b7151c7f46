"""The tables of a detector file, but for its layers. docs/detectors.md explains each key."""

# ruff: noqa: RUF009  # `key` returns a dataclass field

import math
from dataclasses import dataclass

from hitsieve.data.hits import MAX_HITS
from hitsieve.simulation.layers import ANGLE, ID, LENGTH, POSITION, WIDTH, Barrel, Cone, Disk, Layers, Plane
from hitsieve.simulation.schema import (
    Range,
    choice,
    converted,
    flag,
    key,
    number,
    rising,
    spaced,
    table,
    tables,
    text,
    vector,
    whole,
)
from hitsieve.simulation.species import Mixture, mixture
from hitsieve.support.errors import InputError

MAX_TRACKS = 4_000_000  # in one sample or event; with more, a typical detector passes the limit on hits
MAX_PILEUP = 10_000

_TESLA = number(-50, 50, "tesla")
_MOMENTUM = number(1e-3, math.inf, "GeV")
_ETA = rising(number(-10, 10))
_SLOPE = rising(number(-100, 100))
_TIMES = rising(number(-1e4, 1e4, "ns"))
_AXES = ("x or u", "y or v", "z or normal")
_MIXTURE = converted(mixture)
_MUONS = mixture("muon", "")
_HADRONS = mixture({"pion": 0.82, "kaon": 0.11, "proton": 0.07}, "")


@dataclass(frozen=True, kw_only=True)
class Solenoid:
    radius: float = key(LENGTH)
    length: float = key(LENGTH)
    centre: tuple[float, float, float] = key(vector(POSITION, "x", "y", "z"), (0.0, 0.0, 0.0))


@dataclass(frozen=True, kw_only=True)
class Field:
    bx: float = key(_TESLA, 0.0)
    by: float = key(_TESLA, 0.0)
    bz: float = key(_TESLA, 0.0)
    solenoid: Solenoid | None = key(table(Solenoid), None)
    map: str | None = key(text, None)

    def __post_init__(self) -> None:
        if self.map and (self.bx or self.by or self.bz or self.solenoid):
            raise InputError("map gives the whole field: remove bx, by, bz and solenoid")
        if self.solenoid and (self.bx or self.by or not self.bz):
            raise InputError("solenoid needs bz, the field at its centre, and no bx or by")


@dataclass(frozen=True, kw_only=True)
class Magnet:
    """A uniform field in a range of z, which adds to any other."""

    z: Range = key(rising(POSITION))
    bx: float = key(_TESLA, 0.0)
    by: float = key(_TESLA, 0.0)
    bz: float = key(_TESLA, 0.0)

    def __post_init__(self) -> None:
        if self.z[0] == self.z[1]:
            raise InputError("z must span a length: give [lowest, highest]")


@dataclass(frozen=True, kw_only=True)
class Physics:
    scattering: bool = key(flag, True)
    energy_loss: bool = key(flag, True)
    decays: bool = key(flag, False)
    interactions: bool = key(flag, False)
    slant: bool = key(flag, True)
    tails: float = key(number(0, 1), 0.0)
    turns: float = key(number(0.01, 100), 0.5)


@dataclass(frozen=True, kw_only=True)
class Beam:
    centre: tuple[float, float, float] = key(vector(POSITION, "x", "y", "z"), (0.0, 0.0, 0.0))
    sigma_xy: float = key(WIDTH, 0.0)
    sigma_z: float = key(WIDTH, 0.0)
    sigma_t: float = key(number(0, 1e3, "ns"), 0.0)
    z_limit: float = key(LENGTH, math.inf)
    slope: Range = key(vector(number(-10, 10), "dx/dz", "dy/dz"), (0.0, 0.0))
    axis: str = key(choice("x", "y", "z"), "z")


@dataclass(frozen=True, kw_only=True)
class Gun:
    """Single particles, flat in the inverse of pT or p, and in eta and phi or in two slopes.

    More than two values of `pt` or `p` are the edges of equally likely bins.
    """

    particles: Mixture = key(_MIXTURE, _MUONS)
    pt: tuple[float, ...] | None = key(rising(_MOMENTUM, most=100), None)
    p: tuple[float, ...] | None = key(rising(_MOMENTUM, most=100), None)
    eta: Range | None = key(_ETA, None)
    backward: float = key(number(0, 1), 0.0)
    phi: Range = key(rising(ANGLE), (-math.pi, math.pi))
    slope_x: Range | None = key(_SLOPE, None)
    slope_y: Range | None = key(_SLOPE, None)
    x: Range | None = key(rising(POSITION), None)
    y: Range | None = key(rising(POSITION), None)
    z: Range | None = key(rising(POSITION), None)

    def __post_init__(self) -> None:
        if self.pt and self.p:
            raise InputError("pt and p are both given: keep one")
        if self.eta and self.by_slopes:
            raise InputError("eta and slopes are both given: keep one")
        if self.by_slopes and not self.p:
            raise InputError("p is missing: with slopes, give the momentum as p = [lowest, highest], in place of pt")
        if (self.p or self.pt or (1,))[0] > 1e5:
            raise InputError("pt or p starts above 100,000 GeV: give it in GeV")

    @property
    def by_slopes(self) -> bool:
        return bool(self.slope_x or self.slope_y)


@dataclass(frozen=True, kw_only=True)
class Displaced:
    """Tracks that start on a line of flight from the beam. `radius` and `pt` are edges of equally likely bins."""

    fraction: float = key(number(0, 1))
    radius: tuple[float, ...] = key(rising(LENGTH, most=100), (1.0, 100.0))
    pt: tuple[float, ...] = key(rising(number(1e-3, 1e5, "GeV"), most=100), (0.15, 2.0))
    kick: float = key(number(0, 100, "GeV"), 0.3)
    isotropic: float = key(number(0, 1), 0.0)
    particles: Mixture | None = key(_MIXTURE, None)


@dataclass(frozen=True, kw_only=True)
class Sample(Gun):
    tracks: int = key(whole(1, MAX_TRACKS), 200_000)
    secondaries: bool = key(flag, False)
    displaced: Displaced | None = key(table(Displaced), None)


@dataclass(frozen=True, kw_only=True)
class Signal(Gun):
    """The [event] table: what an event holds beside its collisions."""

    tracks: int = key(whole(0, MAX_TRACKS), 0)
    noise: int = key(whole(0, MAX_HITS), 0)
    noise_time: Range = key(_TIMES, (-1.0, 3.0))
    time_window: Range | None = key(_TIMES, None)


@dataclass(frozen=True, kw_only=True)
class Collisions:
    """Soft collisions. The defaults are near those of protons at 14 TeV."""

    pileup: float = key(number(0, MAX_PILEUP), 0.0)
    per_eta: float = key(number(0, 1e4), 6.5)
    spread: float = key(number(0, 3), 0.0)
    eta: Range = key(_ETA, (-4.0, 4.0))
    eta_half: float = key(number(0.1, 100), math.inf)
    pt_peak: float = key(number(1e-3, 100, "GeV"), 0.22)
    pt_power: float = key(number(3.5, 100), 8.0)
    pt_min: float = key(number(0, 1e3, "GeV"), 0.0)
    particles: Mixture = key(_MIXTURE, _HADRONS)
    noise: float = key(number(0, 1e5), 0.0)


@dataclass(frozen=True, kw_only=True)
class Fault:
    """What is wrong with a `share` of the chosen layers: the listed values, plus Gaussian ones."""

    volume_id: tuple[int, ...] | None = key(spaced(ID), None)
    layer_id: tuple[int, ...] | None = key(spaced(ID), None)
    share: float = key(number(0, 1), 1.0)
    shift: tuple[float, ...] = key(vector(number(-1e3, 1e3, "mm"), *_AXES), (0.0, 0.0, 0.0))
    sigma_shift: tuple[float, ...] = key(vector(number(0, 100, "mm"), *_AXES), (0.0, 0.0, 0.0))
    turn: tuple[float, ...] = key(vector(ANGLE, *_AXES), (0.0, 0.0, 0.0))
    sigma_turn: tuple[float, ...] = key(vector(number(0, 1, "radians"), *_AXES), (0.0, 0.0, 0.0))
    clock: float = key(number(-1e3, 1e3, "ns"), 0.0)
    sigma_clock: float = key(number(0, 1e3, "ns"), 0.0)
    dead: bool = key(flag, False)
    noise: float = key(number(0, 1e6), 0.0)


@dataclass(frozen=True, kw_only=True)
class ModuleFault(Fault):
    module_id: tuple[int, ...] | None = key(spaced(ID), None)


@dataclass(frozen=True, kw_only=True)
class Faults:
    seed: int = key(whole(0, 2**63 - 1), 0)
    layers: tuple[Fault, ...] = key(tables(Fault), ())
    modules: tuple[ModuleFault, ...] = key(tables(ModuleFault), ())

    def __bool__(self) -> bool:
        return bool(self.layers or self.modules)


@dataclass(frozen=True, kw_only=True)
class Description:
    """A whole detector file."""

    based_on: str | None = key(text, None)
    field: Field = key(table(Field), Field())
    magnet: tuple[Magnet, ...] = key(tables(Magnet), ())
    physics: Physics = key(table(Physics), Physics())
    beam: Beam = key(table(Beam), Beam())
    barrel: tuple[Barrel, ...] = key(tables(Barrel), ())
    disk: tuple[Disk, ...] = key(tables(Disk), ())
    plane: tuple[Plane, ...] = key(tables(Plane), ())
    cone: tuple[Cone, ...] = key(tables(Cone), ())
    faults: Faults = key(table(Faults), Faults())
    sample: Sample = key(table(Sample), Sample())
    event: Signal = key(table(Signal), Signal())
    collisions: Collisions = key(table(Collisions), Collisions())

    @property
    def sensitive(self) -> list[Layers]:
        return [layers for layers in (*self.barrel, *self.disk, *self.plane, *self.cone) if not layers.passive]

    @property
    def timed(self) -> bool:
        return any(layers.time_resolution is not None for layers in self.sensitive)

    @property
    def has_clusters(self) -> bool:
        return any(layers.pitch for layers in self.sensitive)

    def __post_init__(self) -> None:
        if not self.sensitive:
            raise InputError("there is no layer that measures: add a [[barrel]], [[disk]], [[plane]] or [[cone]] table")
