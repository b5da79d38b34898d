"""One entry of a network allowlist."""

from __future__ import annotations

import re
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple

__all__ = ["Host"]

_NAME = re.compile(r"(\*\.)?([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*")


class Host(NamedTuple):
    target: str | IPv4Network | IPv6Network
    """A host name, a `*.suffix` or a range of addresses."""
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Host:
        """Read a name, a `*.suffix`, an address or a range, with or without a port.

        Raises:
            ValueError: With the forms that are valid.
        """
        target, port = text.strip().lower(), None
        if match := re.fullmatch(r"([^:]+|\[.+\]):(\d{1,5})", target):
            target, port = match[1], int(match[2])
        if port is None or 0 < port < 65536:
            if _NAME.fullmatch(target.rstrip(".")):
                return cls(target.rstrip("."), port)
            with suppress(ValueError):
                return cls(ip_network(target.strip("[]"), strict=False), port)
        forms = "`example.org`, `*.example.org`, `example.org:8443` or `10.0.0.0/24`"
        raise ValueError(f"`{text}` is not a host. Write it like {forms}, with no scheme or path.")

    def allows(self, host: str, port: int) -> bool:
        """Return whether this entry allows a host, given as a lower-case name or an address."""
        if self.port not in (None, port):
            return False
        if isinstance(self.target, str):
            is_wildcard = self.target.startswith("*")
            return host.endswith(self.target[1:]) if is_wildcard else host == self.target
        try:
            return ip_address(host) in self.target
        except ValueError:
            return False

    def __str__(self) -> str:
        text = str(self.target)
        if not isinstance(self.target, str) and self.target.num_addresses == 1:
            text = str(self.target.network_address)
        if self.port is None:
            return text
        return f"[{text}]:{self.port}" if ":" in text else f"{text}:{self.port}"
