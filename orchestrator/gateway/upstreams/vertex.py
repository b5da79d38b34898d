"""Google Vertex AI."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from orchestrator.config.providers import cloud_of, is_on
from orchestrator.errors import ConfigError
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.outgoing import Outgoing
from orchestrator.gateway.upstreams.base import ClientSetup, Request, Route, api_model, base_url
from orchestrator.gateway.upstreams.cloud import (
    CloudUpstream,
    TokenSession,
    place_name,
    require_library,
)

__all__ = ["VertexUpstream"]

_DEFAULT_REGION = "us-east5"
_PROJECT = "ANTHROPIC_VERTEX_PROJECT_ID"
_SKIP_FLAG = "CLAUDE_CODE_SKIP_VERTEX_AUTH"
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_PATH = re.compile(
    r"/projects/(?P<project>[^/]+)/locations/(?P<region>[^/]+)/publishers/anthropic/models/"
    r"(?P<model>\w(?:[\w.@-]|%40)*):(?:streamRawPredict|rawPredict)",
    re.ASCII,
)


class VertexUpstream(CloudUpstream):
    """Vertex AI takes the project, the region and the model from the path."""

    provider = "vertex"
    url_variable = "ANTHROPIC_VERTEX_BASE_URL"

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._regions = {"CLOUD_ML_REGION": _DEFAULT_REGION} | {
            name: place_name(name, value)
            for name, value in environment.items()
            if re.match("CLOUD_ML_REGION$|VERTEX_REGION_CLAUDE_", name) and value.strip()
        }
        names = (_PROJECT, "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT")
        self._project = next(filter(None, (environment.get(n, "").strip() for n in names)), None)
        self._own_url = base_url(environment, self.url_variable)
        url = self._own_url or _regional_url(self._regions["CLOUD_ML_REGION"])
        outgoing, self._google = Outgoing(environment), None
        if is_on(environment, _SKIP_FLAG):
            token = Credential.first_of(environment, "ANTHROPIC_AUTH_TOKEN") or Credential({})
        else:
            require_library("google.auth", "vertex")
            self._google = _GoogleSigner(outgoing)
        variables = self._regions | {_SKIP_FLAG: "1", "METADATA_SERVER_DETECTION": "none"}
        super().__init__(environment, outgoing, url, self._google or token, variables)

    async def sign_in(self) -> str:
        source = await super().sign_in()
        self._project = self._project or (self._google.project if self._google else None)
        if not re.fullmatch(r"\w[\w.:-]*", self._project or "", re.ASCII):
            raise ConfigError(f"Set {_PROJECT} to the id of your Google Cloud project.")
        return source

    def client_setup(self, model: str) -> ClientSetup:
        variables = {**self._variables, _PROJECT: self._project or ""}
        return ClientSetup(self.own_id(model), self.url_variable, variables)

    def own_id(self, model: str) -> str:
        if cloud_of(model) == "vertex":
            return model.rpartition("/")[2]
        return api_model(model, self.provider)

    def route(self, path: str) -> Route | None:
        # The token may be good for much more, so only the user's project and regions are served.
        found = _PATH.fullmatch(path)
        if not found or unquote(found["project"]) != self._project:
            return None
        if found["region"] not in self._regions.values():
            return None
        if found["model"] == "count-tokens":
            return Route(counts_tokens=True)
        return Route(unquote(found["model"]), regional=found["region"] != "global")

    def url_of(self, request: Request) -> str:
        region = request.path.split("/")[4]
        return (self._own_url or _regional_url(region)) + request.path

    def usual_status(self, status: int, body: str) -> int:
        if status == 400 and "not servable in region" in body:
            return 404
        return super().usual_status(status, body)


def _regional_url(region: str) -> str:
    if region == "global":
        return "https://aiplatform.googleapis.com/v1"
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com/v1"
    return f"https://{region}-aiplatform.googleapis.com/v1"


class _GoogleSigner:
    """Adds a token of the Application Default Credentials, which google-auth finds and renews."""

    source = "Google's Application Default Credentials"
    advice = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."

    def __init__(self, outgoing: Outgoing) -> None:
        self.project: str | None = None
        self.http = TokenSession(outgoing)
        self._credentials: Any = None

    def sign(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        import google.auth
        from google.auth.transport.requests import Request as Transport

        transport = Transport(self.http)
        if self._credentials is None:
            self._credentials, self.project = google.auth.default([_SCOPE], transport)
        if not self._credentials.valid:
            self._credentials.refresh(transport)
        added: dict[str, str] = {}
        self._credentials.apply(added)
        return added

    def forget(self) -> None:
        self._credentials = None
