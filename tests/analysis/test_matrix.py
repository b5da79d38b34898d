"""A matrix's cells are compared like with like, and the cheapest good one is named."""

import json
from collections import Counter

import pytest

from orchestrator.batch.deciding import UntilDecided
from orchestrator.errors import ConfigError
from tests.stored import printed

DH, DS, MH, MS = (f"{w}+{m}-v1.0.0" for w in ("direct", "mine") for m in ("haiku", "sonnet"))
TWO = {"mine": {"type": "direct"}, "direct": {"type": "direct"}}
MODELS = ["haiku", "sonnet", "opus"]
HAIKU, SONNET, OPUS = (f"direct+{model}-v1.0.0" for model in MODELS)


@pytest.fixture
def square(stored):
    stored.project.benchmark(matrix={"model": ["haiku", "sonnet"]}, workflows=TWO)
    return stored


@pytest.fixture
def filled(square):
    for key, score in {DH: 20, DS: 90, MH: 50, MS: 90}.items():
        square.add(key, [score - 1, score, score + 1] * 2)
    return square


@pytest.fixture
def row(stored):
    stored.project.benchmark(matrix={"model": MODELS})
    return stored


def pairs(rows):
    return [(each.workflow_name, each.against) for each in rows]


def standings(matrix):
    return {cell.workflow_name: cell.standing for cell in matrix.cells}


def test_each_cell_is_held_against_the_reference_with_the_same_settings(filled):
    found = filled.compare(run_command=["bench", "run", "f"])
    assert pairs(found.comparisons) == [(MH, DH), (MS, DS)]
    assert [(each.difference, each.verdict) for each in found.leading] == [
        (30, "better"),
        (0, "inconclusive"),
    ]
    assert found.against == "direct"
    assert "--workflow direct+sonnet --workflow mine+sonnet" in found.leading[1].command


@pytest.mark.parametrize(
    ("against", "only", "expected"),
    [
        ("mine", [], [(DH, MH), (DS, MS)]),
        ("direct+sonnet", [], [(DH, DS), (MH, DS), (MS, DS)]),
        (None, ["mine+sonnet"], [(MS, DS)]),
        (None, ["mine"], [(MH, DH), (MS, DS)]),
        (None, ["mine+sonnet", "direct+sonnet"], [(MS, DS)]),
        (None, ["mine+haiku", "mine+sonnet"], [(MS, MH)]),
        (None, ["direct+haiku", "direct+sonnet"], [(DS, DH)]),
        (None, ["mine+haiku", "direct+sonnet"], [(MH, DS)]),
    ],
)
def test_against_and_only_choose_other_pairs(filled, against, only, expected):
    assert pairs(filled.compare(against, only=only).comparisons) == expected


def test_a_cell_whose_like_has_no_runs_is_not_held_against_another(square):
    square.add(DH, [20, 21, 22])
    square.add(MS, [90, 91, 92])
    found = square.compare()
    assert (found.comparisons, len(found.baselines)) == ([], 2)
    assert found.notes == [f"{MS}: no cell of direct with the same settings has runs to compare."]


def test_older_versions_keep_their_settings_and_stay_out_of_the_ranking(filled):
    for key in ("mine+sonnet-v0", "direct+sonnet-v0", "direct-v1.0.0"):
        filled.add(key, [100] * 3, cost=0.01)
    found = filled.compare()
    assert set(pairs(found.older)) == {
        ("mine+sonnet-v0", DS),
        ("direct+sonnet-v0", DS),
        ("direct-v1.0.0", DH),
    }
    assert standings(found.matrix).keys() == {DH, DS, MH, MS}


