"""Python, with pip, uv or Poetry. pytest runs the tests, also those written for unittest."""

from __future__ import annotations

import configparser
import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from orchestrator.mining.project import Tree
from orchestrator.mining.toolchains.base import Environment, version_above

__all__ = ["Python"]

_DEBIANS_VERSION = (3, 11)
_TEST_GROUPS = ("test", "tests", "testing")
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests)\.py")
_REQUIREMENTS_FILE = re.compile(r"(tests?/|requirements/)?[\w.-]*\.txt")
_PLAIN_REQUIREMENT = re.compile(r"[A-Za-z][\w.\[\],-]*( *[<>=!~]=? *[\w.*]+,?)*")


class Python:
    name = "Python"
    suffixes = (".py",)

    def environment(self, tree: Tree) -> Environment | None:
        tests = [name for name in tree.names if _TEST_FILE.fullmatch(name)]
        if not (tests or tree.has("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")):
            return None
        config = tree.data("pyproject.toml")
        if tree.has("uv.lock"):
            setup = _with_uv(config)
        elif tree.has("poetry.lock") or "poetry" in config.get("tool", {}):
            setup = ["pip install poetry", "POETRY_VIRTUALENVS_CREATE=false poetry install"]
        else:
            setup = _with_pip(tree, config)
        required = str(config.get("project", {}).get("requires-python"))
        newer = version_above(required, _DEBIANS_VERSION)
        has_src = any(name.startswith("src/") for name in tree.names)
        path = "PYTHONPATH=src " if has_src and not _is_package(tree, config) else ""
        # pytest finds a file of this name only if it is told to.
        named = " -o python_files='test*.py *_test.py'" if _has_plain_tests_file(tests) else ""
        return Environment(
            command=f"{path}python -m pytest{named} --junitxml=report.xml",
            report="report.xml",
            setup=tuple(setup),
            setup_in_other_image=("python -m pytest --version || pip install pytest",),
            image=newer and f"python:{newer}",
        )


def _has_plain_tests_file(tests: list[str]) -> bool:
    return any(name.rpartition("/")[2] == "tests.py" for name in tests)


def _is_package(tree: Tree, config: dict[str, Any]) -> bool:
    return tree.has("setup.py") or "build-system" in config


def _for_tests(groups: Collection[str]) -> list[str]:
    """Return the groups of dependencies that are meant for tests, or else for development."""
    named = [name for name in _TEST_GROUPS if name in groups]
    return named or [name for name in ("dev", "develop") if name in groups]


def _with_uv(config: dict[str, Any]) -> list[str]:
    extras = _for_tests(config.get("project", {}).get("optional-dependencies", {}))
    groups = _for_tests(config.get("dependency-groups", {}))
    options = [f" --extra {name}" for name in extras] + [f" --group {name}" for name in groups]
    return [
        "pip install uv",
        f"uv export --quiet --frozen --no-hashes{''.join(options)} -o /tmp/requirements.txt",
        "uv pip install --system --no-cache -r /tmp/requirements.txt",
    ]


def _with_pip(tree: Tree, config: dict[str, Any]) -> list[str]:
    project = config.get("project", {})
    optional, groups = project.get("optional-dependencies", {}), config.get("dependency-groups", {})
    arguments = [word for file in _requirements_files(tree) for word in ("-r", file)]
    if _is_package(tree, config):
        setup_files = tree.read("setup.py") + tree.read("setup.cfg")
        declared = re.findall(r"(\w+)[\"']? *[:=]", setup_files.partition("extras_require")[2])
        extras = ",".join(_for_tests([*optional, *declared]))
        arguments += ["-e", f".[{extras}]" if extras else "."]
    else:
        arguments += project.get("dependencies", [])
        arguments += [each for name in _for_tests(optional) for each in optional[name]]
    arguments += [each for name in _for_tests(groups) for each in _members(groups, name)]
    arguments += _tox_requirements(tree)
    return [f"pip install {shlex.join(map(str, arguments))}"] if arguments else []


def _members(groups: dict[str, Any], name: str) -> list[str]:
    """Return the requirements of a dependency group. Debian's pip cannot read groups itself."""
    others = {key: value for key, value in groups.items() if key != name}
    found: list[str] = []
    for entry in groups.get(name, ()):
        is_requirement = isinstance(entry, str)
        found += [entry] if is_requirement else _members(others, entry.get("include-group"))
    return found


def _requirements_files(tree: Tree) -> list[str]:
    files = [n for n in tree.names if "requirements" in n and _REQUIREMENTS_FILE.fullmatch(n)]
    main = [name for name in files if name in ("requirements.txt", "requirements/base.txt")]
    for_tests = [name for name in files if "test" in name]
    return main + (for_tests or [name for name in files if "dev" in name])


def _tox_requirements(tree: Tree) -> list[str]:
    """Return the packages that tox installs for every test environment."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(tree.read("tox.ini"))
    lines = parser.get("testenv", "deps", fallback="").splitlines()
    return [line for line in lines if _PLAIN_REQUIREMENT.fullmatch(line)]
