"""The region, the credential and the errors of AWS, for Bedrock's two endpoints."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.config.providers import is_on
from orchestrator.errors import ConfigError
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.outgoing import Outgoing
from orchestrator.gateway.upstreams.cloud import (
    Signer,
    TokenSession,
    install_command,
    place_name,
    require_library,
)

__all__ = ["aws_credential", "aws_region", "aws_status"]

_DEFAULT_REGION = "us-east-1"
_BAD_CREDENTIAL = re.compile(
    r"security token included in the request|signature we calculated|signature (expired|not yet)"
    r"|bearer token has expired|api key|authentication (failed|token)|should be scoped",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(r"model identifier is invalid|on-demand throughput", re.IGNORECASE)


def aws_region(environment: Mapping[str, str]) -> str:
    """Return the region from the environment, or else from the profile."""
    for variable in ("AWS_REGION", "AWS_DEFAULT_REGION"):
        if environment.get(variable, "").strip():
            return place_name(variable, environment[variable])
    with suppress(ImportError):  # A Bedrock API key needs no library.
        from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]
        from botocore.session import Session  # type: ignore[import-untyped]

        try:
            region = Session().get_config_variable("region")
        except BotoCoreError as error:
            raise ConfigError(
                f"AWS_REGION is not set, and the profile gives none: {error}"
            ) from None
        return place_name("The AWS profile's region", region or _DEFAULT_REGION)
    # The default would send the user's code to another region than their Claude Code uses.
    if Path(environment.get("AWS_CONFIG_FILE") or "~/.aws/config").expanduser().exists():
        raise ConfigError(
            "Set AWS_REGION. To take the region from your AWS profile instead, install its library"
            f" with: {install_command('bedrock')}"
        )
    return _DEFAULT_REGION


def aws_credential(
    environment: Mapping[str, str], outgoing: Outgoing, skip_flag: str, service: str, region: str
) -> Credential | Signer:
    """Choose as Claude Code does: a Bedrock API key, a gateway's own token, or else a signature."""
    if api_key := Credential.first_of(environment, "AWS_BEARER_TOKEN_BEDROCK"):
        return api_key
    if is_on(environment, skip_flag):
        return Credential.first_of(environment, "ANTHROPIC_AUTH_TOKEN") or Credential({})
    require_library("botocore", "bedrock")
    return _AwsSigner(outgoing, service, region)


def aws_status(status: int, body: str) -> int:
    """Return the Claude API's status for an error that AWS reports under another."""
    if status == 403 and _BAD_CREDENTIAL.search(body):
        return 401
    if status == 400 and _UNKNOWN_MODEL.search(body):
        return 404
    return 500 if status == 424 else status


class _AwsSigner:
    """Signs with Signature Version 4, and the credential that botocore finds and renews."""

    source = "the AWS credential"
    advice = "Run `aws sso login`, or set AWS_PROFILE, AWS's keys or AWS_BEARER_TOKEN_BEDROCK."

    def __init__(self, outgoing: Outgoing, service: str, region: str) -> None:
        self.http = TokenSession(outgoing)
        self._service, self._region = service, region
        self._credentials: Any = None
        self._authorities: str | None = None

    def sign(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
        from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]

        self._credentials = self._credentials or self._find_credentials()
        # A proxy may rewrite other headers, which would then break the signature.
        covered = {n: v for n, v in headers.items() if n.startswith(("x-amz", "content-type"))}
        request = AWSRequest(method, url, covered, body)
        frozen = self._credentials.get_frozen_credentials()
        SigV4Auth(frozen, self._service, self._region).add_auth(request)
        return {name.lower(): text for name, text in request.headers.items() if name not in covered}

    def forget(self) -> None:
        self._credentials = None

    def _find_credentials(self) -> Any:
        from botocore.exceptions import NoCredentialsError
        from botocore.session import Session

        session = Session()
        session.set_config_variable("region", self._region)  # botocore ignores AWS_REGION.
        session.register("before-send", self._send)
        self._authorities = session.get_config_variable("ca_bundle")
        if (credentials := session.get_credentials()) is None:
            raise NoCredentialsError
        profile = f", profile {session.profile}" if session.profile else ""
        origin = (
            "AWS_ACCESS_KEY_ID" if credentials.method == "env" else credentials.method + profile
        )
        self.source = f"the AWS credential ({origin})"
        return credentials

    def _send(self, request: Any, **_: Any) -> Any:
        """Send botocore's requests to STS and SSO by the same way as the model's requests."""
        from botocore.awsrequest import AWSResponse
        from urllib3 import HTTPResponse

        reply = self.http.request(
            request.method,
            request.url,
            headers=dict(request.headers),
            data=request.body,
            verify=self._authorities or True,
            allow_redirects=False,
            timeout=30,
        )
        content = HTTPResponse(io.BytesIO(reply.content), preload_content=False)
        return AWSResponse(request.url, reply.status_code, reply.headers, content)
