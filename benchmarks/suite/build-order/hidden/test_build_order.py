import copy

import pytest
from buildorder import CycleError, affected, order, stages


def project():
    return {
        "app": ["ui", "db", "db"],
        "ui": ["core"],
        "db": ["core"],
        "docs": [],
        "test": ["app", "core"],
    }


def test_dependencies_come_first():
    assert order(project()) == ["core", "db", "docs", "ui", "app", "test"]


def test_the_smallest_ready_name_comes_next():
    assert order({"a": ["z"], "b": ["c"], "d": []}) == ["c", "b", "d", "z", "a"]


def test_targets_bring_only_what_they_need():
    assert order(project(), ["ui", "core", "ui"]) == ["core", "ui"]


def test_no_targets_is_not_all_targets():
    assert order(project(), []) == stages(project(), []) == order({}) == []


def test_stages_follow_the_longest_chain():
    assert stages(project()) == [["core", "docs"], ["db", "ui"], ["app"], ["test"]]
    assert stages(project(), ["db"]) == [["core"], ["db"]]


def test_affected_follows_users():
    assert affected(project(), ["db"]) == ["db", "app", "test"]


def test_affected_keeps_the_sequence_of_the_whole_graph():
    assert affected({"a": ["z"], "b": []}, ["a", "b"]) == ["b", "a"]


def test_unknown_names_are_refused():
    for function in (order, stages, affected):
        with pytest.raises(KeyError):
            function(project(), ["nothing"])


@pytest.mark.parametrize(
    ("graph", "cycle"),
    [
        ({"a": ["a"]}, ["a", "a"]),
        ({"c": ["b"], "b": ["a"], "a": ["c"]}, ["a", "c", "b", "a"]),
        ({"a": ["z"], "z": ["b", "y"], "y": ["z"]}, ["y", "z", "y"]),
    ],
)
def test_a_cycle_is_named(graph, cycle):
    for function in (order, stages):
        with pytest.raises(CycleError) as caught:
            function(graph)
        assert caught.value.cycle == cycle


def test_a_cycle_elsewhere_is_no_error():
    assert order({"a": ["b"], "x": ["y"], "y": ["x", "a"]}, ["a"]) == ["b", "a"]


def test_long_chains():
    graph = {f"n{i}": [f"n{i + 1}"] for i in range(2000)}
    expected = [f"n{i}" for i in range(2000, -1, -1)]
    assert order(graph, ["n0"]) == affected(graph, ["n2000"]) == expected
    assert len(stages(graph)) == 2001
    with pytest.raises(CycleError) as caught:
        order(graph | {"n2000": ["n0"]})
    assert len(caught.value.cycle) == 2002


def test_arguments_are_left_alone():
    arguments = (project(), ["app", "core"])
    before = copy.deepcopy(arguments)
    for function in (order, stages, affected):
        function(*arguments)
    assert arguments == before
