import pytest

from orchestrator.analysis.cost_split import cost_reader
from orchestrator.config.models import Prices
from orchestrator.gateway.ledger import Entry, Ledger
from orchestrator.gateway.usage import Usage
from orchestrator.report.formats import as_markdown
from tests.report.reports import overview
from tests.stored import START, printed

DIRECT, SPEC = "direct-v1.0.0", "spec-v1.0.0"
MODEL = (
    "claude-sonnet-4-6"  # $3 a million for input, $3.75 to write, $0.30 to read, $15 for output.
)


def request(agent="worker", phase="work", **tokens):
    usage = Usage(**tokens)
    return Entry(
        time=START,
        model=MODEL,
        status=200,
        tools=[],
        exact=True,
        agent=agent,
        phase=phase,
        turn=agent == "worker",
        usage=usage,
        cost_usd=usage.cost_usd(Prices().of(MODEL)),
    )


def conversation(standing=10_000, turns=3, output=100, miss=None):
    """Return a conversation that grows by 1,000 tokens a turn, and is cached but for one miss."""
    sizes = [standing + 1000 * turn for turn in range(turns)]
    cached = [0 if turn in (0, miss) else sizes[turn - 1] for turn in range(turns)]
    return [
        request(cache_read=read, cache_write=size - read, output=output)
        for size, read in zip(sizes, cached, strict=True)
    ]


def store(stored, key, entries):
    for run in stored.add(key, [80, 81], cost=sum(entry.cost_usd for entry in entries)):
        folder = stored.results.run_folder(run.run_id)
        folder.path.mkdir(parents=True)
        for entry in entries:
            Ledger(folder.ledger).add(entry)


def split(stored):
    comparison = stored.compare(read_costs=cost_reader(stored.results, Prices()))
    return comparison.cost_splits.get(SPEC), comparison.comparisons[0]


@pytest.mark.parametrize(
    ("entries", "micro_dollars"),
    [
        (conversation(standing=30_000), {"standing_prompt": 20_000 * (3.75 + 2 * 0.3)}),
        (conversation(standing=4000), {"standing_prompt": -6000 * (3.75 + 2 * 0.3)}),
        (conversation(turns=4), {"turns": 12_000 * 0.3 + 1000 * 3.75, "output": 1500}),
        (conversation(output=1100), {"output": 3000 * 15}),
        (conversation(miss=2), {"cache_misses": 11_000 * (3.75 - 0.3)}),
        ([*conversation(), request("subagent:Explore:1", input=5000)], {"subagents": 15_000}),
        ([*conversation(), request("developer", input=5000)], {"other": 15_000}),
    ],
)
def test_each_cause_shows_under_its_own_name_and_the_parts_add_up(stored, entries, micro_dollars):
    store(stored, DIRECT, conversation())
    store(stored, SPEC, entries)
    found, row = split(stored)
    nonzero = {part: 1e6 * cost for part, cost in found.parts.items() if abs(cost) > 1e-9}
    assert nonzero == pytest.approx(micro_dollars)
    assert sum(found.parts.values()) == pytest.approx(row.cost_usd.difference)


def test_compare_and_the_report_show_the_split_by_phase(stored, project):
    store(stored, DIRECT, conversation())
    store(stored, SPEC, [*conversation(), request("subagent:Plan:1", "review", input=50_000)])
    stored.add(SPEC, [80])
    assert split(stored)[0].by_phase["review"]["subagents"] == pytest.approx(0.15)
    for output in (
        printed(project, "compare", "bench.yaml", "--details"),
        as_markdown(overview(stored)),
    ):
        (line,) = [line for line in output.splitlines() if "review" in line]
        assert "0.150" in line and "Where the money went" in output
        assert "leaves out 1 run" in output


def test_without_ledgers_there_is_no_split(stored):
    stored.add(DIRECT, [80])
    stored.add(SPEC, [80])
    assert split(stored)[0] is None
