"""The stand-ins, held against the providers' own client libraries and Claude Code's own signer."""

import json
import os
import ssl
import subprocess

import anthropic
import google.auth
import pytest
import requests
from azure.identity import DefaultAzureCredential, get_bearer_token_provider
from botocore.config import Config
from botocore.exceptions import ClientError, EventStreamError
from botocore.session import Session
from google.auth.transport.requests import Request

from orchestrator.agents.claude import bundled_claude
from sandbox.contract import CLAUDE_ENV
from tests.upstreams.stand_ins import ARN, PROJECT, REGION, Bedrock, Mantle, no_look_ups

HELLO = {"max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}


def client_of(service):
    """Return Anthropic's client for a provider, with a token from the provider's library."""
    authority = os.environ["NODE_EXTRA_CA_CERTS"]
    http = anthropic.DefaultHttpxClient(verify=ssl.create_default_context(cafile=authority))
    options = {"http_client": http, "max_retries": 0}
    match service.provider:
        case "vertex":
            session = requests.Session()
            session.trust_env, session.verify = False, authority
            credentials, _ = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
            credentials.refresh(Request(session))
            place = {"region": "europe-west1", "project_id": PROJECT}
            url, token = f"{service.url}/v1", credentials.token
            return anthropic.AnthropicVertex(base_url=url, access_token=token, **place, **options)
        case "foundry":
            chain = DefaultAzureCredential(connection_verify=authority)
            tokens = get_bearer_token_provider(chain, "https://ai.azure.com/.default")
            url = f"{service.url}/anthropic"
            return anthropic.AnthropicFoundry(
                base_url=url, azure_ad_token_provider=tokens, **options
            )
        case "bedrock":
            kind, url = anthropic.AnthropicBedrock, service.url
        case "mantle":
            kind, url = anthropic.AnthropicBedrockMantle, f"{service.url}/anthropic"
        case _:
            kind, url = anthropic.Anthropic, service.url
    return kind(base_url=url, api_key=service.key, **options)


def test_anthropics_client_reads_replies_streams_and_errors(service):
    with client_of(service) as client:
        request = {"model": service.sonnet, **HELLO}
        whole = client.messages.create(**request)
        with client.messages.stream(**request) as stream:
            streamed = stream.get_final_message()
        assert whole.content[0].text == streamed.content[0].text == "Hello"
        counts = [(each.usage.input_tokens, each.usage.output_tokens) for each in (whole, streamed)]
        assert sum(map(sum, counts)) == service.tokens
        service.troubles = ["throttled", "in stream"]
        with pytest.raises(anthropic.RateLimitError):
            client.messages.create(**request)
        with pytest.raises(anthropic.APIStatusError, match=r"overloaded|throttling"):
            list(client.messages.create(**request, stream=True))


def test_botocores_client_signs_in_and_reads_the_frames_and_errors(start, monkeypatch):
    cloud = start(Bedrock)
    monkeypatch.setenv("AWS_CA_BUNDLE", os.environ["NODE_EXTRA_CA_CERTS"])
    once = Config(retries={"total_max_attempts": 1})
    client = Session().create_client("bedrock-runtime", REGION, endpoint_url=cloud.url, config=once)

    def events():
        body = json.dumps(HELLO | {"anthropic_version": "bedrock-2023-05-31"})
        reply = client.invoke_model_with_response_stream(modelId=ARN, body=body)
        return [json.loads(each["chunk"]["bytes"])["type"] for each in reply["body"]]

    assert events()[::5] == ["message_start", "message_stop"]
    for trouble, (_, kind, _) in cloud.errors.items():
        cloud.troubles = [trouble]
        with pytest.raises(ClientError, match=kind):
            events()
    cloud.troubles = ["in stream"]
    with pytest.raises(EventStreamError, match="throttlingException"):
        events()
    cloud.aws_keys = dict.fromkeys(cloud.aws_keys, "another secret")
    with pytest.raises(ClientError, match="UnrecognizedClientException"):
        events()


@pytest.mark.parametrize(("kind", "model"), [(Bedrock, ARN), (Mantle, Mantle.sonnet)])
def test_the_signature_that_claude_code_makes_itself_is_accepted(start, tmp_path, kind, model):
    cloud = start(kind)
    environment = cloud.environment() | cloud.new_keys() | no_look_ups(tmp_path) | CLAUDE_ENV
    environment |= {"HOME": str(tmp_path), "PATH": os.defpath, "CLAUDE_CODE_MAX_RETRIES": "0"}
    for alias in ("HAIKU", "SONNET", "OPUS", "FABLE"):  # Otherwise it tries each model first.
        environment[f"ANTHROPIC_DEFAULT_{alias}_MODEL"] = model
    command = [bundled_claude(), "-p", "Hi", f"--model={model}"]
    options = {"cwd": tmp_path, "env": environment, "stdin": subprocess.DEVNULL, "text": True}
    assert subprocess.check_output(command, **options).strip() == "Hello"
    assert cloud.requests[-1].headers["authorization"].startswith("AWS4-HMAC-SHA256")
    assert cloud.refused == 0
