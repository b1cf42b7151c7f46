"""A model's alignment as a table."""

import numpy as np
import pyarrow as pa

from hitsieve.data.tracks import FORMAT_KEY
from hitsieve.fitting.model import WHOLE_SURFACE
from hitsieve.hough.model.contents import ModelContents
from hitsieve.hough.model.placement import DEAD, IN_USE, NOISY, Alignment, original_volume
from hitsieve.support.errors import InputError

CONSTANTS_VERSION = 1
_STATES = {IN_USE: "in use", DEAD: "dead", NOISY: "noisy"}


def constants_table(model: ModelContents) -> pa.Table:
    if model.fit is None:
        raise InputError("this model has no final fit, and so no alignment: its tracks are not paths in space")
    (volume, layer, module), moves = model.fit.modules.ids.T, model.placement.alignment
    moves = moves if len(moves.shift) else Alignment.nominal(len(module))
    columns = {"volume_id": original_volume(volume), "layer_id": layer}
    columns["module_id"] = np.where(module == WHOLE_SURFACE, -1, module)
    for name, values in {"centre": model.fit.modules.centre, "shift": moves.shift, "rotation": moves.rotation}.items():
        columns |= {f"{name}_{axis}": values[:, model.placement.axes.index(axis)] for axis in "xyz"}
    states = [_STATES[state] for state in moves.state.tolist()]
    return pa.table(columns | {"clock": moves.clock, "state": states}, metadata={FORMAT_KEY: str(CONSTANTS_VERSION)})
