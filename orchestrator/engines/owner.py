"""Who made a thing on an engine that other processes, users and machines may share."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import psutil

from orchestrator.bundles import digest

__all__ = ["OWNER_LABEL", "RUN_LABEL", "labels", "me", "state"]

RUN_LABEL = "claude-workflow-bench.run"
OWNER_LABEL = "claude-workflow-bench.owner"


def labels(run_id: str) -> dict[str, str]:
    """Return the labels of a thing that this process makes for a run."""
    return {RUN_LABEL: run_id, OWNER_LABEL: me()}


def me() -> str:
    return f"{_place()}-{os.getpid()}"


def state(owner: str) -> Literal["live", "dead", "elsewhere"]:
    """Tell from an owner label whether its process has ended. In doubt, it has not."""
    place, _, pid = owner.partition("-")
    if place != _place() or not pid.isdecimal():
        return "elsewhere"
    try:
        return "dead" if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE else "live"
    except psutil.NoSuchProcess:
        return "dead"


@cache
def _place() -> str:
    """Return a digest of the user, and of where a process id means what it means here."""
    marks = [socket.gethostname(), str(os.getuid())]
    with suppress(OSError):
        marks.append(str(Path("/proc/self/ns/pid").readlink()))
    with suppress(OSError):
        marks.append(Path("/etc/machine-id").read_text())
    return digest(marks)
