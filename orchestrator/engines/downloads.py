"""Gives the host's proxy and certificates to pip and apt, when they run on the host."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator import folders
from orchestrator.engines.certificates import write_host_certificates
from orchestrator.network import Network

__all__ = ["download_environment"]


@contextmanager
def download_environment() -> Iterator[dict[str, str]]:
    """Give the environment for pip and apt on the host, which know fewer of the variables."""
    network = Network(os.environ)
    environment = dict(os.environ)
    if network.proxy_variable("https"):
        # These are copied unparsed, since pip can use kinds of proxy that bench cannot.
        for scheme in ("http", "https"):
            environment[f"{scheme}_proxy"] = os.environ[str(network.proxy_variable(scheme))]
        environment["no_proxy"] = ",".join(network.exempt_hosts)
    with folders.scratch("certificates") as folder:
        if os.environ.get("NODE_EXTRA_CA_CERTS"):
            bundle = str(write_host_certificates(folder))
            environment |= dict.fromkeys(("PIP_CERT", "REQUESTS_CA_BUNDLE"), bundle)
        yield environment
