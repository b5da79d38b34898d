"""Which parts the stored runs used."""

import pytest

from orchestrator.analysis.usage import usage_of_parts
from orchestrator.store.records import Metrics
from tests.stored import Stored

PARTS = [
    "skill:review",
    "skill:one:review",
    "skill:two:review",
    "skill:one:plan",
    "command:git:review",
    "agent:review",
    "agent:one:review",
    "mcp:docs",
    "mcp:my_docs",
    "mcp:one:docs",
]


@pytest.mark.parametrize(
    ("calls", "used"),
    [
        ({"skills": {"review": 1}}, "skill:review"),
        ({"skills": {"two:review": 1}}, "skill:two:review"),
        ({"skills": {"plan": 1}}, "skill:one:plan"),
        ({"commands": {"/one:plan": 1}}, "skill:one:plan"),
        ({"skills": {"git:review": 1}}, "command:git:review"),
        ({"subagents": {"review": 1}}, "agent:review"),
        ({"subagents": {"one:review": 1}}, "agent:one:review"),
        ({"tool_counts": {"mcp__my_docs__find": 1}}, "mcp:my_docs"),
        ({"tool_counts": {"mcp__plugin_one_docs__find": 1}}, "mcp:one:docs"),
    ],
)
def test_a_call_counts_for_no_other_part_with_a_like_name(project, calls, used):
    (run,) = Stored(project).add("flow-v1", [100], loaded_parts=PARTS)
    run.metrics = Metrics(**{"tool_counts": {}} | calls)
    assert [part for part in PARTS if usage_of_parts({"calc": [run]}, [part]).used] == [used]


@pytest.mark.parametrize(("call", "unused"), [("one:review", []), ("review", ["the plugin one"])])
def test_a_plugin_is_unused_if_only_the_projects_own_skill_was_called(project, call, unused):
    stored = Stored(project)
    stored.add("direct-v1.0.0", [50, 60], loaded_parts=["skill:review"])
    stored.add("mine-v1", [50, 60], loaded_parts=["skill:review", "plugin:one", "skill:one:review"])
    with stored.results.editing("mine-v1") as baseline:
        baseline.runs[0].metrics.skills = {call: 1}
    assert stored.compare().comparisons[0].unused == unused
