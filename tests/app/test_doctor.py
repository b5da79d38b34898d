"""What `bench doctor` says of the way to the model, and its live run."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from orchestrator.app.live_check import hold_against
from orchestrator.app.service_checks import check_service
from orchestrator.gateway.ledger import Entry
from orchestrator.gateway.usage import Usage
from tests.company import LOGIN, Authority, CompanyProxy, behind_tls
from tests.support import KEY, rule

RULES = [
    rule({"write": {"hello.txt": "hello"}}, {"text": "I am done."}),
    rule({"answer": {"state": "done"}}, agent="developer"),
    rule({"score": 90}, agent="judge"),
]


@pytest.mark.parametrize(
    ("variables", "check", "status", "words"),
    [
        ({}, "provider", "ok", "Claude API, at https://api.anthropic.com"),
        ({"ANTHROPIC_BASE_URL": "http://gate:4000/hunter2"}, "provider", "ok", "http://gate:4000"),
        ({}, "proxy", "ok", "none"),
        ({"HTTP_PROXY": "me:hunter2@p:1"}, "proxy", "ok", "p:1, with a login, from HTTP_PROXY"),
        ({"HTTP_PROXY": "p:1", "NO_PROXY": ".anthropic.com"}, "proxy", "ok", "since NO_PROXY"),
        ({"HTTPS_PROXY": "socks5://me:hunter2@p:1"}, "proxy", "error", "SOCKS"),
        ({"NODE_EXTRA_CA_CERTS": "/absent"}, "tls", "warning", "/absent"),
        ({"CLAUDE_CODE_CLIENT_CERT": "/absent"}, "tls", "error", "/absent"),
        ({"ANTHROPIC_CUSTOM_HEADERS": "X-Key: hunter2"}, "headers", "ok", "x-key"),
        ({"ANTHROPIC_CUSTOM_HEADERS": "hunter2"}, "headers", "error", "Line 1"),
    ],
)
def test_each_setting_is_named_once_and_no_secret_is(variables, check, status, words):
    findings = check_service({"ANTHROPIC_API_KEY": "sk-ant-api03-hunter2", **variables})
    (finding,) = [each for each in findings if each.check == check]
    assert (finding.status, words in finding.detail) == (status, True)
    assert [each for each in findings if each.status != "ok"] in ([], [finding])
    assert "hunter2" not in repr(findings)


def test_the_provider_is_named_even_if_a_setting_of_it_is_missing():
    provider, credential, *_ = check_service({"CLAUDE_CODE_USE_FOUNDRY": "1"})
    assert (provider.detail, credential.status) == ("Microsoft Foundry", "error")


@pytest.mark.parametrize(
    ("ours", "theirs", "status", "words"),
    [
        ({}, {}, "ok", "counted the same"),
        ({}, {"outputTokens": 6}, "error", "Claude Code counted 16 tokens"),
        ({}, {"inputTokens": 5, "outputTokens": 10}, "error", "5 input"),
        ({}, {"costUSD": 0.4}, "warning", "$0.400000"),
        ({"usage": Usage(input=10, output=5, regional=True), "cost_usd": 0.55}, {}, "ok", "10%"),
        ({"cost_usd": None}, {}, "warning", "an unknown amount"),
        ({"usage": None, "cost_usd": None, "exact": False}, {}, "error", "no token counts"),
        ({"status": 400}, {}, "error", "No request was answered (400)"),
    ],
)
def test_the_ledger_is_held_against_claude_codes_counts(ours, theirs, status, words):
    about = {"time": datetime.now(UTC), "agent": "judge", "phase": "", "model": "m", "tools": []}
    counts = {"status": 200, "usage": Usage(input=10, output=5), "cost_usd": 0.5, "exact": True}
    entry = Entry(**about, **counts | ours, turn=False)
    own = {"inputTokens": 10, "outputTokens": 5, "costUSD": 0.5} | theirs
    finding = hold_against("judge", [entry], [{"m": own}])
    assert (finding.status, words in finding.detail) == (status, True)


def live(project, *args, code=0):
    done = project.bench("doctor", "--live", "--local", "--json", *args, code=code)
    for secret in (KEY, "51c9", LOGIN, "open-sesame"):
        assert secret not in done.stdout + done.stderr
    assert not project.results.parent.exists()
    return {each["check"]: each for each in json.loads(done.stdout)["checks"]}


@pytest.fixture
def at_a_company(project, endpoint):
    authority = Authority(project.folder)
    port = urlsplit(endpoint.url).port
    with CompanyProxy() as proxy, behind_tls(port, authority.server(wants_client=True)) as secure:
        project.use(endpoint, *RULES)
        project.env |= authority.client() | {
            "ANTHROPIC_BASE_URL": f"https://model.corp.test:{secure}",
            "ANTHROPIC_CUSTOM_HEADERS": "X-Gate-Key: open-sesame",
            "NODE_EXTRA_CA_CERTS": authority.file,
            "https_proxy": proxy.url,
        }
        yield project


def test_a_live_run_goes_through_worker_developer_and_judge(at_a_company, endpoint):
    prices = {"claude-haiku-4-5": {"input": 7, "output": 7}}
    at_a_company.benchmark(developer={"model": "claude-haiku-4-5"}, prices=prices)
    found = live(at_a_company, "bench.yaml")
    agents = [found[name] for name in ("worker", "developer", "judge")]
    assert [each["status"] for each in (found["run"], *agents)] == ["ok", "ok", "warning", "ok"]
    assert "own `prices`" in found["developer"]["fix"]
    tokens = [re.search(r"([\d,]+) tokens", each["detail"])[1] for each in agents]
    assert sum(int(each.replace(",", "")) for each in tokens) == endpoint.tokens
    assert {each.headers["x-gate-key"] for each in endpoint.requests} == {"open-sesame"}


def test_an_untrusted_certificate_ends_the_live_run_at_once(at_a_company, endpoint):
    del at_a_company.env["NODE_EXTRA_CA_CERTS"]
    found = live(at_a_company, code=2)
    assert "set NODE_EXTRA_CA_CERTS" in found["run"]["detail"] and not endpoint.requests


@pytest.mark.slow
def test_replies_without_usage_are_unknown_and_not_free(project, endpoint):
    project.use(endpoint, *RULES)
    endpoint.rewrite = lambda _, content: re.sub(rb'(_tokens": ?)\d+', rb"\g<1>0", content)
    found = live(project, code=2)
    assert "unknown amount" in found["run"]["detail"]
    assert all("no token counts" in found[name]["detail"] for name in ("worker", "judge"))


def test_nothing_is_spent_while_another_check_fails(project, endpoint):
    project.use(endpoint, *RULES)
    found = live(project, "--results-dir=bench.yaml/below", code=2)
    assert "not made" in found["run"]["detail"] and not endpoint.requests
