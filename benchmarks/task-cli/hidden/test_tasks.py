"""Behavioural tests for the task-cli benchmark. Run them from the workspace root.

They check only what the prompt states, and assume nothing about the layout of the store.
Every test needs at least one command to succeed and print a result: Python itself exits
with 2 when the program is missing, which would otherwise pass for a usage error.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pytest

PROGRAM = Path.cwd() / "tasks.py"


class Cli:
    """Runs the program in a scratch directory, on a store of its own."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.store = directory / "store.json"
        self.pass_file_option = True
        self.env = {**os.environ, "PYTHONUTF8": "1"}
        self.env.pop("TASKS_FILE", None)

    def load_sample(self) -> None:
        self.store.write_bytes(sample_store())

    def run(self, *args: str) -> subprocess.CompletedProcess[str]:
        file_option = ["--file", str(self.store)] if self.pass_file_option else []
        return subprocess.run(
            [sys.executable, str(PROGRAM), *file_option, *args],
            cwd=self.directory,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=30,
            check=False,
        )

    def text(self, *args: str) -> str:
        result = self.run(*args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *args: str) -> Any:
        return json.loads(self.text(*args, "--json"))

    def ids(self, *args: str) -> list[int]:
        return [found["id"] for found in self.json(*args)]

    def assert_fails(self, exit_code: int, *args: str) -> None:
        before = self.stored_bytes()
        result = self.run(*args)
        assert result.returncode == exit_code, (args, result.stderr)
        assert result.stdout == ""
        assert result.stderr.strip()
        assert "Traceback (most recent call last)" not in result.stderr
        assert self.stored_bytes() == before

    def stored_bytes(self) -> bytes | None:
        return self.store.read_bytes() if self.store.is_file() else None


@pytest.fixture
def cli(tmp_path: Path) -> Cli:
    return Cli(tmp_path)


def task(task_id: int, title: str, **fields: str | None) -> dict[str, Any]:
    defaults = {"description": "", "priority": "medium", "due": None, "status": "open"}
    return {"id": task_id, "title": title, **defaults, **fields}


SAMPLE = [
    task(1, "Water the plants on the balcony and the ones in the hall upstairs", priority="low"),
    task(2, "Send REPORTS", description="To the board", priority="high", due="2031-01-02"),
    task(3, "Meet Ada", description="About the report.* files", due="2030-12-31"),
    task(4, "Call the bank", priority="high", due="2031-01-02"),
    task(5, "Book flights", priority="high", due="2030-06-01"),
]


@functools.cache
def sample_store() -> bytes:
    """Have the program write SAMPLE in its own layout, once: starting it is the slow part."""
    with tempfile.TemporaryDirectory() as directory:
        cli = Cli(Path(directory))
        for sample in SAMPLE:
            names = [name for name in ("description", "priority", "due") if sample[name]]
            options = [part for name in names for part in (f"--{name}", sample[name])]
            cli.json("add", sample["title"], *options)
        return cli.store.read_bytes()


# Adding


def test_add_uses_defaults(cli: Cli) -> None:
    assert cli.json("add", "Buy milk") == task(1, "Buy milk")


def test_add_stores_every_field_and_allows_a_past_date(cli: Cli) -> None:
    expected = task(1, "Pay rent", description="By transfer", priority="high", due="2000-02-29")
    options = ["--description", "By transfer", "--priority", "high", "--due", "2000-02-29"]
    assert cli.json("add", "Pay rent", *options) == expected
    assert cli.json("list") == [expected]


def test_title_is_trimmed_and_otherwise_kept(cli: Cli) -> None:
    cli.json("add", '  Café  "東京"\t')
    assert cli.json("list") == [task(1, 'Café  "東京"')]


def test_equal_titles_get_consecutive_ids(cli: Cli) -> None:
    assert cli.json("add", "Call home") == task(1, "Call home")
    assert cli.json("add", "Call home") == task(2, "Call home")


# Listing and searching


def test_plain_list_has_a_line_per_task(cli: Cli) -> None:
    cli.load_sample()
    lines = cli.text("list").splitlines()
    for sample in SAMPLE:
        assert any(sample["title"] in line and str(sample["id"]) in line for line in lines)
    assert all(sum(sample["title"] in line for sample in SAMPLE) <= 1 for line in lines)


def test_list_shows_all_tasks_by_id_unless_filtered_by_status(cli: Cli) -> None:
    cli.load_sample()
    cli.json("complete", "2")
    assert cli.ids("list") == [1, 2, 3, 4, 5]
    assert cli.ids("list", "--status", "done") == [2]
    assert cli.ids("list", "--status", "open") == [1, 3, 4, 5]


def test_due_before_is_strict_and_skips_undated_tasks(cli: Cli) -> None:
    cli.load_sample()
    assert cli.ids("list", "--due-before", "2031-01-02") == [3, 5]


def test_filters_combine(cli: Cli) -> None:
    cli.load_sample()
    assert cli.ids("list", "--priority", "high", "--due-before", "2031-01-01") == [5]


def test_sort_by_priority(cli: Cli) -> None:
    cli.load_sample()
    assert cli.ids("list", "--sort", "priority") == [2, 4, 5, 3, 1]


def test_sort_by_due_puts_undated_tasks_last(cli: Cli) -> None:
    cli.load_sample()
    assert cli.ids("list", "--sort", "due") == [5, 3, 2, 4, 1]


def test_search_covers_both_fields_and_statuses_ignoring_case(cli: Cli) -> None:
    cli.load_sample()
    cli.json("complete", "2")
    assert cli.ids("search", "Report") == [2, 3]


