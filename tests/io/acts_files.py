"""Have ACTS write two small events in each of its formats: `python acts_files.py FOLDER`.

Volume 8 is digitised with a time and volume 13 without. The rest is not, so some crossings have no measurement.
"""

import json
import sys
from pathlib import Path

import acts
import acts.examples as examples
import acts.examples.json
from acts.examples import arrow, reconstruction, simulation

QUIET, UNIT = acts.logging.FATAL, acts.UnitConstants


def write_files(folder):
    widths = {8: {0: 0.01, 1: 0.01, 5: 10.0}, 13: {0: 0.02, 1: 0.3}}
    entries = [
        {
            "volume": volume,
            "value": {"smearing": [dict(index=i, mean=0, stddev=s, type="Gauss") for i, s in own.items()]},
        }
        for volume, own in widths.items()
    ]
    header = {"format-version": 0, "value-identifier": "digitization-configuration"}
    (smearing := folder / "smearing").write_text(
        json.dumps({"acts-geometry-hierarchy-map": header, "entries": entries})
    )
    detector = examples.GenericDetector()
    geometry, field = detector.trackingGeometry(), acts.ConstantBField(acts.Vector3(0, 0, 2 * UNIT.T))
    random, csv = examples.RandomNumbers(seed=1), folder / "csv"
    sequence = examples.Sequencer(events=2, numThreads=1, trackFpes=False, logLevel=QUIET, outputDir=str(folder))
    simulation.addParticleGun(
        sequence,
        simulation.MomentumConfig(2 * UNIT.GeV, 5 * UNIT.GeV, transverse=True),
        simulation.EtaConfig(-1.0, 1.0),
        particleConfig=simulation.ParticleConfig(5, acts.PdgParticle.eMuon, randomizeCharge=True),
        vtxGen=examples.FixedVertexGenerator(acts.Vector4(0, 0, 10, 2 * UNIT.ns)),
        rnd=random,
    )
    simulation.addFatras(sequence, geometry, field, rnd=random, outputDirCsv=csv)
    simulation.addDigitization(sequence, geometry, field, digiConfigFile=smearing, rnd=random, outputDirCsv=csv)
    simulation.addDigiParticleSelection(sequence, simulation.ParticleSelectorConfig())
    smeared = reconstruction.SeedingAlgorithm.TruthSmeared
    reconstruction.addSeeding(sequence, geometry, field, seedingAlgorithm=smeared, rnd=random)
    reconstruction.addKalmanTracks(sequence, geometry, field)
    links = {"inputMeasurementSimHitsMap": "measurement_simhits_map"}
    particles, tracks = {"inputParticles": "particles_simulated"}, {"inputTracks": "tracks"}
    for writer in (
        examples.CsvTrackingGeometryWriter(level=QUIET, trackingGeometry=geometry, outputDir=str(csv)),
        examples.CsvMeasurementWriter(level=QUIET, inputMeasurements="measurements", outputDir=str(folder), **links),
        examples.CsvTrackParameterWriter(level=QUIET, outputDir=str(csv), outputStem="track_parameters_ckf", **tracks),
        examples.CsvTrackWriter(
            level=QUIET,
            inputMeasurementParticlesMap="measurement_particles_map",
            outputDir=str(csv),
            fileName="tracks_ckf.csv",
            nMeasurementsMin=3,
            **tracks,
        ),
    ):
        sequence.addWriter(writer)
    for converter in (
        arrow.ArrowParticleOutputConverter(level=QUIET, outputTable="particles_table", **particles),
        arrow.ArrowTrackOutputConverter(level=QUIET, outputTable="tracks_table", **tracks, **particles, **links),
        arrow.ArrowSimHitOutputConverter(
            level=QUIET,
            inputSimHits="simhits",
            inputClusters="clusters",
            inputSimHitMeasurementsMap="simhit_measurements_map",
            outputTable="simhits_table",
            **particles,
        ),
    ):
        sequence.addAlgorithm(converter)
    schemas = dict(particles=acts.arrow.particleSchema, simhits=acts.arrow.simHitSchema, tracks=acts.arrow.trackSchema)
    sequence.addWriter(
        arrow.ParquetWriter(
            level=QUIET,
            outputDir=str(folder / "parquet"),
            collections={f"{name}_table": name for name in schemas},
            expectedSchemas={f"{name}_table": schema() for name, schema in schemas.items()},
        )
    )
    sequence.run()


if __name__ == "__main__":
    write_files(Path(sys.argv[1]))
