"""Tables to Parquet, ROOT and CSV."""

import gzip
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from hitsieve.data.tracks import FORMAT_KEY
from hitsieve.support.errors import import_extra
from hitsieve.support.kinds import INDEXED_COLUMNS
from hitsieve.support.table import is_list


def write_parquet(tables: Iterable[pa.Table], path: Path) -> None:
    """Write one or more tables with the same columns. Measurements barely compress, so no time is spent trying."""
    import pyarrow.parquet as pq

    remaining = iter(tables)
    first = next(remaining)
    repetitive = [name for name in INDEXED_COLUMNS if name in first.column_names]
    options = {"use_dictionary": repetitive, "write_statistics": repetitive, "write_page_checksum": True}
    with pq.ParquetWriter(path, first.schema, compression="none", **options) as writer:
        for table in chain([first], remaining):
            writer.write_table(table, row_group_size=max(len(table), 1))


def write_root(tables: Iterable[pa.Table], path: Path, tree_name: str) -> None:
    """Write one or more tables with the same columns as a TTree, which every version of ROOT reads."""
    uproot, awkward = import_extra("uproot", "root"), import_extra("awkward", "root")

    def branch(column: pa.ChunkedArray) -> Any:
        if not is_list(column.type):
            return column.to_numpy()
        lists = column.combine_chunks()
        return awkward.unflatten(lists.flatten().to_numpy(), lists.value_lengths().to_numpy())

    with path.open("w+b") as file, uproot.recreate(file) as folder:
        tree = None
        for table in tables:
            branches = {name: branch(table[name]) for name in table.column_names}
            if tree is None:
                types = {name: awkward.type(values).content for name, values in branches.items()}
                title = FORMAT_KEY + b"=" + table.schema.metadata[FORMAT_KEY]
                tree = folder.mktree(tree_name, types, title=title.decode())
            if len(table):
                tree.extend(branches)


def write_text(tables: Iterable[pa.Table], path: Path, *, packed: bool) -> None:
    """Write one or more tables with the same columns, gzipped if `packed`."""
    import pyarrow.csv

    with path.open("wb") as file, gzip.GzipFile("", "wb", 1, file, mtime=0) if packed else file as stream:
        for number, table in enumerate(tables):
            if number == 0:
                stream.write(f"{','.join(map(_header_cell, table.column_names))}\n".encode())
            pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(include_header=False))


def _header_cell(name: str) -> str:
    """Return a name as one cell on one line. An apostrophe keeps a spreadsheet from taking it for a formula."""
    if re.fullmatch(r"\w+", name):
        return name
    text = re.sub(r"(^|[,;])(?=[\s\"]*[-=+@])", r"\1'", re.sub(r"\s", " ", name))
    return '"' + text.replace('"', '""') + '"'
