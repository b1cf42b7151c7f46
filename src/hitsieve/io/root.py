"""ROOT trees and RNTuples, flat or jagged, through uproot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hitsieve.io.memory import awkward_column
from hitsieve.io.table import BATCH_ROWS, Arrays, Table, reading
from hitsieve.support.errors import import_extra

_JAGGED_STEP = "4 MB"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    uproot = import_extra("uproot", "root")
    # A damaged file makes uproot raise errors of any type. An open file keeps it from reading the name as a URL.
    with reading(path, Exception), path.open("rb") as file, uproot.open(file, array_cache=None) as folder:
        yield folder


class RootTable(Table):
    def __init__(self, path: Path, name: str, tree: Any) -> None:
        self.path, self.origin, self.tree = path.absolute(), f"{path}:{name}", name
        self.rows = tree.num_entries
        types = tree.typenames(full_paths=False)
        self.names = list(types)
        self.lists = frozenset(branch for branch, kind in types.items() if "[" in kind or "<" in kind)
        label, _, version = getattr(tree, "title", "").encode().partition(b"=")
        self.metadata = {label: version}

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        step = BATCH_ROWS if self.lists.isdisjoint(names) else _JAGGED_STEP
        with _opened(self.path) as folder:
            tree, chosen = folder[self.tree], {"filter_name": lambda name: name in names}
            for batch in tree.iterate(step_size=step, **chosen) if self.rows else [tree.arrays(**chosen)]:
                yield {name: awkward_column(batch[name]) for name in names}


def root_tables(path: Path) -> list[RootTable]:
    """Return every tree of the file."""
    with _opened(path) as folder:
        names = folder.keys(cycle=False, filter_classname=["TTree", "TNtuple*", "ROOT::RNTuple"])
        return [RootTable(path, name, folder[name]) for name in names]
