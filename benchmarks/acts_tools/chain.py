"""ACTS on one thread: Fatras in its generic detector at 2 T, then seeding, Kalman filter and ambiguity resolution.

`add_passes` is the peer. `add_reconstruction` is ACTS's usual sequence, which takes another seeder or its own triplets,
tuned for prompt tracks above 1 GeV. Lengths are in mm and momenta in GeV, which are ACTS's own units.
"""

import json
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import ClassVar

import acts
import acts.examples.json
import numpy as np
from acts import examples
from acts.examples import reconstruction, simulation

from acts_tools.passes import CONFIRMATION, FIELD, PEERS, QUIET, algorithms_of, seed_uncertainties
from hitsieve import Tracks

LEVEL = acts.logging.ERROR
PIXELS, SHORT_STRIPS, LONG_STRIPS = (7, 8, 9), (12, 13, 14), (16, 17, 18)
CELL_SIZES = {PIXELS: (0.05, 0.05), SHORT_STRIPS: (0.08, 1.2), LONG_STRIPS: (0.12, 10.8)}
SEEDING_LAYERS = [(7, layer + 6) for layer in (2, 4, 6, 8)] + [(v, layer) for v in (8, 9) for layer in (2, 4, 6, 8)]

# The algorithms whose time counts. Simulation, truth matching and writing do not.
STAGES = {
    "SpacePointMaker": "space points",
    "MeasurementFilterAlgorithm": "space points",
    "GraphBasedSeedingAlgorithm": "seeding",
    "GridTripletSeedingAlgorithm": "seeding",
    "HitsieveSeeding": "seeding",
    "TrackParamsEstimationAlgorithm": "seed parameters",
    "TrackFindingAlgorithm": "Kalman filter",
    "GreedyAmbiguityResolutionAlgorithm": "ambiguities",
}

TRIPLETS = reconstruction.SeedFinderConfigArg(
    minPt=0.95,
    impactMax=0.5,
    collisionRegion=(-200, 200),
    interactionPointCut=True,
    r=(None, 200),
    z=(-2000, 2000),
    rMinMiddle=40,
    rMaxMiddle=150,
    deltaR=(10, 150),
    sigmaScattering=2,
    radLengthPerSeed=0.05,
    maxSeedsPerSpM=1,
    seedConfirmation=True,
    centralSeedConfirmationRange=CONFIRMATION,
    forwardSeedConfirmationRange=CONFIRMATION,
)
GOOD_TRACKS = reconstruction.TrackSelectorConfig(
    nMeasurementsMin=7, maxHoles=2, maxOutliers=2, pt=(0.9, None), absEta=(None, 3.05), loc0=(-4, 4)
)
KALMAN_FILTER = reconstruction.CkfConfig(
    seedDeduplication=True, stayOnSeed=True, numMeasurementsCutOff=1, chi2CutOffMeasurement=15.0, chi2CutOffOutlier=25.0
)
AMBIGUITIES = reconstruction.AmbiguityResolutionConfig(nMeasurementsMin=7, maximumSharedHits=3, maximumIterations=10**6)


class _Call(examples.IAlgorithm):
    """Calls a function at its place in every event."""

    def __init__(self, function: Callable[[examples.AlgorithmContext], None]) -> None:
        examples.IAlgorithm.__init__(self, "Call", LEVEL)
        self.function = function

    def execute(self, context: examples.AlgorithmContext) -> examples.ProcessCode:
        self.function(context)
        return examples.ProcessCode.SUCCESS


