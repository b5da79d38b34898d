"""The work fingerprint: a table of everything that can change what a Worker does.

Stored baselines take new runs only while their fingerprints stay equal. So each field is spelled
out here, and none may be renamed or computed in another way. A new setting goes through
`unless_default`, which leaves it out while it has the behaviour from before it existed.

Baselines go into git, so whatever is long or may be secret is kept as a digest.
"""

from __future__ import annotations

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Task, Workflow
from orchestrator.config.releases import FIRST_RELEASE
from orchestrator.config.schema import DeveloperSettings
from orchestrator.engines.base import Engine
from orchestrator.inputs.repository import Snapshot
from orchestrator.inputs.workflow_files import WorkflowFiles
from orchestrator.store.fields import Fingerprint, unless_default

__all__ = ["INPUTS_MARK", "environment_fields", "task_fields", "workflow_fields"]

INPUTS_MARK = ", and the inputs "
"""In the field `commit`, this stands before the digest of a task's `files` and `setup`."""

HARNESS_BEHAVIOUR = 1
"""Raise this when a change to the harness or the Developer's rules can change what Workers do."""


def task_fields(task: Task, snapshot: Snapshot | None, inputs: str | None = None) -> Fingerprint:
    """Return the fields that say which task was set. `inputs` is a digest of its own files."""
    start = _describe_start(task, snapshot) if snapshot else None
    return {
        "task prompt": digest(task.prompt),
        "brief": task.brief and digest(task.brief),
        "commit": f"{start or 'none'}{INPUTS_MARK}{inputs}" if inputs else start,
        "depth": task.repository.depth if task.repository else None,
        **unless_default("first reply only", task.first_reply_only, default=False),
        **unless_default("slash command", task.slash_command, default=False),
        **unless_default("commit set-up", task.commit_setup, default=True),
    }


def _describe_start(task: Task, snapshot: Snapshot) -> str:
    """Return the commit, and whatever else makes the start differ from the commit's own files."""
    words = [snapshot.commit]
    if snapshot.added:
        words.append(f"with {' and '.join(snapshot.added)}")
    if task.project_folder:
        words.append(f"in {task.project_folder}")
    return " ".join(words)


def workflow_fields(workflow: Workflow, files: WorkflowFiles) -> Fingerprint:
    """Return the fields that say which workflow ran, and within which limits.

    Each belongs in `WORKFLOW_FIELDS` too, or comparisons note it as a difference in the conditions.
    """
    settings = workflow.settings
    system_prompt = settings.system_prompt and digest(settings.system_prompt)
    phases = [
        {
            "name": phase.name,
            "permission_mode": phase.permission_mode,
            "prompt": phase.prompt,
            "continue_session": phase.continue_session,
            "follows_approval": phase.follows_approval,
        }
        for phase in workflow.phases
    ]
    return {
        "phases": digest(phases),
        "plugin contents": files.plugins_digest,
        "files": files.files_digest,
        "setup": digest(workflow.setup),
        "MCP servers": digest(workflow.mcp_servers),
        "model": settings.model,
        "max_turns": settings.max_turns,
        "max_budget_usd": settings.max_budget_usd,
        "max_tokens": settings.max_tokens,
        "timeout_seconds": settings.timeout_seconds,
        "idle_timeout_seconds": settings.idle_timeout_seconds,
        "max_repeats": settings.max_repeats,
        "execution_mode": settings.execution_mode,
        "allowed_tools": None if settings.allowed_tools is None else [*settings.allowed_tools],
        **unless_default("skills", files.skills_digest, default=None),
        **unless_default("task skills", workflow.task_skills, default=None),
        **unless_default("without", [*workflow.without], default=[]),
        **unless_default("effort", settings.effort, default=None),
        **unless_default("system_prompt", system_prompt, default=None),
        # The default is not the pinned release, so naming an earlier pin gives its fingerprint.
        **unless_default("claude_code", workflow.release, default=FIRST_RELEASE),
    }


def environment_fields(task: Task, developer: DeveloperSettings, engine: Engine) -> Fingerprint:
    """Return the fields that say where the Worker ran, and who answered it."""
    sandbox = task.sandbox
    return {
        "network": sandbox.network if isinstance(sandbox.network, str) else [*sandbox.network],
        "cpus": sandbox.cpus,
        "memory": sandbox.memory,
        "user": sandbox.user,
        "workdir": sandbox.workdir,
        "env": digest(sandbox.env),
        "image recipe": engine.recipe,
        "kind": engine.kind,
        "developer": digest(_developer_fields(developer)),
        "Claude Code version": engine.claude_code_version,
        "harness behaviour": HARNESS_BEHAVIOUR,
    }


def _developer_fields(developer: DeveloperSettings) -> Fingerprint:
    fields: Fingerprint = {
        "mode": developer.mode,
        "max_replies": developer.max_replies,
        "answers": [{"match": each.match, "reply": each.reply} for each in developer.answers],
    }
    if developer.mode == "model":
        fields["model"] = developer.model
    return fields
