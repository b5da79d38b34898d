from collections import Counter

import pytest
from validator import SchemaError, validate


def check(value, schema, *expected):
    assert Counter(validate(value, schema)) == Counter(expected)


def test_each_type_takes_its_own_values():
    values = {"string": "", "number": 1.5, "boolean": False, "null": None, "list": [], "object": {}}
    for name in values:
        assert [kind for kind, value in values.items() if not validate(value, {"type": name})] == [
            name
        ]


def test_integers_are_numbers_and_booleans_are_not():
    check(1, {"type": "number"})
    check(1, {"type": "integer"})
    check(1.5, {"type": "integer"}, ((), "type"))
    check(True, {"type": ["integer", "number"]}, ((), "type"))


def test_one_of_several_types_is_enough():
    check(None, {"type": ["string", "null"], "min": 1})


def test_a_wrong_type_hides_other_errors():
    check("x", {"type": "integer", "min": 5, "choices": [7]}, ((), "type"))


def test_bounds_are_inclusive_and_may_be_zero():
    check(0, {"min": 0, "max": 0})
    check(-0.5, {"min": 0}, ((), "min"))
    check("a", {"max": 0}, ((), "max"))
    check([9], {"min": 2}, ((), "min"))


def test_keywords_for_other_kinds_are_ignored():
    check(True, {"min": 5, "pattern": "x", "required": ["a"]})
    check("aa", {"unique": True, "items": {"type": "integer"}, "closed": True})
    check({}, {"min": 1})


def test_the_whole_string_must_match():
    check("ab", {"pattern": "a|ab"})
    for text in ("ab1", "1ab", "ab\n"):
        check(text, {"pattern": "[a-z]+"}, ((), "pattern"))


def test_one_value_can_break_several_rules():
    check(
        "x",
        {"min": 2, "pattern": "y+", "choices": []},
        ((), "min"),
        ((), "pattern"),
        ((), "choices"),
    )


def test_choices_tell_booleans_from_numbers():
    check(1.0, {"choices": [1]})
    check(True, {"choices": [1]}, ((), "choices"))
    check({"a": [0]}, {"choices": [{"a": [False]}]}, ((), "choices"))


def test_each_repeat_is_reported():
    check([1, True, 1.0, "1", 1], {"unique": True}, ((2,), "unique"), ((4,), "unique"))
    check([1, 1], {"unique": False})


def test_unique_compares_nested_values():
    check(
        [{"a": 1, "b": [2]}, {"a": True, "b": [2]}, {"b": [2], "a": 1}],
        {"unique": True},
        ((2,), "unique"),
    )


def test_required_is_about_presence():
    schema = {"required": ["a", "b"], "fields": {"c": {"type": "string"}}}
    check({"a": None, "other": 1}, schema, (("b",), "required"))


def test_closed_names_each_extra_key():
    check(
        {"a": 1, "b": 2, "c": 3},
        {"closed": True, "fields": {"a": {}}},
        (("b",), "closed"),
        (("c",), "closed"),
    )
    check({"a": 1}, {"closed": True}, (("a",), "closed"))


def test_paths_lead_through_lists_and_objects():
    user = {
        "required": ["type"],
        "fields": {"tags": {"items": {"type": "string"}}, "type": {"min": 1}},
    }
    value = {"users": [{"type": ""}, {"tags": ["a", 2]}]}
    check(
        value,
        {"fields": {"users": {"items": user}}},
        (("users", 0, "type"), "min"),
        (("users", 1, "type"), "required"),
        (("users", 1, "tags", 1), "type"),
    )


@pytest.mark.parametrize(
    "schema",
    [{"minimum": 1}, {"type": ["integer", "float"]}, {"fields": {"a": {"items": {"type": "str"}}}}],
)
def test_a_bad_schema_is_refused_whatever_the_value(schema):
    with pytest.raises(SchemaError) as caught:
        validate(1, schema)
    assert isinstance(caught.value, ValueError)
