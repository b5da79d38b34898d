"""Makes the box's programs trust the host's certificate authorities, besides the image's own."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from sandbox.contract import CERTIFICATE_STORE, CERTIFICATE_VARIABLES

__all__ = ["trust"]


def trust(authorities: str) -> None:
    """Point each tool's variable at one file of both. A variable that is set already is kept."""
    own = b""
    with suppress(OSError):
        own = Path(os.environ.get("SSL_CERT_FILE", CERTIFICATE_STORE)).read_bytes()
    descriptor, path = tempfile.mkstemp(prefix="bench-", suffix=".crt")
    with os.fdopen(descriptor, "wb") as file:
        file.write(own + b"\n" + authorities.encode())
    Path(path).chmod(0o644)  # A root Worker may run a tool as another user.
    for name in CERTIFICATE_VARIABLES:
        os.environ.setdefault(name, path)
