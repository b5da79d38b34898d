"""Keeping bench's packages apart from a user's modules of the same names.

A user's `orchestrator.py` or `sandbox/` comes before ours on `sys.path`, and `sys.modules` has room
for only one module of each name. Where a name clashes, our package is loaded from its path, and is
in `sys.modules` only while bench is being imported or called. Nothing changes without a clash.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

__all__ = ["own_packages"]


def _init_file(name: str) -> Path:
    return Path(__file__).resolve().parent.parent / name / "__init__.py"


def _clashes(name: str) -> bool:
    """Return whether `import name` gives anything other than our package."""
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:
        origin = getattr(find_spec(name), "origin", None)
    return not origin or Path(origin).resolve() != _init_file(name).resolve()


def _load(name: str) -> ModuleType:
    spec = spec_from_file_location(name, _init_file(name))
    assert spec and spec.loader
    package = module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


_CLASHING = [name for name in ("orchestrator", "sandbox") if _clashes(name)]
_our_modules = {name: _load(name) for name in _CLASHING}


@contextmanager
def own_packages() -> Iterator[None]:
    """Make the clashing names mean our packages, and give them back to the user afterwards."""
    users_modules = _exchange(_our_modules)
    try:
        yield
    finally:
        _our_modules.update(_exchange(users_modules))


def _exchange(modules: Mapping[str, ModuleType]) -> dict[str, ModuleType]:
    """Put `modules` in place of those under the clashing names, and return the ones taken out."""
    names = [name for name in list(sys.modules) if name.partition(".")[0] in _CLASHING]
    removed = {name: sys.modules.pop(name) for name in names}
    sys.modules.update(modules)
    return removed
