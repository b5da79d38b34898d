"""How the clouds' credentials are found, renewed and missed."""

import asyncio
import os
import sys

import pytest

from orchestrator.errors import ConfigError, CredentialError
from orchestrator.gateway.upstreams.kinds import choose_upstream
from orchestrator.logs import redact
from tests.company import CompanyProxy
from tests.upstreams.client import connected, talk
from tests.upstreams.stand_ins import PROJECT, REGION, Bedrock, Foundry, Mantle, Vertex


def change(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)


def end_token(cloud, *, then):
    """Return a step after which the token is refused, and the token service answers `then`."""

    def step(_):
        cloud.valid.clear()
        cloud.token_status = then

    return step


def test_one_token_serves_many_requests_at_once(cloud):
    async def scenario():
        async with connected() as client:
            await asyncio.gather(*(client.send(*cloud.ask()) for _ in range(5)))

    asyncio.run(scenario())
    assert (cloud.issued, len(cloud.requests)) == (1, 5)


def test_a_token_is_renewed_before_it_runs_out(cloud):
    cloud.token_seconds = 100
    client = talk(cloud.ask(), cloud.ask())
    assert (cloud.issued >= 3, cloud.refused, client.ledger.turns) == (True, 0, 2)


def test_a_token_that_was_revoked_is_replaced(cloud):
    client = talk(cloud.ask(), lambda _: cloud.valid.clear(), cloud.ask())
    assert (cloud.issued, cloud.refused, client.ledger.turns, client.halt) == (2, 1, 2, None)


def test_a_login_that_has_run_out_is_named_before_the_batch(cloud):
    cloud.token_status = 400
    with pytest.raises(CredentialError, match=r"(?s)No usable credential for .*Run `.*has run out"):
        talk()


def test_a_login_that_runs_out_during_the_batch_stops_it(cloud):
    client = talk(end_token(cloud, then=400), cloud.ask())
    assert (client.halt.reason, client.ledger.exact, cloud.requests) == ("credential", True, [])
    assert "The login has run out." in client.halt.detail


def test_an_outage_of_the_token_service_is_waited_out(cloud, monkeypatch):
    def wait(*_):
        cloud.token_status = 200
        return 0.01

    monkeypatch.setattr("orchestrator.gateway.retries._backoff_seconds", wait)
    monkeypatch.setattr("time.sleep", lambda _: None)  # The libraries try again by themselves.
    client = talk(end_token(cloud, then=503), cloud.ask())
    assert (cloud.token_status, client.status, client.halt) == (200, 200, None)


def test_a_role_that_may_not_use_the_model_stops_the_batch(cloud):
    cloud.troubles = ["denied"]
    halt = talk(cloud.ask()).halt
    assert (halt.reason, cloud.issued) == ("credential", 1)
    assert cloud.sonnet in halt.detail and cloud.errors["denied"][2] in halt.detail


def test_a_model_that_the_cloud_lacks_is_named_with_the_remedy(cloud):
    cloud.troubles = ["unknown model"]
    text = talk(cloud.ask()).relay.faults.unresolved.text
    assert f"was for {cloud.sonnet}." in text and "ANTHROPIC_DEFAULT_SONNET_MODEL" in text


def test_a_forbidden_model_that_the_worker_did_not_choose_stops_no_batch(cloud):
    def blame(client):
        client.relay.blames_workflow = lambda agent, model: True

    cloud.troubles = ["denied"] * 2
    aside = (*cloud.ask(), {"x-claude-code-request-class": "auxiliary"})
    client = talk(aside, blame, cloud.ask())
    assert (client.halt, client.relay.faults.unresolved) == (None, None)


def test_tokens_and_requests_go_through_the_proxy(cloud, monkeypatch):
    async def tunnel(reader, writer):
        async def copy(source, target):
            while data := await source.read(65536):
                target.write(data)
            target.close()

        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        far = await asyncio.open_connection("127.0.0.1", int(cloud.url.rpartition(":")[2]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far[1]), copy(far[0], writer), return_exceptions=True)

    async def scenario():
        async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
            url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            change(monkeypatch, HTTPS_PROXY=url, NO_PROXY=None)
            async with connected() as client:
                for_tokens = len(asked)
                await client.send(*cloud.ask())
            proxy.close()
            return for_tokens, client.status

    asked = []
    assert asyncio.run(scenario()) == (1, 200)
    assert asked == [cloud.url.removeprefix("https://")] * 2


