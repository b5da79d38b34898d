"""Labels that say which process made an object, since users and machines may share an engine."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import psutil

from orchestrator.bundles import digest

__all__ = ["OWNER_LABEL", "RUN_LABEL", "current", "labels", "state"]

RUN_LABEL = "claude-workflow-bench.run"
OWNER_LABEL = "claude-workflow-bench.owner"


def labels(run_id: str) -> dict[str, str]:
    """Return the labels for an object that this process makes for a run."""
    return {RUN_LABEL: run_id, OWNER_LABEL: current()}


def current() -> str:
    """Return this process's owner label."""
    return f"{_pid_scope()}-{os.getpid()}"


def state(owner: str) -> Literal["live", "dead", "elsewhere"]:
    """Tell whether an owner's process is running. One of another user or host is `elsewhere`."""
    scope, _, pid = owner.partition("-")
    if scope != _pid_scope() or not pid.isdecimal():
        return "elsewhere"
    try:
        return "dead" if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE else "live"
    except psutil.NoSuchProcess:
        return "dead"


@cache
def _pid_scope() -> str:
    """Return a digest of the user, machine and namespace in which our process ids are valid."""
    parts = [socket.gethostname(), str(os.getuid())]
    with suppress(OSError):
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    with suppress(OSError):
        parts.append(Path("/etc/machine-id").read_text())
    return digest(parts)
