import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from orchestrator.analysis.gate import choose_pair, hold
from orchestrator.analysis.matching import sides_of
from orchestrator.errors import ConfigError
from orchestrator.report import markdown
from orchestrator.report.gate_formats import as_junit, as_markdown
from tests.stored import Stored, printed

OLD, NEW = "direct-v0.9", "direct-v1.0.0"
STEADY = [80, 81, 82, 79, 78]
NASTY = "<img src=x> | **b** [a](b) `c` &amp; \x1b]]> \\"


@pytest.fixture
def stored(project):
    return Stored(project)


def gate(stored, candidate=None, against=None, tolerance=None, strict=False):
    sides = sides_of(stored.benchmark, stored.results.read_all())
    pair = choose_pair(stored.benchmark, sides, candidate, against)
    return hold(stored.benchmark, *pair, tolerance, strict=strict, scripted=False)


def rendered(source):
    """Return the kinds of thing that Markdown makes of a text, and the words that it shows."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    tokens = [token for block in blocks for token in block.children or [block]]
    return {token.type for token in tokens}, [t.content for t in tokens if t.type == "text"]


@pytest.mark.parametrize(
    ("scores", "tolerance", "status"),
    [
        ([score - 10 for score in STEADY], None, "regression"),
        ([score - 10 for score in STEADY], 15, "pass"),
        ([score - 4.5 for score in STEADY], None, "inconclusive"),
        ([score - 4.5 for score in STEADY], 0, "regression"),
        ([score + 10 for score in STEADY], 0, "pass"),
        (STEADY, None, "pass"),
        ([20, 100, 80], None, "inconclusive"),
        ([0], None, "inconclusive"),
    ],
)
def test_a_regression_is_a_real_drop_beyond_the_tolerance(stored, scores, tolerance, status):
    stored.add(OLD, STEADY)
    stored.add(NEW, scores)
    found = gate(stored, tolerance=tolerance)
    assert (found.status, found.failed) == (status, status == "regression")
    assert gate(stored, tolerance=tolerance, strict=True).failed == (status != "pass")
    assert ("<failure" in as_junit(found)) == found.failed
    assert ("gate passed" in as_markdown(found)) == (status == "pass")


@pytest.mark.parametrize(
    ("old", "new", "failed"),
    [
        ([88, 92, 90, 91, 89], [58, 62, 60, 61, 59], True),
        ([100] * 5, [50] * 5, True),
        ([100] * 5, [100] * 5, False),
    ],
)
def test_a_plain_regression_fails_and_equal_baselines_do_not(stored, old, new, failed):
    stored.add(OLD, old)
    stored.add(NEW, new)
    assert gate(stored, NEW, OLD).failed == failed


@pytest.mark.parametrize(("gain", "status"), [(0, "regression"), (15, "pass")])
def test_a_suites_mean_does_not_hide_a_broken_task(stored, gain, status):
    stored.suite(*"abcdef")
    for task in "abcdef":
        stored.add(OLD, STEADY, task)
        stored.add(NEW, [score + (-24 if task == "c" else gain) for score in STEADY], task)
    found = gate(stored)
    assert found.comparison.difference > -found.tolerance
    assert found.status == status and " on c" in found.headline
    assert gate(stored, tolerance=25).status == "pass"


def test_the_reference_is_the_previous_version_by_number_or_else_by_time(stored):
    for key in ("a-v1.10", "a-v1.9", "a-v1.2", "b-vf00d", "b-v1234", "b-vbeef", "a-vb-v1"):
        stored.add(key, STEADY)
    assert gate(stored, "a-v1.10").comparison.against == "a-v1.9"
    assert gate(stored, "b-vbeef").comparison.against == "b-v1234"
    with pytest.raises(ConfigError, match="no earlier version"):
        gate(stored, "a-v1.2")
    with pytest.raises(ConfigError, match="--candidate"):
        gate(stored)


def test_the_gate_is_never_open_for_lack_of_a_comparison(stored):
    stored.suite("a", "b")
    stored.add(OLD, STEADY, "a")
    stored.add(OLD, STEADY, "b")
    stored.add(NEW, [None] * 5, "b")
    with pytest.raises(ConfigError, match="no scored task is shared"):
        gate(stored)
    stored.add(NEW, STEADY, "a")
    assert (gate(stored).status, gate(stored).missing) == ("inconclusive", ["b"])
    stored.add(NEW, STEADY, "b", judge="another")
    with pytest.raises(ConfigError, match="they differ in judge"):
        gate(stored)


def test_the_command_names_the_tasks_that_dropped_and_keeps_text_as_text(stored, project):
    stored.suite("fine", "other")
    for task, drop in (("fine", 0), (NASTY, 40)):
        stored.add(OLD, STEADY, task)
        stored.add(NEW, [score - drop for score in STEADY], task)
    files = ["--markdown=out/gate.md", "--junit=out/gate.xml"]
    shown = NASTY.replace("\x1b", "\ufffd")
    assert f"tolerance: {shown}." in project.bench("gate", "bench.yaml", *files, code=1).stdout
    kinds, words = rendered((project.folder / "out/gate.md").read_text())
    assert shown in words
    assert not kinds & {"html_inline", "strong_open", "link_open", "code_inline"}
    suite = ElementTree.parse(project.folder / "out/gate.xml").find("testsuite")
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert failed == [f"against {OLD}", f"task {shown}"]
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    options = ["--tag=tag-fine", "--fail-on-inconclusive", "--json"]
    assert json.loads(printed(project, "gate", "bench.yaml", *options))["status"] == "pass"
    project.bench("gate", "bench.yaml", "--tolerance=nan", code=2)


@pytest.mark.parametrize("text", ["# a", "- a", "12. a", "---", "> a", "~~a~~", "![a](b)", "_a_"])
def test_no_line_becomes_markup(text):
    kinds = {"paragraph_open", "text", "paragraph_close"}
    assert rendered(markdown.escape(f"    {text}\n")) == (kinds, [text])


def test_nobody_is_mentioned_and_nothing_is_linked():
    escaped = markdown.escape("@team #12 https://example.invalid www.example.invalid")
    assert not any(start in escaped for start in ("@team", "#12", "://", "www."))
