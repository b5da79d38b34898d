import pytest

from sandbox.prompts import command_of, render


@pytest.mark.parametrize(
    ("template", "task", "expected"),
    [
        ("{{prompt}} {prompt} {{ task }} {task}", "T", "T T T T"),
        ("{previous_result}|{{previous_result}}", "T", "P|P"),
        ('{"json": {other}} ${task} {task}', "T", '{"json": {other}} ${task} T'),
        ("{task}", r"keep {previous_result} \1", r"keep {previous_result} \1"),
        ("{task}", "/clear the cache", " /clear the cache"),
        ("\n/my:command {task}", "T", "/my:command T"),
    ],
)
def test_render(template, task, expected):
    assert render(template, task, "P") == expected


def test_a_path_is_no_command():
    assert command_of("/my:specify {task}") == "my:specify"
    assert command_of("/api/users is broken") is None
