"""From the patches' chains to an event's tracks, each once.

A patch sees a part of the event, so its chain may hold a stranger where the true hit lies just outside. Each chain is
therefore also tried with each of its hits' neighbours. The fits are taken best first, and one that shares hits with a
better one is dropped. Only then is the threshold applied, so that a soft track suppresses its stiffer-looking copies.
Chains that lack a layer come last and get only the hits that are left, so they never cost a whole track.
"""

import math

import numpy as np

from hitsieve.compiled.jit import jitted, kernel
from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.barrel import Barrel, event_of, layer_of
from hitsieve.patches.fit import Fits, end_to_end, fit_chains
from hitsieve.patches.settings import Settings
from hitsieve.patches.superpoints import lowest_reaching
from hitsieve.patches.wedges import half_length_of

SURE_DEVIATIONS = 4.3  # a chi2 as likely as this is kept however dense the event: one true track in 100,000 is worse
LOOSEST_DEVIATIONS = 13.0  # allows for errors nearly three times those assumed, where the event is sparse enough
CHANCE_PER_EVENT = 0.003  # between the two, a chi2 is kept if fewer random chains than this are expected to match it
SHORT_CHANCE = 0.03  # the same for each layer that a chain may lack; such a chain has no chi2 that is always kept
THRESHOLD_DEVIATIONS = 4.0  # a track is kept if its q/pT is so near the threshold's,
SOFTEST = 1.35  # but not beyond this times it: as many errors above the threshold as below half of it
_SOFTEST_FITTED = 3.0
_NEIGHBOURS, _REACH = 3, 2.0  # tried for each hit, and within how many mm
_SAME_CROSSING = 0.6  # mm: on all layers but one, so near a hit is the same particle's second


def chi2_limit(layers: int, deviations: float) -> float:
    """Return the chi2 that is as rare as so many standard deviations, by Wilson and Hilferty's approximation."""
    ndf = 2 * layers - 4
    return ndf * (1 - 2 / (9 * ndf) + deviations * math.sqrt(2 / (9 * ndf))) ** 3


def select_tracks(barrel: Barrel, whole: Ids, short: Ids, settings: Settings) -> tuple[Fits, Ids]:
    """Return all events' tracks, whole ones first, and their hits by track, crossing and place: rows, or -1."""
    used = np.zeros(len(barrel.z), bool)
    fits, hits = _select(barrel, whole, used, settings)
    short = short[used[short].sum(axis=1) <= _may_share(barrel, short) + 1]  # a neighbour may replace one used hit
    if not len(short):
        return fits, hits
    more, their_hits = _select(barrel, short, used, settings)
    their_hits = np.concatenate([their_hits, np.full((len(their_hits), 1, hits.shape[2]), -1)], axis=1)
    return Fits(*np.concatenate([fits, more], axis=1)), np.concatenate([hits, their_hits])


def _select(barrel: Barrel, chains: Ids, used: np.ndarray, settings: Settings) -> tuple[Fits, Ids]:
    """Return the tracks among chains of one length, best first, and mark their hits as used."""
    length = chains.shape[1]
    _mark_stiff(barrel, chains, _SOFTEST_FITTED * settings.max_bend, stiff := np.empty(len(chains), bool))
    chains = _with_neighbours(barrel, distinct(chains[stiff]))
    fits = fit_chains(barrel, chains, settings)
    chance, sure = (
        (CHANCE_PER_EVENT, chi2_limit(length, SURE_DEVIATIONS)) if length == barrel.layers else (SHORT_CHANCE, 0)
    )
    unlikely = log_chance(barrel, chains, fits.chi2, settings) + fits.log_volume < math.log(chance)
    good = fits.chi2 < np.where(unlikely, chi2_limit(length, LOOSEST_DEVIATIONS), sure)
    order = np.flatnonzero(good)[np.argsort((fits.chi2 + 2 * fits.log_volume)[good], kind="stable")]
    fits, chains = fits.take(order), chains[order]
    seconds = _neighbours(barrel, chains, _SAME_CROSSING)
    seconds[(seconds[..., 0] >= 0).sum(axis=1) < length - 1] = -1
    hits, kept = np.concatenate([chains[..., None], seconds], axis=2), np.zeros(len(chains), bool)
    _keep_best(hits, _may_share(barrel, chains), used, kept)
    threshold = 1 / settings.min_pt
    kept &= abs(fits.q_over_pt) < np.minimum(threshold + THRESHOLD_DEVIATIONS * fits.q_over_pt_err, SOFTEST * threshold)
    return fits.take(kept), hits[kept]


@kernel
def _mark_stiff(barrel: Barrel, chains: Ids, max_bend: float, stiff: np.ndarray) -> None:
    for index, chain in enumerate(chains):
        stiff[index] = abs(end_to_end(barrel, chain)[0]) < max_bend


