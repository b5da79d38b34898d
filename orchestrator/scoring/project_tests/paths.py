"""Telling a project's tests and their runner's files from its source, by their paths."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

__all__ = ["ProjectPaths"]

_JS_ENDINGS = ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts")
_USUAL_TESTS = (
    *("test/", "tests/", "/testing/", "/spec/", "/e2e/", "/t/", "*.Tests/", "testdata/"),
    *("__tests__/", "__mocks__/", "__fixtures__/", "__snapshots__/", "*.snap"),
    *("test_*.py", "*_test.py", "tests.py", "*_test.go", "tests.rs", "*_test.rs", "*_tests.rs"),
    *("*_spec.rb", "*_test.rb", "*_test.c", "*_test.cc", "*_test.cpp", "*_test.exs", "*.bats"),
    *(f"{name}.{ending}" for name in ("*[._-]test", "*.spec", "test") for ending in _JS_ENDINGS),
    *("test-*.js", "*.test-d.ts", "*.tst.ts", "test.sh", "run[-_]test*", "runtests*"),
)
_RUNNER_FILES = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.setup.*", "vitest.workspace.*"),
    *(".mocharc*", ".taprc", "ava.config.*", ".npmrc", ".rspec", "phpunit.xml*"),
    *("**/.config/nextest.toml", "**/.cargo/config", "**/.cargo/config.toml"),
    # Python would load these in place of the runner, or before it.
    *("/pytest.py", "/pytest/", "/unittest.py", "sitecustomize.py", "usercustomize.py"),
)
_STARTED_SCRIPT = re.compile(
    r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*(?:(?:bash|sh|python[\d.]*|node|ruby|perl)\s+)?"
    r"(\.?\.?/?[\w./-]*[./][\w./-]+)"
)


class ProjectPaths:
    """Sorts the paths of a workspace. Patterns are relative to the project's folder.

    Args:
        test_paths: The task's own patterns. Those that start with `!` take files out of the usual
            ones. Any other replaces the usual ones.
        command: The command that runs the tests.
    """

    def __init__(self, project_folder: str, test_paths: Sequence[str], command: str) -> None:
        self._folder = project_folder
        self.is_guess = all(pattern.startswith("!") for pattern in test_paths)
        """Whether the tests are known by the usual patterns, and not by the task's own."""
        scripts = [f"/{posixpath.normpath(name)}" for name in _STARTED_SCRIPT.findall(command)]
        makefiles = ["/Makefile", "/GNUmakefile"] if re.search(r"\bmake\s", command) else []
        usual = _USUAL_TESTS if self.is_guess else ()
        self._tests = GitIgnoreSpec.from_lines([*usual, *_RUNNER_FILES, *test_paths])
        self._protected = GitIgnoreSpec.from_lines(
            [*_USUAL_TESTS, *_RUNNER_FILES, *scripts, *makefiles, *test_paths]
        )

    def is_test(self, path: str) -> bool:
        """Tell whether a file that a commit changed belongs to its tests."""
        return self._tests.match_file(self.in_project(path))

    def is_protected(self, path: str) -> bool:
        """Tell whether a change to a file could change the tests, or how they are run."""
        return self._protected.match_file(self.in_project(path))

    def in_project(self, path: str) -> str:
        """Return a path of the workspace as seen from the project's folder."""
        return posixpath.relpath(f"/{path}", f"/{self._folder}")