def test_the_cheapest_that_is_no_worse_is_named_in_every_format(row):
    row.add(HAIKU, [40, 60] * 40, cost=0.01)
    row.add(SONNET, [99, 100] * 60, cost=0.2)
    row.add(OPUS, [100] * 120, cost=0.4)
    matrix = row.compare().matrix
    assert (matrix.cheapest, matrix.highest_mean) == (SONNET, OPUS)
    assert standings(matrix) == {HAIKU: "worse", SONNET: "no worse", OPUS: "no worse"}
    assert matrix.sentence in printed(row.project, "compare", "bench.yaml")
    as_json = json.loads(printed(row.project, "compare", "bench.yaml", "--json"))
    assert as_json["matrix"]["cheapest"] == SONNET
    for form in ("markdown", "html"):
        printed(row.project, "report", "bench.yaml", f"--format={form}", "--output=out")
        text = (row.project.folder / "out").read_text()
        assert f"{SONNET} is the cheapest that is no worse than the best" in text
        assert "The cells against the best" in text


def test_a_few_perfect_runs_of_the_cheapest_cell_name_nothing(row):
    for key, cost in {HAIKU: 0.01, SONNET: 0.2, OPUS: 0.4}.items():
        row.add(key, [100] * 3, cost=cost)
    matrix = row.compare().matrix
    assert (matrix.cheapest, matrix.highest_mean) == (None, HAIKU)
    assert matrix.sentence.startswith("No cell is yet shown to be no worse than the best")
    assert f"need about {matrix.cells[0].runs_per_task} runs" in matrix.notes[0]


def test_the_bound_is_that_of_a_pair_corrected_for_the_number_of_cells(row):
    row.add(SONNET, [100] * 65, cost=0.2)
    row.add(OPUS, [100] * 65, cost=0.4)
    (pair,) = (two := row.compare("direct+opus")).comparisons
    assert two.matrix.cheapest == SONNET
    assert two.matrix.cells[0].lowest_difference == pair.lowest_difference
    row.add(HAIKU, [0] * 65, cost=0.01)
    assert row.compare().matrix.cheapest is None


def test_runs_without_a_score_count_against_a_cell(row):
    row.add(SONNET, [100] * 100 + [None] * 10, cost=0.2)
    row.add(OPUS, [100] * 100, cost=0.4)
    assert standings(row.compare().matrix)[SONNET] == "open"


def test_a_cell_on_other_tasks_or_without_a_price_is_never_the_cheapest(row):
    row.suite("easy", "hard", matrix={"model": MODELS})
    row.add(HAIKU, [100] * 80, "easy", cost=0.01)
    for task in ("easy", "hard"):
        row.add(SONNET, [100] * 40, task, cost=None)
        row.add(OPUS, [100] * 40, task, cost=0.4)
    matrix = row.compare().matrix
    assert (matrix.cheapest, standings(matrix)[HAIKU]) == (OPUS, "not ranked")
    assert [HAIKU in matrix.notes[0], SONNET in matrix.notes[1]] == [True, True]


def test_a_file_without_a_matrix_ranks_nothing(stored):
    stored.project.benchmark(workflows=TWO)
    for name in TWO:
        stored.add(f"{name}-v1.0.0", [100] * 3)
    assert stored.compare().matrix is None


def test_until_decided_runs_each_pair_of_like_cells_for_as_long_as_it_needs(square):
    plan = UntilDecided(square.benchmark, square.results, 20)
    scores, made = {DH: 20, MH: 80, DS: 70, MS: 70}, Counter()
    for wanted in iter(plan.next_round, []):
        for key, _ in wanted:
            made[key] += 1
            square.add(key, [scores[key] + made[key] % 2 * 20])
    assert made == {DH: 5, MH: 5, DS: 20, MS: 20}
    found = square.compare(plan.against)
    assert [(each.against, each.look is not None) for each in found.leading] == [(DH, 1), (DS, 1)]
    assert square.results.read_all()[MH].schedules[DH].comparisons == 2


def test_until_decided_takes_stored_references_and_refuses_to_go_without(square):
    def plan():
        whole = square.benchmark
        mine = whole.narrow(["mine"])
        return UntilDecided(mine, square.results, 20, file_workflows=whole.workflows)

    square.add(DH, [20, 30] * 3)
    with pytest.raises(ConfigError, match=r"same settings to compare mine\+sonnet with"):
        plan()
    square.add(DS, [70, 80] * 3)
    assert {key for key, _ in plan().next_round()} == {MH, MS}
