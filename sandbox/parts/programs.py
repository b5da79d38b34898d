"""Starts the program of a hook or a server, and tells a failure to start from its own verdict."""

from __future__ import annotations

import asyncio
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

__all__ = ["BLOCKING_EXIT_CODE", "Ending", "try_program"]

BLOCKING_EXIT_CODE = 2
"""The code with which a hook refuses something on purpose."""
PATIENCE_SECONDS = 10
"""A program that still runs after this long counts as started."""
_STDERR_CHARACTERS = 1500
_BASH_ONLY = ("source", "[[", "declare", "pushd", "shopt")
_ABSENT_FILE = (
    "A run has only the plugins, the repository's committed files and what the workflow's `files`"
    " and `setup` add. A plugin reaches its own files through ${CLAUDE_PLUGIN_ROOT}."
)

_MISSING_PROGRAM = re.compile(
    r"(?:sh|: \d+|line \d+): (?:exec: )?([^\s:]+): (?:command )?not found$"
    r"|(?:env|xargs): \W?([\w.+-]+)\W?: No such file or directory"
    r"|spawn(?:Sync)? ([\w.+-]+) ENOENT",
    re.MULTILINE,
)
_STACK_FRAME = re.compile(r"^(Traceback \(most.*|  File .*(\n    .*)*|    at .*)\n", re.MULTILINE)
_MISSING_MODULE = re.compile(r"No module named '?(\w+)")
_UNREADABLE_SCRIPT = re.compile(
    r"^\S*python[\d.]*: can't open file|^\S*sh: 0: (cannot|Can't) open"
    r"|^\S+: (line )?\d+: ([Ss]yntax error|Bad substitution|set: .*(Illegal|invalid) option)"
    r"|^: invalid option|^\S*bash: \S+\.sh: No such file",
    re.MULTILINE,
)
_UNLOADABLE_CODE = re.compile(
    r"No module named|ImportError|Cannot find (module|package)|IndentationError"
    r"|^SyntaxError(?!.*JSON)",
    re.MULTILINE,
)
_TEST_REPORT = re.compile(r"Failed to import test module|Test suite failed to run")


@dataclass(frozen=True)
class Ending:
    """How a program ended. It has no exit code if it was still running."""

    exit_code: int | None
    stderr: str

    @property
    def missing_program(self) -> str | None:
        found = _MISSING_PROGRAM.search(self.stderr)
        return next(filter(None, found.groups())) if found else None

    @property
    def missing_module(self) -> str | None:
        found = _MISSING_MODULE.search(self.stderr)
        return found[1] if found else None

    @property
    def failed_to_start(self) -> bool:
        """Whether the program, its script or something that it needs is absent or unreadable."""
        # A script goes on after a missing program, so it may still exit with 0.
        if self.missing_program or self.exit_code in (126, 127):
            return True
        if not self.exit_code:
            return False
        # A hook that blocks, or that runs the tests, may be quoting an error in the Worker's code.
        is_quoting = self.exit_code == BLOCKING_EXIT_CODE or _TEST_REPORT.search(self.stderr)
        is_own_error = not is_quoting and _UNLOADABLE_CODE.search(self.stderr)
        return bool(is_own_error or _UNREADABLE_SCRIPT.search(self.stderr))

    @property
    def advice(self) -> str | None:
        """How to mend a failure to start that no installing would mend."""
        program = self.missing_program or ""
        if re.search(r"\\r|\r[^\n]|\^M", self.stderr):
            return "Save its script with Unix line endings."
        if self.exit_code == 126:
            return "Make its script executable, with `chmod +x`."
        if program in _BASH_ONLY:
            return "Claude Code runs it with /bin/sh. Start it with `bash`."
        if "/" in program and Path(program).exists():
            return "The script exists, so check its `#!` line and its line endings."
        if "/" in program or re.search(r"[Cc]an(no|')t open|No such file", self.stderr):
            return None if self.installable else _ABSENT_FILE
        return None

    @property
    def installable(self) -> str | None:
        """The missing program, if it is one that a package could provide."""
        program = self.missing_program or ""
        return program if re.fullmatch(r"[\w.+-]+", program) and program not in _BASH_ONLY else None

    def describe(self) -> str:
        said = _STACK_FRAME.sub("", self.stderr).strip()[-_STDERR_CHARACTERS:]
        return f"It exited with {self.exit_code}" + (f": {said}" if said else ".")


async def try_program(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: str = ""
) -> Ending:
    """Run a program for a short while, and end whatever it started."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as stderr:
        given.write(stdin.encode())
        given.seek(0)
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=cwd,
                env=env,
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )
        except FileNotFoundError:
            return Ending(127, f"sh: {argv[0]}: not found")
        except (OSError, ValueError) as error:
            return Ending(126, str(error))
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), PATIENCE_SECONDS)
        exit_code = process.returncode
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - 20_000))
        return Ending(exit_code, stderr.read(20_000).decode(errors="replace"))
