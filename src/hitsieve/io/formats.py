"""Open a file as a table. A format's library is imported when that format is met."""

from pathlib import Path

from hitsieve.io.columns import find_column, is_known
from hitsieve.io.naming import format_of
from hitsieve.io.options import DEFAULTS, ReadOptions
from hitsieve.support.table import FileError, Table

_SIGNATURES = {b"PAR1": "parquet", b"root": "root"}


def detect(path: Path) -> str:
    """Return the format that the suffix names or else the first bytes show. Any other file is taken for text."""
    if named := format_of(path):
        return named
    with path.open("rb") as file:
        return _SIGNATURES.get(file.read(4), "text")


def open_table(path: Path, options: ReadOptions = DEFAULTS, having: str = "x") -> Table:
    """Open a file. Of a ROOT file, take the tree that has the column `having`."""
    match detect(path):
        case "parquet":
            from hitsieve.io.parquet import ParquetTable

            return ParquetTable(path)
        case "root":
            return find_tree(path, options, having) or _no_tree(path, options, having)
        case _:
            from hitsieve.support.text import TextTable

            return TextTable(path, lambda name: is_known(name, options))


def find_tree(path: Path, options: ReadOptions, having: str) -> Table | None:
    """Return the tree with this column. Where several have it, the column's mapping says which: `x=TREE/BRANCH`."""
    from hitsieve.io.root import root_tables

    named = options.columns.get(having, "").rpartition("/")[0]
    trees = [tree for tree in root_tables(path) if find_column(tree, having, options) and named in ("", tree.tree)]
    if having == "x" and len(trees) > 1:
        trees = [tree for tree in trees if find_column(tree, "layer_id", options)] or trees
    if len(trees) > 1:
        raise FileError(
            f"{path}: the trees {' and '.join(tree.tree for tree in trees)} each have '{having}': "
            f"choose one with --column {having}={trees[0].tree}/{find_column(trees[0], having, options)}"
        )
    return trees[0] if trees else None


def _no_tree(path: Path, options: ReadOptions, having: str) -> Table:
    from hitsieve.io.root import root_tables

    trees = "; ".join(f"{tree.tree}: {', '.join(tree.names[:30])}" for tree in root_tables(path)) or "no trees"
    if having == "x" and find_tree(path, DEFAULTS, "tx") and find_tree(path, DEFAULTS, "geometry_id"):
        raise FileError(f"{path}: it holds ACTS's true crossings: give the measurements.root beside it, or the folder")
    raise FileError(
        f"{path}: no tree has a column '{options.columns.get(having, having)}' (it has {trees}): "
        f"give its name with --column {having}=NAME"
    )
