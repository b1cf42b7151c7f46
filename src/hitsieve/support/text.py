"""The one reader of CSV. `csv.Sniffer` finds the separator, and Arrow splits the lines into cells.

Cells stay text until it is known whether they are ids or measurements.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from isal import igzip, isal_zlib

from hitsieve.support.errors import InputError
from hitsieve.support.table import Arrays, Table, reading, unchunked

_HEADER_WITHIN = 100  # lines
_SNIFFED = 1000  # characters of the header; the sniffer's time can grow as their square
_BLOCK = 1 << 20  # characters that are read at once
_SEPARATORS = ",;\t|"
_WORDS = re.compile(f'[^{_SEPARATORS}"\n]+')
_UNSPLIT_HEADER = re.compile(r"\bx\W+y\b", re.IGNORECASE)
_FAILED_FORMULA = r"^#(N/A|[A-Z/0]+[!?])$"  # as a spreadsheet saves it: a bad cell, and no comment
_ERRORS: tuple[Any, ...] = csv.Error, isal_zlib.error
_REMEDY = "save it as CSV in UTF-8 or, if it is damaged, copy it again"


def _opened(path: Path) -> IO[str]:
    return (igzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


def _line(file: IO[str]) -> str:
    if len(line := file.readline(_BLOCK)) == _BLOCK:
        raise InputError(f"a line has over {_BLOCK:,} characters, which is the limit: {_REMEDY}")
    return line


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator), [])


@lru_cache
def _separator(header: str) -> str:
    """The header alone is sniffed: rows may be ragged, or full of decimal commas."""
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_SEPARATORS, key=header.count, reverse=True)
    return sniffer.sniff(header, _SEPARATORS).delimiter if set(header) & set(_SEPARATORS) else ","


def _holds_data(cells: list[str]) -> bool:
    return any(map(str.strip, cells)) and not cells[0].startswith("#")


class TextTable(Table):
    """The header is the line with the most known names. Lines above it, empty and `#` lines are left out."""

    def __init__(self, path: Path, is_known: Callable[[str], bool]) -> None:
        self.path, self.origin = path.absolute(), str(path)
        with reading(path, *_ERRORS, remedy=_REMEDY):
            with _opened(self.path) as file:
                lines = list(islice(iter(partial(_line, file), ""), _HEADER_WITHIN + 1))
            top = enumerate(lines[:_HEADER_WITHIN])
            known = {number: sum(map(is_known, _WORDS.findall(line))) for number, line in top if line.strip()}
            if not known:
                raise InputError("the file is empty: it needs at least a header")
            header = max(known, key=known.__getitem__)
            if not known[header] and (unsplit := [line for line in lines if _UNSPLIT_HEADER.search(line)]):
                raise InputError(f"cannot tell the separator in {unsplit[0][:80]!r}: use commas, and decimal points")
            self._skipped, self._separator = header + 1, _separator(lines[header][:_SNIFFED])
            self.names = [cell.strip("# ") for cell in _split(lines[header], self._separator)]
            self._named = max((place for place, name in enumerate(self.names, 1) if name), default=1)
            rows = (_split(line, self._separator) for line in lines[header + 1 :])
            self._width = max(len(next(filter(_holds_data, rows), [])), self._named)
            self._quoted = {line.count('"') % 2 for line in lines[header:] if '"' in line} == {0}

    def _cells(self, text: str) -> pa.Table:
        """Return a row for each line, at the table's width. A last column holds whatever lies beyond that."""
        names, places, ragged = [str(place) for place in range(self._width + 1)], list[int](), list[dict]()

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            cells = _split(row.text, self._separator)
            cells[self._width :] = ["".join(cells[self._width :])]
            places.append(row.number - 1 - len(places))
            ragged.append({name: cell for name, cell in zip(names, cells, strict=False) if cell})
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(data := text.encode() or b"\n"),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names[:-1]),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                quote_char=self._quoted and '"',
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        table = table.append_column(names[-1], pa.nulls(len(table), pa.string()))
        if self._quoted and len(table) + len(ragged) < text.count("\n") + (text[-1:] not in "\n"):
            raise InputError("a quotation mark is not closed on its line: close or remove it")
        if not ragged:
            return table
        order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(ragged)))
        return pa.concat_tables([table, pa.Table.from_pylist(ragged, table.schema)]).take(order)

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        rows = 0
        with reading(self.origin, *_ERRORS, remedy=_REMEDY), _opened(self.path) as file:
            for _ in range(self._skipped):
                _line(file)
            blocks = iter(lambda: file.read(_BLOCK) + _line(file), "")
            for text in chain([next(blocks, "")], blocks):
                columns = _data_rows([unchunked(column) for column in self._cells(text).columns])
                _require_no_surplus(pc.coalesce(*columns[self._named :]), rows)
                if text[-1:] in set("0123456789.-") and len(columns[0]) and not columns[self._named - 1][-1].is_valid:
                    raise InputError("the last row is cut short: copy the file again")
                rows += len(columns[0])
                yield {name: columns[self.names.index(name)] for name in names}


def _data_rows(columns: list[pa.Array]) -> list[pa.Array]:
    first = columns[0]
    if not first.null_count and (not len(first) or pc.min(first).as_py() >= "$"):  # which follows the space and `#`
        return columns
    first = first.fill_null("")
    filled = pc.or_(pc.not_equal(pc.utf8_trim_whitespace(first), ""), pc.coalesce(*columns[1:]).is_valid())
    kept = pc.and_not(filled, pc.and_not(pc.starts_with(first, "#"), pc.match_substring_regex(first, _FAILED_FORMULA)))
    return [column.filter(kept) for column in columns]


def _require_no_surplus(surplus: pa.Array, first_row: int) -> None:
    if surplus.null_count == len(surplus):
        return
    row = pc.index(pc.match_substring_regex(surplus, r"^\s*[-+]?\d"), True).as_py()
    if row >= 0:
        raise InputError(
            f"row {first_row + row} (from 0) has more numbers than the header has names: name every column, and "
            "separate numbers that have a decimal comma with semicolons"
        )
