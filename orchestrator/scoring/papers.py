"""Telling a workflow's papers from its work, and finding the documents that rubrics rate."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from orchestrator.config.benchmark import Task
from orchestrator.config.evaluation import Evaluation
from orchestrator.config.rubrics import USUAL_GLOBS, Rubric
from sandbox.contract.checks import PAPERS_FOLDER, Change

__all__ = ["document_paths", "own_globs", "working_papers"]

_PLACES = (
    *(".claude/", ".kiro/", ".specify/", ".superpowers/", "openspec/", "**/docs/superpowers/"),
    *("**/specs/**/*.md", "/specs/*/contracts/", "**/plans/**/*.md", ".*/**/*.md", "!.github/**"),
    *(".agent-os/", ".beads/", ".bmad*/", "_bmad*/", ".planning/", ".serena/", ".taskmaster/"),
    *("claude.md", "agents.md"),
)
_NAMES = re.compile(
    r"(.*[-_ ])?(spec|specification|plan|planning|prd|todo|notes|summary|progress|checklist"
    r"|research|scratchpad|design|walkthrough|handoff|implementation|verification|review)"
    r"\.(md|txt)"
)
"""Only for new files: the repository's own documents are there to be kept up."""


def own_globs(evaluation: Evaluation) -> list[str]:
    """Return the globs by which the user names working papers."""
    changed = [r.globs for r in evaluation.rubrics if r.globs != USUAL_GLOBS.get(r.name)]
    taking = [glob for globs in changed for glob in globs if not glob.startswith("!")]
    return [*taking, *evaluation.papers]


def working_papers(task: Task, change: Change) -> set[str]:
    """Return the changed and the ignored files that are about the work, and not of it."""
    asked = " ".join([task.prompt, task.brief or "", *(c.description or "" for c in task.criteria)])
    named = {word.strip("./").lower() for word in re.findall(r"[\w./-]+", asked) if _is_path(word)}
    own, placed = _spec(own_globs(task.evaluation)), _spec(_PLACES)
    usual = [_spec(globs) for globs in USUAL_GLOBS.values()]
    papers = set()
    statuses = dict.fromkeys(change.ignored, "new") | {f.path: f.status for f in change.files}
    for name, status in statuses.items():
        # An ignored folder is listed whole, and is a paper if a document in it would be.
        path = PurePosixPath(name.lower(), "any.md" if name.endswith("/") else "")
        if (verdict := own.check_file(path).include) is None:
            by_name = _NAMES.fullmatch(path.name) or any(each.match_file(path) for each in usual)
            verdict = placed.match_file(path) or (status == "new" and bool(by_name))
            ways = {path.name, *(str(each).strip("./") for each in (path, *path.parents))}
            verdict = verdict and not named & ways
        if verdict:
            papers.add(name)
    return papers


def document_paths(rubric: Rubric, change: Change) -> list[str]:
    """Return the files of a document, among those that the run wrote."""
    submitted = f"{PAPERS_FOLDER}/submitted/{rubric.name}.md"
    if submitted in change.elsewhere:
        return [submitted]
    written = [file.path for file in change.files if file.status != "deleted"]
    others = [p for p in change.elsewhere if not p.startswith(f"{PAPERS_FOLDER}/submitted/")]
    matches = _spec(rubric.globs).match_file
    return sorted(path for path in [*written, *others] if matches(path.lower()))


def _spec(globs: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([glob.lower() for glob in globs])


def _is_path(word: str) -> bool:
    return bool(word.strip("./") and re.search(r"/|\.\w", word))
