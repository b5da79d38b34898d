"""What differs between the providers: their places, their ids for models, and Bedrock's frames."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.config.load import load_benchmark
from orchestrator.config.models import Price, Prices, same_model
from orchestrator.errors import ConfigError
from orchestrator.gateway.aws_frames import FrameReader
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.upstreams.base import Caller, Request
from orchestrator.gateway.upstreams.kinds import choose_upstream
from tests.gateway.test_meter import EVENTS
from tests.support import rule
from tests.upstreams.client import talk
from tests.upstreams.stand_ins import ARN, PROJECT, Bedrock, Foundry, Vertex, chunk_frame, frame

HAIKU = "claude-haiku-4-5-20251001"
AWS_HAIKU, GOOGLE_HAIKU = f"us.anthropic.{HAIKU}-v1:0", "claude-haiku-4-5@20251001"


def upstream(*providers, **variables):
    """Return an upstream that is only looked at. It sends nothing."""
    flags = {f"CLAUDE_CODE_USE_{each.upper()}": "1" for each in providers}
    given = {"ANTHROPIC_API_KEY": "k", "ANTHROPIC_FOUNDRY_RESOURCE": "calc"}
    return choose_upstream({**os.environ, **flags, **given, **variables})


@pytest.mark.parametrize(
    ("provider", "variables", "host"),
    [
        ("bedrock", {}, "bedrock-runtime.us-east-1.amazonaws.com"),
        ("bedrock", {"AWS_DEFAULT_REGION": "a-1"}, "bedrock-runtime.a-1.amazonaws.com"),
        (
            "mantle",
            {"AWS_REGION": " b-2\n", "AWS_DEFAULT_REGION": "a"},
            "bedrock-mantle.b-2.api.aws",
        ),
        ("vertex", {"CLOUD_ML_REGION": ""}, "us-east5-aiplatform.googleapis.com"),
        ("vertex", {"CLOUD_ML_REGION": "global"}, "aiplatform.googleapis.com"),
        ("vertex", {"CLOUD_ML_REGION": "Global"}, "aiplatform.googleapis.com"),
        ("vertex", {"CLOUD_ML_REGION": "eu"}, "aiplatform.eu.rep.googleapis.com"),
        ("foundry", {"ANTHROPIC_BASE_URL": "https://x.invalid"}, "calc.services.ai.azure.com"),
    ],
)
def test_the_host_follows_from_the_place(provider, variables, host):
    assert upstream(provider, **variables).host == host


@pytest.mark.parametrize(
    ("value", "provider"),
    [("1", "vertex"), ("True", "vertex"), ("on ", "vertex"), ("0", "anthropic"), ("", "anthropic")],
)
def test_a_flag_is_read_as_claude_code_reads_it(value, provider):
    assert upstream(CLAUDE_CODE_USE_VERTEX=value).provider == provider


def test_of_several_flags_the_one_that_claude_code_takes_wins():
    order = ["bedrock", "foundry", "mantle", "vertex"]
    assert [upstream(*order[first:]).provider for first in range(4)] == order


@pytest.mark.parametrize(
    ("provider", "variable", "value"),
    [
        ("bedrock", "AWS_REGION", '"us-east-1"'),
        ("bedrock", "ANTHROPIC_BEDROCK_BASE_URL", "gateway.invalid"),
        ("mantle", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "https://me:secret@gateway.invalid"),
        ("vertex", "VERTEX_REGION_CLAUDE_5_OPUS", "x.invalid/"),
        ("vertex", "ANTHROPIC_VERTEX_BASE_URL", "https://gateway.invalid:port"),
        ("foundry", "ANTHROPIC_FOUNDRY_BASE_URL", "https://gateway.invalid/a # ours"),
        ("foundry", "ANTHROPIC_FOUNDRY_RESOURCE", ""),
        ("foundry", "ANTHROPIC_FOUNDRY_RESOURCE", "https://calc.invalid/"),
        ("vertex", "CLAUDE_CODE_USE_ANTHROPIC_AWS", "1"),
    ],
)
def test_a_wrong_variable_is_named(provider, variable, value):
    with pytest.raises(ConfigError, match=variable):
        upstream(provider, **{variable: value})


@pytest.mark.parametrize(
    ("model", "listed"),
    [
        (GOOGLE_HAIKU, "claude-haiku-4-5"),
        (AWS_HAIKU, "claude-haiku-4-5"),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet"),
        ("publishers/anthropic/models/claude-opus-5@default", "claude-opus-5"),
        ("global.anthropic.claude-opus-4-6-v1[1m]", "claude-opus-4-6"),
        ("us-gov.anthropic.claude-sonnet-4-20250514-v1:0:200k", "claude-sonnet-4"),
        ("anthropic.claude-sonnet-5", "claude-sonnet-5"),
        (f"arn:aws:bedrock:us-east-1:1:inference-profile/{AWS_HAIKU}", "claude-haiku-4-5"),
        (f"bedrock/{AWS_HAIKU}", "claude-haiku-4-5"),
    ],
)
def test_a_clouds_id_has_its_models_price(model, listed):
    assert Prices().of(model) is Prices().of(listed) is not None
    assert same_model(model, listed)


@pytest.mark.parametrize(
    ("provider", "model", "given"),
    [
        ("anthropic", GOOGLE_HAIKU, HAIKU),
        ("anthropic", "claude-haiku-4-5", "claude-haiku-4-5"),
        ("bedrock", AWS_HAIKU, AWS_HAIKU),
        ("bedrock", ARN, ARN),
        ("bedrock", f"{GOOGLE_HAIKU}[1m]", f"{HAIKU}[1m]"),
        ("bedrock", "claude-haiku-4-5", HAIKU),
        ("bedrock", "opusplan", "opusplan"),
        ("mantle", AWS_HAIKU, "anthropic.claude-haiku-4-5"),
        ("mantle", "claude-opus-5[1m]", "anthropic.claude-opus-5[1m]"),
        ("vertex", GOOGLE_HAIKU, GOOGLE_HAIKU),
        ("vertex", AWS_HAIKU, HAIKU),
        ("foundry", GOOGLE_HAIKU, "claude-haiku-4-5"),
        ("foundry", "our-deployment", "our-deployment"),
    ],
)
def test_claude_code_is_given_an_id_that_it_finds_on_the_provider(provider, model, given):
    assert upstream(provider).client_setup(model).model == given


def test_a_companys_gateway_gets_the_id_as_written():
    gateway = upstream(ANTHROPIC_BASE_URL="https://gateway.invalid")
    assert gateway.client_setup(GOOGLE_HAIKU).model == GOOGLE_HAIKU


@pytest.mark.parametrize("provider", ["anthropic", "vertex", "foundry"])
def test_an_arn_is_refused_on_another_provider(provider):
    with pytest.raises(ConfigError, match="Set CLAUDE_CODE_USE_BEDROCK=1"):
        upstream(provider).client_setup(ARN)


def test_a_model_of_mantle_is_not_sent_to_the_other_endpoint():
    with pytest.raises(ConfigError, match="To use Mantle, unset"):
        upstream("bedrock", "mantle").client_setup("anthropic.claude-opus-5")


@pytest.mark.parametrize(
    ("model", "usd"),
    [
        ("global.anthropic.claude-sonnet-4-6", 3),
        ("us.anthropic.claude-sonnet-4-6", 3.3),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", 3),
    ],
)
def test_a_region_costs_more_from_the_4_5_models_on(start, model, usd):
    cloud = start(Bedrock)
    cloud.play(rule({"usage": {"input_tokens": 1_000_000, "output_tokens": 0}}))
    assert talk(cloud.ask(model)).ledger.cost_usd == pytest.approx(usd)


@pytest.mark.parametrize(("kind", "name"), [(Bedrock, ARN), (Foundry, "our-deployment")])
def test_a_name_that_hides_its_model_is_priced_by_the_reply_or_by_the_user(start, kind, name):
    cloud = start(kind)
    cloud.play(rule({"usage": {"input_tokens": 1_000_000, "output_tokens": 0}}, loop=True))
    limits = Limits(max_budget_usd=1, needs_prices=True)
    client = talk(cloud.ask(name), cloud.ask(name), limits=limits)
    assert (client.ledger.cost_usd, client.ledger.notes, client.halt.reason) == (2, [], "budget")
    priced = talk(cloud.ask(name), limits=limits, prices=Prices({name: Price(7, 7, 7)}))
    assert priced.ledger.cost_usd == 7


def test_a_cost_limit_stops_after_the_first_reply_of_a_model_without_a_price(start):
    request, limits = (
        start(Foundry).ask("claude-new-9"),
        Limits(max_budget_usd=9, needs_prices=True),
    )
    client = talk(request, request, limits=limits)
    assert (client.statuses, "under `prices`" in client.halt.detail) == ([200, 403], True)


@pytest.mark.parametrize(
    ("flag", "pinned", "written", "model"),
    [
        ("BEDROCK", "us.anthropic.claude-sonnet-4-6", "sonnet", "us.anthropic.claude-sonnet-4-6"),
        ("BEDROCK", f" {ARN}\n", "Sonnet[1m]", f"{ARN}[1m]"),
        ("FOUNDRY", "our-deployment", "sonnet", "our-deployment"),
        ("VERTEX", "claude-sonnet-4-6[1m]", "sonnet[1m]", "claude-sonnet-4-6[1m]"),
        ("VERTEX", "claude-sonnet-4-6", "claude-sonnet-5-6", "claude-sonnet-5-6"),
        ("NOTHING", "claude-sonnet-4-6", "sonnet", "claude-sonnet-5-6"),
    ],
)
def test_on_a_cloud_an_alias_means_what_the_shell_pins(
    project, monkeypatch, flag, pinned, written, model
):
    monkeypatch.setenv(f"CLAUDE_CODE_USE_{flag}", "1")
    monkeypatch.setenv("ANTHROPIC_DEFAULT_SONNET_MODEL", pinned)
    project.benchmark(defaults={"model": written, "max_budget_usd": 5})
    benchmark = load_benchmark(project.folder / "bench.yaml")
    assert benchmark.workflows[0].settings.model == model
    assert (benchmark.warnings, benchmark.unsupported) == ([], [])


@pytest.mark.parametrize("pinned", ["us.anthropic.claude-sonnet-4-6", "claude-opus-5[1m]", ARN])
def test_the_price_of_an_alias_follows_its_pin(project, monkeypatch, pinned):
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("ANTHROPIC_DEFAULT_SONNET_MODEL", pinned)
    project.benchmark(prices={"sonnet": {"input": 7, "output": 8}})
    prices = load_benchmark(project.folder / "bench.yaml").prices
    # A request names its model without the context size.
    assert prices.of(pinned.removesuffix("[1m]")).input == 7


def test_claude_code_is_told_what_a_pinned_model_can_do(project):
    told = {"ANTHROPIC_DEFAULT_SONNET_MODEL_SUPPORTED_CAPABILITIES": "effort,thinking"}
    assert told.items() <= upstream("foundry", **told).client_setup("ours").variables.items()
    project.benchmark(sandbox={"env": told})
    assert load_benchmark(project.folder / "bench.yaml").tasks[0].sandbox.env == told


def test_vertex_serves_only_the_users_project_and_regions(start, monkeypatch):
    cloud = start(Vertex)
    monkeypatch.setenv("VERTEX_REGION_CLAUDE_5_6_SONNET", "global")
    path, body = cloud.ask()
    others = [(PROJECT, "another"), ("europe-west1", "us-east5"), ("anthropic", "google")]
    assert talk(*((path.replace(*each), body) for each in others)).statuses == [404] * 3
    cloud.play(rule({"usage": {"input_tokens": 1_000_000, "output_tokens": 0}}))
    assert talk((path.replace("europe-west1", "global"), body)).ledger.cost_usd == 2


def test_a_model_with_a_region_of_its_own_goes_to_that_regions_host():
    path = f"/projects/{PROJECT}/locations/asia-east1/publishers/anthropic/models/m:rawPredict"
    url = upstream("vertex").url_of(Request(path, {}, b"", {}, Caller()))
    assert url == f"https://asia-east1-aiplatform.googleapis.com/v1{path}"


def test_bedrock_is_asked_once_about_its_profiles_and_never_for_the_accounts_own(start):
    cloud = start(Bedrock)
    cloud.profiles, listing = [cloud.sonnet], "/inference-profiles?type=SYSTEM_DEFINED"
    one = f"/inference-profiles/{ARN.replace(':', '%3A').replace('/', '%2F')}"
    client = talk((one,), (listing,), (listing,))
    assert (cloud.sonnet in client.body.decode(), cloud.look_ups) == (True, [one, listing])
    queries = ("", "?type=APPLICATION", "?maxResults=9", "?type=SYSTEM_DEFINED&%74ype=X")
    assert talk(*((f"/inference-profiles{each}",) for each in queries)).statuses == [404] * 4
    cloud.profiles = None
    client = talk((listing,), cloud.ask())
    assert (client.halt, client.relay.faults.unresolved, client.ledger.turns) == (None, None, 1)


def test_bedrocks_errors_of_the_model_are_tried_again(start):
    cloud = start(Bedrock)
    cloud.troubles = ["model time-out", "model error"]
    client = talk(cloud.ask())
    assert (client.status, client.relay.faults.unresolved) == (200, None)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 1500)))
def test_the_frames_do_not_depend_on_where_the_stream_is_split(cuts):
    content, reader = b"".join(map(chunk_frame, EVENTS)), FrameReader()
    spans = zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True)
    frames = [each for start, end in spans for each in reader.feed(content[start:end])]
    assert b"".join(each.raw for each in frames) == content
    assert [json.loads(each.event[5:]) for each in frames][:-1] == EVENTS[:-1]


def test_any_damaged_byte_cuts_the_stream():
    content = chunk_frame(EVENTS[0])
    for place in range(len(content)):
        damaged = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        with pytest.raises(ConnectionError, match="damaged"):
            list(FrameReader().feed(damaged))


def test_an_error_frame_of_any_kind_is_an_error_event():
    headers = {":message-type": "error", ":error-code": "InternalFailure", ":error-message": "No."}
    (found,) = FrameReader().feed(frame(headers, {}))
    error = {"type": "api_error", "message": "InternalFailure: No."}
    assert json.loads(found.event[5:]) == {"type": "error", "error": error}
