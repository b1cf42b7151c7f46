"""hitsieve demo"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hitsieve.cli.options import Overwrite


def demo(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR")] = Path("hitsieve-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Simulate a pile-up 200 event, train, find its tracks and draw them."""
    print("The first run compiles and trains for up to a minute; later ones take seconds.", file=sys.stderr)
    from hitsieve.api.demo import demo

    result = demo(output, overwrite=overwrite)
    rows = {
        "hits": f"{result['hits']:,}",
        "tracks found": f"{result['tracks']:,}",
        "time, one thread": f"{1000 * result['seconds']:.0f} ms",
        "efficiency above 1 GeV": f"{result['prompt']:.1%}",
        "fakes": f"{result['fakes']:.2%}",
        "duplicates": f"{result['duplicates']:.2%}",
    }
    for name, value in rows.items():
        print(f"{name:24}{value:>9}")
    print(f"The event and its tracks are in {output}, and drawn in {output / 'event.png'}")
