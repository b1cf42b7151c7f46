"""Samples and events from ACTS, kept in a work folder, and ACTS's own reconstruction of them.

ACTS runs in a process of its own. The benchmark's stays small, because a child's peak memory starts at its parent's.
"""

import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import hitsieve
from acts_tools.generators import Collisions, MuonGun, Table
from hitsieve.support.errors import import_extra


class Reconstruction(NamedTuple):
    """Files of an ACTS run's seeds and tracks, and its CPU seconds an event by stage."""

    seeds: Path
    tracks: Path
    seconds: dict[str, float]


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def simulated(generator: MuonGun | Collisions, work: Path) -> Path:
    """Return a folder of hitsieve's tables, with ACTS's input in `generated`. It is made only if it is not there."""
    folder = work / "-".join([type(generator).__name__.lower(), *map(str, astuple(generator))])
    if not folder.exists():
        print(f"Simulating {generator} with ACTS", flush=True)
        unfinished = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        (unfinished / "generated").mkdir(parents=True)
        in_own_process(_simulate, generator, unfinished)
        unfinished.rename(folder)
    return folder


def reconstruct(events: Collisions, work: Path, output: Path, peer: str | Path) -> Reconstruction:
    """Run ACTS and write its tracks to `output`. Every call times it anew.

    `peer` is "prompt", "whole", "triplets", or the file of a model with which hitsieve makes the seeds.
    """
    return in_own_process(_reconstruct, events, simulated(events, work), output, peer)


def _chain(generator: MuonGun | Collisions, folder: Path, scratch: str, write_csv: bool) -> Any:
    import_extra("acts", "acts")
    from acts_tools.chain import Chain

    return Chain(folder / "generated", generator.events, generator.seed, Path(scratch), write_csv)


def _write_particles(table: Table, path: Path) -> None:
    import pandas as pd

    unused = dict.fromkeys(["particle_id_sv", "particle_id_gen", "particle_id_subpart", "process"], 0)
    pd.DataFrame(table | unused).to_csv(path, index=False, float_format="%.9g")


def _simulate(generator: MuonGun | Collisions, folder: Path) -> None:
    for number, table in enumerate(generator):
        _write_particles(table, folder / "generated" / f"event{number:09d}-particles.csv")
    with TemporaryDirectory(dir=folder) as scratch:
        _chain(generator, folder, scratch, write_csv=True).run()
        for event in hitsieve.read(sorted(Path(scratch).glob("*-measurements.csv"))):
            hitsieve.write(event, folder / f"event{event.event_id}-hits.parquet")


def _reconstruct(events: Collisions, folder: Path, output: Path, peer: str | Path) -> Reconstruction:
    with TemporaryDirectory() as scratch:
        chain = _chain(events, folder, scratch, write_csv=False)
        if isinstance(peer, Path):
            chain.add_reconstruction(_warm_seeder(peer, folder))
        elif peer == "triplets":
            chain.add_reconstruction()
        else:
            chain.add_passes(peer)
        chain.run()
    seconds = {stage: total / events.events for stage, total in chain.seconds.items()}
    result = Reconstruction(output.with_stem(f"{output.stem}-seeds"), output, seconds)
    hitsieve.write(hitsieve.Tracks.concatenate(chain.seeds), result.seeds)
    hitsieve.write(hitsieve.Tracks.concatenate(chain.found), result.tracks)
    return result


def _warm_seeder(model: Path, events: Path) -> Callable[..., str]:
    """Find one event first, so that loading the compiled kernels is not charged to the seeding."""
    from hitsieve.api.acts_seeder import acts_seeder
    from hitsieve.hough.finder import HoughFinder
    from hitsieve.presets import load_model

    finder = HoughFinder(load_model(model))
    finder(next(hitsieve.read(events, truth=False)).hits)
    return acts_seeder(finder)
