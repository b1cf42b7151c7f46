"""What the fit knows of a detector. A *surface* is one (volume_id, layer_id)."""

from typing import NamedTuple

import numpy as np

from hitsieve.support.checks import require, require_arrays

WHOLE_SURFACE = -(2**63)  # in place of a module_id: the row for hits whose module is not known
ETA_BINS = 16  # on each surface. A track's angle decides both its path in the material and the shape of its clusters
FIRST, FURTHER, BEFORE = range(3)  # material: at a track's first hit on a surface, at another, and before any hit
PROFILES = 8  # of the field across z; see hitsieve.fitting.field


class Modules(NamedTuple):
    """The first rows stand for the whole surfaces, in their order."""

    ids: np.ndarray  # [module, (volume_id, layer_id, module_id)]
    surface: np.ndarray
    axes: np.ndarray  # [module, (u, v), (x, y, z)]: the directions that it measures
    turning: np.ndarray  # whether those are given along (r, phi, z) at the hit, as on a cylinder
    centre: np.ndarray  # [module, (x, y, z)]
    reach: np.ndarray  # from there. A hit beyond it is numbered in another way than the sample's were
    hits: np.ndarray  # that the sample had on it


class Field(NamedTuple):
    uniform: np.ndarray  # (x, y, z), in tesla
    edges: np.ndarray  # of the intervals in z on which more is added; none if it is uniform
    profiles: np.ndarray  # [interval, (start, end), PROFILES]


class Noise(NamedTuple):
    eta: np.ndarray  # [surface, (low, high)] of its bins
    variance: np.ndarray  # [surface, ETA_BINS, (with a module, without), (u, v)], in mm^2
    thickness: np.ndarray  # [surface, ETA_BINS, (FIRST, FURTHER, BEFORE)]: radiation lengths that give its scattering
    time_sigma: np.ndarray  # [surface], or 0 if it has no clock
    time_offset: np.ndarray  # by which it is late


class Particle(NamedTuple):
    """What is assumed of a track."""

    mass: float
    energy_loss: float  # GeV in a radiation length, at the speed of light
    bends: bool  # if not, 1/p is not fitted, and its log is taken to be Gaussian:
    softness: float  # its mean at eta = 0,
    softness_slope: float  # the change of that with log(sin theta),
    softness_spread: float  # and its width
    weighed: bool  # whether times give a mass
    first_kinks: float = 1.0  # the variance of the core over that of the whole, for the kinks that no hit can see


class Beam(NamedTuple):
    """Where and when the sample's prompt tracks start."""

    centre: np.ndarray  # (x, y, z, t)
    covariance: np.ndarray  # [4, 4]


class FitModel(NamedTuple):
    cylindrical: bool  # whether parameters are at the perigee, or else on the plane z = z_ref
    z_ref: float
    heading: float  # the sign of a Cartesian track's direction in z
    timed: bool
    scaled: bool  # whether momenta are in GeV. If the sample had none, only curvatures mean anything
    modules: Modules
    field: Field
    noise: Noise
    particle: Particle
    beam: Beam


def validate(model: FitModel) -> None:
    """Check types, shapes and indices, as kernels do not."""
    modules, field, noise, particle = model.modules, model.field, model.noise, model.particle
    count, surfaces, intervals = len(modules.ids), len(noise.eta), len(field.profiles)
    require_arrays(modules, {"ids": ("i8", count, 3), "surface": ("i8", count), "axes": ("f8", count, 2, 3)})
    require_arrays(
        modules, {"turning": ("?", count), "centre": ("f8", count, 3), "hits": ("i8", count), "reach": ("f8", count)}
    )
    require("modules", count > 0, modules.surface >= 0, modules.surface < surfaces)
    require("surfaces", count >= surfaces, np.array_equal(modules.surface[:surfaces], np.arange(surfaces)))
    require("axes", np.allclose(modules.axes @ modules.axes.mT, np.eye(2), atol=1e-6))
    edges = intervals + 1 if intervals else 0
    require_arrays(field, {"uniform": ("f8", 3), "edges": ("f8", edges), "profiles": ("f8", intervals, 2, PROFILES)})
    require("field", np.diff(field.edges) > 0)
    tables = {"variance": ("f8", surfaces, ETA_BINS, 2, 2), "thickness": ("f8", surfaces, ETA_BINS, 3)}
    require_arrays(noise, tables | {"eta": ("f8", surfaces, 2), "time_sigma time_offset": ("f8", surfaces)})
    require("noise", noise.variance > 0, noise.thickness >= 0, np.diff(noise.eta) > 0, noise.time_sigma >= 0)
    require_arrays(model.beam, {"centre": ("f8", 4), "covariance": ("f8", 4, 4)})
    require("beam", np.linalg.eigvalsh(model.beam.covariance) > 0)
    flags = model.cylindrical, model.timed, model.scaled, particle.bends, particle.weighed
    numbers = model.z_ref, model.heading, *particle[:2], *particle[3:6], particle.first_kinks
    require("fit", [type(flag) is bool for flag in flags], [type(n) is float and abs(n) < 1e12 for n in numbers])
