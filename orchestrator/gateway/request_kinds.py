"""Tells what a request from Claude Code is for. No I/O."""

from __future__ import annotations

from typing import Any

from orchestrator.gateway.upstreams.base import Request

__all__ = [
    "is_agent_step",
    "is_auxiliary",
    "is_compaction",
    "is_message",
    "is_turn",
    "uses_web_tools",
]

_CLASS_HEADER = "x-claude-code-request-class"


def is_message(request: Request) -> bool:
    return not request.route.counts_tokens


def is_auxiliary(request: Request) -> bool:
    return request.headers.get(_CLASS_HEADER) == "auxiliary"


def is_compaction(request: Request) -> bool:
    return request.headers.get(_CLASS_HEADER) == "compaction"


def is_agent_step(request: Request) -> bool:
    """Tell whether the Worker or a subagent is working, as opposed to compacting or the like."""
    return (
        request.caller.agent.partition(":")[0] in ("worker", "subagent")
        and is_message(request)
        and not (is_auxiliary(request) or is_compaction(request))
    )


def is_turn(request: Request) -> bool:
    return request.caller.agent == "worker" and is_agent_step(request)


def uses_web_tools(body: dict[str, Any]) -> bool:
    tools = body.get("tools")
    kinds = (
        [str(t.get("type")) for t in tools if isinstance(t, dict)] if type(tools) is list else []
    )
    return bool(body.get("mcp_servers")) or any(kind.startswith("web_") for kind in kinds)
