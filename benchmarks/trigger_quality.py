"""Containment, efficiency and fakes of `trigger` on simulated events.

Targets are all particles above the threshold that cross every layer, whether or not the layers saw them; each event
gets extra ones, flat in 1/pT. One is contained if a patch holds all its hits, and found if over half of a track's hits
are its own. A fake has no such particle. Leavers pass out through the barrel's end just before the last layer. With
--published, the published finder also searches one containing patch of each target that has all its hits.
"""

import argparse
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from supertracking_tools.common import markdown_table, pixel_barrel
from supertracking_tools.pruning import pruned_chains

from hitsieve.data import Event, Hits
from hitsieve.data.columns import rows_of
from hitsieve.patches.barrel import Barrel, barrel_of
from hitsieve.patches.cover import Cover
from hitsieve.patches.event import Wedged
from hitsieve.patches.search import roomy_cover
from hitsieve.patches.settings import Settings
from hitsieve.patches.trigger import MAX_Z0, Trigger
from hitsieve.simulation import simulate_event
from hitsieve.support.progress import progress


class Targets(NamedTuple):
    hits: Hits  # those that the layers saw
    ids: np.ndarray
    rows: np.ndarray  # by target and layer, of these hits' barrel, or -1
    leavers: np.ndarray


def targets_of(event: Event, barrel: Barrel, min_pt: float, efficiency: float, seed: int) -> Targets:
    """Drop hits of perfect layers at random, so that it is known which particles crossed a layer unseen."""
    particles, owner = event.particles, event.labels.particle_id[rows_of(barrel.hit_id, event.labels.hit_id)]
    stiff = particles.particle_id[np.hypot(particles["px"], particles["py"]) > min_pt]
    places = np.array([rows_of(stiff, own) for own in np.split(owner, barrel.offsets[0, 1:-1])]).T
    seen = np.random.default_rng([seed, event.hits.event_id]).random(len(event.hits)) < efficiency
    hits, own = event.hits.take(seen), np.where(places >= 0, barrel.hit_id[places + barrel.offsets[0, :-1]], -1)
    rows = rows_of(own.ravel(), barrel_of(hits).hit_id).reshape(own.shape)
    crosses, leaves = (places >= 0).all(axis=1), (places[:, :-1] >= 0).all(axis=1) & (places[:, -1] < 0)
    return Targets(hits, stiff[crosses], rows[crosses], stiff[leaves & (rows[:, :-1] >= 0).all(axis=1)])


def containing_patch(cover: Cover, rows: np.ndarray) -> np.ndarray:
    """Return, for each target, a patch that holds all its hits, or -1. A superpoint's rows rise with z."""
    start, length = cover.spans()
    ids = np.append(cover.features.ids, -1)
    lowest, highest, result = ids[start], ids[start + length - 1], np.full(len(rows), -1)
    for target, own in enumerate(rows):
        first = np.argmax(own >= 0)
        near = np.flatnonzero((lowest[:, first] <= own[first]) & (own[first] <= highest[:, first]))
        near = near[((lowest[near] <= own) & (own <= highest[near]) | (own < 0)).all(axis=1)]
        held = (ids[np.minimum(start[near, :, None] + np.arange(cover.size), len(ids) - 1)] == own[:, None]).any(axis=2)
        result[target] = next(iter(near[(held | (own < 0)).all(axis=1)]), -1)
    return result


def published_finds(barrel: Barrel, cover: Cover, patch: int, own: np.ndarray) -> int:
    """Return the most of a target's hits that one chain of the published finder has."""
    members = cover.members(patch)
    chains = pruned_chains([barrel.phi[rows] for rows in members], [barrel.z[rows] for rows in members])
    return max((sum(members[at][hit] == own[at] for at, hit in enumerate(chain)) for chain in chains), default=0)


