"""Runs pytest and writes down each outcome as it comes. A script for the task's own Python.

Usage: pytest_driver.py OUTCOMES_FILE SECONDS_PER_TEST PYTEST_ARGUMENTS...
"""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

__all__: list[str] = []


class _Witness:
    def __init__(self, outcomes: Path, seconds_per_test: float) -> None:
        self._outcomes = outcomes
        self._seconds = seconds_per_test
        self._failed: set[str] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        # pytest is loaded and configured by now, so no file of the Worker's can stand in for it.
        self._outcomes.touch()
        roots = [str(path) for path in (Path.cwd(), Path.cwd() / "src") if path.is_dir()]
        sys.path[:0] = roots
        inherited = filter(None, [os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join([*roots, *inherited])

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        try:
            report = yield from self._timed()
        except SystemExit as exit:  # It would end the tests of every other file too.
            report = pytest.CollectReport(collector.nodeid, "failed", f"{exit!r} on import", [])
        if not report.passed:
            self._write(report.nodeid, "not collected")
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        earlier = dict(map(json.loads, self._outcomes.read_text().splitlines()))
        session.items = [i for i in session.items if earlier.get(i.nodeid, "not run") == "not run"]
        for item in session.items:
            self._write(item.nodeid, "not run")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write(nodeid, "never ended")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        return (yield from self._timed())

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Set-up, subtests and tear-down report under the test's id, and any of them can fail it.
        if not report.passed:
            self._failed.add(report.nodeid)
            self._write(report.nodeid, report.outcome)
        elif report.when == "teardown" and report.nodeid not in self._failed:
            self._write(report.nodeid, "passed")

    def _timed(self) -> Generator[None, Any, Any]:
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"over {self._seconds:g} seconds"))
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _write(self, test: str, outcome: str) -> None:
        with self._outcomes.open("a") as file:
            file.write(json.dumps([test, outcome]) + "\n")


if __name__ == "__main__":
    del sys.path[0]  # The harness's modules are not for the tests.
    witness = _Witness(Path(sys.argv[1]), float(sys.argv[2]))
    flags = ["-q", "--tb=short", "--continue-on-collection-errors", "-p", "no:cacheprovider"]
    sys.exit(pytest.main([*flags, *sys.argv[3:]], plugins=[witness]))
