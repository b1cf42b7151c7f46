"""The PATCHES table in Parquet and CSV."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from hitsieve.data.patches import FORMAT_VERSION, Patches
from hitsieve.io.list_cells import VERSION_COLUMN
from hitsieve.io.naming import format_of
from hitsieve.io.writers import write_parquet, write_text
from hitsieve.support.errors import InputError
from hitsieve.support.files import written_whole


def require_writable(path: Path) -> None:
    """Refuse an output's name before any work is done."""
    if not path.name.lower().endswith((".parquet", ".pq", ".csv", ".csv.gz")):
        raise InputError(f"{path}: end the name in .parquet, .csv or .csv.gz")


def write_patches(parts: Iterable[Patches], path: Path) -> None:
    """Write one or more sets of patches as they come. In CSV, `hit_ids` is JSON."""
    require_writable(path)
    with written_whole(path) as partial:
        if format_of(path) == "parquet":
            write_parquet(map(Patches.to_arrow, parts), partial)
        else:
            write_text(map(_text_table, parts), partial, packed=path.suffix.lower() == ".gz")


def _text_table(patches: Patches) -> pa.Table:
    import pyarrow.compute as pc

    text = pa.array(patches.hit_ids).cast(pa.string())
    for offsets in (patches.offsets, patches.layer_offsets):
        lists = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), text)
        text = pc.binary_join_element_wise("[", pc.binary_join(lists, ", "), "]", "")
    table = patches.to_arrow().drop_columns("hit_ids").append_column("hit_ids", text)
    return table.append_column(VERSION_COLUMN, pa.repeat(FORMAT_VERSION, len(table)))
