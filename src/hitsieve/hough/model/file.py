"""A Model's file: a NumPy .npz archive of plain arrays, with a JSON `header`. Nothing in it is run or unpickled."""

import json
import zipfile
import zlib
from collections import ChainMap
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hitsieve.fitting.model import FitModel
from hitsieve.hough.model.array import HoughArray
from hitsieve.hough.model.cluster_sizes import ClusterSizeModel
from hitsieve.hough.model.constants import Cuts
from hitsieve.hough.model.contents import FORMAT_VERSION, NEW_CUTS, Family, Layout, ModelContents, Pass, flattened
from hitsieve.hough.model.dead_regions import NONE_DEAD, DeadRegions
from hitsieve.hough.model.layers import Coordinates, Layers, plain_frames
from hitsieve.hough.model.outline import UnderTest
from hitsieve.hough.model.placement import Placement
from hitsieve.hough.model.track_model import TrackModel
from hitsieve.hough.model.validation import validate
from hitsieve.support.errors import InputError
from hitsieve.support.files import written_whole
from hitsieve.support.kinds import Kind
from hitsieve.support.outputs import require_replaceable

MAX_BYTES = 2 << 30  # unpacked; a whole-event model of a collider detector takes a twentieth
_STORED_AS = {
    "phi_bins": "turns", "projection": "lean", "survival": "reach", "slice_margin": "overlap",
    "overlap_rate": "twin_rate", "overlap_gap": "twin_gap", "overlap_sigma": "twin_sigma",
}  # fmt: skip
Contents = TypeVar("Contents", bound=ModelContents)


def _stored(fields: Any) -> dict[str, Any]:
    named: dict[str, Any] = fields if isinstance(fields, dict) else fields._asdict()
    return {_STORED_AS.get(name, name): value for name, value in named.items()}


def _cuts(stored: dict[str, Any]) -> Cuts:
    stored = {name: Cuts._field_defaults[name] for name in Cuts._fields[-NEW_CUTS:]} | stored
    return Cuts(*(stored[_STORED_AS.get(name, name)] for name in Cuts._fields))


def save(model: ModelContents, path: Path, overwrite: bool) -> None:
    require_replaceable([(Kind.MODEL, path)], overwrite=overwrite)
    header = {
        "format": "hitsieve model",
        "version": FORMAT_VERSION,
        "fingerprint": model.fingerprint,
        "coordinates": model.coordinates.names,
        "families": [{"name": f.name, "ranges": f.ranges, "fixed": f.fixed} for f in model.families],
        "passes": [{"name": p.name, "family": p.family, "cuts": _stored(p.cuts)} for p in model.stored_passes],
        "layouts": [[each.fewest, each.most, len(each.passes)] for each in model.layouts],
        "provenance": model.provenance,
    }
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), "density": model.density}
    groups = {"layers": _stored(model.layers)}
    for n, family in enumerate(model.families):
        groups[f"family{n}"] = _stored(family.track_model) | {"tracks": family.tracks, "spread": family.spread}
    groups |= {f"pass{n}": _stored(each.cells) for n, each in enumerate(model.stored_passes)}
    if model.coordinates.sized:
        groups |= {f"sizes{n}": _stored(family.cluster_sizes) for n, family in enumerate(model.families)}
        groups["size_limits"] = {str(n): each.size_limits for n, each in enumerate(model.stored_passes)}
    groups |= {name: _stored(flattened(part)) for name, part in model.additions.items()}
    arrays |= {f"{group}.{name}": value for group, values in groups.items() for name, value in values.items()}
    with written_whole(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _group(archive: Any, prefix: str, kind: Any) -> Any:
    if not hasattr(kind, "_fields"):
        return np.ascontiguousarray(value) if (value := archive[prefix]).ndim else value.item()
    parts = kind.__annotations__.items()
    return kind(*(_group(archive, f"{prefix}.{_STORED_AS.get(name, name)}", part) for name, part in parts))


def _family(archive: Any, prefix: str, header: dict[str, Any]) -> Family:
    track_model = _group(archive, prefix, TrackModel)
    tracks, spread = archive[f"{prefix}.tracks"], archive[f"{prefix}.spread"]
    return Family(header["name"], tuple(header["ranges"]), header["fixed"], track_model, tracks, spread)


def _new_in_version_2(archive: Any) -> dict[str, np.ndarray]:
    frames = {f"layers.{name}": value for name, value in plain_frames(len(archive["layers.middle"])).items()}
    return frames | {name: np.array(value) for name, value in flattened(Placement(), "placement.").items()}


def _read(archive: Any, kind: type[Contents]) -> Contents:
    if (size := sum(member.file_size for member in archive.zip.infolist())) > MAX_BYTES:
        raise InputError(f"it unpacks to {size >> 20:,} MB, and the limit for a model is {MAX_BYTES >> 20:,} MB")
    header = json.loads(archive["header"].tobytes())
    if header["version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"its format is version {header['version']}, and this hitsieve reads {FORMAT_VERSION}: upgrade"
        )
    archive = archive if header["version"] > 1 else ChainMap(archive, _new_in_version_2(archive))
    layers = _group(archive, "layers", Layers)
    families = tuple(_family(archive, f"family{n}", each) for n, each in enumerate(header["families"]))
    passes = tuple(
        Pass(each["name"], each["family"], _group(archive, f"pass{n}", HoughArray), _cuts(each["cuts"]))
        for n, each in enumerate(header["passes"])
    )
    coordinates = Coordinates(tuple(header["coordinates"]), layers.cylindrical, sized="size_limits.0" in archive)
    if coordinates.sized:
        families = tuple(
            replace(f, cluster_sizes=_group(archive, f"sizes{n}", ClusterSizeModel)) for n, f in enumerate(families)
        )
        passes = tuple(replace(each, size_limits=archive[f"size_limits.{n}"].copy()) for n, each in enumerate(passes))
    layouts = list[Layout]()
    for fewest, most, count in reversed(header.get("layouts", [])):  # their passes follow the usual ones
        passes, layouts = passes[:-count], [Layout(fewest, most, passes[-count:]), *layouts]
    fit = _group(archive, "fit", FitModel) if "fit.z_ref" in archive else None
    all_layers = _group(archive, "all_layers", Layers) if "all_layers.keys" in archive else None
    under_test = _group(archive, "under_test", UnderTest) if "under_test.key" in archive else None
    added = fit, _group(archive, "placement", Placement), all_layers, under_test
    model = kind(coordinates, layers, archive["density"], families, passes, header["provenance"], *added)
    dead = _group(archive, "dead", DeadRegions) if "dead.tiles" in archive else NONE_DEAD
    model = replace(model, layouts=tuple(layouts), dead=dead)
    validate(model)
    if model.checksum(header["version"]) != header["fingerprint"]:
        raise ValueError("its contents do not match their checksum")
    return model


def load(path: Path, kind: type[Contents]) -> Contents:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return _read(archive, kind)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (
            zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, AttributeError, RuntimeError,
            OSError, MemoryError, ArithmeticError, SyntaxError,
        ) as error:  # fmt: skip
            raise InputError(f"{path} is damaged or not a hitsieve model ({error}): copy or train it again") from None
