"""Checks that a started Claude Code can be driven, and that it will work at the chosen effort."""

from __future__ import annotations

from sandbox.contract import Work
from sandbox.worker import Worker, WorkerDiedError

__all__ = ["knows_model", "settings_problem"]

_NEEDED_REQUESTS = (
    "get_settings",
    "get_skills_dialog",
    "get_hooks_listing",
    "mcp_status",
    "list_models",
)


async def knows_model(worker: Worker, model: str) -> bool:
    """Tell whether Claude Code knows a model. It lists one that it does not under its bare id."""
    listed = (await worker.request("list_models"))["models"]
    return all(each["displayName"] != model for each in listed)


async def settings_problem(worker: Worker, work: Work) -> str | None:
    """Return why the workflow's settings would not take effect, if there is a reason."""
    for subtype in _NEEDED_REQUESTS if work.dry and work.claude_code else ():
        try:
            await worker.request(subtype)
        except WorkerDiedError:
            raise
        except Exception as error:  # The SDK raises a bare one.
            return (
                f"bench cannot drive the Claude Code of claude-agent-sdk {work.claude_code}, which"
                f" does not answer `{subtype}`: {error}"
            )
    if not work.effort:
        return None
    applied = (await worker.request("get_settings"))["applied"]
    if applied["effort"] == work.effort:
        return None
    instead = f"the effort `{applied['effort']}`" if applied["effort"] else "no effort"
    return (
        f"`effort` is `{work.effort}`, but Claude Code would ask {applied['model']} for {instead}."
        " Either it does not know this level for this model, or CLAUDE_CODE_EFFORT_LEVEL is set in"
        " `sandbox.env` or in a settings file."
    )
