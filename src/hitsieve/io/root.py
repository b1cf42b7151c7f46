"""ROOT trees and RNTuples, flat or jagged, through uproot."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hitsieve.io.memory import awkward_column
from hitsieve.support.errors import import_extra
from hitsieve.support.table import BATCH_ROWS, Arrays, Table, reading

Fields = dict[str, tuple[str, ...]]
_JAGGED_STEP = "4 MB"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    uproot = import_extra("uproot", "root")
    # A damaged file makes uproot raise errors of any type. An open file keeps it from reading the name as a URL.
    with reading(path, Exception), path.open("rb") as file, uproot.open(file, array_cache=None) as folder:
        yield folder


class RootTable(Table):
    """`fields` gives each column's path in the tree: a branch's name, or the steps into an RNTuple's records."""

    def __init__(self, path: Path, key: str, tree: Any, fields: Fields, lists: Iterable[str], record: str = "") -> None:
        self.path, self._key, self._fields = path.absolute(), key, fields
        self.tree = f"{key}/{record}" if record else key
        self.origin, self.rows = f"{path}:{self.tree}", tree.num_entries
        self.names, self.lists = list(fields), frozenset(lists)
        label, _, version = getattr(tree, "title", "").encode().partition(b"=")
        self.metadata = {label: version}

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        step = BATCH_ROWS if self.lists.isdisjoint(names) else _JAGGED_STEP
        paths = {".".join(self._fields[name]) for name in names}
        with _opened(self.path) as folder:
            tree, chosen = folder[self._key], {"filter_name": lambda name: name in paths}
            for batch in tree.iterate(step_size=step, **chosen) if self.rows else [tree.arrays(**chosen)]:
                yield {name: awkward_column(batch[self._fields[name]]) for name in names}


def root_tables(path: Path) -> list[RootTable]:
    """Return every tree of the file."""
    with _opened(path) as folder:
        keys = folder.keys(cycle=False, filter_classname=["TTree", "TNtuple*", "ROOT::RNTuple"])
        return [table for key in keys for table in _tables(path, key, folder[key], folder.classname_of(key))]


def _tables(path: Path, key: str, tree: Any, kind: str) -> Iterator[RootTable]:
    """In an RNTuple each record or list of records is a table too, with the entry's integers, such as its event id."""
    if "RNTuple" not in kind or not any("." in name for name in tree.keys()):  # noqa: SIM118
        types = tree.typenames(full_paths=False)
        lists = (name for name, held in types.items() if "[" in held or "<" in held)
        yield RootTable(path, key, tree, {name: (name,) for name in types}, lists)
        return
    empty = tree.arrays(entry_stop=0)
    plain: Fields = {name: (name,) for name in empty.fields if not empty[name].fields}
    integers = {
        name: steps for name, steps in plain.items() if str(empty[name].type.content).startswith(("int", "uint"))
    }
    records = {name: integers | dict(_leaves(empty, (name,))) for name in empty.fields if name not in plain}
    for record, fields in ({"": plain} | records).items():
        yield RootTable(path, key, tree, fields, (name for name in fields if empty[fields[name]].ndim > 1), record)


def _leaves(array: Any, steps: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for name in array[steps].fields:
        yield from _leaves(array, (*steps, name))
    if not array[steps].fields:
        yield ".".join(steps[1:]), steps
