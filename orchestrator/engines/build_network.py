"""Gives the host's proxy to the steps of an image's build."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address
from typing import Any

import docker
from docker.utils.config import load_general_config

from orchestrator.errors import ConfigError
from orchestrator.network import Network, Proxy

__all__ = ["build_options"]

_DESKTOP_HOST = "host.docker.internal"


def build_options(api: docker.APIClient, **arguments: str) -> dict[str, Any]:
    """Return the options of a build with these arguments, whose steps use the host's proxy.

    Docker keeps the proxy's arguments out of the image, its history and its cache keys.
    """
    network, proxies = Network(os.environ), {}
    with suppress(ConfigError):  # A build may well work without a proxy that bench cannot read.
        proxies = _proxies(network)
    # Proxies in Docker's own config.json were written for containers, and the library adds them.
    if not proxies or load_general_config().get("proxies"):
        return {"buildargs": arguments}
    on_loopback = {scheme: proxy for scheme, proxy in proxies.items() if _is_loopback(proxy.host)}
    options = {}
    if on_loopback:
        info = api.info()
        if "Docker Desktop" in info["OperatingSystem"]:
            proxies |= {s: replace(proxy, host=_DESKTOP_HOST) for s, proxy in on_loopback.items()}
        elif info["Name"] == socket.gethostname() and "rootless" not in str(
            info["SecurityOptions"]
        ):
            options["network_mode"] = "host"
        else:
            return {"buildargs": arguments}  # Such an engine cannot reach this machine's loopback.
    return {**options, "buildargs": arguments | _variables(proxies, network)}


def _proxies(network: Network) -> dict[str, Proxy]:
    return {scheme: proxy for scheme in ("http", "https") if (proxy := network.proxy(scheme))}


def _variables(proxies: Mapping[str, Proxy], network: Network) -> dict[str, str]:
    variables = {f"{scheme}_proxy": proxy.url_with_login for scheme, proxy in proxies.items()}
    variables["no_proxy"] = ",".join(network.exempt_hosts)
    return variables | {name.upper(): value for name, value in variables.items()}


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
