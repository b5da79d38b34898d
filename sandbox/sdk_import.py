"""Imports claude-agent-sdk with stubs in place of the libraries that the harness does not use.

The SDK imports `mcp` and `jsonschema` so that it can host MCP servers in its own process. A
workflow's MCP servers are children of Claude Code and need neither, so the image has neither. With
a plain import, a trivial run takes about 1.4 times the floor of `make perf`.

The stubs depend on the SDK's private imports. The SDK's version is pinned, and every test of a run
in `sdk` mode goes through them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import NoReturn

from sandbox.worker import Launch, Listener, Worker

__all__ = ["load_sdk_worker"]

_STUBBED_MODULES = (
    *("jsonschema", "mcp", "mcp.server", "mcp.types"),
    *("mcp.shared", "mcp.shared.memory", "mcp.shared.message"),
    *("importlib.metadata", "opentelemetry"),  # For a label and a trace, both optional.
)


class _StubClass:
    """A class that can be imported and subclassed, but raises an error if it is instantiated."""

    def __init_subclass__(cls, **_: object) -> None: ...

    def __new__(cls, *_: object, **__: object) -> NoReturn:
        raise RuntimeError(f"The SDK needs a library that {__name__} leaves out.")


class _StubModule(ModuleType):
    """A module in which every name is a stub."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}", _StubClass)


def load_sdk_worker() -> Callable[[Launch, Listener], Worker]:
    """Return `SdkWorker`. Only the harness may call this, since it changes `sys.modules`."""
    for name in _STUBBED_MODULES:
        sys.modules.setdefault(name, _StubModule(name))
    from sandbox.worker_sdk import SdkWorker

    return SdkWorker
