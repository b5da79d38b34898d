"""What a real run's record says about its tokens, models and secrets."""

import base64
import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.batch.test_faults import DOLLAR, FREE, stored
from tests.support import JUDGED, KEY, SOLVE, phases, rule, wait_for

SONNET, HAIKU = "claude-sonnet-5-6", "claude-haiku-4-5"


def test_usage_in_another_shape_is_null_and_stops_a_capped_batch(project, endpoint):
    project.use(endpoint, rule(SOLVE))
    endpoint.rewrite = lambda _, reply: reply.replace(b"put_tokens", b"putTokens")
    run = project.run()
    totals = [run["metrics"][key] for key in ("total_tokens", "total_cost_usd", "tokens_by_agent")]
    assert (run["score"], totals) == (100, [None] * 3)
    assert "tokens and cost are unknown" in project.bench("show", run["run_id"]).stdout
    endpoint.requests.clear()
    done = project.bench(*project.run_args(runs=3), "--max-cost=5", code=3)
    assert "so --max-cost cannot be held" in done.stderr
    assert len(endpoint.requests) == 1


def test_a_compaction_and_the_model_that_answered_are_stored_and_shown(project, endpoint):
    steps = {"work": "Write calc.py.", "shrink": "/compact", "end": "Finish."}
    workflows = phases(*({"name": name, "prompt": prompt} for name, prompt in steps.items()))
    project.benchmark(workflows=workflows)
    project.use(endpoint, rule(SOLVE))
    endpoint.rewrite = lambda _, reply: reply.replace(SONNET.encode(), HAIKU.encode())
    run = project.run()
    metrics = run["metrics"]
    assert metrics["tokens_by_model"] == {HAIKU: endpoint.tokens}
    assert metrics["substituted_models"] == {SONNET: [HAIKU]}
    assert run["notes"] == [f"{HAIKU} answered in place of {SONNET}."]
    assert metrics["compactions"] == 1
    assert metrics["compaction_tokens"] == metrics["tokens_by_phase"]["shrink"] > 0
    assert metrics["compaction_cost_usd"] == metrics["cost_by_phase"]["shrink"]
    (event,) = [each for each in run.report["timeline"] if each["kind"] == "compaction"]
    assert event["phase"] == "shrink"
    shown = project.bench("show", run["run_id"]).stdout
    assert f"compacted 1 time, for {metrics['compaction_tokens']:,} tokens, $" in shown
    project.bench("report", "bench.yaml", "--output=report.html")
    (packed,) = re.findall(r"H4sI[\w+/=]+", (project.folder / "report.html").read_text())
    page = gzip.decompress(base64.b64decode(packed)).decode()
    assert event["text"] in page
    assert "compactions" in page


def test_what_the_judge_cost_before_a_kill_is_in_the_record(project, endpoint):
    killed = threading.Event()
    project.benchmark(evaluation=JUDGED, judge={"samples": 2, "model": "sonnet"})
    project.use(endpoint, rule(SOLVE), rule({"score": 80} | DOLLAR, agent="judge"))
    project.env["TMPDIR"] = str(project.folder)
    endpoint.on_request = lambda _: len(endpoint.bodies("judge")) == 2 and killed.wait(90)
    process = project.start(*project.run_args())
    wait_for(lambda: len(endpoint.bodies("judge")) == 2)
    process.kill()
    process.communicate()
    killed.set()
    project.run(more=["--resume"])
    ((scoring,),) = [run["scorings"] for run in stored(project)]
    assert (scoring["judge_tokens"], scoring["judge_cost_usd"]) == (3 * 100_004, 3)


def test_a_dearer_version_under_a_cap_finishes_runs_and_wastes_nothing(project):
    project.run(rule(SOLVE | {"usage": {"output_tokens": 1000}}, FREE))
    dearer = rule(SOLVE | DOLLAR, {"bash": "true"} | DOLLAR, DOLLAR)
    options = ["--version=2", "--jobs=3", "--max-cost=4"]
    assert [run["score"] for run in project.run_all(dearer, runs=3, more=options, code=3)] == [100]


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_a_proxy_that_refuses_leaks_no_password(project, scheme):
    password, logins = "hunter2-proxy", []

    class Refusing(BaseHTTPRequestHandler):
        def refuse(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            logins.append(base64.b64decode(self.headers["proxy-authorization"].split()[1]))
            self.send_response(407)
            self.end_headers()
            self.wfile.write(b"Refused: " + logins[-1])

        do_CONNECT = do_POST = refuse

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        address = f"127.0.0.1:{proxy.server_port}"
        project.env = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": f"{scheme}://{address}",
            f"{scheme}_proxy": f"http://me:{password}@{address}",
            "no_proxy": "",
        }
        try:
            options = ["--retries=0", "--patience=0"]
            done = project.bench(*project.run_args(), *options, code=3)
        finally:
            proxy.shutdown()
    assert set(logins) == {f"me:{password}".encode()}
    assert "407" in json.loads(done.stdout)["runs"][0]["detail"]
    files = [path.read_bytes() for path in project.results.rglob("*") if path.is_file()]
    assert password.encode() not in b"".join([*files, (done.stdout + done.stderr).encode()])
