"""The search of whole events: their cover, the route that every patch takes, and the chains that come out."""

from functools import cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from hitsieve.data.columns import Floats, Ids
from hitsieve.patches.cover import Cover, in_threads
from hitsieve.patches.event import Wedged
from hitsieve.patches.helix import worst_widths
from hitsieve.patches.links import Route, Superpoints, find_chains
from hitsieve.patches.selection import LOOSEST_DEVIATIONS, chi2_limit
from hitsieve.patches.settings import Settings
from hitsieve.patches.superpoints import make_strips
from hitsieve.patches.wedges import may_lack_a_layer
from hitsieve.support.errors import InputError

LARGEST_SIZE = 64  # a patch costs the cube of its size
MAX_TRIPLETS = 3 * 10**11  # in one event: 3,000 times pile-up 200
MAX_CHAINS = 2_000_000
_PATCHES_AT_ONCE = 512


class _Stage(NamedTuple):
    """Chains whose last link joins two layers. Stages sort in the order in which they can be filled."""

    outer: int
    inner: int
    lacks_a_layer: bool


def roomy_cover(wedged: Wedged, size: int) -> Cover:
    """Cover an event. Where hits crowd so that a superpoint could drop one, the whole event gets larger ones."""
    while make_strips(wedged.features, size, wedged.layout.z_margin).crowded.any():
        if len(wedged.barrel.events) > 1:
            raise InputError("an event needs larger superpoints than the others")
        if size == LARGEST_SIZE:
            raise InputError(
                f"over {LARGEST_SIZE} hits of a layer lie in one spot ({_densest_spot(wedged, size)}), so no patch "
                "can hold them: remove noisy channels, or use more wedges or a higher pT threshold"
            )
        size = min(2 * size, LARGEST_SIZE)
    return wedged.cover(size)


def search(wedged: Wedged, cover: Cover, settings: Settings, threads: int = 1) -> tuple[Ids, Ids]:
    """Return the chains of all patches, as rows of the barrel: the whole ones, and those that lack a layer."""
    barrel, (start, length) = wedged.barrel, cover.spans()
    may_lack = may_lack_a_layer(barrel, settings)
    filled = np.flatnonzero(np.einsum("pl->p", length.clip(max=1)) >= barrel.layers - may_lack)
    start, length, event = start[filled], length[filled], cover.wedge[filled] // settings.wedges
    route = route_of(barrel.radii, wedged.layout.steepest, settings, may_lack)
    if len(start) * len(route.source) * cover.size**3 > MAX_TRIPLETS:
        raise InputError(f"the event needs {len(start):,} patches, which is too many to search: use more wedges")

    def search_from(first: int) -> Ids:
        part = slice(first, first + _PATCHES_AT_ONCE)
        longest = int(length[part].max(initial=1))
        patches = Superpoints(cover.features.ids, start[part], length[part], event[part], longest)
        return find_chains(barrel, patches, route)

    chains = np.concatenate(in_threads(search_from, range(0, len(start) or 1, _PATCHES_AT_ONCE), threads))
    if len(chains) > MAX_CHAINS:
        raise InputError(f"{len(chains):,} chains of hits look like tracks, which is too many: raise the threshold")
    whole = (chains >= 0).all(axis=1)
    short = chains[~whole]
    return chains[whole], short[short >= 0].reshape(-1, barrel.layers - 1)


def route_of(radii: Floats, steepest: Floats, settings: Settings, may_lack: bool) -> Route:
    """Weigh each triplet's kinks by those of the track that scatters most."""
    route, on = _unweighted_route(radii.shape[1], may_lack), np.eye(radii.shape[1])
    rises = (on[route.outer] - on[route.inner]) / (radii.take(route.outer, 1) - radii.take(route.inner, 1))[..., None]
    kinks = rises.take(route.pair[route.target], 1) - rises.take(route.pair[route.source], 1)
    bend_width, slope_width = worst_widths(radii, steepest, settings, kinks, kinks)
    return route._replace(per_bend=(1 / bend_width).astype(np.float32), per_slope=(1 / slope_width).astype(np.float32))


@cache
def _unweighted_route(count: int, may_lack: bool) -> Route:
    """Merge the ways through so many layers."""
    layers = range(count)
    ways = [
        [_Stage(outer, inner, outer > hits) for hits, (inner, outer) in enumerate(pairwise(crossed), 1)]
        for crossed in (layers, *(combinations(layers, len(layers) - 1) if may_lack else ()))
    ]
    stages = {stage: row for row, stage in enumerate(sorted({stage for way in ways for stage in way}))}
    steps = sorted({(target, source) for way in ways for source, target in pairwise(way)})
    pairs = sorted({stage[:2] for stage in stages})
    ends = {stages[way[-1]]: chi2_limit(len(way) + 1, LOOSEST_DEVIATIONS) for way in ways}
    return Route(
        inner=np.array([inner for _, inner in pairs]),
        outer=np.array([outer for outer, _ in pairs]),
        pair=np.array([pairs.index(stage[:2]) for stage in stages]),
        source=np.array([stages[source] for _, source in steps]),
        target=np.array([stages[target] for target, _ in steps]),
        per_bend=np.ones((1, len(steps)), np.float32),
        per_slope=np.ones((1, len(steps)), np.float32),
        ends=np.array(list(ends)),
        limits=np.array(list(ends.values()), np.float32),
    )


def _densest_spot(wedged: Wedged, size: int) -> str:
    features, barrel = wedged.features, wedged.barrel
    group = np.repeat(np.arange(features.begin.size), (features.end - features.begin).ravel())
    layer = group[size:] % barrel.layers
    room = features.coordinate[size:] - features.coordinate[:-size] - 2 * wedged.layout.z_margin[0, layer]
    row = features.ids[np.argmin(np.where(group[size:] == group[:-size], room, np.inf)) + size // 2]
    return f"r = {barrel.r[row]:.1f} mm, phi = {barrel.phi[row]:.3f}, z = {barrel.z[row]:.1f} mm"
