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
        "- the error or warning `ValueError`",
    ]


def test_a_prompt_that_has_every_name_stays_as_it_is():
    prompt = "Add strict, Reader.rewind, --dry-run, extras.py and ValueError: nothing to\nparse."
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
        ("a.rs", "enum Kind {\n    Empty,\n}", "let k = x::Empty;", "`Empty` of `Kind`"),
        ("a.js", "class A {\n  async load (id) {\n  }\n}", "a.load(1)", "`load(id)` of `A`"),
        ("a.go", "type A struct {\n\tValid bool\n}", "a.Valid", "`Valid bool` of `A`"),
        ("a.go", "const (\n\tMax = 3\n)", "f(Max)", "`Max`"),
        ("a.py", "def _now(): ...", "patch('b._now')", "`_now()`"),
        ("a.js", "exports.pad = (s) => s", "lib.pad('')", "`pad`"),
    ],
)
def test_names_are_found_in_each_language(path, after, tests, described):
    names = names_of(Change(None, [SourceChange(path, "old", after)], tests))
    assert [each.description for each in names] == [f"{described} in `{path}`"]


@pytest.mark.parametrize(
    ("path", "before", "added", "tests", "listed"),
    [
        ("a.js", "function Err () {}", "module.exports.Err = Err", "new Err()", "`Err`, exported"),
        ("a.js", "function pad () {}", "module.exports = { pad }", "pad()", "`pad`, exported"),
        ("p/__init__.py", "", "from .a import pad", "p.pad()", "`pad`, exported"),
        ("a.py", "class A:\n    def f(size): ...", "    size: int = 0", "a.size", "`size: int` of"),
        ("a.py", "status = 1", "d = {'status': status}", "d['status']", "the text `status`"),
        ("a.py", "", "header['exp'] = 1", "header['exp']", "the text `exp`"),
        ("a.py", "# positive", "fail('must be positive')", "match='positive'", "text `positive`"),
        ("a.js", "", "fail('it is too long')", "throws(f, /too long/)", "the text `too long`"),
        ("a.py", "", "fail(f'no {x} in here')", "'no a in here'", "the text `no … in here`"),
        ("a.py", "", "raise KeyError(x)", "raises(KeyError)", "warning `KeyError`"),
        ("a.py", "", "add_argument('-q')", "main(['-q'])", "the flag `-q`"),
        ("a.py", "", "def main(dry_run): ...", "run('--dry-run')", "the flag `--dry-run`"),
        ("a.go", 'import (\n\t"os"\n)', 'import "bytes"', 'import "bytes"', None),
        # The prompt names `wrap`, but not how to call it or where it belongs.
        ("a.py", "", "def wrap(text, width): ...", "wrap('a', 1)", "`wrap(text, width)`"),
        ("a.go", "", "func wrap(n uint) error {\n}", "wrap(1)", "`wrap(n uint) error`"),
        ("p/text.py", "", "def wrap(s): ...", "from p.text import wrap", "in `p/text.py`"),
        ("p/__init__.py", "", "def wrap(s): ...", "from p import wrap", None),
    ],
)
def test_what_no_worker_could_guess_is_listed_though_its_words_are_old(
    path, before, added, tests, listed
):
    change = Change(None, [SourceChange(path, before, f"{before}\n{added}")], tests)
    prompt = make_fair(Wording("Add wrap"), change, needed_names(change, lambda _: True)).prompt
    assert listed in prompt if listed else prompt == "Add wrap"


def test_a_name_is_listed_with_its_definition_and_its_export():
    source = [
        SourceChange("p/__init__.py", "", "from .a import wrap"),
        SourceChange("p/a.py", "", "def wrap(text, width): ..."),
    ]
    change = Change(None, source, "p.wrap('a', 1)")
    assert make_fair(Wording("Add wrap"), change, names_of(change)).prompt.splitlines()[-2:] == [
        "- `wrap(text, width)` in `p/a.py`",
        "- `wrap`, exported by `p/__init__.py`",
    ]


def test_a_line_is_taken_out_though_it_is_quoted_without_its_comment_or_brace():
    change = Change(None, [SourceChange("a.go", "", "if len(s) == 0 { // Empty.")], "")
    assert make_fair(Wording("Use `if len(s) == 0`."), change, []).prompt == "Use `[...]`."
