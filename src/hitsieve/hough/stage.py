"""All that a pass knows before it sees an event, as kernels take it."""

from typing import NamedTuple

import numpy as np

from hitsieve.hough.cells import Cells
from hitsieve.hough.cuts import Cuts
from hitsieve.hough.fit import Fit
from hitsieve.hough.layers import Layers
from hitsieve.hough.sizes import SizeFit


class Stage(NamedTuple):
    layers: Layers
    fit: Fit
    cells: Cells
    cuts: Cuts
    sizes: SizeFit
    size_limits: np.ndarray