class Chain(examples.Sequencer):
    """Simulates the particle files in `folder`. With one seed, every run sees the same hits."""

    SETTINGS: ClassVar = {"numThreads": 1, "trackFpes": False}

    def __init__(self, folder: Path, events: int, seed: int, scratch: Path, write_csv: bool = False) -> None:
        super().__init__(events=events, logLevel=LEVEL, outputDir=str(scratch), **self.SETTINGS)
        self.scratch, self.calls, self.writers = scratch, [], []
        self.seconds: Counter[str] = Counter()  # of CPU, by stage, over all events
        self.seeds, self.found = [], []
        self.detector = examples.GenericDetector(logLevel=LEVEL)
        self.world = self.detector.trackingGeometry(), acts.ConstantBField(acts.Vector3(0, 0, FIELD))
        source = {"inputDir": str(folder), "inputStem": "particles", "outputParticles": "particles_generated_selected"}
        self.addReader(examples.CsvParticleReader(level=LEVEL, **source))
        common = {"rnd": examples.RandomNumbers(seed=seed), "outputDirCsv": scratch if write_csv else None}
        simulation.addFatras(self, *self.world, pMin=0.1, **common)
        simulation.addDigitization(self, *self.world, digiConfigFile=self._json("smearing", _smearing()), **common)
        for writer in self.writers:
            super().addWriter(writer)

    def addWriter(self, writer: examples.IWriter) -> None:
        """Hold writers back until the hits are made: a step's random numbers depend on its place in the sequence."""
        self.writers.append(writer)

    def _json(self, name: str, content: object) -> Path:
        path = self.scratch / f"{name}.json"
        path.write_text(json.dumps(content))
        return path

    def _call(self, function: Callable[[examples.AlgorithmContext], None]) -> _Call:
        self.calls.append(_Call(function))  # ACTS would not keep it alive
        super().addAlgorithm(self.calls[-1])
        return self.calls[-1]

    def addAlgorithm(self, algorithm: examples.IAlgorithm) -> None:
        stage = STAGES.get(type(algorithm).__name__)
        if stage:
            self._call(lambda _: self.seconds.subtract({stage: process_time()}))
        super().addAlgorithm(algorithm)
        if stage:
            self._call(lambda _: self.seconds.update({stage: process_time()}))

    def add_reconstruction(self, custom_seeder: Callable[..., str] | None = None) -> None:
        """Reconstruct from ACTS's triplets, or from another seeder's, into `found`."""
        algorithms = reconstruction.SeedingAlgorithm
        simulation.addDigiParticleSelection(self, simulation.ParticleSelectorConfig(removeNeutral=True, pt=(1, None)))
        reconstruction.addSeeding(
            self,
            *self.world,
            geoSelectionConfigFile=self._json("layers", [{"volume": v, "layer": n} for v, n in SEEDING_LAYERS]),
            seedingAlgorithm=algorithms.PythonCallable if custom_seeder else algorithms.GridTriplet,
            customSeeder=custom_seeder,
            seedFinderConfigArg=TRIPLETS,
            seedFinderOptionsArg=reconstruction.SeedFinderOptionsArg(beamPos=(0.0, 0.0), bFieldInZ=FIELD),
            **seed_uncertainties(),
        )
        reconstruction.addCKFTracks(self, *self.world, GOOD_TRACKS, KALMAN_FILTER)
        reconstruction.addAmbiguityResolution(self, AMBIGUITIES)
        self._keep("seed-protoTracks", ["ambi_tracks"])

    def add_passes(self, peer: str) -> None:
        """Reconstruct with one of `PEERS`, into `found`. `seeds` gets those of its first pass."""
        names, hits = [f"pass-{number}" for number in range(len(PEERS[peer]))], "measurement_subset"
        for own, name in zip(PEERS[peer], names, strict=True):
            for algorithm in algorithms_of(own, name, hits, self.world, self._json):
                self.addAlgorithm(algorithm)
            if name != names[-1]:
                subsets = {"inputMeasurementSubset": hits, "outputMeasurementSubset": f"{name}-left"}
                self.addAlgorithm(examples.MeasurementFilterAlgorithm(level=QUIET, inputTracks=name, **subsets))
                hits = f"{name}-left"
        self.addAlgorithm(
            examples.SeedsToProtoTracks(level=QUIET, inputSeeds="pass-0-seeds", outputProtoTracks="listed")
        )
        self._keep("listed", names)

    def _keep(self, seeds: str, tracks: list[str]) -> None:
        collector = self._call(self._collect)
        self.read_seeds = examples.ReadDataHandle(collector, examples.ProtoTrackContainer, "seeds")
        self.read_tracks = [examples.ReadDataHandle(collector, examples.ConstTrackContainer, name) for name in tracks]
        for handle, name in zip([self.read_seeds, *self.read_tracks], [seeds, *tracks], strict=True):
            handle.initialize(name)

    def _collect(self, context: examples.AlgorithmContext) -> None:
        store, event_id = context.eventStore, context.eventNumber
        self.seeds.append(_as_tracks(event_id, [list(seed) for seed in self.read_seeds(store)]))
        self.found.append(
            _as_tracks(event_id, [_measurements(one) for read in self.read_tracks for one in read(store)])
        )


def _measurements(track: examples.ConstTrackProxy) -> list[int]:
    """Return a track's hits, outliers included, as ACTS's own track files list them."""
    states = (state for state in track.trackStatesReversed if state.hasUncalibratedSourceLink)
    return [examples.IndexSourceLink.fromSourceLink(state.uncalibratedSourceLink).index() for state in states]


def _as_tracks(event_id: int, hit_lists: list[list[int]]) -> Tracks:
    hit_ids = np.array([hit for hits in hit_lists for hit in hits], np.int64)
    return Tracks.of_event(event_id, np.cumsum([0, *map(len, hit_lists)]), hit_ids, {})


def _smearing() -> dict[str, object]:
    """Return Gaussian smearing as wide as a binary readout of each volume's cells."""

    def gaussian(axis: int, size: float) -> dict[str, object]:
        return {"type": "Gauss", "index": axis, "mean": 0.0, "stddev": size / math.sqrt(12)}

    return {
        "acts-geometry-hierarchy-map": {"value-identifier": "digitization-configuration", "format-version": 0},
        "entries": [
            {"volume": volume, "value": {"smearing": [gaussian(0, across), gaussian(1, along)]}}
            for volumes, (across, along) in CELL_SIZES.items()
            for volume in volumes
        ],
    }
