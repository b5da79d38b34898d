"""The checks of `bench doctor` on the way to the model: provider, credential, proxy and TLS."""

from __future__ import annotations

import asyncio
import re
import ssl
from collections.abc import Mapping

from orchestrator.config.providers import PROVIDER_NAMES, chosen_cloud
from orchestrator.engines.base import Finding
from orchestrator.errors import BenchError, ConfigError
from orchestrator.gateway.upstreams.base import Upstream
from orchestrator.gateway.upstreams.kinds import choose_upstream
from orchestrator.network import Network

__all__ = ["NOT_TRIED", "check_service"]

NOT_TRIED = ": set, not tried"
_PREFIXES = {"ANTHROPIC_API_KEY": "sk-ant-api", "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat"}
_BASE_URL = re.compile(r"ANTHROPIC_\w*BASE_URL")


def check_service(environment: Mapping[str, str]) -> list[Finding]:
    """Name what model requests would use. A cloud is asked for a token, but no model is called."""
    network = Network(environment)
    settings = [*_check_certificates(network), *_check_headers(network)]
    try:
        upstream = choose_upstream(environment)
    except BenchError as error:
        found = [_check_proxy(network, None), *settings]
        if any(each.detail == str(error) for each in found):
            return found
        name = PROVIDER_NAMES[chosen_cloud(environment) or "anthropic"]
        return [Finding("provider", "ok", name), Finding("credential", "error", str(error)), *found]
    url = _origin(upstream, environment)
    provider = Finding("provider", "ok", f"{PROVIDER_NAMES[str(upstream.provider)]}, at {url}")
    return [
        provider,
        _check_credential(upstream, environment),
        _check_proxy(network, url),
        *settings,
    ]


def _origin(upstream: Upstream, environment: Mapping[str, str]) -> str:
    """Return the endpoint without its path, which may hold an account's name or a secret."""
    plain = f"http://{upstream.host}"
    given = (url.strip().lower() for name, url in environment.items() if _BASE_URL.fullmatch(name))
    return plain if any(url.startswith(plain) for url in given) else f"https://{upstream.host}"


def _check_credential(upstream: Upstream, environment: Mapping[str, str]) -> Finding:
    is_claude_api = not environment.get("ANTHROPIC_BASE_URL", "").strip()
    for name, value in upstream.credential.variables.items():
        if re.search(r"""[\s"']""", value):
            fix = "Set it to the value alone."
            return Finding("credential", "error", f"{name} holds a space or a quote.", fix)
        if is_claude_api and not value.startswith(_PREFIXES.get(name, "")):
            right = next((n for n, prefix in _PREFIXES.items() if value.startswith(prefix)), None)
            fix = f"Put it in {right}." if right else "Check that it was copied whole."
            return Finding("credential", "warning", f"{name} has an unusual form.", fix)
    try:
        source = asyncio.run(_sign_in(upstream))
    except (BenchError, ConnectionError) as error:
        return Finding("credential", "error", str(error))
    return Finding("credential", "ok", source + NOT_TRIED)


async def _sign_in(upstream: Upstream) -> str:
    try:
        return await upstream.sign_in()
    finally:
        await upstream.close()


def _check_proxy(network: Network, url: str | None) -> Finding:
    try:
        proxy = network.proxy_for(url) if url else network.proxy("https")
    except ConfigError as error:
        return Finding("proxy", "error", str(error))
    if proxy:
        login = "with a login" if proxy.login else "without a login"
        return Finding("proxy", "ok", f"{proxy.url}, {login}, from {proxy.variable}")
    is_exempt = network.proxy_variable("https") is not None
    return Finding(
        "proxy", "ok", "none, since NO_PROXY covers the endpoint" if is_exempt else "none"
    )


def _check_certificates(network: Network) -> list[Finding]:
    try:
        network.load_client_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    except ConfigError as error:
        return [Finding("tls", "error", str(error))]
    try:
        network.extra_authorities()
    except ConfigError as error:
        return [Finding("tls", "warning", str(error))]
    names = ", ".join(network.certificate_variables)
    return [Finding("tls", "ok", f"certificates from {names}")] if names else []


def _check_headers(network: Network) -> list[Finding]:
    try:
        names = ", ".join(network.custom_headers)
    except ConfigError as error:
        return [Finding("headers", "error", str(error))]
    return [Finding("headers", "ok", f"{names}, from ANTHROPIC_CUSTOM_HEADERS")] if names else []
