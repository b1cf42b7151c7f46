"""All that is asked of numba-cuda and the driver, on a GPU or in the simulator (NUMBA_ENABLE_CUDASIM=1).

base       what a device does for the host; `gpu` and `simulated` are the two that there are
teams      what a kernel's threads do together
compiler   compiles a step, and the CPU's jitted functions that it calls, for a GPU
"""

# mypy: disable-error-code="attr-defined"
# Type checkers see the `numba.cuda` that comes with Numba, which numba-cuda replaces when it is imported.

import threading

import numba.cuda

from hitsieve.hough.backends.cuda.runtime.base import Device
from hitsieve.hough.backends.cuda.runtime.teams import SIMULATED

_opening = threading.Lock()
_opened: list[Device] = []


def is_available() -> bool:
    """Return whether there is a GPU whose driver can run what the CUDA 13 compiler makes."""
    if SIMULATED or _opened:
        return True
    return numba.cuda.is_available() and numba.cuda.cudadrv.driver.driver.get_version() >= (13, 0)


def device() -> Device:
    """Return this process's device."""
    with _opening:
        if not _opened:
            if SIMULATED:
                from hitsieve.hough.backends.cuda.runtime.simulated import Simulator

                _opened.append(Simulator())
            else:
                from hitsieve.hough.backends.cuda.runtime.gpu import Gpu

                _opened.append(Gpu())
        return _opened[0]
