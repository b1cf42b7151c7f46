"""Training that checks its own model.

Some of the sample's tracks are held back, and overlaid into events with single hits of the others as their noise. If
the size of the user's events is not known, ever larger ones are tried, and the largest that the model copes with is
reported.
"""

from collections.abc import Iterable
from dataclasses import replace
from time import thread_time
from typing import Any

import numpy as np

from hitsieve.data import Event, Hits, Labels, Particles, Tracks
from hitsieve.evaluation import Tally, match
from hitsieve.hough.finder import HoughFinder
from hitsieve.hough.model import Model
from hitsieve.hough.model.placement import Placement
from hitsieve.hough.training.options import TrainOptions
from hitsieve.hough.training.sample.frame import turned
from hitsieve.hough.training.sample.merging import MergedEvents, merge_events
from hitsieve.hough.training.sample.overlay import LEAST_SIGNAL, as_hits, overlay
from hitsieve.hough.training.train import train
from hitsieve.hough.training.usage import Usage
from hitsieve.support.errors import InputError

LEAST_EFFICIENCY, MOST_WRONG = 0.8, 0.25  # of the tracks; and fakes and duplicates together
_SHARE, _FEWEST, _MOST, _LARGEST_SHARE = 0.03, 500, 3_000, 0.15  # of the sample's tracks, that are held back
_SIGNAL = 0.1  # of an event's hits are those of tracks
_WHOLE_SIGNAL = 0.85  # the same for a model with displaced tracks, which has most of a real event's hits on tracks
_SIZES = (1 / 512, 1 / 64, 1 / 8, 1)  # of the guess
_PATIENCE, _SLOW = 1.5e9, 5e7  # efforts: after which a size gets no more events, and of one event, no larger size
_MORE_PATIENCE = 10  # while a size has too few tracks to judge by
_HOPELESS = 0.1  # an efficiency that a small sample does not explain
_PULL_OFF = 1.5
_COPES = 0.005  # the efficiency that a larger size may lose, and the fakes that it may add


def _held_back(count: int) -> np.ndarray:
    size = min(max(_SHARE * count, _FEWEST), _MOST, _LARGEST_SHARE * count)
    return np.random.default_rng(0).permutation(count)[: int(size)]


def _judged(
    model: Model, merged: MergedEvents, rows: np.ndarray, owner: np.ndarray, tracks: Tracks, usage: Usage
) -> dict[str, Any]:
    """Match all events at once. A hit's id is its place in `rows`."""
    merged = turned(merged, Placement(model.placement.beam_axis)) if model.layers.cylindrical else merged
    present, hits = np.unique(owner[owner > 0]), merged.hits
    overlaid = Hits(hits.x[rows], hits.y[rows], hits.z[rows], hits.layer_id[rows], volume_id=hits.volume_id[rows])
    particles = Particles(present, {name: column[present - 1] for name, column in merged.truth.items()})
    result = match(tracks, Event(overlaid, Labels(overlaid.hit_id, owner), particles))
    summary, wanted = Tally(guarded=False).add(result).summary(), usage.wanted[present - 1]
    figures = {
        "efficiency": float(result.particles.found[wanted].mean()) if wanted.any() else 0.0,
        "tracks": int(wanted.sum()),
    }
    figures |= {name: summary[name] or 0.0 for name in ("fakes", "duplicates")} | {"prompt": summary["prompt"]}
    return figures | {
        kind: {name: each["width"] for name, each in summary[kind].items()} for kind in ("resolutions", "pulls")
    }


