"""ACTS's quickest settings for its generic detector, as passes that each see the hits that earlier ones left.

For prompt tracks, graph seeding (GBTS) is quicker than tuned triplets at the same efficiency. It holds to pile-up 400.
For the whole event four passes of triplets follow it, down to 0.12 GeV and out to a d0 of 60 mm.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import acts
import numpy as np
from acts import UnitConstants, examples

QUIET = acts.logging.FATAL  # every seed that leads nowhere would be an error
FIELD = 2 * UnitConstants.T

Layer = tuple[int, int]  # volume and layer
WriteJson = Callable[[str, object], Path]

_DISKS = 600, 700, 820, 960, 1100, 1300, 1500  # |z| of the pixel disks, which reach from r = 30 to 176
_CYLINDERS = {(8, 2): (32, 490), (8, 4): (72, 490), (8, 6): (116, 490), (8, 8): (172, 490), (13, 2): (260, 1080)}
_DISK_AT = {(9, 2 + 2 * n): z for n, z in enumerate(_DISKS)} | {(7, 14 - 2 * n): -z for n, z in enumerate(_DISKS)}
PIXEL_LAYERS = tuple(sorted(layer for layer in [*_CYLINDERS, *_DISK_AT] if layer[0] < 10))
STRIP_LAYERS = tuple((volume, n) for volume, last in {12: 12, 13: 8, 14: 12}.items() for n in range(2, last + 1, 2))

CONFIRMATION = acts.SeedConfirmationRangeConfig(
    zMinSeedConf=-500,
    zMaxSeedConf=500,
    rMaxSeedConf=0,
    nTopForSmallR=1,
    nTopForLargeR=1,
    seedConfMinBottomRadius=60,
    seedConfMaxZOrigin=150,
    minImpactSeedConf=1,
)


@dataclass(frozen=True)
class Cuts:
    """On a fitted track."""

    pt: float = 0.1
    eta: float = 4.1
    d0: float = 10
    hits: int = 5
    holes: int = 2
    outliers: int = 2
    shared: int = 2


@dataclass(frozen=True)
class Pass:
    seed_pt: float
    cuts: Cuts
    triplets: Mapping[str, Any] | None = None  # options of that seeder; without them, the graph seeds
    layers: tuple[Layer, ...] = PIXEL_LAYERS
    z0: float = 200
    z0_error: float = 1


def _gaps(least: float, most: float) -> dict[str, float]:
    """Return limits on the difference in radius between a triplet's hits."""
    return {f"deltaR{end}{side}": at for end, at in (("Min", least), ("Max", most)) for side in ("", "Top", "Bottom")}


_TRIPLETS = _gaps(10, 150) | {
    "rMax": 200, "rMinMiddle": 40, "rMaxMiddle": 150, "zMin": -2000, "zMax": 2000, "interactionPointCut": True,
    "sigmaScattering": 3, "radLengthPerSeed": 0.05, "maxSeedsPerSpM": 1, "seedConfirmation": True,
    "centralSeedConfirmationRange": CONFIRMATION, "forwardSeedConfirmationRange": CONFIRMATION,
}  # fmt: skip
_LOOSE = {"sigmaScattering": 5, "seedConfirmation": False}
_SOFTEST = _LOOSE | {
    "impactMax": 5, "maxSeedsPerSpM": 2, "rMinMiddle": 30, "rMaxMiddle": 170, "deltaRMinTop": 5, "deltaRMinBottom": 5,
}  # fmt: skip
_DISPLACED = _LOOSE | _gaps(10, 200) | {
    "impactMax": 60, "interactionPointCut": False, "rMax": 700, "rMinMiddle": 60, "rMaxMiddle": 560, "zMin": -3000,
    "zMax": 3000,
}  # fmt: skip
_GRAPH_LAYERS = (*_CYLINDERS, *_DISK_AT)  # near |eta| = 1.8 a track has three pixel hits, so the first strips help
PEERS = {
    "prompt": [Pass(0.9, Cuts(pt=0.9, eta=3.05, d0=4, hits=7, shared=3), layers=_GRAPH_LAYERS)],
    "whole": [
        Pass(0.5, Cuts(hits=7, shared=3), layers=_GRAPH_LAYERS),
        Pass(0.3, Cuts(hits=6), {"impactMax": 1}),
        Pass(0.14, Cuts(), {"impactMax": 2}),
        Pass(0.12, Cuts(hits=4, holes=1, outliers=1, shared=1), _SOFTEST),
        Pass(0.22, Cuts(d0=200, holes=4, shared=1), _DISPLACED, PIXEL_LAYERS + STRIP_LAYERS, z0=600, z0_error=2),
    ],
}


def _graph_id(layer: Layer) -> int:
    """The seeder reads a layer's place from its id: it starts with 8 for a cylinder, and 7 or 9 for a disk."""
    if layer in _CYLINDERS:
        return 80_000 + 1_000 * list(_CYLINDERS).index(layer)
    return 10_000 * layer[0] + _DISKS.index(abs(_DISK_AT[layer]))


