"""Tells the files that make a plugin work from those that only lie in its folder.

What is left out here enters neither the fingerprint nor the container, so it cannot change a score.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from orchestrator import bundles

__all__ = ["files_that_matter", "not_ignored"]

_COMPONENTS = (".claude-plugin", "agents", "commands", "hooks", "output-styles", "skills")
"""Claude Code loads these folders, so only a pattern of the user's takes a file out of them."""
_DOCUMENTS = ("README", "CHANGELOG", "RELEASE-NOTES", "LICENSE", "CONTRIBUTING", "CODE_OF_CONDUCT")
_PAPERWORK = GitIgnoreSpec.from_lines(
    [
        *(f"/{name.lower()}{end}" for name in _DOCUMENTS for end in ("", "*.md", ".rst", ".txt")),
        *("/.github/", "/.gitlab/", "/.gitlab-ci.yml", "/.circleci/", "/.travis.yml"),
        *("/.gitignore", "/.gitattributes", "/.editorconfig", "/.pre-commit-config.yaml"),
        *("/bench.yaml", "/bench.schema.json", "/*.patch"),
    ]
)
_LOGS = GitIgnoreSpec.from_lines(["*.log", "/nohup.out", "/logs/*", "!/logs/.*"])

_OUTPUT_SUFFIXES = (".csv", ".json", ".jsonl", ".markdown", ".md", ".txt", ".xml")
_OUTPUT = re.compile(
    rb"""\A\{\s*"benchmark":\s".*",\s*"scripted"             # compare, gate and report as JSON
    | \A\{\s*"scripted":\s(true|false)                       # run as JSON
    | \A\{\s*"format":\s\d+,\s*"(workflow_name|id)"          # a baseline, or show as JSON
    | \A\{"batch_id":                                        # the history
    | \Ascripted,baseline,                                   # report as CSV
    | \n\|\sbaseline\s\|\smean\s\|\s95%\sinterval\s\|        # report as Markdown
    | \A\#\#\#\s.*:\sgate\s                                  # gate as Markdown
    | <testcase\sclassname=".*"\sname="against\s             # gate as JUnit""",
    re.VERBOSE,
)
_FROM_ROOT = re.compile(rb"""CLAUDE_PLUGIN_ROOT\}?["']?/([\w./-]*\w)""")
_FROM_BELOW = re.compile(rb"(?:\.\./)+([\w./-]*\w)")
_FROM_MANIFEST = re.compile(rb'"\./([^"\\]+)"')
_MAX_SEARCHED_BYTES = 200_000

_Files = dict[PurePosixPath, Path]


def files_that_matter(files: _Files, ignore: Sequence[str] = ()) -> _Files:
    """Return a plugin's files, named from its root, without paperwork, logs and bench's output.

    Paperwork stays if a file of the plugin refers to it or to its folder. The `ignore` patterns
    have the last word, and one that starts with `!` keeps a file.
    """
    outside = [name for name in files if name.parts[0] not in _COMPONENTS]
    paperwork = {name for name in outside if _PAPERWORK.match_file(str(name).lower())}
    left_out = _logs_and_output({name: files[name] for name in outside})
    if paperwork:
        rest = files.keys() - paperwork - left_out
        named = {each for name in rest for each in _references(name, files[name])}
        left_out |= {name for name in paperwork if named.isdisjoint([name, *name.parents[:-1]])}
    patterns = GitIgnoreSpec.from_lines(ignore)

    def matters(name: PurePosixPath) -> bool:
        ignored = patterns.check_file(name).include
        return name not in left_out if ignored is None else not ignored

    return {name: path for name, path in files.items() if matters(name)}


def not_ignored(files: _Files, ignore: Sequence[str]) -> _Files:
    """Return a plugin's files without only those that the `ignore` patterns leave out."""
    patterns = GitIgnoreSpec.from_lines(ignore)
    return {name: path for name, path in files.items() if not patterns.match_file(name)}


def _logs_and_output(files: _Files) -> set[PurePosixPath]:
    """Return the logs, the files that bench wrote, and all that lies in a folder of results."""
    output = {name for name, path in files.items() if _is_output(name, path)}
    results = {name.parent for name in output if name.match("*/history.jsonl")}
    results |= {name.parents[2] for name in files if name.match("*/runs/.logs/*")}
    stored = {name for name in files if not results.isdisjoint(name.parents)}
    return output | stored | set(filter(_LOGS.match_file, files))


def _is_output(name: PurePosixPath, path: Path) -> bool:
    if name.suffix not in _OUTPUT_SUFFIXES or path.is_symlink():
        return False
    start = bundles.start_of(path)
    # With `bench gate > gate.json`, the shell makes an empty file before bench starts.
    return bool(_OUTPUT.search(start)) or (not start and len(name.parts) == 1)


def _references(name: PurePosixPath, path: Path) -> Iterator[PurePosixPath]:
    """Yield the files and folders of the plugin that a file links to or names."""
    if path.is_symlink():
        yield PurePosixPath(os.path.normpath(name.parent / path.readlink()))
        return
    with path.open("rb") as file:
        content = file.read(_MAX_SEARCHED_BYTES)
    found = _FROM_ROOT.findall(content)
    if name.parts[0] in _COMPONENTS:
        found += _FROM_BELOW.findall(content)
    if name.parts[0] == ".claude-plugin":  # A manifest may keep components in any folder.
        found += _FROM_MANIFEST.findall(content)
    yield from (PurePosixPath(os.fsdecode(each)) for each in found)
