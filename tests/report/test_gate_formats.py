import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from orchestrator.report import markdown
from tests.stored import Stored, printed

OLD, NEW = "direct-v0.9", "direct-v1.0.0"
STEADY = [80, 81, 82, 79, 78]
NASTY = "<img src=x> | **b** [a](b) `c` &amp; \x1b]]> \\"


@pytest.fixture
def stored(project):
    return Stored(project)


def rendered(source):
    """Return the kinds of thing that Markdown makes of a text, and the words that it shows."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    tokens = [token for block in blocks for token in block.children or [block]]
    return {token.type for token in tokens}, [t.content for t in tokens if t.type == "text"]


def test_the_command_names_the_tasks_that_dropped_and_keeps_text_as_text(stored, project):
    stored.suite("fine", "other")
    for task, drop in (("fine", 0), (NASTY, 40)):
        stored.add(OLD, STEADY * 14, task)
        stored.add(NEW, [score - drop for score in STEADY * 14], task)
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
