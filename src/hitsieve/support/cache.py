"""The cache of compiled kernels and trained presets."""

from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return user_cache_path("hitsieve")
