"""Named columns, whatever holds them, and the numbers in them."""

import errno
import platform
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType

import pyarrow as pa

from hitsieve.support.errors import InputError

Arrays = dict[str, pa.Array]
BATCH_ROWS = 32_768  # a few megabytes, which is all that a stream holds beyond its current event

_NO_VALUE = r"(?i)^(|-|nan|n/?a|#n/a|<na>|null|none)$"
_MEASURED = (pa.float64(),)
_COPY_AGAIN = "if it is damaged or cut short, copy it again"


class Table(ABC):
    """Opening reads the header alone and keeps no file open, so a table can be sent to a worker."""

    origin: str
    names: list[str]
    lists: frozenset[str] = frozenset()  # the columns that hold a list in each row
    required: frozenset[str] = frozenset()  # the columns whose type forbids an empty cell
    rows: int | None = None  # where the header tells
    metadata: Mapping[bytes, bytes] = MappingProxyType({})

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        """Yield these columns in batches of rows: at least one batch, though it may be empty."""

    def read(self, names: Sequence[str]) -> Arrays:
        """Return these columns whole."""
        return joined(list(self.batches(names)))

    def constant(self, name: str) -> int | None:
        """Return the integer that fills a column, if the header proves that one does."""
        return None


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}


def arrays_of(table: pa.Table | pa.RecordBatch) -> Arrays:
    return {name: unchunked(column) for name, column in zip(table.schema.names, table.columns, strict=True)}


def unchunked(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def numeric(name: str, array: pa.Array, kinds: Sequence[pa.DataType] = _MEASURED) -> pa.Array:
    """Return numbers as they are, and text as the first of `kinds` that holds all of it."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return array
    try:
        return array.cast(kinds[0])
    except pa.ArrowNotImplementedError:
        raise InputError(f"column '{name}' holds {array.type}: it needs one number in each row") from None
    except pa.ArrowInvalid:
        return _typed_by_hand(name, array.cast(pa.string()), kinds)


def _typed_by_hand(name: str, text: pa.Array, kinds: Sequence[pa.DataType]) -> pa.Array:
    """Read cells with spaces, decimal commas, signs, `2.0` for 2, or a word for "no value"."""
    import pyarrow.compute as pc

    cells = pc.replace_substring(pc.utf8_trim_whitespace(text), ",", ".")
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.replace_substring_regex(cells, r"^\+?(-?\d+)(\.0*)?$", r"\1")
    cells = pc.if_else(pc.match_substring_regex(cells, _NO_VALUE), None, cells)
    for kind in kinds:
        try:
            return cells.cast(kind)
        except pa.ArrowInvalid:
            continue
    row = pc.index(pc.match_substring_regex(cells, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"), False).as_py()
    raise InputError(f"column '{name}' holds {text[row].as_py()[:40]!r} in row {row} (from 0): it needs a plain number")


class FileError(InputError):
    """An InputError that already says where."""


@contextmanager
def reading(origin: object, *library_errors: type[Exception], remedy: str = _COPY_AGAIN) -> Iterator[None]:
    """Turn what goes wrong in the block into an error that names the file."""
    damage: tuple[type[Exception], ...] = (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException)
    damage += library_errors
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{origin}: {error}") from error
    except damage as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise  # no fault of the file's
        if isinstance(error, FileNotFoundError | PermissionError):
            raise FileError(f"{origin}: cannot be opened on {platform.node()}: {error}") from error
        cause = " ".join(str(error).split("\n\n")[0].split())[:200] or type(error).__name__
        raise FileError(f"{origin}: cannot be read ({cause}): {remedy}") from error