def test_a_proxy_that_refuses_its_login_is_blamed_for_the_missing_token(cloud, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    with CompanyProxy() as proxy:
        change(monkeypatch, HTTPS_PROXY=f"me:hunter2@{proxy.address}", NO_PROXY=None)
        with pytest.raises(CredentialError, match=r"^the proxy .* 407.*HTTPS_PROXY"):
            talk()


def test_a_token_service_that_is_down_at_the_start_is_no_missing_login(cloud, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    cloud.token_status = 503
    with pytest.raises(CredentialError, match=r"^The token service of .* gave no answer"):
        talk()


def test_a_token_service_with_an_unknown_certificate_gets_no_secret(cloud, monkeypatch):
    change(monkeypatch, NODE_EXTRA_CA_CERTS=None)
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(CredentialError, match="NODE_EXTRA_CA_CERTS"):
        talk()
    assert cloud.issued == 0


def test_a_missing_library_comes_with_its_install_command(cloud, monkeypatch):
    for module in ("botocore", "google.auth", "azure.identity"):
        monkeypatch.setitem(sys.modules, module, None)
    extra = cloud.provider.replace("mantle", "bedrock")
    with pytest.raises(CredentialError, match=rf"pip install 'claude-workflow-bench\[{extra}\]'"):
        choose_upstream(os.environ)


@pytest.mark.parametrize(
    ("kind", "variable", "header", "flag"),
    [
        (Bedrock, "AWS_BEARER_TOKEN_BEDROCK", "authorization", None),
        (Mantle, "AWS_BEARER_TOKEN_BEDROCK", "authorization", None),
        (Foundry, "ANTHROPIC_FOUNDRY_API_KEY", "x-api-key", None),
        (Foundry, "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "authorization", None),
        (Bedrock, "ANTHROPIC_AUTH_TOKEN", "authorization", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
        (Mantle, "ANTHROPIC_AUTH_TOKEN", "authorization", "CLAUDE_CODE_SKIP_MANTLE_AUTH"),
        (Vertex, "ANTHROPIC_AUTH_TOKEN", "authorization", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
    ],
)
def test_a_key_in_a_variable_needs_no_library(start, monkeypatch, kind, variable, header, flag):
    cloud = start(kind)
    for module in ("botocore", "google.auth", "azure.identity"):
        monkeypatch.setitem(sys.modules, module, None)
    change(monkeypatch, ANTHROPIC_API_KEY="meant-for-another", **{variable: f" {cloud.key}\n"})
    if flag:
        monkeypatch.setenv(flag, "true")
    client = talk(cloud.ask())
    assert (client.status, client.gateway.upstream.credential.source) == (200, variable)
    assert cloud.requests[0].headers[header].endswith(cloud.key)
    assert "meant-for-another" not in str(cloud.requests[0].headers)
    assert redact(f"({cloud.key})") == "([credential])"


def test_a_profile_that_cannot_be_read_is_not_taken_for_the_default_region(start, monkeypatch):
    cloud = start(Bedrock)
    for module in ("botocore.exceptions", "botocore.session"):
        monkeypatch.setitem(sys.modules, module, None)
    change(monkeypatch, AWS_REGION=None, AWS_BEARER_TOKEN_BEDROCK=cloud.key)
    assert choose_upstream(os.environ).client_setup("opus").variables["AWS_REGION"] == "us-east-1"
    (cloud.folder / "aws_config_file").write_text(f"[default]\nregion = {REGION}\n")
    with pytest.raises(ConfigError, match=r"Set AWS_REGION.*\[bedrock\]"):
        choose_upstream(os.environ)


def test_a_profile_gives_the_region_and_keys_that_a_login_tool_may_replace(start, monkeypatch):
    def log_in(_=None):
        cloud.valid.clear()
        keys = "".join(f"{name.lower()} = {value}\n" for name, value in cloud.new_keys().items())
        (cloud.folder / "aws_shared_credentials_file").write_text(f"[work]\n{keys}")

    cloud = start(Bedrock)
    (cloud.folder / "aws_config_file").write_text(f"[profile work]\nregion = {REGION}\n")
    change(monkeypatch, AWS_PROFILE="work", AWS_REGION=None, AWS_WEB_IDENTITY_TOKEN_FILE=None)
    log_in()
    client = talk(cloud.ask(), log_in, cloud.ask())
    assert (client.ledger.turns, client.halt) == (2, None)
    assert "shared-credentials-file, profile work" in client.gateway.upstream.credential.source


@pytest.mark.parametrize(
    ("kind", "variables", "said"),
    [
        (Bedrock, {"AWS_WEB_IDENTITY_TOKEN_FILE": None}, "aws sso login(?s:.*)Unable to locate"),
        (Bedrock, {"AWS_PROFILE": "wrok"}, r"\(wrok\) could not be found"),
        (Vertex, {"GOOGLE_APPLICATION_CREDENTIALS": "gone.json"}, "gone.json was not found"),
        (Foundry, {"AZURE_CLIENT_ID": None}, "az login"),
    ],
)
def test_a_credential_that_is_missing_is_named(start, monkeypatch, kind, variables, said):
    start(kind)
    change(monkeypatch, **variables)
    with pytest.raises(CredentialError, match=said):
        talk()


def test_the_project_may_come_from_the_credential(start, monkeypatch):
    cloud = start(Vertex)
    change(monkeypatch, ANTHROPIC_VERTEX_PROJECT_ID=None)
    client = talk(cloud.ask())
    variables = client.gateway.upstream.client_setup("sonnet").variables
    assert (client.status, variables["ANTHROPIC_VERTEX_PROJECT_ID"]) == (200, PROJECT)
    change(monkeypatch, CLAUDE_CODE_SKIP_VERTEX_AUTH="1")
    with pytest.raises(ConfigError, match="Set ANTHROPIC_VERTEX_PROJECT_ID"):
        talk()
