"""Separates working papers from the work itself, and finds the documents that rubrics rate.

A working paper is a file that a workflow writes about the task, such as a spec, a plan or notes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from orchestrator.config.benchmark import Task
from orchestrator.config.evaluation import Evaluation
from orchestrator.config.rubrics import USUAL_GLOBS, Rubric
from sandbox.contract.checks import PAPERS_FOLDER, Change

__all__ = ["document_paths", "paths_named_in", "user_paper_globs", "working_papers"]

_PAPER_LOCATIONS = GitIgnoreSpec.from_lines((
    *(".claude/", ".kiro/", ".specify/", ".superpowers/", "openspec/", "**/docs/superpowers/"),
    *("**/specs/**/*.md", "/specs/*/contracts/", "**/plans/**/*.md", ".*/**/*.md", "!.github/**"),
    *(".agent-os/", ".beads/", ".bmad*/", "_bmad*/", ".planning/", ".serena/", ".taskmaster/"),
    *("claude.md", "agents.md"),
))  # fmt: skip
_RATED_DOCUMENTS = [GitIgnoreSpec.from_lines(globs) for globs in USUAL_GLOBS.values()]
_PAPER_NAMES = re.compile(
    r"(.*[-_ ])?(spec|specification|plan|planning|prd|todo|notes|summary|progress|checklist"
    r"|research|scratchpad|design|walkthrough|handoff|implementation|verification|review)"
    r"\.(md|txt)"
)
"""These names count only for new files. Updating the repository's own documents is work."""


def user_paper_globs(evaluation: Evaluation) -> list[str]:
    """Return the globs for working papers that the user has set, directly or in a rubric."""
    changed = [r.globs for r in evaluation.rubrics if r.globs != USUAL_GLOBS.get(r.name)]
    including = [glob for globs in changed for glob in globs if not glob.startswith("!")]
    return [*including, *evaluation.papers]


def working_papers(task: Task, change: Change) -> set[str]:
    """Return the working papers among the changed and the ignored files."""
    user_rules = _compile(user_paper_globs(task.evaluation))
    requested = paths_named_in(task)
    statuses = dict.fromkeys(change.ignored, "new") | {f.path: f.status for f in change.files}
    papers = set()
    for name, status in statuses.items():
        # An ignored folder is listed as one entry. It is a paper if a document in it would be.
        path = PurePosixPath(name.lower(), "any.md" if name.endswith("/") else "")
        is_paper = user_rules.check_file(path).include
        if is_paper is None:
            is_paper = _looks_like_paper(path, status) and not _is_requested(path, requested)
        if is_paper:
            papers.add(name)
    return papers


def document_paths(rubric: Rubric, change: Change) -> list[str]:
    """Return the files written by the run that make up the document which a rubric rates."""
    submitted = f"{PAPERS_FOLDER}/submitted/{rubric.name}.md"
    if submitted in change.elsewhere:
        return [submitted]
    written = [file.path for file in change.files if file.status != "deleted"]
    others = [p for p in change.elsewhere if not p.startswith(f"{PAPERS_FOLDER}/submitted/")]
    matches = _compile(rubric.globs).match_file
    return sorted(path for path in [*written, *others] if matches(path.lower()))


def _looks_like_paper(path: PurePosixPath, status: str) -> bool:
    if _PAPER_LOCATIONS.match_file(path):
        return True
    is_rated = any(globs.match_file(path) for globs in _RATED_DOCUMENTS)
    return status == "new" and (is_rated or bool(_PAPER_NAMES.fullmatch(path.name)))


def paths_named_in(task: Task) -> set[str]:
    """Return the words of a task that look like paths. A file that the task asks for is work."""
    text = " ".join([task.prompt, task.brief or "", *(c.description or "" for c in task.criteria)])
    paths = (word for word in re.findall(r"[\w./-]+", text) if re.search(r"/|\.\w", word))
    return {path.strip("./").lower() for path in paths} - {""}


def _is_requested(path: PurePosixPath, requested: set[str]) -> bool:
    """Return whether the task names the file, its whole path or a folder above it."""
    spellings = {path.name, *(str(each).strip("./") for each in (path, *path.parents))}
    return not requested.isdisjoint(spellings)


def _compile(globs: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([glob.lower() for glob in globs])
