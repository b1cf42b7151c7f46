"""Run ACTS's Kalman filter on the seeds of its graph, of its tuned triplets and of hitsieve, and print all three.

A particle is seeded if all of a seed's hits are its own. Efficiencies are for `prompt` particles, and times are CPU
time on one thread. Seeding includes making the space points; the whole chain ends with ambiguity resolution.
"""

from pathlib import Path

import numpy as np
from acts_tools import common
from acts_tools.common import percent, print_table
from acts_tools.generators import Collisions
from acts_tools.workspace import reconstruct, simulated

import hitsieve
from hitsieve.api.read import as_tracks
from hitsieve.evaluation import match

HEADER = ["seeder", "seeds an event", "seeded", "impure seeds", "seeding, ms", "tracks: prompt", "fakes", "chain, ms"]


def seed_figures(path: Path, events: Path) -> list[str]:
    seeds, seeded, pure, counts = as_tracks(path), [], [], []
    for event in hitsieve.read(events):
        result = match(seeds, event)
        pure.append((result.tracks.purity == 1) & ~result.tracks.fake)
        prompt = result.particles.particle_id[result.truth.selected["prompt"]]
        seeded.append(np.isin(prompt, result.tracks.particle_id[pure[-1]]))
        counts.append(len(result.fitted))
    return [f"{np.mean(counts):,.0f}", percent(np.concatenate(seeded).mean()), percent(1 - np.concatenate(pure).mean())]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--pileup", type=common.positive, default=200, help="(200)")
    arguments = parser.parse_args()
    model = common.trained_model(arguments)
    collisions = Collisions(arguments.events, arguments.pileup, arguments.seed)
    events, rows = simulated(collisions, arguments.work), []
    for name, seeder in {"graph": "prompt", "triplets": "triplets", "hitsieve": model}.items():
        run = reconstruct(collisions, arguments.work, arguments.work / "seeding" / f"{name}.parquet", seeder)
        tracks = hitsieve.evaluate(run.tracks, events)
        seeding, chain = run.seconds["space points"] + run.seconds["seeding"], sum(run.seconds.values())
        figures = percent(tracks["prompt"]), percent(tracks["fakes"])
        rows.append([name, *seed_figures(run.seeds, events), f"{seeding * 1e3:,.1f}", *figures, f"{chain * 1e3:,.1f}"])
    print_table(HEADER, rows)


if __name__ == "__main__":
    main()
