"""Taking one section or one entry out of a file leaves the rest as it was written."""

import json
from pathlib import PurePosixPath

import pytest

from orchestrator.ablation.cuts import Cut, cut_from, entry_cut, fits
from orchestrator.ablation.entries import without_entry
from orchestrator.ablation.sections import imports_before_sections, split_sections

NAME = PurePosixPath("file")


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("# Title\nIntro\n## A\n### Below\n## B\n", ["A", "B"]),
        ("# A\n## Below\n# B\n", ["A", "B"]),
        ("# Title\n## Rules\n### A\n### B\n", ["A", "B"]),
        ("### A\n## B\n### Below\n## C ##\n", ["A", "B", "C"]),
        ("# Only\ntext", ["Only"]),
        ("## A\n```sh\n## comment\n```\n    ## code\n> ## quote\n## B\n", ["A", "B"]),
        ("A\n---\ntext\n\nB\n---\n", ["A", "B"]),
        ("---\ntitle: x\n---\n## A\n## B\n", ["A", "B"]),
        ("\ufeff## Über  `uns`\r\n\r\n## B\r\n", ["Über `uns`", "B"]),
        ("## A\n\u2028\x0c\n## B\n", ["A", "B"]),
        ("Be careful.\n", [""]),
        ("@AGENTS.md\n", []),
        ("\n \n", []),
    ],
)
def test_sections_are_the_headings_below_any_title(text, headings):
    assert [each.heading for each in split_sections(text.encode())] == headings


def test_only_imports_outside_sections_and_code_are_followed():
    text = b"@AGENTS.md `@code.md` me@mail.md\n@docs/a.md\n## A\n@docs/b.md\n## B\n"
    assert imports_before_sections(text) == ["AGENTS.md", "docs/a.md"]


def test_sections_leave_together_and_the_other_bytes_stay(tmp_path):
    file = tmp_path / "file"
    file.write_bytes(b"# T\r\n## A\r\na\r\n## B\r\n### 1\r\n### 2\r\n## C\r\ncaf\xe9")
    a, b, c = (Cut(NAME, "section", each.text) for each in split_sections(file.read_bytes()))
    assert cut_from(file, [a, c, b]) == b"# T\r\n"
    assert cut_from(file, [b]) == b"# T\r\n## A\r\na\r\n## C\r\ncaf\xe9"
    file.write_text("## New\n## A\na\n\n\n## B\nchanged\n")
    assert fits(a, file) and not fits(b, file)


@pytest.mark.parametrize(
    ("text", "keys", "left"),
    [
        ("a: [1, 2, 3]  # c\n", ("a", 1), "a: [1, 3]  # c\n"),
        ("a: [1, 2]\n", ("a", 1), "a: [1]\n"),
        ("w: {type: x, a: [1]}\n", ("w", "a", 0), "w: {type: x}\n"),
        ("w: {a: {path: p}, type: x}\n", ("w", "a", 0), "w: {type: x}\n"),
        ("w:\n  a: path\n  type: x\n", ("w", "a", 0), "w:\n  type: x\n"),
        ("w:\n  a:\n    b: {c: d}\n  type: x", ("w", "a", "b"), "w:\n  type: x"),
        ("a:\n- n: é\n  p: |\n    x\n\n# next\n- n: 2\n", ("a", 0), "a:\n\n# next\n- n: 2\n"),
        ("a:\r\n  - 1\r\n  -\r\n    n: 2\r\nb: 3\r\n", ("a", 1), "a:\r\n  - 1\r\nb: 3\r\n"),
        ('{\n\t"a": {\n\t\t"b":1\n\t}\n}', ("a", "b"), '{\n\t"a": {}\n}'),
    ],
)
def test_an_entry_leaves_and_the_other_text_stays(text, keys, left):
    assert without_entry(text, keys) == left


@pytest.mark.parametrize("keys", [("a", 0), ("b", 0), ("c", 0)])
def test_an_entry_that_is_shared_or_absent_is_refused(keys):
    with pytest.raises(ValueError, match="the entry"):
        without_entry("a: &both [1, 2]\nb: *both\n", keys)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_hook_takes_its_group_and_its_event_only_if_it_is_their_last(tmp_path, encoding):
    one, two = ({"type": "command", "command": name} for name in ("one \U0001f600", "two"))
    events = {
        "Stop": [{"hooks": [one, two]}, {"matcher": "x", "hooks": [one]}],
        "Setup": [{"hooks": [one]}],
    }
    file = tmp_path / "file"
    file.write_text(json.dumps({"hooks": events}, indent=2), encoding)

    def left(*hooks):
        return json.loads(cut_from(file, [entry_cut(NAME, "Stop", each) for each in hooks]))[
            "hooks"
        ]

    assert left(one) == {"Stop": [{"hooks": [two]}], "Setup": events["Setup"]}
    assert left(one, two) == {"Setup": events["Setup"]}
