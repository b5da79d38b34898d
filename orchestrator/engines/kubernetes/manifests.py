"""Builds the manifests of the pods and the network policy that bench creates. No I/O."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from decimal import Decimal

from kubernetes.utils import parse_quantity

from orchestrator.bundles import digest
from orchestrator.config.kubernetes import ClusterSettings
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import owner
from orchestrator.engines.container import NAME, PYTHON, UIDS
from orchestrator.engines.kubernetes.api import Json
from orchestrator.engines.owner import RUN_LABEL
from sandbox.contract import Layout

__all__ = [
    "CREATED_AT",
    "DENY_ALL",
    "HARNESS",
    "KEEPER",
    "VOLUME",
    "box_pod",
    "command",
    "owned_by",
    "probe_pod",
    "quantity",
    "run_label",
    "selects",
]

HARNESS, KEEPER = "harness", "keeper"
"""A pod's two containers. `sandbox/pod.py` describes them."""
VOLUME = "/bench-volume"
CREATED_AT = f"{NAME}.made"
"""The annotation with the creation time in nanoseconds. A pod's own has whole seconds."""
_NO_NETWORK_LABEL = {f"{NAME}.network": "none"}
_FOLDERS = [str(Layout().out), str(Layout().work)]
_DO_NOT_EVICT = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
_PROBE_SECONDS = 3600

quantity: Callable[[str], Decimal] = parse_quantity

DENY_ALL: Json = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": f"{NAME}-deny-all"},
    "spec": {
        "podSelector": {"matchLabels": _NO_NETWORK_LABEL},
        "policyTypes": ["Ingress", "Egress"],
    },
}


def command(*words: str) -> list[str]:
    return [*PYTHON, "-m", "sandbox.pod", *words]


def run_label(run_id: str) -> str:
    """Return a label's value for a run. Its id may be too long for one, or not ASCII."""
    return digest(run_id)


def box_pod(
    cluster: ClusterSettings, sandbox: SandboxSettings, image: str, run_id: str, deadline: int
) -> Json:
    """Return the pod of one run or one check."""
    mebibytes = float(sandbox.memory[:-1]) * (1024 if sandbox.memory[-1] == "g" else 1)
    limits = {"cpu": f"{round(sandbox.cpus * 1000)}m", "memory": f"{round(mebibytes * 1024)}Ki"}
    limits |= cluster.limits
    requests = limits | {
        name: min(asked, limits.get(name, asked), key=quantity)
        for name, asked in cluster.requests.items()
    }
    large, small = {"requests": requests, "limits": limits}, cluster.keeper.model_dump()
    whole_volume = [{"name": "files", "mountPath": VOLUME}]
    folder_mounts = [
        {"name": "files", "mountPath": f"/{each}", "subPath": each} for each in _FOLDERS
    ]
    spec = {
        "activeDeadlineSeconds": deadline,
        "volumes": [{"name": "files", "emptyDir": {}}],
        "initContainers": [
            _container("fill", image, large, whole_volume, "fill", VOLUME, *_FOLDERS)
        ],
        "containers": [
            _container(HARNESS, image, large, folder_mounts, "harness"),
            _container(KEEPER, image, small, whole_volume, "keep", str(cluster.keep_seconds)),
        ],
    }
    return _pod(cluster, run_id, spec, cut_off=sandbox.network != "full")


def probe_pod(cluster: ClusterSettings, image: str, *, cut_off: bool) -> Json:
    """Return a small pod in which to look at an image and at the network."""
    keeper = _container(KEEPER, image, cluster.keeper.model_dump(), [], "listen")
    spec = {"activeDeadlineSeconds": _PROBE_SECONDS, "containers": [keeper]}
    return _pod(cluster, "", spec, cut_off=cut_off)


def owned_by(policy: Json, pod: Json) -> Json:
    """Return a pod with the deny-all policy as its owner, if that policy selects it.

    EKS promises to apply a policy only to pods that have an owner.
    """
    if not selects(policy["spec"]["podSelector"], pod["metadata"]["labels"]):
        return pod
    reference = {key: DENY_ALL[key] for key in ("apiVersion", "kind")}
    reference |= {key: policy["metadata"][key] for key in ("name", "uid")}
    return pod | {"metadata": pod["metadata"] | {"ownerReferences": [reference]}}


def selects(selector: Json, labels: dict[str, str]) -> bool:
    """Tell whether a label selector matches a pod with these labels."""

    def matches(rule: Json) -> bool:
        key, operator = rule["key"], str(rule["operator"])
        if operator in ("Exists", "DoesNotExist"):
            return (key in labels) == (operator == "Exists")
        return (labels.get(key) in rule["values"]) == (operator == "In")

    exact = selector.get("matchLabels", {}).items() <= labels.items()
    return exact and all(map(matches, selector.get("matchExpressions", ())))


def _container(name: str, image: str, resources: Json, mounts: list[Json], *role: str) -> Json:
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent" if "@" in image else "Always",
        "command": command(*role),
        "workingDir": "/",
        "resources": resources,
        "volumeMounts": mounts,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _pod(cluster: ClusterSettings, run_id: str, spec: Json, *, cut_off: bool) -> Json:
    labels = (
        cluster.labels | owner.labels(run_label(run_id)) | (_NO_NETWORK_LABEL if cut_off else {})
    )
    facts = {RUN_LABEL: run_id, CREATED_AT: str(time.time_ns())}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            # The network plugin of EKS gives the same rules to all pods whose names differ only
            # after the last hyphen.
            "name": f"bench-{'closed' if cut_off else 'open'}-{secrets.token_hex(6)}",
            "labels": labels,
            "annotations": _DO_NOT_EVICT | cluster.annotations | facts,
        },
        "spec": spec
        | {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "nodeSelector": cluster.node_selector,
            "tolerations": [each.model_dump(exclude_none=True) for each in cluster.tolerations],
            "imagePullSecrets": [{"name": name} for name in cluster.pull_secrets],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": UIDS["worker"],
                "runAsGroup": UIDS["worker"],
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        },
    }
