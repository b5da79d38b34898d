"""Which of a project's tests count, and the score that they give."""

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.scoring.project_tests.counting import (
    count_with_reference,
    count_without_reference,
    tally,
)
from orchestrator.scoring.project_tests.reports.entries import Reported


def report(passed="", failed="", skipped="", unloaded=""):
    statuses = {"passed": passed, "failed": failed, "skipped": skipped}
    entries = [
        Reported(name, status) for status, names in statuses.items() for name in names.split()
    ]
    entries += [Reported(name, "error", kind="load error") for name in unloaded.split()]
    return {entry.id: entry for entry in entries}


def test_tests_are_sorted_by_the_reference_and_the_start():
    steady = "old new beside added unskipped"
    references = [report(f"{steady} flaky", "never")] * 2 + [report(steady, "never flaky")]
    start, bare = report("old flaky", "new never", "unskipped"), report("old new beside")
    counted = count_with_reference(references, [start], bare)
    assert counted.to_fix == ["new", "added", "unskipped"]
    assert counted.to_keep == ["old", "beside"]
    assert counted.left_out.keys() == {"flaky", "never"}


def test_old_tests_that_gained_cases_which_do_not_compile_are_the_ones_to_fix():
    start, right = report("other", unloaded="package"), report("beside table other")
    counted = count_with_reference([right], [start], right)
    assert (counted.to_fix, counted.to_keep) == (["beside", "table"], ["other"])
    stub = report("beside other", "table")
    assert [tally(counted, work).score for work in (start, stub, right)] == [0, 0, 100]


def test_old_tests_are_kept_if_the_overlay_moves_them_or_their_new_fixture_fails():
    start = report(failed="changed") | {"old": Reported("old", "not started")}
    reference, bare = report("b::moved old changed b::new"), report("a::moved old changed")
    counted = count_with_reference([reference], [start], bare)
    assert (counted.to_fix, counted.to_keep) == (["changed", "b::new"], ["b::moved", "old"])


def test_a_test_that_fails_at_the_start_only_by_chance_is_not_one_to_fix():
    starts = [report(failed="new flaky"), report("flaky", "new")]
    counted = count_with_reference([report("new flaky")], starts, {})
    assert (counted.to_fix, list(counted.left_out)) == (["new"], ["flaky"])


def test_with_no_reference_neither_a_file_that_exits_early_nor_a_skip_earns_anything():
    counted = count_without_reference([report(unloaded="a.js")], {})
    assert tally(counted, report("a.js")).score == 0
    assert tally(counted, report("one", skipped="two")).score == 50


def test_the_score_is_fixed_over_to_fix_and_broken():
    counted = count_with_reference([report("a b x y")], [report("x y", "a b")], {})
    works = [report("x y"), report("a x y own"), report("a b x y", "own"), report("a b", "", "x")]
    assert [tally(counted, work).score for work in works] == [0, 50, 100, 50]
    assert tally(counted, works[-1]).broken == ["x", "y"]


def test_with_no_reference_a_file_that_does_not_load_keeps_its_weight():
    start = report("old", unloaded="a b")
    counted = count_without_reference([start] * 3, report("old a::kept"))
    assert (counted.to_keep, counted.unloaded) == (["old", "a::kept"], ["a", "b"])
    one_file = report("old a::kept a::1 a::2", unloaded="b")
    a_bit_more = report("old a::kept a::1 a::2 b::1", "b::2 b::3 b::4")
    assert [tally(counted, work).score for work in (start, one_file, a_bit_more)] == [0, 50, 62.5]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(st.sampled_from("abcxyz")), st.sampled_from("abcxyz"))
def test_passing_one_more_test_never_lowers_the_score(passing, more):
    counted = count_with_reference([report("a b c x y z")], [report("x y z")], {})
    before, after = (report(" ".join(each)) for each in (passing, passing | {more}))
    assert tally(counted, before).score <= tally(counted, after).score