def _check(finder: HoughFinder, merged: MergedEvents, held: np.ndarray, usage: Usage, size: int) -> dict[str, Any]:
    model, found, seconds, events, effort = finder.model, [], [], list[np.ndarray](), 0
    tracks_seen = 0
    centred, is_held = model.symmetric and not model.layers.origin.any(), np.isin(merged.track, held)
    for own in overlay(merged, held, size, _SIGNAL if len(model.families) == 1 else _WHOLE_SIGNAL):
        hits = as_hits(merged, own, ~is_held[own], centred, model.placement.axes)
        hits, began = hits.changed(hit_id=sum(map(len, events)) + np.arange(len(own)), event_id=0), thread_time()
        try:
            found.append(result := finder(hits))
        except InputError as error:
            return {"hits": size, "efficiency": 0.0, "fakes": 0.0, "duplicates": 0.0, "refused": str(error)}
        seconds.append(thread_time() - began)
        events.append(own)
        effort, tracks_seen = effort + result.counts["effort"], tracks_seen + len(result.tracks)
        if effort > _PATIENCE * (1 if tracks_seen > _FEWEST else _MORE_PATIENCE):
            break
    rows = np.concatenate(events)
    owner, tracks = (
        np.where(is_held[rows], merged.track[rows] + 1, 0),
        Tracks.concatenate([each.tracks for each in found]),
    )
    figures = {"hits": len(rows) // len(events), "seconds": float(np.median(seconds[1:] or seconds))}
    return figures | {"effort": effort // len(events)} | _judged(model, merged, rows, owner, tracks, usage)


def _wrong(figures: dict[str, Any]) -> float:
    return figures["fakes"] + figures["duplicates"]


def _likeliest_cause(model: Model, figures: dict[str, Any], usage: Usage) -> str:
    shares = {
        reason: (mask & usage.wanted).sum() / max(usage.wanted.sum(), 1) for reason, mask in usage.reasons.items()
    }
    reason = max(shares, key=shares.__getitem__)
    if shares[reason] > (1 - figures["efficiency"]) / 3 > (1 - LEAST_EFFICIENCY) / 6:
        return f"{shares[reason]:.0%} of the tracks {reason}. hitsieve needs tracks from a beam line, or along a beam"
    thin = any("sectors have under" in text for text in model.provenance["warnings"])
    if (thin or model.provenance["tracks"] < 20_000) and figures["efficiency"] > _HOPELESS:
        return (
            f"{model.provenance['tracks']:,} tracks are too few for this detector: "
            "simulate more; 250,000 suit a collider's"
        )
    if "refused" in figures or (_wrong(figures) > MOST_WRONG and not model.provenance["guessed_hits"]):
        return (
            f"events of {figures['hits']:,} hits are too dense for these layers to tell tracks from chance: "
            "check --hits"
        )
    return (
        "the hits are not points on smooth tracks from a beam, as cosmic rays and a drift chamber's wires are not, "
        "or the truth does not belong to them"
    )


def _in_words(made: dict[str, Any]) -> list[str]:
    check, total = made["check"], made["sample_tracks"]
    lines = [f"not used: {count:,} of {total:,} tracks {reason}" for reason, count in made["unused"].items()]
    if "refused" in check:
        return [*lines, f"check: events of {check['hits']:,} hits are refused: {check['refused']}"]
    lines.append(
        f"check: {check['efficiency']:.1%} of {check['tracks']:,} held-back tracks found, "
        f"with {check['fakes']:.1%} fakes and {check['duplicates']:.1%} duplicates, "
        f"in events of {check['hits']:,} hits that take {1000 * check['seconds']:.3g} ms"
    )
    if check["prompt"] is not None:
        lines.append(f"  prompt tracks above 1 GeV on six layers, as `evaluate` counts them: {check['prompt']:.1%}")
    pulls = {name: f", pull {width:.2f}" for name, width in check["pulls"].items()}
    return lines + [
        f"  {name}: resolution {width:.3g}{pulls.get(name, '')}" for name, width in check["resolutions"].items()
    ]


def train_checked(events: Iterable[Event], options: TrainOptions, force: bool = False) -> Model:
    """Return a model whose provenance has `check` and `unused`. Refuse a bad one, unless forced."""
    merged = merge_events(events, options)
    held = _held_back(merged.track_count)
    model, usage = train(merged, options, held)
    finder, hits, figures = HoughFinder(replace(model)), model.provenance["hits"], None
    for share in _SIZES if model.provenance["guessed_hits"] else [1]:
        larger = _check(finder, merged, held, usage, max(round(share * hits), 1 if share == 1 else LEAST_SIGNAL))
        if figures and (
            larger["efficiency"] < figures["efficiency"] - 2 * _COPES or _wrong(larger) > _wrong(figures) + _COPES
        ):
            break
        figures = larger
        if figures.get("effort", 0) > _SLOW:
            break
    assert figures is not None
    unused = {reason: int(mask.sum()) for reason, mask in usage.reasons.items() if mask.any()}
    model.provenance.update(check=figures, unused=unused, sample_tracks=merged.track_count, held_back=len(held))
    model.provenance["summary"] = _in_words(model.provenance)
    if wrong := [name for name, width in figures.get("pulls", {}).items() if not 1 / _PULL_OFF < width < _PULL_OFF]:
        model.provenance["warnings"].append(f"the errors of {', '.join(wrong)} are not to be trusted: see their pulls")
    if not force and (figures["efficiency"] < LEAST_EFFICIENCY or _wrong(figures) > MOST_WRONG):
        raise InputError(
            f"the model fails its own check, and is not kept: in events of {figures['hits']:,} hits it finds "
            f"{figures['efficiency']:.0%} of the sample's tracks, with {_wrong(figures):.0%} fakes and duplicates. "
            f"The likeliest cause: {_likeliest_cause(model, figures, usage)}. "
            "--force (force=True) keeps it all the same"
        )
    return model
