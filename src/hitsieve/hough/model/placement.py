"""What is done to an event's hits before anything else looks at them."""

from typing import NamedTuple

import numpy as np

PART_STEP = 1 << 48  # a part of a layer gets a volume_id of its own, by adding a multiple of this
IN_USE, DEAD, NOISY = range(3)  # a module's state


class Parts(NamedTuple):
    """Separate surfaces that share a (volume_id, layer_id)."""

    keys: np.ndarray  # [part, (volume_id, layer_id, the volume_id that it gets)]
    boxes: np.ndarray  # [part, (r, z), (low, high)]


class Alignment(NamedTuple):
    """What calibration found, with a row for each of the final fit's modules, or none."""

    shift: np.ndarray  # [module, (x, y, z)], added to its hits
    rotation: np.ndarray  # likewise, in rad about each axis through its centre
    clock: np.ndarray  # ns, added to its times
    state: np.ndarray

    @classmethod
    def nominal(cls, modules: int) -> "Alignment":
        return cls(np.zeros((modules, 3)), np.zeros((modules, 3)), np.zeros(modules), np.zeros(modules, np.int8))


class Placement(NamedTuple):
    beam_axis: int = 2  # the axes are renamed in turn, so that this one becomes z
    parts: Parts = Parts(np.zeros((0, 3), np.int64), np.zeros((0, 2, 2)))
    alignment: Alignment = Alignment.nominal(0)
    field_ratio: float = 1.0  # the field over the sample's, by which the finder's q/p is too large

    @property
    def axes(self) -> str:
        """The event's names for our x, y and z."""
        return "xyzxyz"[self.beam_axis + 1 : self.beam_axis + 4]


def original_volume(volume_id: np.ndarray) -> np.ndarray:
    """Undo the numbering of parts."""
    return np.where(volume_id >> 62 == 1, volume_id & PART_STEP - 1, volume_id)


def part_volume(volume_id: int, part: int) -> int:
    return 1 << 62 | part * PART_STEP | volume_id & PART_STEP - 1
