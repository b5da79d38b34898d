"""What the user is told when the model service refuses their credential or lacks their model."""

from __future__ import annotations

from orchestrator.config.providers import CLOUDS, Provider
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.faults import Fault

__all__ = ["denied_model", "missing_model", "refused_credential"]


def refused_credential(fault: Fault, credential: Credential) -> str:
    advice = "" if credential.advice in fault.text else f" {credential.advice}"
    return f"The service refused {credential.source}.{advice} {fault.text}"


def denied_model(fault: Fault, credential: Credential, model: str) -> str:
    return f"The service refused {credential.source} for {model}. {fault.text}"


def missing_model(fault: Fault, provider: Provider | None, model: str) -> str:
    """Name the model that was not found, since a cloud's error often does not."""
    text = f"{fault.text}\nThe request was for {model}. Name a model that the service has"
    if provider not in CLOUDS:
        return f"{text}."
    return f"{text}, in the benchmark file or in ANTHROPIC_DEFAULT_SONNET_MODEL and the like."
