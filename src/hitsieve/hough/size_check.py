"""Whether an event counts its cluster sizes as the model's sample did.

Noise may have sizes of any kind, so only the hits of tracks can tell. Those of the first pass serve: it rules out no
hit by its size, and sizes cannot veto its long tracks.
"""

import numpy as np

from hitsieve.hough.backend import Sieved
from hitsieve.hough.fit import monomials, sector_of
from hitsieve.hough.grid import Grid
from hitsieve.hough.model import Family

_JUDGED = 200  # tracks
_GATE = 3.0  # standard deviations
_USUAL = 0.1  # of a layer's sizes may lie beyond the gate
_SIGNIFICANT = 4.0  # standard deviations of that count


def misfit_by_layer(family: Family, grid: Grid, sieved: Sieved) -> tuple[np.ndarray, np.ndarray]:
    """Return [layer, (u, v)]: how many of the tracks' sizes lie beyond the gate, and how many there are."""
    fit, candidates = family.fit, sieved.candidates
    rows = sieved.accepted[:: len(sieved.accepted) // _JUDGED + 1]
    sector = sector_of(fit, candidates.parameters[rows])
    scaled = ((candidates.parameters[rows] - fit.centre[sector]) * fit.scale[sector]).clip(-1.5, 1.5)
    terms = monomials(fit.powers[: family.sizes.mean.shape[3]], scaled)
    track, place = np.nonzero(np.arange(candidates.hits.shape[1]) < candidates.layer_count[rows, None])
    hit = candidates.hits[rows[track], place]
    layer, size = grid.layer[hit], grid.sizes[hit]
    slot = fit.layer_slot[sector[track], layer]
    mean, sigma = (table[sector[track], slot] for table in family.sizes)
    known = (size > 0) & (sigma > 0) & (slot >= 0)[:, None]
    astray = known & (abs(size - np.maximum((mean @ terms[track, :, None])[..., 0], 1)) > _GATE * sigma)
    counts = np.zeros((2, len(grid.shape), 2))
    np.add.at(counts, (slice(None), layer), [astray, known])
    return counts[0], counts[1]


def sizes_disagree(family: Family, grid: Grid, sieved: Sieved) -> bool:
    if not len(grid.sizes):
        return False
    astray, known = (np.vstack([count, count.sum(0)]) for count in misfit_by_layer(family, grid, sieved))
    return bool(np.any(astray - _USUAL * known > _SIGNIFICANT * np.sqrt(_USUAL * (1 - _USUAL) * known)))
