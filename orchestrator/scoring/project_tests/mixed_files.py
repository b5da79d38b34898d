"""Files that hold both source and tests, or both dependencies and a test runner's settings.

The work keeps the one part of such a file, and gets the other from a version that can be trusted.
"""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any

import tomli_w

from orchestrator.scoring.project_tests.rust_tests import replace_rust_tests

__all__ = ["is_mixed", "with_trusted_tests"]

_Merge = Callable[[str, str], str]
"""Takes the text of the work and the trusted text, and returns the text to test with."""
_Keys = Sequence[tuple[str, ...]]

_CARGO_KEYS = [
    *[("test",), ("package", "autotests")],
    *[("lib", "test"), ("lib", "doctest"), ("lib", "harness")],
]
_NODE_RUNNERS = [("jest",), ("mocha",), ("ava",), ("tap",)]
_PYTEST_SECTION = re.compile(r"^\[(?:tool:)?pytest\].*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)


def is_mixed(path: str) -> bool:
    return _merge_for(path) is not None


def with_trusted_tests(path: str, work: bytes, trusted: bytes) -> bytes:
    """Return a file of the work, with the tests and runner settings of the trusted version.

    A file that cannot be parsed is returned as it is, and fails when the tests are run.
    """
    merge = _merge_for(path)
    assert merge
    try:
        text = work.decode("utf-8-sig")
        merged = merge(text, trusted.decode("utf-8-sig"))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return work
    return work if merged == text else merged.encode()


def _merge_for(path: str) -> _Merge | None:
    file = PurePosixPath(path)
    return replace_rust_tests if file.suffix == ".rs" else _MERGES.get(file.name)


def _merge_pyproject(work: str, trusted: str) -> str:
    data = tomllib.loads(work)
    _copy_keys(data, tomllib.loads(trusted), [("tool", "pytest")])
    return work if data == tomllib.loads(work) else tomli_w.dumps(data)


def _merge_cargo(work: str, trusted: str) -> str:
    data, source = tomllib.loads(work), tomllib.loads(trusted)
    # The tests need their own dependencies, and the work may have added others.
    missing = source.get("dev-dependencies", {}).keys() - data.get("dev-dependencies", {}).keys()
    _copy_keys(data, source, [*_CARGO_KEYS, *(("dev-dependencies", name) for name in missing)])
    return work if data == tomllib.loads(work) else tomli_w.dumps(data)


def _merge_package_json(work: str, trusted: str) -> str:
    data, source = json.loads(work), json.loads(trusted or "{}")
    names = {*data.get("scripts", ()), *source.get("scripts", ())}
    scripts = [("scripts", name) for name in sorted(names) if "test" in name or "unit" in name]
    _copy_keys(data, source, [*_NODE_RUNNERS, *scripts])
    return work if data == json.loads(work) else json.dumps(data, indent=2)


def _merge_ini(work: str, trusted: str) -> str:
    ours, theirs = (_PYTEST_SECTION.findall(text) for text in (work, trusted))
    if [each.strip() for each in ours] == [each.strip() for each in theirs]:
        return work
    return "\n".join([_PYTEST_SECTION.sub("", work), *theirs])


def _copy_keys(data: dict[str, Any], source: dict[str, Any], keys: _Keys) -> None:
    """Make each nested key of `data` what it is in `source`, or absent if it is absent there."""
    for *tables, name in keys:
        origin = source
        for table in tables:
            origin = origin.get(table, {})
        target = data
        for table in tables:
            target = target.setdefault(table, {}) if name in origin else target.get(table, {})
        if name in origin:
            target[name] = origin[name]
        else:
            target.pop(name, None)


_MERGES: dict[str, _Merge] = {
    "pyproject.toml": _merge_pyproject,
    "setup.cfg": _merge_ini,
    "tox.ini": _merge_ini,
    "Cargo.toml": _merge_cargo,
    "package.json": _merge_package_json,
}
