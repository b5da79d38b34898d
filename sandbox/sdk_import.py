"""Importing claude-agent-sdk without the libraries that the harness has no use for.

The SDK loads `mcp` and `jsonschema` to host MCP servers in its own process, which takes longer
than a trivial session does. A workflow's MCP servers are Claude Code's children and need neither,
so the image has neither. The SDK's version is pinned, and every run in `sdk` mode comes this way.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import NoReturn

from sandbox.worker import Launch, Listener, Worker

__all__ = ["load_sdk_worker"]

_UNUSED = (
    *("jsonschema", "mcp", "mcp.server", "mcp.types"),
    *("mcp.shared", "mcp.shared.memory", "mcp.shared.message"),
    *("importlib.metadata", "opentelemetry"),  # For a label and a trace, both optional.
)


class _Unused:
    """May be named and subclassed. Using it is an error, so it cannot pass for the real one."""

    def __init_subclass__(cls, **_: object) -> None: ...

    def __new__(cls, *_: object, **__: object) -> NoReturn:
        raise RuntimeError(f"The SDK needs a library that {__name__} leaves out.")


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}", _Unused)


def load_sdk_worker() -> Callable[[Launch, Listener], Worker]:
    """Return the class of the SDK's Worker. Only the harness's process may call this."""
    for name in _UNUSED:
        sys.modules.setdefault(name, _StandIn(name))
    from sandbox.worker_sdk import SdkWorker

    return SdkWorker
