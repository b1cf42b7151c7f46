"""The charged products of decays and of hadronic interactions.

A decay is exact two-body kinematics in a species' main channel. An interaction is a rough model: the hadron is lost,
and its kinetic energy is shared at random among pions and protons. Some go forward; the others are slow, isotropic
fragments of the nucleus. The constants reproduce the secondaries of the TrackML events.
"""

import numpy as np

from hitsieve.simulation.generators import Births, joined, or_isotropic, turned
from hitsieve.simulation.propagation import DECAYED, INTERACTED, Flown
from hitsieve.simulation.species import PION, PROTON, SPECIES, Species, property_of
from hitsieve.simulation.streams import Streams

_PRODUCTS_AT_1_GEV = 1.3  # mean number; it grows with the fourth root of the energy
_CHARGED = 0.55
_PROTONS = 0.3  # among the charged products
_FRAGMENTS = 0.7  # among the products
_FRAGMENT_MOMENTUM = 0.33  # GeV, on average
_KICK = 0.3  # GeV: mean momentum across the parent's direction
_SOFTEST = 0.1  # GeV: a softer product does not leave the material
_CLEARANCE = 1e-3  # mm: products start just off the surface that made them


def secondaries(flown: Flown, rng: Streams) -> Births:
    parts = [_interaction_products(flown.ends.take(flown.fates == INTERACTED), rng)]
    decayed = flown.ends.take(flown.fates == DECAYED)
    for species in SPECIES:
        if species.products:
            parts += _decay_products(decayed.take(abs(decayed.pdg) == species.pdg), species, rng)
    return joined(parts)


def _decay_products(parents: Births, species: Species, rng: Streams) -> list[Births]:
    masses = [float(property_of(np.array(pdg), "mass")) if pdg else 0.0 for pdg in species.products]
    mass = species.mass
    size = np.sqrt((mass**2 - sum(masses) ** 2) * (mass**2 - (masses[0] - masses[1]) ** 2)) / (2 * mass)
    at_rest = rng.normal_vectors(parents.event)
    at_rest *= size / np.linalg.norm(at_rest, axis=0)
    energy = np.hypot(np.linalg.norm(parents.momentum, axis=0), mass)
    products = []
    for pdg, own_mass, own in zip(species.products, masses, (at_rest, -at_rest), strict=True):
        if pdg:
            boost = ((own * parents.momentum).sum(axis=0) / (energy + mass) + np.hypot(size, own_mass)) / mass
            products.append(parents._replace(pdg=pdg * np.sign(parents.pdg), momentum=own + boost * parents.momentum))
    return products


def _interaction_products(parents: Births, rng: Streams) -> Births:
    size, mass = np.linalg.norm(parents.momentum, axis=0), property_of(parents.pdg, "mass")
    available = np.hypot(size, mass) - mass
    source = np.repeat(np.arange(len(size)), 1 + rng.poisson(_PRODUCTS_AT_1_GEV * available**0.25, parents.event))
    events = parents.event[source]
    pdg = np.where(rng.random(events) < _PROTONS, PROTON, PION * (1 - 2 * rng.below(2, events)))
    own_mass, fragment = property_of(pdg, "mass"), rng.random(events) < _FRAGMENTS
    share = rng.exponential(events)
    kinetic = available[source] * share / np.bincount(source, share)[source]
    own_size = np.sqrt(kinetic * (kinetic + 2 * own_mass))
    own_size = np.where(fragment, np.minimum(own_size, rng.gamma(5, _FRAGMENT_MOMENTUM / 5, events)), own_size)
    angle = or_isotropic(np.arctan2(rng.gamma(2, _KICK / 2, events), own_size), fragment, events, rng)
    direction = turned((parents.momentum / size)[:, source], angle, events, rng)
    products = Births(
        pdg, parents.vertex[:, source] + _CLEARANCE * direction, parents.time[source], own_size * direction, events
    )
    return products.take((rng.random(events) < _CHARGED) & (own_size > _SOFTEST))
