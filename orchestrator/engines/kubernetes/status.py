"""Translates a pod's status into messages for the user. No I/O."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.engines.kubernetes.api import Json
from orchestrator.engines.kubernetes.manifests import KEEPER, quantity

__all__ = ["Obstacle", "ended", "loss_reason", "obstacle", "quota_obstacle", "state"]

_PULL_SECONDS = 300
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName")
_REFUSED_PULL = re.compile(
    r"not found|manifest unknown|name unknown|unauthorized|denied|forbidden|no basic auth"
    r"|authorization failed|invalid reference|no match for platform",
    re.IGNORECASE,
)


class Obstacle(NamedTuple):
    """A reason why a pod has not started."""

    text: str
    advice: str = ""
    queued: bool = False
    """Whether the obstacle may clear when another pod ends."""
    seconds: float = float("inf")
    """How long the obstacle is worth waiting for. Zero means that it will never clear."""

    def is_like(self, other: Obstacle | None) -> bool:
        """Tell whether time spent waiting for `other` also counts towards this obstacle."""
        return other is not None and (self.queued, self.seconds) == (other.queued, other.seconds)


def state(pod: Json, container: str) -> Json:
    """Return a container's status, which is empty before the pod is on a node."""
    return next((each for each in _containers(pod) if each["name"] == container), {})


def ended(pod: Json, container: str) -> Json | None:
    found: Json | None = state(pod, container).get("state", {}).get("terminated")
    return found


def loss_reason(pod: Json | None) -> str | None:
    """Return why a pod's files can no longer be read, or None if they still can."""
    if pod is None:
        return "was deleted, or evicted"
    status = pod["status"]
    if status.get("reason") == "DeadlineExceeded":
        seconds = pod["spec"]["activeDeadlineSeconds"]
        return f"reached its deadline of {seconds} s. Raise `deadline_seconds` in the cluster file"
    if disruption := _disruption(status):
        return disruption
    if pod["metadata"].get("deletionTimestamp"):
        return "was deleted"
    if status.get("phase") in ("Failed", "Succeeded") or ended(pod, KEEPER):
        failures = "; ".join(_failed_containers(pod))
        return f"has ended ({failures})" if failures else "has ended"
    return None


def _disruption(status: Json) -> str | None:
    """Return how the cluster evicted or failed a pod, if it did."""
    for each in status.get("conditions", ()):
        if each["type"] == "DisruptionTarget" and each["status"] == "True":
            return f"was evicted: {status.get('message') or each.get('message')}".rstrip(". ")
    if reason := status.get("reason"):
        how = "was evicted" if reason == "Evicted" else f"failed ({reason})"
        return f"{how}: {status.get('message')}".rstrip(". ")
    return None


def _failed_containers(pod: Json) -> Iterator[str]:
    for name in (each["name"] for each in _containers(pod)):
        if (end := ended(pod, name)) and end["exitCode"]:
            detail = end.get("message") or end["exitCode"]
            yield f"{name}: {end.get('reason')}, {detail}".rstrip(".\n")


def obstacle(pod: Json) -> Obstacle:
    """Return what a pod that has not started is waiting for."""
    for each in pod["status"].get("conditions", ()):
        if each["type"] == "PodScheduled" and each["status"] == "False":
            advice = "Check `sandbox.cpus` and `sandbox.memory`, and the cluster file's `requests`,"
            advice += " `node_selector` and `tolerations`."
            why = re.split(" preemption:| no new claims", each.get("message", ""))[0].rstrip(".")
            return Obstacle(f"No node takes the pod: {why}.", advice, queued=True)
    for each in _containers(pod):
        waiting = each.get("state", {}).get("waiting", {})
        why = waiting.get("message", "").rstrip(".")
        if waiting.get("reason") in _PULL_FAILURES:
            advice = "Publish it with `bench build [FILE] --push`, and check `pull_secrets`."
            seconds = 0 if _REFUSED_PULL.search(why) else _PULL_SECONDS
            text = f"The cluster cannot pull {each['image']}: {why}."
            return Obstacle(text, advice, seconds=seconds)
        if why:
            return Obstacle(f"The pod does not start: {why}.", seconds=_PULL_SECONDS)
    return Obstacle("", f"See `kubectl describe pod {pod['metadata']['name']}`.")


def quota_obstacle(refusal: str) -> Obstacle | None:
    """Return the obstacle if a quota was the reason for refusing a new pod."""
    if "status unknown for quota" in refusal:
        return Obstacle("The namespace's quota has not been counted yet.", queued=True)
    found = re.search(r"exceeded quota: \S+, requested: (\S+), used: \S+, limited: (\S+)", refusal)
    if not found:
        return None
    asked, most = (dict(re.findall(r"([^,=]+)=([^,]+)", g.rstrip("."))) for g in found.groups())
    if any(quantity(asked[name]) > quantity(most[name]) for name in asked):
        advice = "Raise the quota, or lower `sandbox.cpus`, `sandbox.memory` or `requests`."
        return Obstacle(f"One pod is more than the whole quota: {found[0]}", advice, seconds=0)
    return Obstacle(f"The namespace's quota is full: {found[0]}", queued=True)


def _containers(pod: Json) -> list[Json]:
    status = pod["status"]
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
