"""Asks a running Claude Code what it has loaded."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass
from typing import Any

from sandbox.worker import Worker

__all__ = ["Loaded", "ask_what_loaded", "comparable"]

_CONNECT_SECONDS = 60


@dataclass(frozen=True)
class Loaded:
    """Claude Code's own reports, as it gives them."""

    init: dict[str, Any]
    skills: list[dict[str, Any]]
    settings: dict[str, Any]
    hooks: list[dict[str, Any]]
    servers: list[dict[str, Any]]

    @property
    def command_names(self) -> set[str]:
        """The comparable names of all skills and commands. A skill may have two."""
        names = [each.get(key, "") for each in self.skills for key in ("name", "display_name")]
        return set(map(comparable, [*names, *self.init["slash_commands"]]))


def comparable(name: str) -> str:
    """Return a name without the differences that Claude Code makes when it loads a part."""
    return re.sub(r"[^a-zA-Z0-9:]", "-", name)


async def ask_what_loaded(
    worker: Worker, init: dict[str, Any], *, wait_for_servers: bool
) -> Loaded:
    skills, settings, hooks, servers = await asyncio.gather(
        worker.request("get_skills_dialog"),
        worker.request("get_settings"),
        worker.request("get_hooks_listing"),
        worker.mcp_servers(),
    )
    for _ in range(_CONNECT_SECONDS * 4 if wait_for_servers else 0):
        if all(server["status"] != "pending" for server in servers):
            break
        await asyncio.sleep(0.25)
        servers = await worker.mcp_servers()
    return Loaded(init, skills["skills"], settings, hooks["hooks"], servers)
