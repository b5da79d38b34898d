"""The output of `go test -json`, or of `go test -v`."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from orchestrator.scoring.project_tests.reports.entries import Reported, Status, with_subtests

__all__ = ["read_go"]

_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_TEST_START = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)")
_TEST_END = re.compile(r" *--- (PASS|FAIL|SKIP): (\S+) \(.*")
_PACKAGE_END = re.compile(r"(ok  |FAIL)\t(\S+).*")


@dataclass
class _Package:
    failed: bool = False
    statuses: dict[str, Status] = field(default_factory=dict)
    outputs: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By the test's name. The empty name is the package's own output."""


def read_go(lines: list[str]) -> Iterator[Reported]:
    for name, package in (_from_json(lines) or _from_text(lines)).items():
        yield from _entries(name, package)


def _from_json(lines: list[str]) -> dict[str, _Package]:
    packages: dict[str, _Package] = defaultdict(_Package)
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            event = json.loads(line)
            action, package = event["Action"], packages[str(event["Package"])]
            test = str(event.get("Test", ""))
            if action == "output":
                package.outputs[test].append(str(event["Output"]))
            elif not test:
                package.failed |= action == "fail"
            elif action == "run" or action in _STATUS:  # One that never ends has failed.
                package.statuses[test] = _STATUS.get(action, "failed")
    # Before Go 1.24, a package that does not compile is reported as plain text.
    return _from_text(lines) | packages if packages else {}


def _from_text(lines: list[str]) -> dict[str, _Package]:
    packages, package, test = {}, _Package(), ""
    for line in lines:
        if started := _TEST_START.fullmatch(line):
            package.statuses.setdefault(test := started[1], "failed")
        elif ended := _TEST_END.fullmatch(line):
            package.statuses[test := ended[2]] = _STATUS[ended[1].lower()]
        elif summary := _PACKAGE_END.fullmatch(line):
            package.failed = summary[1] == "FAIL"
            packages[summary[2]], package, test = package, _Package(), ""
        elif not line.startswith("{"):
            package.outputs[test].append(f"{line}\n")
    return packages


def _entries(name: str, package: _Package) -> Iterator[Reported]:
    subtests: defaultdict[str, list[Reported]] = defaultdict(list)
    for test in sorted(package.statuses, key=lambda test: -test.count("/")):
        entry = Reported(f"{name}::{test}", package.statuses[test], "".join(package.outputs[test]))
        parent = test.rpartition("/")[0]
        while parent and parent not in package.statuses:  # A subtest's name may hold slashes.
            parent = parent.rpartition("/")[0]
        subtests[parent] += with_subtests(entry, subtests[test])
    yield from subtests[""]
    panicked = any(line.startswith("panic: ") for each in package.outputs.values() for line in each)
    if package.failed and (panicked or "failed" not in package.statuses.values()):
        yield Reported(name, "error", "".join(package.outputs[""]), "load error")
