"""Find and fit charged-particle tracks in detector hits.

Each command is a function of the same name:

    simulate    a detector description -> training samples and events
    train       simulated tracks -> a Model
    tune        a Model and labelled events -> a better Model
    calibrate   a Model and recorded events -> a Model of the real detector
    find        hits and a Model -> Tracks
    vertex      Tracks -> primary Vertices
    explain     why `find` lost a particle
    evaluate    Tracks and truth -> efficiency, fakes, resolutions
    cover       hits -> supertracking patches
    trigger     hits -> stiff Tracks, with no training
    show        pictures of events, covers and the cell array
    hardware    a Model -> Verilog
    demo        all of the main chain on one event

`extrapolate` carries tracks to a surface, and `decays` fits pairs of them. `read` and `write` move events and tracks
from and to files. Units are mm, ns, GeV, tesla and radians. Every mistake in the input raises `InputError`.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_FUNCTIONS = [
    "calibrate", "cover", "decays", "demo", "evaluate", "explain", "extrapolate", "find", "hardware", "read", "show",
    "simulate", "train", "trigger", "tune", "vertex", "write",
]  # fmt: skip
_HOMES = {name: f"hitsieve.api.{name}" for name in _FUNCTIONS} | {
    "Event": "hitsieve.data",
    "Hits": "hitsieve.data",
    "Labels": "hitsieve.data",
    "Particles": "hitsieve.data",
    "Tracks": "hitsieve.data",
    "Vertices": "hitsieve.data.vertices",
    "Model": "hitsieve.hough.model",
    "InputError": "hitsieve.support.errors",
    "MismatchError": "hitsieve.api.watched",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command starts without NumPy or Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module 'hitsieve' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
