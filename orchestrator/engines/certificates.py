"""Making an image's build trust the certificate authorities that the host trusts."""

from __future__ import annotations

import os
from pathlib import Path

from orchestrator.network import Network
from sandbox.contract import CERTIFICATE_STORE, CERTIFICATE_VARIABLES

__all__ = ["TRUST_STEPS", "write_host_certificates"]

_NAME = "bench-host.crt"
_ADDED = f"/usr/local/share/ca-certificates/{_NAME}"

TRUST_STEPS = (
    f"COPY {_NAME} {_ADDED}",
    f'RUN ["bash", "-ec", "mkdir -p /etc/ssl/certs; cat {_ADDED} >> {CERTIFICATE_STORE}"]',
    # pip and Node bring lists of their own, and read the system's only when told to.
    "ARG " + " ".join(f"{name}={CERTIFICATE_STORE}" for name in CERTIFICATE_VARIABLES),
)
"""The lines of a Dockerfile that add the host's certificates to the image's own."""


def write_host_certificates(folder: Path) -> Path:
    """Write the file that `TRUST_STEPS` copies, and return its path."""
    (folder / _NAME).write_text(f"\n{Network(os.environ).authorities()}")
    return folder / _NAME