def test_search_text_is_not_a_pattern(cli: Cli) -> None:
    cli.load_sample()
    assert cli.ids("search", "report.*") == [3]
    assert cli.json("search", "[a-z]") == []


# Changing


def test_update_changes_every_field_given(cli: Cli) -> None:
    cli.load_sample()
    expected = task(2, "New", description="More", priority="low", due="2030-01-31")
    options = ["--description", "More", "--priority", "low", "--due", "2030-01-31"]
    assert cli.json("update", "2", "--title", " New ", *options) == expected


def test_update_keeps_other_fields_and_tasks(cli: Cli) -> None:
    cli.load_sample()
    cli.json("complete", "2")
    cli.json("update", "2", "--title", "New")
    changed = {**SAMPLE[1], "title": "New", "status": "done"}
    assert cli.json("list") == [SAMPLE[0], changed, *SAMPLE[2:]]


def test_update_clears_description_and_due_date(cli: Cli) -> None:
    cli.load_sample()
    assert cli.json("update", "3", "--description", "") == task(3, "Meet Ada", due="2030-12-31")
    assert cli.json("update", "3", "--no-due") == task(3, "Meet Ada")


def test_complete_can_be_repeated(cli: Cli) -> None:
    cli.load_sample()
    assert cli.json("complete", "1") == {**SAMPLE[0], "status": "done"}
    assert cli.json("complete", "1") == {**SAMPLE[0], "status": "done"}


def test_reopen_works_on_open_and_done_tasks(cli: Cli) -> None:
    cli.load_sample()
    assert cli.json("reopen", "1") == SAMPLE[0]
    cli.json("complete", "1")
    cli.json("reopen", "1")
    assert cli.json("list") == SAMPLE


def test_delete_prints_the_task_and_keeps_other_ids(cli: Cli) -> None:
    cli.load_sample()
    assert cli.json("delete", "1") == SAMPLE[0]
    assert cli.json("list") == SAMPLE[1:]


def test_deleted_id_is_not_given_out_again(cli: Cli) -> None:
    cli.load_sample()
    cli.json("delete", "5")
    assert cli.json("add", "Next") == task(6, "Next")


# Bad input


def test_unknown_id_exits_with_1(cli: Cli) -> None:
    cli.load_sample()
    cli.assert_fails(1, "update", "6", "--title", "New")
    cli.assert_fails(1, "complete", "0")
    cli.assert_fails(1, "reopen", "6", "--json")
    cli.assert_fails(1, "delete", "6")


def test_blank_title_is_rejected(cli: Cli) -> None:
    cli.load_sample()
    cli.assert_fails(2, "add", "   ")
    cli.assert_fails(2, "update", "1", "--title", "", "--priority", "low")


def test_impossible_date_is_rejected(cli: Cli) -> None:
    cli.load_sample()
    cli.assert_fails(2, "add", "Invalid", "--due", "2030-02-29")
    cli.assert_fails(2, "update", "1", "--title", "New", "--due", "2030-13-01")


def test_date_in_another_form_is_rejected(cli: Cli) -> None:
    cli.load_sample()
    cli.assert_fails(2, "add", "Invalid", "--due", "2030-1-5")
    cli.assert_fails(2, "list", "--due-before", "20300105")


def test_bad_usage_exits_with_2(cli: Cli) -> None:
    cli.load_sample()
    cli.assert_fails(2)
    cli.assert_fails(2, "add", "Invalid", "--priority", "urgent")
    cli.assert_fails(2, "complete", "one")


def test_update_rejects_no_change_and_conflicting_changes(cli: Cli) -> None:
    cli.load_sample()
    cli.assert_fails(2, "update", "1", "--json")
    cli.assert_fails(2, "update", "1", "--due", "2030-01-31", "--no-due")


# Storage


def test_reading_a_missing_store_does_not_create_it(cli: Cli) -> None:
    assert cli.json("list") == []
    assert cli.json("search", "milk") == []
    assert not cli.store.exists()


def test_add_creates_the_json_file_and_its_directories(cli: Cli) -> None:
    cli.store = cli.directory / "new" / "nested" / "store.json"
    cli.json("add", "First")
    assert json.loads(cli.store.read_bytes())


def test_default_store_is_in_the_current_directory(cli: Cli) -> None:
    cli.pass_file_option = False
    cli.json("add", "First")
    assert (cli.directory / "tasks.json").is_file()
    cli.env["TASKS_FILE"] = ""
    assert cli.json("list") == [task(1, "First")]


def test_environment_names_the_store_unless_file_is_given(cli: Cli) -> None:
    from_environment = cli.directory / "environment.json"
    cli.env["TASKS_FILE"] = str(from_environment)
    cli.json("add", "By option")
    assert not from_environment.exists()
    cli.pass_file_option = False
    assert cli.json("add", "By environment") == task(1, "By environment")
    assert from_environment.is_file()


@pytest.mark.parametrize(
    "content",
    [b'{"tasks": [\xff', b"", b'{"tasks": 42}'],
    ids=["damaged", "empty", "wrong-layout"],
)
def test_corrupt_store_is_reported_and_left_alone(cli: Cli, content: bytes) -> None:
    cli.load_sample()
    cli.store.write_bytes(content)
    cli.assert_fails(3, "list", "--json")
    cli.assert_fails(3, "add", "Another")


def test_store_that_cannot_be_written_exits_with_3(cli: Cli) -> None:
    cli.load_sample()
    # A path below a regular file is unwritable for every user, including root.
    cli.store = cli.store / "store.json"
    cli.assert_fails(3, "add", "Another")
