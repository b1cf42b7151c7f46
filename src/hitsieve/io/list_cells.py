"""A list of numbers in one cell of a table. CSV holds it as text, as in `[4, 8, 15]`."""

import numpy as np
import pyarrow as pa

from hitsieve.data.columns import Ids
from hitsieve.io.rows import Rows
from hitsieve.support.errors import InputError
from hitsieve.support.table import is_list

VERSION_COLUMN = "hitsieve_format"  # CSV has no other place for it


def as_text(table: pa.Table, version: int) -> pa.Table:
    """Return a table as CSV holds it, with its format version. Numbers keep all their digits."""
    import pyarrow.compute as pc

    for place, field in enumerate(table.schema):
        if is_list(field.type):
            numbers = pc.binary_join(table[place].cast(pa.list_(pa.string())), ", ")
            table = table.set_column(place, field.name, pc.binary_join_element_wise("[", numbers, "]", ""))
    return table.append_column(VERSION_COLUMN, pa.repeat(version, len(table)))


def unpacked(name: str, lists: pa.Array) -> tuple[Ids, Rows]:
    """Return where each row's list starts, and then the end; and all their items, as the column `name`."""
    import pyarrow.compute as pc

    if pa.types.is_string(lists.type) or pa.types.is_large_string(lists.type):
        cells = pc.utf8_trim(lists, "[], ")
        words = pc.replace_substring(pc.if_else(pc.equal(cells, ""), None, cells), ",", " ")
        lists = pc.ascii_split_whitespace(words)
    if not len(lists):
        return np.zeros(1, np.int64), Rows({name: pa.array([], pa.int64())})
    if not is_list(lists.type):
        raise InputError(f"column '{name}' holds {lists.type}: it needs a list of numbers in each row")
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.r_[0, sizes.cumsum(dtype=np.int64)], Rows({name: lists.flatten()})
