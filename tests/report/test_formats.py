import csv
import io
import json
import re

import pytest
from markdown_it import MarkdownIt

from orchestrator.report.formats import as_csv, as_json, as_markdown
from orchestrator.store.results import Results
from tests.report import reports
from tests.report.reports import DIRECT, NASTY, PLAN, SHOWN, overview
from tests.stored import Stored


@pytest.fixture
def stored(project):
    return Stored(project)


def rows(text, **options):
    return list(csv.DictReader(io.StringIO(text), **options))


def test_csv_has_a_row_for_each_run_and_leaves_the_unknown_empty(stored):
    stored.add(DIRECT, [10], judge="older")
    stored.add(DIRECT, [0, None])
    reports.add_old_form(stored)
    names = ("score", "counted", "passed", "total_cost_usd", "criterion:works")
    assert [[row[name] for name in names] for row in rows(as_csv(overview(stored)))] == [
        ["10.0", "false", "false", "1.0", "10.0"],
        ["0.0", "true", "false", "1.0", "0.0"],
        ["", "false", "", "1.0", ""],
        ["78.0", "true", "", "", ""],
        ["82.0", "true", "", "", ""],
    ]


def test_hostile_text_stays_text(stored):
    reports.add_hostile(stored)
    found = overview(stored)

    table = as_csv(found)
    assert rows(table)[2]["detail"] == f"'{SHOWN} detail.".replace(";@", ";'@")
    for delimiter in ",;":
        cells = [
            cell for row in csv.reader(io.StringIO(table), delimiter=delimiter) for cell in row
        ]
        assert not [cell for cell in cells if re.match(r'[\s"]*[=+@-]', cell)]

    source = as_markdown(found)
    parsed = MarkdownIt().enable("table").parse(source)
    inline = [child for token in parsed for child in token.children or ()]
    assert [t.type for t in inline if t.type != "text"] == ["strong_open", "strong_close"]
    assert not [token for token in parsed if token.type in ("html_block", "fence")]
    assert f"{SHOWN} task." in [token.content.replace("\u2060", "") for token in inline]

    data = as_json(found)
    assert json.loads(data)["runs"][2]["detail"] == f"{NASTY} detail."
    assert not {"\x1b", "\x00", "\u202e"} & set(table + source + data)


def test_the_command_takes_the_options_of_compare_and_says_when_scripted(stored, project):
    stored.suite("a", "b")
    stored.results = Results(project.folder / "results", "calc", scripted=True)
    for key, task in ((DIRECT, "a"), (PLAN, "a"), (PLAN, "b")):
        stored.add(key, [50, 60], task)
    options = ["bench.yaml", "--scripted", "--against", PLAN, "--tag=tag-a"]
    compared = json.loads(project.bench("compare", *options, "--json").stdout)
    data = json.loads(project.bench("report", *options, "--format=json").stdout)
    assert {key: data[key] for key in compared} == compared
    assert [run["task"] for run in data["runs"]] == ["a"] * 4

    assert project.bench("report", *options, "--output=new/R.MD").stdout == "new/R.MD\n"
    start = (project.folder / "new/R.MD").read_text()
    assert start.startswith("# calc\n\n> The model was scripted") and "Only tag tag-a." in start
    assert {row["scripted"] for row in rows(as_csv(overview(stored)))} == {"true"}


def test_an_output_never_replaces_what_is_stored(stored, project):
    assert "No baselines" in project.bench("report", "bench.yaml", code=2).stderr
    stored.add(DIRECT, [50])
    baseline = stored.results.folder / f"{DIRECT}.json"
    before = baseline.read_bytes()
    for options, cause in (
        ([baseline], "among stored results"),
        (["bench.yaml", "--format=csv"], "the benchmark file"),
        (["report.pdf"], "--format"),
        (["bench.yaml/report.csv"], "bench.yaml/report.csv: "),
    ):
        assert cause in project.bench("report", "bench.yaml", "-o", *options, code=2).stderr
    assert baseline.read_bytes() == before
