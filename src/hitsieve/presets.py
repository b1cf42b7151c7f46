"""Models of the built-in detectors, trained on our own simulation on first use and then cached."""

import sys
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from os import PathLike
from pathlib import Path

from filelock import FileLock

from hitsieve.hough.model import Model
from hitsieve.hough.training.options import TrainOptions
from hitsieve.support.cache import cache_folder, if_writable, key_of, mark_used, prune, require_writable_folder
from hitsieve.support.errors import InputError
from hitsieve.support.threads import interruptibly

_ROOT = Path(__file__).parent
_SEED = 0x5EED  # not one that a user's events are likely to have
_OPTIONS = {
    "muon-collider": TrainOptions(hits=1_000_000, impact=0),
    "velo": TrainOptions(hits=3_000, thorough=3),
    "velo-timed": TrainOptions(hits=15_000, thorough=2),
}


def preset_names() -> list[str]:
    return sorted(path.stem for path in (_ROOT / "simulation" / "detectors").glob("*.toml"))


def _key() -> str:
    """It changes with the detectors and with any code that shapes a model."""
    paths = [
        path for part in ("data", "fitting", "hough", "simulation") for path in sorted((_ROOT / part).rglob("*.*"))
    ]
    sources = [
        path for path in paths if path.suffix in (".py", ".toml") and "cuda" not in path.relative_to(_ROOT).parts
    ]
    return key_of([*sources, Path(__file__)])


def _trained(name: str) -> Model:
    from hitsieve.rehearsal import compiling_ahead
    from hitsieve.self_check import train_checked
    from hitsieve.simulation import load_detector, simulate_sample

    detector = load_detector(name)
    print(f"Training the preset {name} on {detector.sample.tracks:,} simulated tracks, once.", file=sys.stderr)
    with compiling_ahead():
        sample = simulate_sample(detector, detector.sample.tracks, _SEED)
        model = train_checked([sample], _OPTIONS.get(name, TrainOptions()))
    model.provenance["sample"] = f"the built-in detector {name}"
    return model


_trained_for_this_process = cache(_trained)


def _preset(name: str) -> Model:
    key = _key()
    path = cache_folder() / "models" / f"{name}-{key}.npz"
    mark_used(path)
    prune(path.parent, lambda _, other: other == key)
    with suppress(OSError, InputError):
        return Model.load(path)
    return interruptibly(_train_into, path, name)


def _train_into(path: Path, name: str) -> Model:
    model = None
    with if_writable():
        require_writable_folder(path.parent)
        with FileLock(path.with_suffix(".lock")):
            with suppress(OSError, InputError):  # another process may have trained it meanwhile
                return Model.load(path)
            model = _trained(name)
            model.save(path, overwrite=True)
    return model or _trained_for_this_process(name)


def load_model(model: Model | str | PathLike) -> Model:
    """Return a Model, the one in a file, or a preset."""
    if isinstance(model, Model):
        return model
    path, names = Path(model), preset_names()
    if path.is_file():
        return Model.load(path)
    if str(model).lower() in names:
        return _preset(str(model).lower())
    nearest = "".join(f"; did you mean {name}?" for name in get_close_matches(str(model), names, 1))
    raise InputError(f"{model} is neither a model file nor one of the presets ({', '.join(names)}){nearest}")
