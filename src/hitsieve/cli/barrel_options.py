"""Options that `cover` and `trigger` share."""

from typing import Annotated

import typer

Size = Annotated[int, typer.Option("--size", metavar="N", help="Hits of each layer in a patch.")]
Field = Annotated[
    float | None, typer.Option("--field", metavar="TESLA", help="Along z, with its sign. Default: as the file records.")
]
Beam = Annotated[
    tuple[float, float] | None,
    typer.Option("--beam", metavar="X Y", help="In mm. Default: where each event's tracks come from."),
]
EveryLayer = Annotated[bool, typer.Option("--every-layer", help="Tracks need a hit on every layer, not all but one.")]
MinPt = Annotated[float, typer.Option("--min-pt", metavar="GEV", help="The pT threshold.")]
Wedges = Annotated[int, typer.Option("--wedges", metavar="N", help="Slices in phi.")]
MaxZ0 = Annotated[float, typer.Option("--max-z0", metavar="MM", help="Half the length of the luminous region.")]
Resolution = Annotated[float, typer.Option("--resolution", metavar="MM", help="Of a hit, along r phi and z.")]
Material = Annotated[float, typer.Option("--material", metavar="X0", help="Radiation lengths of a layer.")]
MARGIN_HELP = "Widen wedges and lines by so many standard deviations of scattering and resolution."
