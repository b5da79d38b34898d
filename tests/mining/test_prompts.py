"""A prompt names all that the tests need, and shows nothing of the solution."""

import pytest

from orchestrator.mining.changes import Change, SourceChange
from orchestrator.mining.interface import needed_names
from orchestrator.mining.prompts import Wording, make_fair

BEFORE = "def parse(text):\n    return text.split()\n"
AFTER = """\
def _helper(word):
    return word.strip().lower()

def parse(text, strict=False):
    if strict and not text:
        raise ValueError(f"nothing to parse in {text!r}")
    return [_helper(word) for word in text.split()]

class Reader:
    def rewind(self, steps): ...

parser.add_argument("--dry-run")
"""
TESTS = """\
def test_it():
    word = parse("a", strict=True)  # not _helper
    with raises(ValueError, match="nothing to parse.*"):
        Reader().rewind(1)
    main(["--dry-run"])
    import extras
"""
CHANGE = Change(
    None,
    [SourceChange("lib.py", BEFORE, AFTER), SourceChange("extras.py", "", "A = 1", is_new=True)],
    TESTS,
)


def names_of(change):
    return needed_names(change, is_known=lambda word: word in ("ValueError", "self"))


def fair(prompt, brief=""):
    return make_fair(Wording(prompt, brief), CHANGE, names_of(CHANGE))


def test_the_names_that_a_prompt_lacks_are_added_and_private_ones_are_not():
    assert fair("Add a Reader.").prompt.splitlines()[2:] == [
        "## Interface",
        "",
        "Use these exactly as they are written:",
        "",
        "- `parse(text, strict=False)` in `lib.py`",
        "- `rewind(self, steps)` of `Reader` in `lib.py`",
        "- the flag `--dry-run`",
        "- the text `nothing to parse`",
        "- the new file `extras.py`",
    ]


def test_a_prompt_that_has_every_name_stays_as_it_is():
    prompt = "Add strict, Reader.rewind, --dry-run and extras.py. Say 'nothing to\nparse'."
    assert fair(prompt).prompt == prompt


def test_lines_of_the_solution_leave_the_prompt_and_the_brief():
    line = "return [_helper(word) for word in text.split()]"
    wording = fair(
        f"Do this:\n\n    if strict and not text:\n    {line}\n\nThanks", f"Use `{line}`."
    )
    assert wording.prompt.startswith("Do this:\n\n    [...]\n\nThanks\n")
    assert wording.brief == "Use `[...]`."


def test_a_prompt_is_never_a_slash_command():
    assert fair("/health should answer").prompt.startswith("Task: /health")


@pytest.mark.parametrize(
    ("path", "after", "tests", "described"),
    [
        ("a.go", "func (s *Set) Has(n int) bool {\n}", "s.Has(1)", "`Has(n int) bool` of `Set`"),
        ("a.rs", "pub fn dice(a: &str) -> f64 {\n}", 'dice("a")', "`dice(a: &str) -> f64`"),
        ("a.rs", "enum Kind {\n    Empty,\n}", "let k = x::Empty;", "the name `Empty`"),
        ("a.js", "class A {\n  async load (id) {\n  }\n}", "a.load(1)", "`load(id)` of `A`"),
        ("a.js", "exports.pad = (s) => s", "lib.pad('')", "`pad`"),
    ],
)
def test_names_are_found_in_each_language(path, after, tests, described):
    names = names_of(Change(None, [SourceChange(path, "old", after)], tests))
    assert [each.description for each in names] == [f"{described} in `{path}`"]
