"""A finder whose runs can be watched and held up. As a script: toy_finder.py FOLDER OUTPUT LOG [OPTIONS AS JSON]."""

import ctypes
import json
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hitsieve import InputError, Tracks
from hitsieve.api.run import run_finder
from hitsieve.data import Found, FoundInBlock
from hitsieve.support.errors import UnfitMachineError


@dataclass
class ToyFinder:
    """Makes a track of every three hits. It notes each call in LOG, and waits at event N while LOG.hold-N exists.

    While LOG.stuck-N exists, event N is in a compiled call that never returns. LOG.unfit-P makes process P unfit.
    """

    log: Path
    fingerprint: str = "toy"

    def _note(self, *words):
        with self.log.open("a") as file:
            print(*words, file=file)

    def __setstate__(self, state):
        self.__dict__.update(state)
        self._note("arrived", os.getpid())

    def prepare(self, hits):
        self._note("prepared", hits.event_id)

    def __call__(self, hits, threads=1):
        if self.log.with_suffix(f".unfit-{os.getpid()}").exists():
            raise UnfitMachineError("it has no GPU")
        self._note("event", hits.event_id, os.getpid(), threads)
        if self.log.with_suffix(f".stuck-{hits.event_id}").exists():
            libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(256)
            for _ in range(2):  # as in a kernel, the GIL is released and no signal ends the call
                libc.pthread_mutex_lock(mutex)
        while self.log.with_suffix(f".hold-{hits.event_id}").exists():
            time.sleep(0.02)
        if (hits.layer_id == 99).any():
            raise InputError("it is from another detector")
        count = len(hits) // 3
        columns = {"chi2": hits.x[:count], "ndf": np.full(count, 3)}
        tracks = Tracks.of_event(hits.event_id, 3 * np.arange(count + 1), hits.hit_id[: 3 * count], columns)
        return Found(tracks, {"vote": 0.5}, {"ignored": len(hits) % 3})

    def notes(self, kind):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [tuple(map(int, line.split()[1:])) for line in lines if line.startswith(kind)]


class ToyBlockFinder(ToyFinder):
    """Notes each block by its first event and its length, and declines one with layer 98."""

    def find_block(self, block):
        self._note("block", block.event_ids[0], len(block))
        if (block.hits.layer_id == 98).any():
            return None
        if (block.hits.layer_id == 99).any():
            raise InputError("one is from another detector")
        sizes = np.diff(block.offsets)
        place, counts = np.arange(len(block.hits)) - block.offsets[block.event_of_hit], sizes // 3
        rows, first = place < 3 * counts[block.event_of_hit], place < counts[block.event_of_hit]
        columns = {"chi2": block.hits.x[first], "ndf": np.full(counts.sum(), 3)}
        tracks = Tracks.of_event(0, 3 * np.arange(counts.sum() + 1), block.hits.hit_id[rows], columns)
        return FoundInBlock(tracks, counts, {"vote": 0.5}, {"ignored": sizes % 3})


if __name__ == "__main__":
    from toy_finder import ToyFinder  # under the name by which workers import it

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits a deaf ear
    try:
        run_finder(ToyFinder(Path(sys.argv[3])), sys.argv[1], sys.argv[2], **json.loads(sys.argv[4]))
    except InputError as error:
        sys.exit(str(error))
