"""What failed in which workflow, watching a run, and text that a CI server must not act on."""

import json
import re
import shutil

import pytest

from orchestrator.analysis.failures import failure_message
from orchestrator.report.console import text
from orchestrator.store.details import CaseResult, CriterionDetails, ScoringDetails, write_details
from tests.stored import Stored, printed
from tests.support import HALF_RIGHT, rule, wait_for

DIRECT, SPEC = "direct-v1.0.0", "spec-v1.0.0"


def add(stored, key, **outputs):
    """Store a run in which these tests failed with these outputs."""
    (run,) = stored.add(key, [100 - 10 * len(outputs)])
    tests = [CaseResult(id=name, failure="assertion", output=out) for name, out in outputs.items()]
    works = CriterionDetails(name="works", kind="tests", weight=1, score=run.score, tests=tests)
    stored.results.save(run)
    scoring = run.scorings[0].model_dump(include={"fingerprint", "timestamp", "score"})
    details = ScoringDetails(**scoring, criteria=[works])
    write_details(stored.results.run_folder(run.run_id), details, 1)
    return run.run_id


def test_the_same_failure_is_grouped_and_what_the_candidate_broke_leads(project):
    stored = Stored(project)
    old = "E   KeyError: 'old'"
    for _ in range(2):
        add(stored, DIRECT, test_old=old)
    add(stored, SPEC, test_old=old)
    broke = [f"x\nE   assert <b at 0x{address}> == 1" for address in ("7f00aa", "7f00bb")]
    losing = [add(stored, SPEC, test_old=old, test_a=each, test_b=each) for each in broke]
    stored.add(SPEC, [95])

    found = json.loads(printed(stored.project, "compare", "bench.yaml", "--details", "--json"))
    elsewhere, new, shared = found["failures"]
    assert (elsewhere["tests"], shared["tests"]) == ([], ["test_old"])
    assert (new["tests"], new["run_id"]) == (["test_a", "test_b"], losing[0])
    assert new["baselines"] == {DIRECT: {"failed": 0, "runs": 2}, SPEC: {"failed": 2, "runs": 3}}
    shown = printed(stored.project, "compare", "bench.yaml", "--details")
    assert (
        f"  assert <b at 0x7f00aa> == 1\n  Runs that fail so: 0 of 2 in {DIRECT}, 2 of 3" in shown
    )

    page = stored.project.bench("report", "bench.yaml", "--output=-").stdout
    assert "<code>assert &lt;b at 0x7f00aa&gt; == 1</code>" in page
    link = re.findall(r'href="(#run-\w+)">Open such a run', page)[1]
    assert re.search(r'<th scope="row"><a href="(#run-\w+)"', page)[1] == link


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("t.py:3: in test\n    assert f() == 1\nE   assert 3 == 1\nE    +  where", "assert 3 == 1"),
        ("=== RUN TestAdd\n    add_test.go:9: got 3\n--- FAIL", "add_test.go:9: got 3"),
        (
            "thread 'a' panicked at src/lib.rs:9:5:\nassertion failed: ok()",
            "assertion failed: ok()",
        ),
        ("\n--- stdout\nError: only printed", "assertion"),
    ],
)
def test_a_failures_message_is_its_most_telling_line(output, message):
    assert failure_message(CaseResult(id="t", failure="assertion", output=output)) == message


def test_no_text_is_a_command_to_a_ci_server():
    said = "::error::a\n \t::stop-commands::b\nc ##[group]d ##vso[task.complete] t.py::test"
    assert text(said).plain == (
        ": :error::a\n \t: :stop-commands::b\nc # #[group]d # #vso[task.complete] t.py::test"
    )


def test_a_run_is_followed_while_it_goes_on_and_then_shown_with_its_failures(project):
    go = project.folder / "go"
    waiting = {"bash": f"until [ -e {go} ]; do sleep 0.1; done"}
    ending = {"text": "::error::mine ##[error]too"}
    script = rule(waiting, {"write": {"calc.py": HALF_RIGHT}}, ending)
    with project.start(*project.run_args(script)) as batch:
        try:
            run_id = next(line for line in batch.stderr if line.startswith("started")).split()[-1]
            wait_for(lambda: list(project.results.glob("scripted/runs/*/run.json")))
            with project.start("show", run_id, "--follow") as follower:
                assert any("Bash: until" in line for line in follower.stdout)
                go.touch()
                rest = follower.stdout.read()
        finally:
            go.touch()
        assert "failed its checks (completed)" in batch.communicate()[1]
    assert follower.returncode == 0
    assert "failed its checks (completed), score 50.0" in rest
    assert "test_negative\n        assert 3 == 1" in rest
    as_json = project.bench("show", run_id, "--json").stdout
    assert "##[" not in rest + as_json
    assert ending["text"] in [event["text"] for event in json.loads(as_json)["timeline"]]

    shutil.rmtree(project.results / "scripted/runs")
    elsewhere = project.bench("show", run_id[-8:]).stdout
    assert "works: 50.0 (tests" in elsewhere
    assert "The run's folder is not here" in elsewhere
