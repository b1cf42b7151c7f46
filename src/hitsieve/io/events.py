"""Read events from files, choosing the reader by the file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hitsieve.data import Event
from hitsieve.io import acts, acts_root, velo
from hitsieve.io.columns import find_column
from hitsieve.io.folders import event_files
from hitsieve.io.formats import detect, find_tree, open_table
from hitsieve.io.naming import Paths, companion, event_id_of
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.io.plain import plain_source
from hitsieve.io.source import Source, events_of, require_distinct_events
from hitsieve.support.errors import InputError
from hitsieve.support.table import Table, reading


def read_events(paths: Paths, *, truth: bool, options: ReadOptions = DEFAULTS) -> Iterator[Event]:
    """Yield the events of files and folders, one at a time. Without `truth`, none of it is read."""
    sources = [open_source(path, truth, options) for path in event_files(paths)]
    require_distinct_events(sources)
    return events_of(sources)


def open_source(path: Path, truth: bool, options: ReadOptions) -> Source:
    """Learn which events a file holds. What is wrong with it is raised when they are loaded."""
    try:
        with reading(path):
            return _open(path, truth, options)
    except InputError as error:
        return Source.unreadable(str(path), error)


def _open(path: Path, truth: bool, options: ReadOptions) -> Source:
    event_id = event_id_of(path.name)
    if detect(path) == "velo":
        return Source.of_one(str(path), event_id, partial(velo.read_velo, path.absolute(), event_id, truth))
    if detect(path) == "root" and "x" not in options.columns and (tree := find_tree(path, DEFAULTS, "rec_loc0")):
        return acts_root.measurements_source(path.absolute(), tree, truth)
    hits = open_table(path, options)
    if acts.is_measurements(hits):
        return Source.of_one(str(path), event_id, partial(acts.read_acts, path.absolute(), hits, event_id, truth))
    if {"geometry_id", "tx"} <= set(hits.names) and not find_column(hits, "x", options):
        raise InputError("it holds ACTS's true crossings: give the measurements file beside it, or the folder")
    return plain_source(hits, _companions(path, hits, truth, options), event_id, truth, options)


def _companions(path: Path, hits: Table, truth: bool, options: ReadOptions) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    if options.clusters and (cells := companion(path, "cells")):
        tables["cells"] = open_table(cells, options, "ch0")
    if not truth:
        return tables
    labels = companion(path, "truth") or companion(path, "labels")
    if labels and not find_column(hits, "particle_id", options):
        tables["labels"] = open_table(labels, options, "particle_id")
    if particles := companion(path, "particles"):
        tables["particles"] = open_table(particles, options, "px")
    elif detect(path) == "root" and (tree := find_tree(path, options, "vx")) and tree.origin != hits.origin:
        tables["particles"] = tree
    return tables