def _may_share(barrel: Barrel, chains: Ids) -> int:
    """A layer that a chain lacks counts as a shared hit."""
    return (barrel.layers - 1) // 3 - (barrel.layers - chains.shape[1])


def distinct(chains: Ids) -> Ids:
    """Return each chain once, in rising order. `np.unique` by rows takes several times as long."""
    chains, first = chains[np.lexsort(chains.T[::-1])], np.ones(len(chains), bool)
    first[1:] = (chains[1:] != chains[:-1]).any(axis=1)
    return chains[first]


def log_chance(barrel: Barrel, chains: Ids, chi2: Floats, settings: Settings) -> Floats:
    """Estimate how many chains of unrelated hits in this event would fit as well, from the layers' mean densities.

    The estimate is for errors of unit volume.
    """
    middles = chains.shape[1] - 2
    chance = middles * np.log(np.pi * np.maximum(chi2, 1)) - math.lgamma(middles + 1)
    _add_log_densities(barrel, chains, settings.max_z0, half_length_of(barrel), settings.max_bend, chance)
    return chance


@kernel
def _add_log_densities(
    barrel: Barrel, chains: Ids, max_z0: float, half_lengths: Floats, max_bend: float, chance: Floats
) -> None:
    """Add the number of pairs of end hits, and the density of hits on each layer between them."""
    for index, chain in enumerate(chains):
        event = event_of(barrel, chain)
        radii, offsets, half_length = barrel.radii[event], barrel.offsets[event], half_lengths[event]
        lever = radii[layer_of(barrel, event, chain[len(chain) - 1])] - radii[layer_of(barrel, event, chain[0])]
        chance[index] += np.log(SOFTEST * max_bend * lever / np.pi)
        for hit, row in enumerate(chain):
            layer = layer_of(barrel, event, row)
            area = 4 * np.pi * (max_z0 + (half_length - max_z0) * radii[layer] / radii[len(radii) - 1])
            chance[index] += np.log((offsets[layer + 1] - offsets[layer]) / (area if 0 < hit < len(chain) - 1 else 1))


def _with_neighbours(barrel: Barrel, chains: Ids) -> Ids:
    neighbours = _neighbours(barrel, chains, _REACH)
    chain, layer, place = np.nonzero(neighbours >= 0)
    if not len(chain):
        return chains
    variants = chains[chain]
    variants[np.arange(len(chain)), layer] = neighbours[chain, layer, place]
    return distinct(np.concatenate([chains, variants]))


def _neighbours(barrel: Barrel, chains: Ids, reach: float) -> Ids:
    """Return, by chain and hit, the other hits of that layer within reach, nearest first and then -1."""
    rows = np.full((*chains.shape, _NEIGHBOURS), -1)
    _find_neighbours(barrel, chains, rows, np.full(rows.shape, reach))
    return rows


@kernel
def _find_neighbours(barrel: Barrel, chains: Ids, rows: Ids, distances: Floats) -> None:
    """Distances are across the track, so a hit further along it in a staggered module is near."""
    for chain in range(len(chains)):
        slope, event = end_to_end(barrel, chains[chain])[1], event_of(barrel, chains[chain])
        for hit, own in enumerate(chains[chain]):
            layer = layer_of(barrel, event, own)
            start, end = barrel.offsets[event, layer], barrel.offsets[event, layer + 1]
            window = distances[chain, hit, 0] + 2 * barrel.spread[event, layer] * abs(slope)
            for other in range(lowest_reaching(barrel.z, start, own, barrel.z[own] - window), end):
                if barrel.z[other] > barrel.z[own] + window:
                    break
                turned = abs(barrel.phi[other] - barrel.phi[own])
                across = barrel.r[own] * min(turned, 2 * np.pi - turned)
                along = barrel.z[other] - barrel.z[own] - slope * (barrel.r[other] - barrel.r[own])
                if other != own:
                    _insert(other, np.sqrt(across**2 + along**2), rows[chain, hit], distances[chain, hit])


@jitted
def _insert(row: int, distance: float, rows: Ids, distances: Floats) -> None:
    for place in range(len(rows)):
        if distance < distances[place]:
            row, rows[place] = rows[place], row
            distance, distances[place] = distances[place], distance


@kernel
def _keep_best(hits: Ids, may_share: int, used: np.ndarray, kept: np.ndarray) -> None:
    for chain in range(len(hits)):
        shared = 0
        for layer in range(hits.shape[1]):
            shared += used[hits[chain, layer, 0]]
        kept[chain] = shared <= may_share
        for layer in range(hits.shape[1]):
            for row in hits[chain, layer]:
                if kept[chain] and row >= 0:
                    used[row] = True
