"""The rule for outputs, given a command's arguments."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hitsieve.io.naming import with_companions
from hitsieve.support.files import PathLike
from hitsieve.support.kinds import Kind
from hitsieve.support.outputs import require_replaceable


def require_outputs(
    outputs: Iterable[tuple[Kind, PathLike | None]], items: list[Any], *other_inputs: Any, overwrite: bool
) -> None:
    """Apply `require_replaceable`. The inputs are the files of `items`, from `items_of`, and any other paths."""

    def inputs() -> Iterator[Path]:
        yield from with_companions(item for item in items if isinstance(item, Path))
        yield from (Path(given) for given in other_inputs if isinstance(given, str | os.PathLike))

    require_replaceable(outputs, inputs(), overwrite=overwrite)
