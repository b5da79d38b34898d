"""Loads a kubeconfig, and runs its credential plugin as kubectl does.

The library's own way hides the plugin's prompts, ignores `provideClusterInfo`, and goes on as an
anonymous user if the plugin fails.
"""

from __future__ import annotations

import asyncio
import json
import os
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

__all__ = ["PluginError", "load_kubeconfig"]

_CLUSTER_KEYS = (
    *("server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data"),
    *("proxy-url", "disable-compression"),
)
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


class PluginError(Exception):
    """A credential plugin gave no credential. The text continues a sentence about the plugin."""


async def load_kubeconfig(files: str, context: str | None, configuration: Any) -> str | None:
    """Fill in a configuration from kubeconfig files, and return their namespace."""
    merged = KubeConfigMerger(files).config  # type: ignore[no-untyped-call]
    loader: Any = KubeConfigLoader(merged, context, config_base_path=None)  # type: ignore[no-untyped-call]
    user, cluster = loader._user, loader._cluster
    if user and (plugin := user.value.pop("exec", None)):
        spec: dict[str, Any] = {
            "interactive": plugin.get("interactiveMode") != "Never" and os.isatty(0)
        }
        if plugin.get("provideClusterInfo"):
            spec["cluster"] = _cluster_info(cluster.value, Path(cluster.path).parent)
        user.value.update(_credential(await _run(plugin, spec, Path(user.path).parent)))
    await loader.load_and_set(configuration)
    namespace: str | None = loader.current_context["context"].get("namespace")
    return namespace


def _cluster_info(cluster: dict[str, Any], folder: Path) -> dict[str, Any]:
    info = {key: cluster[key] for key in _CLUSTER_KEYS if key in cluster}
    if file := cluster.get("certificate-authority"):
        info["certificate-authority-data"] = b64encode((folder / file).read_bytes()).decode()
    for each in cluster.get("extensions") or ():
        if each["name"] == _PLUGIN_EXTENSION:
            info["config"] = each["extension"]
    return info


async def _run(plugin: dict[str, Any], spec: dict[str, Any], folder: Path) -> bytes:
    """Return the plugin's output. Its stderr is the user's, since a sign-in prompt goes there."""
    command = plugin["command"]
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    try:
        process = await asyncio.create_subprocess_exec(
            folder / command if os.sep in command else command,
            *plugin.get("args") or (),
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if spec["interactive"] else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = plugin.get("installHint", "")
        raise PluginError(f"cannot start `{command}`: {error.strerror}. {hint}".strip()) from None
    try:
        output, _ = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise PluginError(f"failed: `{command}` exited with {process.returncode}. Sign in again.")
    return output


def _credential(output: bytes) -> dict[str, str]:
    """Return a plugin's answer as the keys of a kubeconfig's user."""
    found = {}
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        status = json.loads(output)["status"]
        if status.get("token"):
            found["token"] = status["token"]
        if status.get("clientCertificateData"):
            found |= {
                f"client-{part.lower()}-data": b64encode(
                    status[f"client{part}Data"].encode()
                ).decode()
                for part in ("Certificate", "Key")
            }
    if not found:
        raise PluginError("gave no token or certificate.")
    return found
