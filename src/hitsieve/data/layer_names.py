"""Numbers for named layers and modules. A number depends on the name alone, so it is the same in every file."""

import re
import unicodedata
import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from hitsieve.data.columns import Ids, ids
from hitsieve.support.errors import InputError

NO_MODULE = -1
_NUMBER = re.compile(r"([+-]?\d{1,18})(?:[.,]0*)?")
_COUNTED = re.compile(r"(?:plane|layer|l)[\s_#-]?\s*(\d{1,18})")
_ENDING = re.compile(r"(.*?)(\d{0,4})$", re.DOTALL)
_NO_NAME = re.compile(r"[\W\d_]*(\de[+-]?\d+)?|#.*|nan|n/?a|<na>|null|none")


def layer_ids(column: str, values: ArrayLike, length: int | None = None) -> Ids:
    """Return numbers as they are, and a number for each name. Letter case and spacing do not matter."""
    array = np.asarray(values)
    if array.dtype.kind not in "UO" or array.ndim != 1:
        return ids(column, array, length)
    names, which = np.unique(array.astype(str), return_inverse=True)
    numbers = [_number(column, _folded(name)) for name in names.tolist()]
    first: dict[int, str] = {}
    for number, name in zip(numbers, names.tolist(), strict=True):
        if _word(first.setdefault(number, name)) != _word(name):
            raise InputError(f"column '{column}' has {first[number]!r} and {name!r}, both number {number}: rename one")
    return ids(column, np.array(numbers, np.int64)[which], length)


def module_ids(column: str, values: ArrayLike, length: int | None = None) -> Ids:
    """As `layer_ids`, but any cell will do: hits can be used without their module. An empty one is `NO_MODULE`."""
    array = np.asarray(values)
    if array.dtype.kind in "biu" or array.ndim != 1:
        return ids(column, array, length)
    names, which = np.unique(array.astype(str) if array.dtype.kind == "O" else array, return_inverse=True)
    return ids(column, np.array([_module_number(str(name)) for name in names.tolist()], np.int64)[which], length)


@lru_cache(1 << 16)
def _module_number(name: str) -> int:
    name = _folded(name)
    try:
        return _number("module_id", name)
    except InputError:
        return _checksum(name) if re.search(r"\d", name) else NO_MODULE


def _checksum(words: str) -> int:
    return (zlib.crc32(words.encode()) + 1) * 10_000


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _word(name: str) -> str:
    return re.sub(r"[\W\d_]", "", _folded(name))


def _number(column: str, name: str) -> int:
    """`Plane 3` is 3. Any other name is a checksum of its words, followed by its number as four digits."""
    if plain := _NUMBER.fullmatch(name) or _COUNTED.fullmatch(name):
        return int(plain[1])
    if _NO_NAME.fullmatch(name):
        raise InputError(f"column '{column}' holds {name[:40]!r}: it needs a whole number or a name in every row")
    words, number = _ENDING.findall(re.sub(r"(?<!\d)[\s_]+|[\s_]+(?!\d)", "", name))[0]
    return _checksum(words + "#" * bool(number)) + int(number or 0)
