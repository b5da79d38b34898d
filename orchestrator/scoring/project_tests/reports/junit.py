"""JUnit XML, as pytest, Node, Jest, Vitest, nextest, Maven and most other runners write it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from junitparser import Failure, JUnitXml, JUnitXmlError, Skipped, TestCase, TestSuite

from orchestrator.scoring.project_tests.reports.entries import Reported, Status, with_subtests

__all__ = ["SCRIPT_FILE", "read_junit"]

SCRIPT_FILE = re.compile(r"\S+\.[cm]?[jt]sx?|Test suite failed to run.*")
"""JavaScript's runners report a file that does not load as a failed test of such a name."""


def read_junit(content: bytes) -> list[Reported]:
    try:
        return list(_read_suite(JUnitXml.fromstring(content), []))
    except (SyntaxError, JUnitXmlError, RecursionError, LookupError) as error:
        raise ValueError(f"it is not JUnit XML ({error})") from error


def _read_suite(suite: Any, parents: list[str]) -> Iterator[Reported]:
    for case in suite.iterchildren(TestCase):
        # Node gives every case the class `test`, and tells them apart by their suites.
        place = parents if case.classname in (None, "", "test") else [case.classname]
        yield _read_case(case, "::".join([*place, case.name or ""]))
    for inner in suite.iterchildren(TestSuite):
        path = parents if inner.name in (None, "", "pytest") else [*parents, inner.name]
        entries, name = list(_read_suite(inner, path)), "::".join(path)
        if path and entries and all(each.id.startswith(f"{name}::") for each in entries):
            failed = any(each.has_failed for each in entries)
            entries = with_subtests(Reported(name, "error" if failed else "passed"), entries)
        yield from entries


def _read_case(case: TestCase, name: str) -> Reported:
    results = case.result
    if not results:
        return Reported(name, "passed")
    output = "\n".join(each.text or each.message or "" for each in results)
    if any(isinstance(each, Skipped) for each in results):
        return Reported(name, "skipped", output)
    status, messages = _failure_status(results), [each.message for each in results]
    if "collection failure" in messages or SCRIPT_FILE.fullmatch(case.name or ""):
        return Reported(case.name or name, status, output, "load error")
    return Reported(name, status, output)


def _failure_status(results: Sequence[Any]) -> Status:
    if any(isinstance(each, Failure) for each in results):
        return "failed"
    return "not started" if (results[0].message or "").startswith("failed on setup") else "error"
