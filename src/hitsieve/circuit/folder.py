"""The output folder, which changes only once all of its files are ready."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hitsieve.circuit.image import IMAGE
from hitsieve.circuit.vectors import EXPECTED, INPUT
from hitsieve.circuit.verilog import BENCH, SOURCES
from hitsieve.support.files import written_together
from hitsieve.support.kinds import Kind, kinds_of

_BENCH_FILES = (BENCH, INPUT, EXPECTED)
_FILES = (*SOURCES, IMAGE, "datasheet.md", "report.md", "cells.csv", "layers.csv")


def file_names(*, with_bench: bool) -> tuple[str, ...]:
    return _FILES + _BENCH_FILES * with_bench


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a folder to write in. Its files then replace an earlier run's, whose test bench is set aside."""
    with TemporaryDirectory(prefix="hitsieve-") as temporary:
        yield (stage := Path(temporary))
        names = file_names(with_bench=(stage / BENCH).exists())
        stale = [
            folder / name for name in _BENCH_FILES if name not in names and Kind.CIRCUIT in kinds_of(folder / name)
        ]
        with written_together([folder / name for name in names], stale) as partials:
            for name, partial in zip(names, partials, strict=True):
                shutil.copyfile(stage / name, partial)
