"""Makes the box's programs trust the host's certificate authorities, besides the image's own."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from sandbox.contract import CERTIFICATE_STORE, CERTIFICATE_VARIABLES, Layout

__all__ = ["trust"]


def trust(authorities: str) -> None:
    """Point each tool's variable at one file of both. A variable that is set already is kept."""
    own = b""
    with suppress(OSError):
        own = Path(os.environ.get("SSL_CERT_FILE", CERTIFICATE_STORE)).read_bytes()
    file = Layout(Path("/")).inputs / "authorities.crt"  # A task may well empty /tmp.
    file.write_bytes(own + b"\n" + authorities.encode())
    for name in CERTIFICATE_VARIABLES:
        os.environ.setdefault(name, str(file))
