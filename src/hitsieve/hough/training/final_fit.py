"""Handing a sample to the final fit's learning."""

import numpy as np

from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.fitting.learning.learn import Setting, learn_fit
from hitsieve.fitting.learning.sample import FitSample
from hitsieve.fitting.model import FitModel
from hitsieve.hough.model.layers import Coordinates
from hitsieve.hough.model.parameters import BENDING, NOMINAL_FIELD, seeds_of
from hitsieve.hough.training.sample.kinematics import Kinematics
from hitsieve.hough.training.sample.merging import MergedEvents
from hitsieve.hough.training.sample.table import Sample

_PION = 0.13957  # GeV: assumed where the sample names no particles


def has_trajectories(coordinates: Coordinates, known: Kinematics) -> bool:
    """Return whether tracks are paths in space. Others are fitted with the track model."""
    named = not {"phi", "tx"} & set(known.values) or known.named
    return (
        coordinates.names[:2] == ("x", "y")
        and not named
        and (coordinates.cylindrical or "curvature" not in known.values)
    )


def learn_final_fit(
    merged: MergedEvents, sample: Sample, known: Kinematics, origin: np.ndarray, timed: bool
) -> tuple[FitModel, float]:
    """The sample and its kinematics count from `origin`. Also return the fraction of times that lie in a tail."""
    centre, weighed = np.append(origin, 0), timed and "delay" in sample.values and bool(np.ptp(sample.values["delay"]))
    hits, cylindrical, true = (
        np.hstack([sample.first, sample.second]),
        sample.layers.cylindrical,
        known.q_over_p is not None,
    )
    seeds, unknown = seeds_of(sample.values, cylindrical, len(sample)), np.full(len(sample), np.nan)
    bends = not set(BENDING).isdisjoint(sample.values)
    if known.q_over_p is not None:
        seeds[:, 4] = known.q_over_p[sample.track] * (np.cosh(seeds[:, 3]) if cylindrical else 1)
    learning = FitSample(
        hits=merged.hits,
        offsets=np.r_[0, (hits >= 0).sum(1).cumsum()],
        rows=hits[hits >= 0],
        seeds=seeds,
        centre=centre,
        true=true,
        prompt=sample.prompt,
        origin=known.origin[sample.track] + centre,
        t0=sample.values["t0"] if timed and "vt" in merged.truth and true else unknown,
        delay=sample.values.get("delay", unknown),
    )
    bz = (-known.bending / GEV_PER_TESLA_MM if true else NOMINAL_FIELD) if cylindrical and bends else 0.0
    masses = np.zeros(0) if known.masses is None else known.masses[sample.track]
    mass = float(np.nanmedian(masses)) if np.isfinite(masses).any() else _PION * true
    setting = Setting(sample.layers.keys, cylindrical, known.z_ref, known.heading, bends, bz, mass, timed, weighed)
    return learn_fit(learning, setting)