def tally(event: Event, trigger: Trigger, given: argparse.Namespace) -> Counter:
    settings = trigger.settings
    hits, targets, rows, leavers = targets_of(
        event, barrel_of(event.hits), settings.min_pt, given.efficiency, given.seed
    )
    outcome, lacking = trigger(hits), (rows < 0).sum(axis=1)
    beam = outcome.counts["beam_x_um"] / 1000, outcome.counts["beam_y_um"] / 1000
    barrel, findable = barrel_of(hits).about(beam), lacking <= (not settings.every_layer)
    cover, bare = roomy_cover(Wedged.of(barrel, settings), settings.size), replace(settings, margin=0)
    patch = containing_patch(cover, rows)
    counts = Counter(
        events=1,
        patches=len(cover),
        targets=len(targets),
        findable=findable.sum(),
        leavers=len(leavers),
        contained=(patch[findable] >= 0).sum(),
        contained_bare=(containing_patch(Wedged.of(barrel, bare).cover(settings.size), rows[findable]) >= 0).sum(),
        moved=any(beam),
    )
    tracks, found = outcome.tracks, {}
    owners = event.labels.particle_id[rows_of(tracks.hit_ids, event.labels.hit_id)]
    pt = dict(zip(event.particles.particle_id, np.hypot(event.particles["px"], event.particles["py"]), strict=True))
    for own in np.split(owners, tracks.offsets[1:])[:-1]:
        particle, shared = Counter(own).most_common(1)[0]
        if particle == 0 or 2 * shared <= len(own):
            counts["fakes"] += 1
        elif particle in found:
            counts["duplicates"] += 1
        else:
            found[particle] = shared == len(own)
            counts["soft"] += pt[particle] < settings.min_pt / 2
    counts["found_of_all"] = sum(target in found for target in targets)
    counts["found_leavers"] = sum(leaver in found for leaver in leavers)
    counts["found"] = sum(target in found for target in targets[findable])
    counts["whole"] = sum(found.get(target, False) for target in targets[findable])
    if given.published:
        tried = (patch >= 0) & (lacking == 0)
        shared = np.array([published_finds(barrel, cover, *one) for one in zip(patch[tried], rows[tried], strict=True)])
        counts["tried"] = tried.sum()
        counts.update(published=(2 * shared > rows.shape[1]).sum(), published_whole=(shared == rows.shape[1]).sum())
    return counts


def rows_of_figures(total: Counter, published: bool) -> dict[str, str]:
    def share(part: str, whole: str) -> str:
        return f"{100 * total[part] / max(total[whole], 1):.4f}%"

    figures = {
        "events": f"{total['events']:,}",
        "targets": f"{total['targets']:,}",
        "patches an event": f"{total['patches'] / total['events']:,.0f}",
        "found, of all targets": share("found_of_all", "targets"),
        "targets with enough hits": f"{total['findable']:,}",
        "of those: contained, with no margin": share("contained_bare", "findable"),
        "contained": share("contained", "findable"),
        "found": share("found", "findable"),
        "found with every hit right": share("whole", "findable"),
        "leavers found": share("found_leavers", "leavers"),
        "events whose beam is off the axis": f"{total['moved']}",
        "duplicates": f"{total['duplicates']}",
        "tracks below half the threshold": f"{total['soft']}",
        "fakes": f"{total['fakes']}",
        "fakes an event": f"{total['fakes'] / total['events']:.4f}",
        "fakes per million patches (paper: 0.3)": f"{1e6 * total['fakes'] / total['patches']:.2f}",
    }
    if published:
        figures["published finder: found"] = share("published", "tried")
        figures["published finder: every hit right"] = share("published_whole", "tried")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pileup", type=float, nargs="+", default=[200], help="(200)")
    parser.add_argument("--events", type=int, default=1000, help="(1000)")
    parser.add_argument("--tracks", type=int, default=200, help="extra targets an event (200)")
    parser.add_argument("--min-pt", type=float, default=10, help="GeV (10)")
    parser.add_argument("--field", type=float, default=2, help="tesla (2)")
    parser.add_argument("--efficiency", type=float, default=1, help="of each layer (1)")
    parser.add_argument("--every-layer", action="store_true", help="as in `trigger`")
    parser.add_argument("--beam", type=float, nargs=2, default=[0, 0], help="x and y in mm, unknown to the trigger")
    parser.add_argument("--changes", default="", help="more lines of TOML for the detector")
    parser.add_argument("--published", action="store_true", help="slow: a millisecond a target")
    parser.add_argument("--seed", type=int, default=2026, help="(2026)")
    given = parser.parse_args()
    lines = f"field.bz = {given.field}\nevent.tracks = {given.tracks}\nevent.pt = [{given.min_pt}, inf]\n"
    detector = pixel_barrel(f"{lines}beam.centre = {[*given.beam, 0]}\n{given.changes}")
    trigger, columns = Trigger(Settings(given.field, given.min_pt, max_z0=MAX_Z0, every_layer=given.every_layer)), []
    for pileup in given.pileup:
        total = Counter()
        for number in progress(range(given.events), f"Pile-up {pileup:g}"):
            total.update(tally(simulate_event(detector, number, given.seed, pileup), trigger, given))
        columns.append(rows_of_figures(total, given.published))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print(markdown_table(["pile-up", *(f"{pileup:g}" for pileup in given.pileup)], rows))


if __name__ == "__main__":
    main()
