"""The output of `cargo test`, whose test harness is called libtest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from orchestrator.scoring.project_tests.reports.entries import Reported, Status

__all__ = ["read_libtest"]

_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_BINARY = re.compile(r" +Running (?:unittests )?(?:(\S+) \()?\S*?([\w-]+)-[0-9a-f]{16}\b.*")
_DOC_TESTS = re.compile(r" +Doc-tests \S+")
_TEST = re.compile(r"test (.+?) \.\.\. ?(.*)")
_RESULT = re.compile(r"(ok|FAILED|ignored)(?:$|,| <| \()")
_OUTPUT_START = re.compile(r"---- (.+) stdout ----")
_NOT_OF_THE_NAME = re.compile(r" ?\(line \d+\)| - should panic$")


@dataclass
class _Binary:
    """The lines that one test program printed."""

    name: str
    lines: list[str] = field(default_factory=list)


def read_libtest(lines: list[str]) -> Iterator[Reported]:
    binaries = [_Binary("")]
    for line in lines:
        if header := _BINARY.fullmatch(line):
            # Each crate of a workspace has a src/lib.rs, but tests/x.rs makes a program named x.
            file, program = header[1] or "", header[2]
            binaries.append(_Binary(file if file.startswith("tests/") else program))
        elif _DOC_TESTS.fullmatch(line):
            binaries.append(_Binary(""))  # The names of these tests start with their files.
        else:
            binaries[-1].lines.append(line)
    for binary in binaries:
        yield from _entries(binary)


def _entries(binary: _Binary) -> Iterator[Reported]:
    statuses: dict[str, Status] = {}
    outputs: dict[str, list[str]] = {}
    running, test, printed = False, "", list[str]()
    for line in binary.lines:
        if re.fullmatch(r"running \d+ tests?", line):
            running = True
        elif line in ("failures:", "successes:") or line.startswith("test result: "):
            running, printed = False, []
        elif running:
            # What a test prints at once comes between its name and its result.
            if started := _TEST.fullmatch(line):
                test, line = started[1], started[2]
                statuses[test] = "failed"
            if test and (result := _RESULT.match(line)):
                statuses[test], test = _STATUS[result[1]], ""
        elif section := _OUTPUT_START.fullmatch(line):
            printed = outputs[section[1]] = []
        else:
            printed.append(line)
    # Tests run in parallel, so those of one name are put in the order of their lines.
    for name in sorted(statuses, key=lambda name: (len(name), name)):
        output = "\n".join(outputs.get(name.removesuffix(" - should panic"), ()))
        plain = _NOT_OF_THE_NAME.sub("", name).removesuffix(" -")
        yield Reported("::".join(filter(None, [binary.name, plain])), statuses[name], output)
    if running:
        yield Reported(binary.name or "tests", "error", "\n".join(binary.lines), "load error")
