"""The finished events of a run, kept beside its output until that is whole.

The file is a sequence of records: size, CRC-32, a line of JSON, raw arrays. The first says what is being run and each
further one is an event or a block of events. Nothing waits for the disk: a record that a crash tore fails its checksum
and is redone.
"""

import glob
import json
import math
import os
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from io import BufferedRandom
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from isal.isal_zlib import crc32

from hitsieve.batch.outcome import Outcome
from hitsieve.data import Tracks
from hitsieve.support.errors import InputError

_VERSION = 2
_FRAME = struct.Struct("<QI")


class Journal:
    def __init__(self, path: Path, file: BufferedRandom, identity: Mapping[str, str]) -> None:
        """Take up an earlier run's events, if it had the same `identity`."""
        self.path, self._file = path, file
        header = {"format": _VERSION, **identity}
        records = self._records(verify=True)
        first = next(records, None)
        earlier, self.events, end = header if first is None else _head(first)[0], 0, 0
        for record in records:
            self.events, end = self.events + _head(record)[0].get("events", 1), file.tell()
        changed = [name for name in header if header[name] != earlier.get(name)]
        if changed and self.events:
            raise InputError(
                f"an unfinished run with this output differs in its {' and '.join(changed)}: repeat that run to resume "
                f"it, choose another output, or delete {path} to start again"
            )
        file.truncate(end)
        if not self.events:
            self._write(header, [])

    def _records(self, verify: bool) -> Iterator[bytes]:
        remaining = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while remaining >= _FRAME.size:
            size, checksum = _FRAME.unpack(self._file.read(_FRAME.size))
            remaining -= _FRAME.size + size
            if remaining < 0 or not size:
                return
            record = self._file.read(size)
            if verify and crc32(record) != checksum:
                return
            yield record

    def _write(self, head: Mapping[str, Any], arrays: Sequence[np.ndarray]) -> None:
        pieces = [memoryview(json.dumps(head).encode() + b"\n"), *(array.ravel().data for array in arrays)]
        checksum = reduce(lambda checksum, piece: crc32(piece, checksum), pieces, 0)
        self._file.writelines([_FRAME.pack(sum(piece.nbytes for piece in pieces), checksum), *pieces])
        self._file.flush()

    def _append(self, outcome: Outcome) -> None:
        tracks, names, arrays = outcome.tracks, {}, []
        if tracks is not None:
            names = {"columns": list(tracks.columns), "hit_columns": list(tracks.hit_columns)}
            arrays = [tracks.event_id, tracks.track_id, tracks.offsets, tracks.hit_ids, *tracks.columns.values()]
            arrays += tracks.hit_columns.values()
        layout = [(array.dtype.str, array.shape) for array in arrays]
        self._write({"events": len(outcome), "stats": outcome.stats, **names, "layout": layout}, arrays)
        self.events += len(outcome)

    def keeping(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            self._append(outcome)
            yield outcome

    def __iter__(self) -> Iterator[Outcome]:
        for record in islice(self._records(verify=False), 1, None):
            (head, start), arrays = _head(record), []
            for kind, shape in head["layout"]:
                arrays.append(np.frombuffer(record, kind, math.prod(shape), start).reshape(shape))
                start += arrays[-1].nbytes
            if not arrays:
                yield Outcome(head["stats"])
                continue
            event_id, track_id, offsets, hit_ids, *values = arrays
            count = len(head["columns"])
            columns = dict(zip(head["columns"], values[:count], strict=True))
            hit_columns = dict(zip(head["hit_columns"], values[count:], strict=True))
            yield Outcome(head["stats"], Tracks(event_id, track_id, offsets, hit_ids, columns, hit_columns))


def _head(record: bytes) -> tuple[dict[str, Any], int]:
    end = record.index(b"\n")
    return json.loads(record[:end]), end + 1


@contextmanager
def journal_for(output: Path, identity: Mapping[str, str]) -> Iterator[Journal]:
    """Open an output's journal. It is deleted if the block ends well, or before it holds an event."""
    output.parent.mkdir(parents=True, exist_ok=True)
    path, lock_path = (output.with_name(f".{output.name}.{suffix}") for suffix in ("resume", "lock"))
    try:
        lock = FileLock(lock_path).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is writing {output}: wait for it, or choose another output") from None
    journal = None
    with lock:
        try:
            for abandoned in output.parent.glob(f".{glob.escape(output.name)}.*.partial"):
                abandoned.unlink()
            with path.open("a+b") as file:
                journal = Journal(path, file, identity)
                yield journal
            path.unlink()
        except OSError as error:
            raise InputError(f"{output} cannot be written ({error}): mend that and run again, to resume") from error
        finally:
            if journal is not None and not journal.events:
                path.unlink(missing_ok=True)
            if os.name == "posix":  # elsewhere an open file cannot be deleted
                lock_path.unlink(missing_ok=True)
