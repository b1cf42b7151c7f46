"""The VERTICES table in Parquet, CSV and ROOT."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from hitsieve.data.vertices import FORMAT_VERSION, Vertices
from hitsieve.io.track_writer import write_tables

_GROUP_EVENTS = 200  # in a row group


def write_vertices(events: Iterable[Vertices], path: Path) -> None:
    """Write the vertices of one or more events as they come."""
    write_tables(_groups(iter(events)), path, "vertices", FORMAT_VERSION)


def _groups(events: Iterator[Vertices]) -> Iterator[pa.Table]:
    while group := list(islice(events, _GROUP_EVENTS)):
        yield Vertices.concatenate(group).to_arrow()
