"""The user's model credential, and the placeholders that agents are given instead of it."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator import logs
from orchestrator.errors import CredentialError

__all__ = ["Credential"]

_API_KEY = "ANTHROPIC_API_KEY"
_AUTH_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_OAUTH_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"


@dataclass(frozen=True)
class Credential:
    """Secret values, keyed by the environment variable that Claude Code reads each from."""

    variables: Mapping[str, str] = field(repr=False)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Credential:
        """Choose as Claude Code does: API key and bearer token first, else the OAuth token."""
        for names in ((_API_KEY, _AUTH_TOKEN), (_OAUTH_TOKEN,)):
            found = {name: value for name in names if (value := environment.get(name, "").strip())}
            for name, value in found.items():
                if not (value.isascii() and value.isprintable()):
                    raise CredentialError(f"{name} holds characters that no credential has.")
            if found:
                return cls(found)
        raise CredentialError(
            f"No credential. Set {_API_KEY}, {_AUTH_TOKEN} or {_OAUTH_TOKEN}."
            " To try bench without one, use `bench demo` or --model-script."
        )

    @classmethod
    def dummy(cls) -> Credential:
        """Return a credential for the scripted model, which checks none."""
        return cls({_API_KEY: secrets.token_hex()})

    def placeholder(self) -> Credential:
        """Return random values for the same variables, which affect Claude Code's requests."""
        return Credential({name: f"placeholder-{secrets.token_hex(16)}" for name in self.variables})

    def headers(self) -> dict[str, str]:
        return dict(
            ("x-api-key", value) if name == _API_KEY else ("authorization", f"Bearer {value}")
            for name, value in self.variables.items()
        )

    def redact(self, content: bytes) -> bytes:
        """Return an error's body without this credential or any other secret of the host."""
        for value in self.variables.values():
            content = content.replace(value.encode(), b"[credential]")
        return logs.redact(content.decode(errors="replace")).encode()
