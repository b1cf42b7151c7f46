"""Compiling in a second process, while the first training runs.

A training and the compiling of its kernels take about as long as each other. So a second process trains on a few toy
tracks, which takes it through the same kernels sooner. They meet only in the cache.
"""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen

import numpy as np

from hitsieve.compiled.dispatch import awaits_compiling
from hitsieve.data import Event, Hits, Labels, Particles
from hitsieve.data.units import GEV_PER_TESLA_MM
from hitsieve.hough.backends.cpu.chunks import find_candidates
from hitsieve.hough.training.options import TrainOptions
from hitsieve.self_check import train_checked
from hitsieve.support.files import abandon_partial_files
from hitsieve.support.threads import usable_cores

_TRACKS, _RADII, _FIELD, _RESOLUTION = 1_200, np.arange(1, 7) * 40.0, 2.0, 0.05  # mm and tesla


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Rehearse during the block, if the finder has yet to be compiled and there is a core to spare."""
    with ExitStack() as ending:
        if sys.executable and awaits_compiling(find_candidates) and usable_cores() > 1:
            line = [sys.executable, "-P", "-m", __name__]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            with suppress(OSError):
                ending.enter_context(Popen(line, env=environment, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL))
        yield


def _toy_sample() -> Event:
    """Return helices from the beam line, through six cylinders."""
    random = np.random.default_rng(0)
    phi, slope, z0, bend = random.uniform(-1, 1, (4, _TRACKS, 1)) * np.reshape([np.pi, 0.3, 20, 0.2], (4, 1, 1))
    curvature, pt = GEV_PER_TESLA_MM * _FIELD * bend, 1 / abs(bend)
    half_turn, (along, across) = np.arcsin(curvature * _RADII / 2), random.normal(0, _RESOLUTION, (2, _TRACKS, 6))
    place = _RADII * np.exp(1j * (phi - half_turn + across / _RADII))
    z = z0 + slope * 2 * half_turn / curvature + along
    particle, layer = np.indices(z.shape).reshape(2, -1) + 1
    hits = Hits(place.real.ravel(), place.imag.ravel(), z.ravel(), layer)
    truth = {"q": np.sign(bend), "px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * slope}
    truth |= {"vx": 0 * z0, "vy": 0 * z0, "vz": z0}
    particles = Particles(np.arange(1, _TRACKS + 1), {name: column.ravel() for name, column in truth.items()})
    return Event(hits, Labels(hits.hit_id, particle), particles)


def rehearse() -> None:
    train_checked([_toy_sample()], TrainOptions(hits=2_000, impact=0), force=True)


def _end_with_parent() -> None:
    """However that ends, its end of the pipe is closed."""
    os.read(sys.stdin.fileno(), 1)
    abandon_partial_files()
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()
    rehearse()
    os._exit(0)  # tidying up would take seconds
