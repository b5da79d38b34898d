"""Telling what part each file plays in a project, by its path."""

from __future__ import annotations

from typing import Literal

from pathspec import GitIgnoreSpec

from orchestrator.inputs.resolve import MANIFESTS
from orchestrator.scoring.project_tests.paths import ProjectPaths

__all__ = ["Role", "role_of"]

Role = Literal["source", "test", "manifest", "generated", "other"]

_GENERATED = GitIgnoreSpec.from_lines(
    [
        *("*.pb.go", "*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*_pb.js", "*.min.js", "*.js.map"),
        *("*[._]generated.*", "*.gen.*", "zz_generated*", "generated/", "__generated__/"),
        *("/dist/", "/vendor/", "node_modules/"),
    ]
)
_OTHER = GitIgnoreSpec.from_lines(
    [
        *("*.md", "*.markdown", "*.rst", "*.txt", "*.adoc", "*.png", "*.jpg", "*.gif", "*.svg"),
        *("/doc/", "/docs/", "/example/", "/examples/", "/benches/", "/benchmarks/"),
        *("/benchmark/", "/fuzz/", "/fuzzer/", "/fuzzing/"),
        *("/changelog*/", "/news/[0-9+]*", "CHANGE*", "HISTORY*", "NEWS*", "README*", "TODO*"),
        *("AUTHORS*", "CONTRIBUT*", "COPYING*", "LICEN[CS]E*", "NOTICE*", "MANIFEST.in"),
        *(".*", "/tox.ini", "/noxfile.py", "/Makefile", "/Dockerfile", "/eslint.config.*", "*.nix"),
    ]
)


def role_of(path: str, paths: ProjectPaths) -> Role:
    """Return a file's role. Any file of the project that has no other role is source."""
    name = paths.in_project(path)
    is_outside = name.startswith("../")
    if MANIFESTS.match_file(path):
        return "manifest"
    if is_outside:
        return "other"
    if paths.is_test(path):
        return "test"
    if _GENERATED.match_file(name):
        return "generated"
    return "other" if _OTHER.match_file(name) else "source"
