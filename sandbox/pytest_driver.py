"""Runs pytest and records each outcome as it happens. The task's own Python runs this script.

That may be Python 3.8 with pytest 6, so nothing newer is used here.

Usage: pytest_driver.py OUTCOMES_FILE SECONDS_PER_TEST PYTEST_ARGUMENTS...
"""

from __future__ import annotations

import importlib
import importlib.machinery
import inspect
import json
import os
import re
import signal
import sys
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

__all__: list[str] = []

OUTPUT_CHARACTERS = 2000
"""For a traceback, and for each of stdout and stderr."""


class _OutcomeRecorder:
    """A pytest plugin that appends every change in a test's state to the outcomes file."""

    def __init__(self, outcomes: Path, seconds_per_test: float) -> None:
        self.began = False
        self._outcomes = outcomes
        self._seconds = seconds_per_test
        self._work = Path.cwd().resolve()
        self._earlier_outcomes: dict[str, Any] = {}
        self._failures: dict[str, tuple[str, str]] = {}
        self._timed_out = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        # pytest is loaded and configured by now, so no file of the Worker's can stand in for it.
        self._outcomes.touch()
        self._earlier_outcomes = dict(map(json.loads, self._outcomes.read_text().splitlines()))
        roots = [str(path) for path in (Path.cwd(), Path.cwd() / "src") if path.is_dir()]
        sys.path[:0] = roots
        inherited = filter(None, [os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join([*roots, *inherited])
        raised = (yield from self._timed()).excinfo
        if raised:  # A `conftest.py` may import the work.
            self.began = True
            self._write("", "not collected", self._failure_kind(raised[1]), _tail(str(raised[1])))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # A hook in a `conftest.py`, such as `pytest_configure`, may import the work too.
        kind = self._failure_kind(excinfo.value)
        in_work = any(self._work in Path(each.path).parents for each in excinfo.traceback)
        if not self.began and (in_work or kind in ("import", "syntax")):
            self.began = True
            self._write("", "not collected", kind, _tail(excinfo.exconly()))

    def pytest_collection(self) -> None:
        self.began = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        name = collector.nodeid
        outcome = yield from self._timed()
        if outcome.excinfo and isinstance(outcome.excinfo[1], SystemExit):
            # An exit during import would end the tests of every other file too.
            from _pytest.reports import CollectReport

            text = f"{outcome.excinfo[1]!r} on import"
            outcome.force_result(CollectReport(name, "failed", text, []))
            self._write(name, "not collected", "exit", text)
        elif not outcome.excinfo and not outcome.get_result().passed:
            report = outcome.get_result()
            kind = "skipped" if report.skipped else self._failure_kind(report.call.excinfo.value)
            self._write(name, "not collected", kind, _tail(report.longreprtext))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if item.nodeid not in self._earlier_outcomes:
            self._write(item.nodeid, "deselected")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        done = {
            test
            for test, was in self._earlier_outcomes.items()
            if was["state"] in ("started", "ended")
        }
        session.items = [i for i in session.items if i.nodeid not in done and self._is_hidden(i)]
        for item in session.items:
            self._write(item.nodeid, "waiting")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write(nodeid, "started")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        yield from self._timed()

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.excinfo:
            report.bench_failure = self._failure_kind(call.excinfo.value)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Set-up, subtests and tear-down report under the test's id, and any of them can fail it.
        test = report.nodeid
        if not report.passed:
            kind = "skipped" if report.skipped else getattr(report, "bench_failure", "assertion")
            self._failures.setdefault(test, (kind, _tail(report.longreprtext)))
        if report.when == "teardown" or not report.passed:
            failure, trace = self._failures.get(test, (None, ""))
            streams = {"stdout": report.capstdout, "stderr": report.capstderr}
            printed = [f"--- {name}\n{_tail(text)}" for name, text in streams.items() if text]
            self._write(test, "ended", failure, "\n".join([trace, *printed]).strip())

    def _is_hidden(self, item: pytest.Item) -> bool:
        """Tell whether a test is a hidden one, and not the work's own that an import brought in."""
        owner = getattr(item, "cls", None) or getattr(item, "function", None)
        file = getattr(inspect.getmodule(owner), "__file__", None)
        if not file or self._work not in Path(file).resolve().parents:
            return True
        # The work may also have decorated a hidden test.
        name = item.nodeid.split("::")[1].partition("[")[0].encode()
        source = Path(item.config.getoption("rootdir"), item.nodeid.split("::")[0]).read_bytes()
        return bool(re.search(rb"(def|class) +%b\b" % re.escape(name), source))

    def _failure_kind(self, error: BaseException) -> str:
        if self._timed_out:
            return "timeout"
        # pytest wraps what went wrong in a test file or a `conftest.py`.
        if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
            error = error.__cause__ or error.__context__ or error
        kinds: dict[str, Any] = {
            "syntax": SyntaxError,
            "import": ImportError,
            "exit": SystemExit,
            "assertion": (AssertionError, pytest.fail.Exception),
        }
        return next((k for k, types in kinds.items() if isinstance(error, types)), "exception")

    def _timed(self) -> Generator[None, Any, Any]:
        """Wrap a hook in the time limit for one test."""

        def stop(*_: object) -> None:
            self._timed_out = True
            pytest.fail(f"over {self._seconds:g} seconds")

        self._timed_out = False
        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _write(self, test: str, state: str, failure: str | None = None, output: str = "") -> None:
        outcome = {"state": state, "failure": failure, "output": output}
        with self._outcomes.open("a") as file:
            file.write(json.dumps([test, outcome]) + "\n")


class _StandIns:
    """A pytest plugin and import hook that gives the tests a mock for each module that is missing.

    With it, pytest can count the tests of work that does not exist yet.
    """

    @pytest.hookimpl(tryfirst=True, hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        self._tests = Path(early_config.known_args_namespace.rootdir)
        self._mock = importlib.import_module("unittest.mock").MagicMock
        sys.meta_path.append(self)
        yield

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        # A library that looks for an optional module must still find that it is missing.
        callers = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        passed_over = ("__main__", "importlib", "_frozen_importlib", "_pytest.outcomes")
        importer = next(
            f for f in callers if not f.f_globals.get("__name__", "").startswith(passed_over)
        )
        if self._tests not in Path(importer.f_code.co_filename).parents:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        """Leave it to Python to make the module."""

    def exec_module(self, module: Any) -> None:
        def attribute(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            return self._mock()

        module.__getattr__ = attribute


def _tail(text: str) -> str:
    return text[-OUTPUT_CHARACTERS:].encode(errors="replace").decode()


if __name__ == "__main__":
    if Path(sys.path[0]) == Path(__file__).resolve().parent:
        del sys.path[0]  # The harness's modules are not for the tests.
    # pytest loads `pdb` once the work is importable, and the work may have modules of these names.
    importlib.import_module("pdb")
    del sys.modules["cmd"], sys.modules["code"]
    outcomes_file = Path(sys.argv[1])
    recorder = _OutcomeRecorder(outcomes_file, float(sys.argv[2]))
    plugins = [recorder, _StandIns()] if "--collect-only" in sys.argv else [recorder]
    flags = ["-q", "--tb=short", "--continue-on-collection-errors", "-p", "no:cacheprovider"]
    # The tests' own `-x` would fail all that come after the first failure.
    code = pytest.main([*flags, "--maxfail=0", *sys.argv[3:]], plugins=plugins)
    if not recorder.began:  # pytest refused the tests' own settings.
        outcomes_file.unlink(missing_ok=True)
    sys.stdout.flush()
    os._exit(code)  # An orderly exit would wait for any thread that the work left running.
