"""Checks what a cluster really allows and enforces, before anything is spent."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from orchestrator.engines.kubernetes import manifests
from orchestrator.engines.kubernetes.api import Api, ApiError, Json
from orchestrator.engines.kubernetes.cluster import Cluster, PodPendingError
from orchestrator.engines.kubernetes.pod import Pod
from orchestrator.errors import EngineError

__all__ = ["RIGHTS", "network_gap", "require_rights"]

RIGHTS = {
    ("", "pods"): ["create", "delete", "get", "list", "patch", "watch"],
    ("", "pods/exec"): ["create", "get"],
    ("networking.k8s.io", "networkpolicies"): ["create", "list"],
}
_POLICIES = "/apis/networking.k8s.io/v1/namespaces/{ns}/networkpolicies"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_SECOND_POD_SECONDS = 90
_LATE_POLICY_SECONDS = 2
_REACH = "so Workers and checks could reach the network"
_UNKNOWN = "Whether the cluster enforces NetworkPolicy is unknown: the test needs two pods at once."


async def require_rights(api: Api) -> None:
    """Raise an error that names every right that the account lacks."""

    async def lacks(group: str, name: str, verb: str) -> str:
        resource, _, part = name.partition("/")
        what = {"group": group, "resource": resource, "subresource": part, "verb": verb}
        review = {"spec": {"resourceAttributes": what | {"namespace": api.namespace}}}
        allowed = (await api.call("POST", _REVIEWS, review))["status"]["allowed"]
        return "" if allowed else f"{verb} {name}"

    asked = [lacks(*what, verb) for what, verbs in RIGHTS.items() for verb in verbs]
    if missing := ", ".join(filter(None, await asyncio.gather(*asked))):
        raise EngineError(
            f"In the namespace `{api.namespace}`, your account may not: {missing}."
            " examples/kubernetes/rbac.yaml grants all that bench needs."
        )


async def network_gap(cluster: Cluster, listener: Json, image: str) -> str | None:
    """Create the deny-all policy, and return a note on how it falls short, if it does.

    Args:
        cluster: The cluster.
        listener: A running probe pod that the policy does not select.
        image: The image for a second probe pod, which the policy does select.
    """
    api, manifest = cluster.api, manifests.probe_pod(cluster.settings, image, cut_off=True)
    try:
        await api.call("POST", _POLICIES, manifests.DENY_ALL)
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
    policies = (await api.call("GET", _POLICIES))["items"]
    name = manifests.DENY_ALL["metadata"]["name"]
    cluster.deny_all = next((each for each in policies if each["metadata"]["name"] == name), None)
    overridden = _overriding_policy(policies, manifest["metadata"]["labels"])

    async def reaches(pod: Json) -> bool:
        source = Pod(api, pod["metadata"]["name"])
        return await source.output("reach", listener["status"]["podIP"]) == "true"

    with suppress(PodPendingError):
        async with cluster.pod(manifest, _SECOND_POD_SECONDS) as cut_off:
            listens = await reaches(listener)
            if await reaches(cut_off):
                await asyncio.sleep(_LATE_POLICY_SECONDS)
                if await reaches(cut_off):
                    if overridden:
                        return f"{overridden} Or the cluster enforces none: a test pod got out."
                    return f"The cluster does not enforce NetworkPolicy, {_REACH}."
            if listens and await reaches(listener):
                return overridden
    return " ".join(filter(None, [overridden, _UNKNOWN]))


def _overriding_policy(policies: list[Json], labels: Json) -> str | None:
    """Return a note on a policy that opens the network, which the one-address probe may miss."""
    for policy in policies:
        spec = policy["spec"]
        opens = spec.get("egress") and "Egress" in spec["policyTypes"]
        if opens and manifests.selects(spec.get("podSelector", {}), labels):
            name = policy["metadata"]["name"]
            return (
                f"The NetworkPolicy `{name}` overrides the deny-all one, {_REACH} that it allows."
            )
    return None
