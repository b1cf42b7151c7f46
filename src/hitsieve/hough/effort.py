"""A limit on the work that one event may take.

Work is counted, not timed, so that an event is refused on every machine or on none. A unit is about a nanosecond of a
server's core, and the costs below were measured on events of many shapes.
"""

from hitsieve.support.errors import InputError

BUDGET, LONGEST_LIST = range(2)  # a thread's `usage`: the effort that it has left, and the most hits in a window
FIRED_CELL, PAIR, SEED_TEST = 15, 5, 120
WINDOW, BAND, HIT_PASSED, HIT_IN_WINDOW = 40, 6, 1, 12
FILTER_START, FILTER_STEP = 400, 200  # and a unit for every few products that they sum:
PRODUCTS_PER_UNIT = 6
COMPARISON = 4  # of a hit with a cell, in an array with no symmetry
_LEAST = 4_000_000_000  # 150 times what an event at pile-up 200 takes
_PER_HIT = 4_000  # of the events that a model's bins were chosen for


def effort_allowed(usual_hits: float) -> int:
    """Return the limit for all of an event's passes together."""
    return max(_LEAST, int(_PER_HIT * usual_hits))


class TooDenseError(InputError):
    def __str__(self) -> str:
        remedy = "remove repeated hits, or train with --hits set to the size of your events"
        return f"the hits are too dense for this model's cells, and would take too long: {remedy}"
