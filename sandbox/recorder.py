"""Writes the transcript and the harness's own counts to `/out` after every message."""

from __future__ import annotations

import json
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

__all__ = ["Recorder"]


class Recorder:
    """Keeps `transcript.jsonl` and `metrics.json` current, so that a kill loses nothing."""

    def __init__(self, out: Path) -> None:
        self.phase = ""
        self.tool_counts: Counter[str] = Counter()
        self._out = out
        self._started = time.monotonic()
        self._turns: set[str] = set()
        self._usage_by_session: dict[str, object] = {}

    def record(self, message: dict[str, Any]) -> None:
        """Add one message of Claude Code's stream."""
        if message.get("sdk_host_only"):
            return
        line = {"timestamp": datetime.now(UTC).isoformat(), **message, "phase": self.phase}
        with (self._out / "transcript.jsonl").open("a") as transcript:
            transcript.write(json.dumps(line) + "\n")
        if message["type"] == "assistant":
            reply = message["message"]
            self.tool_counts.update(b["name"] for b in reply["content"] if b["type"] == "tool_use")
            if not message.get("parent_tool_use_id") and reply.get("model") != "<synthetic>":
                self._turns.add(reply.get("id"))
        elif message["type"] == "result":
            self._usage_by_session[message["session_id"]] = message.get("modelUsage")
        self._write_metrics()

    def _write_metrics(self) -> None:
        metrics = {
            "phase": self.phase,
            "total_runtime_ms": round((time.monotonic() - self._started) * 1000),
            "turn_count": len(self._turns),
            "tool_counts": self.tool_counts,
            "usage_by_session": self._usage_by_session,
        }
        partial = self._out / "metrics.partial"
        partial.write_text(json.dumps(metrics, indent=2))
        partial.replace(self._out / "metrics.json")
