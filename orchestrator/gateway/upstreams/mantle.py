"""Mantle, the endpoint at which Amazon Bedrock serves the plain Messages API."""

from __future__ import annotations

from collections.abc import Mapping

from orchestrator.config.models import without_date
from orchestrator.gateway.outgoing import Outgoing
from orchestrator.gateway.upstreams.aws import aws_credential, aws_region, aws_status
from orchestrator.gateway.upstreams.base import Route, api_model, base_url, messages_route
from orchestrator.gateway.upstreams.cloud import CloudUpstream

__all__ = ["MantleUpstream"]


class MantleUpstream(CloudUpstream):
    """Mantle has the Claude API's paths and streams, and AWS's credentials."""

    provider = "mantle"
    url_variable = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"

    def __init__(self, environment: Mapping[str, str]) -> None:
        region, outgoing = aws_region(environment), Outgoing(environment)
        default_url = f"https://bedrock-mantle.{region}.api.aws/anthropic"
        url = base_url(environment, self.url_variable) or default_url
        skip_flag = "CLAUDE_CODE_SKIP_MANTLE_AUTH"
        credential = aws_credential(environment, outgoing, skip_flag, "bedrock-mantle", region)
        variables = {"AWS_REGION": region, "AWS_EC2_METADATA_DISABLED": "true", skip_flag: "1"}
        super().__init__(environment, outgoing, url, credential, variables)

    def own_id(self, model: str) -> str:
        name = model if model.startswith("anthropic.") else api_model(model, self.provider)
        return f"anthropic.{without_date(name)}" if name.startswith("claude-") else name

    def route(self, path: str) -> Route | None:
        route = messages_route(path)
        return route and route._replace(regional=True)

    def usual_status(self, status: int, body: str) -> int:
        return super().usual_status(aws_status(status, body), body)