def _crossed(z0: float, slope: float) -> list[Layer]:
    """Return the graph's layers on a straight line from the beam, in order."""
    radii = {layer: r for layer, (r, half_length) in _CYLINDERS.items() if abs(z0 + slope * r) < half_length}
    radii |= {layer: r for layer, z in _DISK_AT.items() if 30 < (r := (z - z0) / slope) < 176}
    return sorted(radii, key=radii.__getitem__)


def _graph_files(max_eta: float, write: WriteJson) -> dict[str, str]:
    """Two layers are connected if some track crosses them with at most one between."""
    lines = product(np.linspace(-150, 150, 13), np.sinh(np.linspace(-max_eta, max_eta, 400)))
    paths = {tuple(map(_graph_id, _crossed(*line))) for line in lines}
    links = {link for path in paths for steps in (path, path[::2], path[1::2]) for link in pairwise(steps)}
    layers = [
        {
            "id": _graph_id(layer),
            "technology": "pixel",
            "type": "barrel" if layer in _CYLINDERS else "endcap",
            "surfaces": [dict(zip(("volume", "layer"), layer, strict=True))],
        }
        for layer in _GRAPH_LAYERS
    ]
    connections = [{"inner": inner, "outer": outer} for inner, outer in sorted(links)]
    return {
        "layerMappingFile": str(write("graph-layers", {"layers": layers})),
        "connectorInputFile": str(write("graph-links", {"connections": connections})),
        "lutInputFile": "",
    }


def _seeder(own: Pass, name: str, geometry: Any, write: WriteJson) -> examples.IAlgorithm:
    shared = {"level": QUIET, "inputSpacePoints": f"{name}-points", "outputSeeds": f"{name}-seeds", "bFieldInZ": FIELD}
    shared |= {"collisionRegionMin": -own.z0, "collisionRegionMax": own.z0}
    if own.triplets is not None:
        reach = {"minPt": own.seed_pt, "cotThetaMax": math.sinh(own.cuts.eta - 0.05)}
        return examples.GridTripletSeedingAlgorithm(**shared, **reach, **{**_TRIPLETS, **own.triplets})
    return examples.GraphBasedSeedingAlgorithm(
        trackingGeometry=geometry,
        inputClusters="clusters",
        graphConfig=examples.GbtsGraphBuilderConfig(minPt=own.seed_pt),
        seedFinderConfig=examples.GraphBasedSeedingConfig(),
        **shared,
        **_graph_files(own.cuts.eta, write),
    )


def algorithms_of(own: Pass, name: str, hits: str, world: tuple, write: WriteJson) -> Iterator[examples.IAlgorithm]:
    """Yield the steps from the measurements `hits` to the tracks `name`, by way of the seeds `NAME-seeds`."""
    (geometry, magnet), cuts, choices = world, own.cuts, examples.SeedSpacePointSelection
    placed, follower = {"level": QUIET, "trackingGeometry": geometry}, examples.TrackFindingAlgorithm
    yield examples.SpacePointMaker(
        inputMeasurements=hits,
        outputSpacePoints=f"{name}-points",
        geometrySelection=[acts.GeometryIdentifier(volume=volume, layer=layer) for volume, layer in own.layers],
        **placed,
    )
    yield _seeder(own, name, geometry, write)
    yield examples.TrackParamsEstimationAlgorithm(
        inputSeeds=f"{name}-seeds",
        outputSeeds=f"{name}-estimated",
        outputTrackParameters=f"{name}-parameters",
        spacePointSelection=choices.SpreadTriplet if own.triplets is None else choices.FirstThree,
        magneticField=magnet,
        **seed_uncertainties(own.z0_error),
        **placed,
    )
    yield follower(
        inputMeasurements=hits,
        inputSeeds=f"{name}-estimated",
        inputInitialTrackParameters=f"{name}-parameters",
        outputTracks=f"{name}-candidates",
        findTracks=follower.makeTrackFinderFunction(*world, QUIET),
        findTracksBrem=follower.makeBremTrackFinderFunction(*world, QUIET),
        measurementSelectorCfg=acts.MeasurementSelector.Config([(acts.GeometryIdentifier(), ([], [15], [25], [1]))]),
        trackSelectorCfg=acts.TrackSelector.Config(
            minMeasurements=cuts.hits,
            maxHoles=cuts.holes,
            maxOutliers=cuts.outliers,
            ptMin=cuts.pt,
            absEtaMax=cuts.eta,
            loc0Min=-cuts.d0,
            loc0Max=cuts.d0,
        ),
        seedDeduplication=True,
        stayOnSeed=True,
        recordMaterialStates=False,
        magneticField=magnet,
        **placed,
    )
    yield examples.GreedyAmbiguityResolutionAlgorithm(
        level=QUIET,
        inputTracks=f"{name}-candidates",
        outputTracks=name,
        nMeasurementsMin=cuts.hits,
        maximumSharedHits=cuts.shared,
        maximumIterations=10**6,
    )


def seed_uncertainties(z0: float = 1) -> dict[str, Any]:
    return {
        "initialSigmas": [1, z0, UnitConstants.degree, UnitConstants.degree, 0, UnitConstants.ns],
        "initialSigmaQoverPt": 0.1,
        "initialSigmaPtRel": 0.1,
        "initialVarInflation": [1.0] * 6,
    }
