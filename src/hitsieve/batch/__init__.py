"""Work over many events: in threads or on a Dask cluster, streaming, and able to resume."""

from hitsieve.batch.mapping import ordered_map
from hitsieve.batch.run import BadEventsError, Summary, find_in_memory, find_to_file

__all__ = ["BadEventsError", "Summary", "find_in_memory", "find_to_file", "ordered_map"]
