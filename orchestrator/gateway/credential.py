"""The user's model credential, and the placeholders that agents are given instead of it."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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
    origin: str = "a request without a credential"
    """What stands in for `variables` if there are none, such as a cloud's login."""
    advice: str = ""
    """What the user can do if the credential is refused."""
    tokens: frozenset[str] = field(default=frozenset(), repr=False)
    """The tokens that a cloud's library has obtained so far."""

    @property
    def source(self) -> str:
        """Where the credential comes from, for the user to read."""
        return " and ".join(self.variables) or self.origin

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Credential:
        """Choose as Claude Code does: API key and bearer token first, else the OAuth token."""
        for names in ((_API_KEY, _AUTH_TOKEN), (_OAUTH_TOKEN,)):
            if found := {name: value for name in names if (value := _secret(environment, name))}:
                return cls(found)
        raise CredentialError(
            f"No credential. Set {_API_KEY}, {_AUTH_TOKEN} or {_OAUTH_TOKEN}."
            " For a cloud, set CLAUDE_CODE_USE_BEDROCK, CLAUDE_CODE_USE_VERTEX or"
            " CLAUDE_CODE_USE_FOUNDRY to 1."
            " To try bench without one, use `bench demo` or --model-script."
        )

    @classmethod
    def first_of(cls, environment: Mapping[str, str], *names: str) -> Credential | None:
        """Return the credential in the first of these variables that is set."""
        return next((cls({n: value}) for n in names if (value := _secret(environment, n))), None)

    @classmethod
    def dummy(cls) -> Credential:
        """Return a credential for the scripted model, which checks none."""
        return cls({_API_KEY: secrets.token_hex()})

    def placeholder(self) -> Credential:
        """Return random values for the same variables, which affect Claude Code's requests."""
        return Credential({name: f"placeholder-{secrets.token_hex(16)}" for name in self.variables})

    def obtained(self, origin: str, headers: Mapping[str, str]) -> Credential:
        """Return this credential with the tokens in the headers that a cloud's library made."""
        bearer = headers.get("authorization", "").partition("Bearer ")[2]
        found = filter(None, (bearer, headers.get("x-amz-security-token")))
        return replace(self, origin=origin, tokens=self.tokens.union(found))

    def headers(self) -> dict[str, str]:
        return dict(
            ("x-api-key", value)
            if name.endswith("_API_KEY")
            else ("authorization", f"Bearer {value}")
            for name, value in self.variables.items()
        )

    def redact(self, content: bytes) -> bytes:
        """Return an error's body without this credential or any other secret of the host."""
        for value in (*self.variables.values(), *self.tokens):
            content = content.replace(value.encode(), b"[credential]")
        return logs.redact(content.decode(errors="replace")).encode()


def _secret(environment: Mapping[str, str], name: str) -> str:
    value = environment.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise CredentialError(f"{name} holds characters that no credential has.")
    return value
