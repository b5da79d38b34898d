"""Making an image's build trust the certificate authorities that the host trusts."""

from __future__ import annotations

import os
import re
import ssl
from pathlib import Path

__all__ = ["TRUST_STEPS", "write_host_certificates"]

_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
)
"""Each names a file of certificates, for one family of tools."""
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_NAME = "bench-host.crt"
_ADDED = f"/usr/local/share/ca-certificates/{_NAME}"
_STORE = "/etc/ssl/certs/ca-certificates.crt"

TRUST_STEPS = (
    f"COPY {_NAME} {_ADDED}",
    f'RUN ["bash", "-ec", "mkdir -p /etc/ssl/certs; cat {_ADDED} >> {_STORE}"]',
    # pip and Node bring lists of their own, and read the system's only when told to.
    "ARG " + " ".join(f"{name}={_STORE}" for name in _VARIABLES),
)
"""The lines of a Dockerfile that add the host's certificates to the image's own."""


def write_host_certificates(context: Path) -> None:
    """Put the file that `TRUST_STEPS` copies into a build's context."""
    named = [ssl.get_default_verify_paths().cafile, *map(os.environ.get, _VARIABLES)]
    files = [Path(name) for name in named if name and Path(name).is_file()]
    # Such a file may hold a private key as well, which must stay out of the image.
    found = {each for file in files for each in _CERTIFICATE.findall(file.read_bytes())}
    (context / _NAME).write_bytes(b"\n".join([b"", *sorted(found), b""]))
