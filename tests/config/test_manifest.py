import json

import pytest

from orchestrator.errors import ConfigError
from tests.config.samples import IMPORTING, WITH_FIXTURE, manifest
from tests.support import rule

RING = """\
from collections import deque

class Ring:
    def __init__(self, size):
        self._items = deque(maxlen=size)
    def add(self, item):
        self._items.append(item)
    def items(self):
        return list(self._items)
"""
HALVES = "def double(n):\n    return 2 * n\n\ndef halve(n):\n    return n / 2\n"


def test_a_manifest_is_a_benchmark_that_tells_the_module_and_the_names(load, tmp_path):
    benchmark = load(manifest(), "my cases.json")
    assert (benchmark.name, benchmark.warnings) == ("my-cases", [])
    assert [workflow.key for workflow in benchmark.workflows] == ["direct-v1.0.0"]
    ring, halves = benchmark.tasks
    assert (ring.id, halves.id) == ("ring", "2")
    for told in ("ring.py", IMPORTING["feature_description"], IMPORTING["function_signature"]):
        assert told in ring.prompt
    assert "implementation.py" in halves.prompt
    assert "define: double, halve." in halves.prompt
    assert "assert" not in ring.prompt + halves.prompt
    assert {tmp_path / "my cases.json", ring.criteria[0].tests.path} < set(benchmark.hidden)


def test_the_tests_lie_in_a_place_that_depends_only_on_them(load):
    def tests(content, name):
        return load(content, name).tasks[0].criteria[0].tests.path

    folder = tests(manifest(), "a.json")
    (file,) = folder.iterdir()
    file.write_text("def test_nothing(): ...")
    assert tests(manifest(IMPORTING | {"id": "other"}), "b.json") == folder
    assert file.read_text() == IMPORTING["test_code"]
    edited = IMPORTING | {"test_code": IMPORTING["test_code"] + "# More"}
    assert tests(manifest(edited), "a.json") != folder


@pytest.mark.parametrize(
    "saved",
    [
        manifest(indent="\t").encode(),
        manifest(indent=None, separators=(",", ":")).encode(),
        manifest(separators=(",", "\n:")).encode(),
        manifest(ensure_ascii=False).encode("utf-8-sig"),
        manifest(ensure_ascii=False).replace("\n", "\r\n").encode("utf-16"),
        manifest().replace("\\n", "\\r\\n").encode(),
    ],
    ids=["tabs", "one line", "colons", "BOM", "UTF-16", "CRLF in the tests"],
)
def test_a_manifest_reads_the_same_however_it_was_saved(load, saved):
    assert load(saved, "cases.json") == load(manifest(), "cases.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (manifest(IMPORTING | {"test_code": "\ndef test_(:"}), r":10: .*test_code: its line 2"),
        (manifest(IMPORTING | {"test_code": "import ring"}), r"test_code: it holds no `test_"),
        (manifest(IMPORTING | {"module_name": "rink"}), "neither imports `rink`"),
        (manifest(WITH_FIXTURE | {"test_code": "def test_a(): f()"}), "Set `module_name`"),
        (manifest(WITH_FIXTURE | {"module_name": "queue"}), "another `queue` than the Worker's"),
        (manifest(IMPORTING | {"module_name": "a-b"}), r":8: .*module_name: Python cannot import"),
        (manifest(IMPORTING, IMPORTING), r":13: test_cases\[1\].id: `ring` is used twice"),
        (manifest().replace('"name"', '"id"'), r":6: .*already stands on line 5"),
        (manifest().replace('"double"', '"double",'), r"not valid JSON.*comma after the last"),
        ("{\n// Cases\n}", ":2: not valid JSON.*a comment"),
        (manifest().replace("Ring buffer", "\\ud83d"), ":6: unreadable JSON.*Unicode"),
        (manifest()[:200], "not valid JSON: Unterminated string"),
    ],
    ids=range(12),
)
def test_an_error_names_the_line_and_key_of_the_manifest(load, content, message):
    with pytest.raises(ConfigError, match=message):
        load(content, "cases.json")


def test_both_variants_score_100_with_right_code_and_0_with_none(project):
    project.files({"cases.json": manifest()})
    args = project.run_args(
        rule({"write": {"ring.py": RING}}, task="ring", run=[1]),
        rule({"write": {"implementation.py": HALVES}}, task="2", run=[1]),
        rule({"text": "Done."}),
        runs=2,
    )
    args[1] = "cases.json"
    runs = json.loads(project.bench(*args).stdout)["runs"]
    scores = sorted((run["task"], run["score"]) for run in runs)
    assert scores == [("2", 0), ("2", 100), ("ring", 0), ("ring", 100)]
