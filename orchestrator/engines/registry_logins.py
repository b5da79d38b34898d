"""The user's registry logins, read so that a broken credential helper stops nothing by itself."""

from __future__ import annotations

import warnings
from typing import Any

import docker
from docker.auth import AuthConfig
from docker.credentials import StoreError
from docker.errors import DockerException
from structlog import get_logger

__all__ = ["use_tolerant_logins"]

log = get_logger(__name__)


class _TolerantLogins(AuthConfig):
    def get_all_credentials(self) -> dict[str, Any]:
        """Give a build no logins, since its parents are pulled beforehand.

        The library would ask every helper, whether or not the build needs its registry.
        """
        return {}

    def resolve_authconfig(self, registry: str | None = None) -> Any:
        """Return a registry's login, or None if its helper fails: the image may be public."""
        try:
            with warnings.catch_warnings(action="ignore"):  # A missing helper also raises.
                return super().resolve_authconfig(registry)
        except (DockerException, StoreError, ValueError, KeyError) as error:
            log.warning(
                "credential_helper_failed",
                message=f"Docker's credential helper failed for {registry}, so bench goes on"
                f" without a login: {error.__cause__ or error}",
            )
            return None


def use_tolerant_logins(api: docker.APIClient) -> None:
    """Replace a client's logins. The library has no option for this."""
    vars(api)["_auth_configs"] = _TolerantLogins(vars(api)["_auth_configs"])
