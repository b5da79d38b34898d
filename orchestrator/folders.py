"""Where bench keeps the files that are not results."""

from __future__ import annotations

from pathlib import Path

import platformdirs

__all__ = ["bundled", "cache"]

_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """Return `benchmarks` or `images`: inside the package in a wheel, beside it in a checkout."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name


def cache(name: str) -> Path:
    """Return a folder whose contents can be made again."""
    folder = platformdirs.user_cache_path("claude-workflow-bench") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
