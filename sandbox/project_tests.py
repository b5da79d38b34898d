"""Running a project's test command, and collecting the reports of that very run."""

from __future__ import annotations

import glob
import os
import tempfile
from pathlib import Path
from typing import IO

from sandbox import processes
from sandbox.contract.checks import MAX_REPORT_BYTES, RunTests, TestReports

__all__ = ["run_tests"]

_PYTEST_FLAGS = "--continue-on-collection-errors --maxfail=0"
"""Without these, one broken file or an `-x` in the project's settings hides all other results."""


async def run_tests(request: RunTests, folder: Path) -> TestReports:
    pattern = request.report_glob
    before = _remove_old_reports(folder, pattern) if pattern else {}
    flags = f"PYTEST_ADDOPTS={os.environ.get('PYTEST_ADDOPTS', '')} {_PYTEST_FLAGS}"
    argv = ["bash", "-c", 'export "$0"; exec bash -c "$1"', flags, request.command]
    with tempfile.TemporaryFile() as output:
        exit_code = await processes.run_into(output, argv, folder, request.timeout_seconds)
        await processes.end_all()
        size = output.seek(0, os.SEEK_END)
        reports: list[bytes] | None = None
        if pattern:
            matches = _matches(folder, pattern)
            fresh = [path for path, changed in matches.items() if before.get(path) != changed]
            if sum(path.stat().st_size for path in fresh) <= MAX_REPORT_BYTES:
                reports = [path.read_bytes() for path in fresh]
        elif size <= MAX_REPORT_BYTES:
            output.seek(0)
            reports = [output.read()]
        return TestReports(
            exit_code=exit_code, output=_excerpt(output, size), reports=reports, folder=str(folder)
        )


def _matches(folder: Path, pattern: str) -> dict[Path, int]:
    """Return the files that a glob names, or the XML files in its folders, with their ctimes."""
    found = [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
    found += [file for path in found if path.is_dir() for file in path.glob("*.xml")]
    return {path: path.stat().st_ctime_ns for path in sorted(found) if path.is_file()}


def _remove_old_reports(folder: Path, pattern: str) -> dict[Path, int]:
    """Delete the reports of earlier runs, and return the other files that the glob matches."""
    for path in _matches(folder, pattern):
        with path.open("rb") as file:
            is_report = b"<testsuite" in file.read(4096)
        if is_report:
            path.unlink()
    return _matches(folder, pattern)


def _excerpt(output: IO[bytes], size: int) -> str:
    """Return the start of the output, where a compiler's first error is, and its end."""
    half = processes.OUTPUT_BYTES // 2
    output.seek(0)
    start = output.read(half)
    output.seek(max(half, size - half))
    gap = b"\n[...]\n" if size > 2 * half else b""
    return (start + gap + output.read(half)).decode(errors="replace")
