"""Amazon Bedrock's InvokeModel API."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping
from urllib.parse import unquote

from yarl import URL

from orchestrator.config.providers import cloud_of, is_on
from orchestrator.errors import ConfigError, CredentialError
from orchestrator.gateway.outgoing import Outgoing
from orchestrator.gateway.upstreams.aws import aws_credential, aws_region, aws_status
from orchestrator.gateway.upstreams.base import Route, api_model, base_url
from orchestrator.gateway.upstreams.cloud import CloudUpstream

__all__ = ["BedrockUpstream"]

_MODEL = r"(\w(?:[\w.:-]|%3[Aa]|%2[Ff]){0,2047})"
_PATH = re.compile(rf"/model/{_MODEL}/(invoke|invoke-with-response-stream|count-tokens)", re.ASCII)
_LISTING = r"\?(nextToken=[\w%.~-]+&)?type=SYSTEM_DEFINED(&nextToken=[\w%.~-]+)?"
_LOOK_UP = re.compile(rf"/inference-profiles(/{_MODEL}|{_LISTING})", re.ASCII)
_LOOK_UP_SECONDS = 5
_MOST_LOOK_UPS = 100
_REGION_PREFIX = "ANTHROPIC_BEDROCK_REGION_PREFIX"


class BedrockUpstream(CloudUpstream):
    """Bedrock takes the model from the path, and streams in AWS's binary frames."""

    provider = "bedrock"
    url_variable = "ANTHROPIC_BEDROCK_BASE_URL"
    # With the flag that skips signing instead, Claude Code's look-ups would carry no placeholder.
    placeholder_variable = "AWS_BEARER_TOKEN_BEDROCK"

    def __init__(self, environment: Mapping[str, str]) -> None:
        region, outgoing = aws_region(environment), Outgoing(environment)
        own_url = base_url(environment, self.url_variable)
        url = own_url or f"https://bedrock-runtime.{region}.amazonaws.com"
        skip_flag = "CLAUDE_CODE_SKIP_BEDROCK_AUTH"
        credential = aws_credential(environment, outgoing, skip_flag, "bedrock", region)
        # Claude Code chooses a model's inference profile by the region and the prefix.
        variables = {"AWS_REGION": region, "AWS_EC2_METADATA_DISABLED": "true"}
        if prefix := environment.get(_REGION_PREFIX, "").strip():
            variables[_REGION_PREFIX] = prefix
        super().__init__(environment, outgoing, url, credential, variables)
        self._profiles_url = own_url or f"https://bedrock.{region}.amazonaws.com"
        self._answers: dict[str, asyncio.Task[tuple[int, bytes]]] = {}
        self._mantle_too = is_on(environment, "CLAUDE_CODE_USE_MANTLE")

    def own_id(self, model: str) -> str:
        if self._mantle_too and model.startswith("anthropic."):
            raise ConfigError(
                f"`{model}` is an id of Mantle, and a batch uses one endpoint. To use Mantle, unset"
                " CLAUDE_CODE_USE_BEDROCK."
            )
        return model if cloud_of(model) == "bedrock" else api_model(model, self.provider)

    def route(self, path: str) -> Route | None:
        if not (found := _PATH.fullmatch(path)):
            return None
        model = unquote(found[1])
        regional = "anthropic." in model and "global.anthropic." not in model
        return Route(model, found[2] == "count-tokens", regional)

    def usual_status(self, status: int, body: str) -> int:
        return super().usual_status(aws_status(status, body), body)

    async def look_up(self, path: str) -> tuple[int, bytes] | None:
        """Tell Claude Code which inference profiles exist, and which model is behind an ARN.

        Each question is asked once, so that all runs of a batch work with the same answer.
        """
        if not _LOOK_UP.fullmatch(path):
            return None
        if path not in self._answers and len(self._answers) < _MOST_LOOK_UPS:
            self._answers[path] = asyncio.create_task(self._ask(self._profiles_url + path))
        return await asyncio.shield(self._answers[path]) if path in self._answers else None

    async def _ask(self, url: str) -> tuple[int, bytes]:
        try:
            headers = await self.signed("GET", url, {}, b"")
            async with (
                asyncio.timeout(_LOOK_UP_SECONDS),
                self._outgoing.request("GET", URL(url, encoded=True), headers) as reply,
            ):
                if reply.status == 200:
                    return 200, await reply.read()
        except (ConnectionError, CredentialError, TimeoutError):
            pass
        # Many roles may not ask. Claude Code then goes by its own table, and does not ask again.
        return 403, b'{"message": "bench: Bedrock did not say."}'
