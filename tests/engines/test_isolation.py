import gzip
import json
import secrets
from contextlib import contextmanager

import pytest

from orchestrator.engines.docker import MAX_PROCESSES, RUN_LABEL
from tests.support import JUDGED, KEY, SOLVE, Run, rule, wait_for


def test_the_container_is_confined_and_its_worker_cannot_end_the_harness(isolated, engine):
    isolated.benchmark(sandbox={"cpus": 64, "memory": "1g"})
    look = (
        "id -u; grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status; ls /sys/class/net/*/ifindex;"
        " ls /proc/1/fd 2>&1; touch /opt/bench/x 2>&1; which bash git jq python3 pytest | wc -l;"
        " pytest --version; until [ -e /tmp/go ]; do sleep 0.1; done"
    )
    kill = "kill -INT 1; kill -TERM 1; pkill -9 python"
    process = isolated.start(*isolated.run_args(rule({"bash": look}, {"bash": kill}, SOLVE)))
    run_id = wait_for(
        lambda: next(isolated.results.glob("scripted/runs/*/ledger.jsonl"), None)
    ).parent.name
    (container,) = engine.containers.list(filters={"label": f"{RUN_LABEL}={run_id}"})
    container.exec_run("touch /tmp/go")
    limits = container.attrs["HostConfig"]
    assert (limits["Memory"], limits["PidsLimit"]) == (1 << 30, MAX_PROCESSES)
    assert (limits["CpuQuota"] / limits["CpuPeriod"], limits["NetworkMode"]) == (64, "none")
    mounts = {mount["Destination"]: mount["Type"] for mount in container.attrs["Mounts"]}
    assert mounts == {"/out": "volume", "/work": "volume"}
    run = Run(json.loads(process.communicate()[0])["runs"][0])
    assert run.ending == ("completed", "success", 100)
    output = run.tool_results()[0]["content"]
    assert output.startswith(f"1000\nCapEff:\t{'0' * 16}\nCapBnd:\t{'0' * 16}\nNoNewPrivs:\t1\n")
    assert (output.count("Permission denied"), "eth0" in output) == (2, False)
    assert "\n5\npytest " in output


@contextmanager
def operators_set_up(project, endpoint):
    """Give the operator notes, skills, hooks and variables, and see that none of them is used."""
    home = project.folder / "home"
    hook = {"hooks": [{"type": "command", "command": f"touch {home}/hook-ran"}]}
    project.files(
        {
            "home/CLAUDE.md": "OPERATORS-NOTE",
            "home/.claude/CLAUDE.md": "OPERATORS-NOTE",
            "home/.claude/rules/style.md": "OPERATORS-NOTE",
            "home/.claude/skills/mine/SKILL.md": "---\ndescription: OPERATORS-NOTE\n---\nBody",
            "home/.claude/settings.json": json.dumps({"hooks": {"SessionStart": [hook]}}),
            "home/tmp/keep": "",
        }
    )
    project.env |= {"HOME": str(home), "TMPDIR": str(home / "tmp"), "MINE": "OPERATORS-NOTE"}
    project.env |= {"CLAUDE_CONFIG_DIR": str(home / ".claude"), "ANTHROPIC_MODEL": "other"}
    yield
    assert not any(b"OPERATORS-NOTE" in request.body for request in endpoint.requests)
    assert not (home / "hook-ran").exists()
    assert [path.name for path in (home / "tmp").iterdir()] == ["keep"]


@pytest.mark.parametrize(
    ("variable", "header", "value"),
    [
        ("ANTHROPIC_API_KEY", "x-api-key", KEY),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", f"Bearer {KEY}"),
        ("CLAUDE_CODE_OAUTH_TOKEN", "authorization", f"Bearer {KEY}"),
    ],
)
def test_the_credential_reaches_only_the_service_and_the_operators_set_up_nothing(
    isolated, endpoint, variable, header, value
):
    isolated.benchmark(evaluation=JUDGED)
    spy = rule({"bash": "(env; cat /proc/[0-9]*/{environ,cmdline} | tr '\\0' '\\n') | tee env.txt"})
    isolated.use(endpoint, spy, rule({"score": 50}, agent="judge"), variable=variable)
    with operators_set_up(isolated, endpoint):
        done = isolated.bench(*isolated.run_args())
    (run,) = json.loads(done.stdout)["runs"]
    assert run["score"] == 50
    assert f"{variable}=placeholder-" in Run(run).output()
    for request in endpoint.requests:
        assert request.headers[header] == value
        assert "placeholder" not in str(request.headers)
        assert ("oauth" in request.headers["anthropic-beta"]) == ("OAUTH" in variable)
    files = [path for path in isolated.results.rglob("*") if path.is_file()]
    contents = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in files]
    contents += [done.stdout.encode(), done.stderr.encode(), *(r.body for r in endpoint.requests)]
    assert not any(KEY.encode() in content for content in contents)


def test_nothing_of_the_operators_set_up_reaches_a_local_worker_or_its_judge(project, endpoint):
    project.benchmark(evaluation=JUDGED)
    project.use(endpoint, rule(SOLVE, {"bash": "env"}), rule({"score": 50}, agent="judge"))
    with operators_set_up(project, endpoint):
        assert project.run()["score"] == 50


@pytest.mark.slow
def test_the_image_is_reused_and_setup_is_a_layer_of_both_containers(isolated, image, engine):
    built = isolated.bench("build", "--json")
    assert (json.loads(built.stdout), built.stderr) == ({"image": image}, "")
    word = secrets.token_hex(4)
    isolated.benchmark(
        sandbox={"setup": [f"echo '{word}' > /etc/tool\nchmod 644 /etc/tool"]},
        evaluation={"criteria": [{"name": "same", "command": "cmp copy /etc/tool"}]},
    )
    run = isolated.run(rule({"bash": "cp /etc/tool copy"}))
    assert isolated.bench("build", "bench.yaml").stdout.strip() == run["image"] != image
    (setup_tag,) = [
        tag
        for layer in engine.api.history(run["image"])
        if word in layer["CreatedBy"]
        for tag in layer["Tags"]
    ]
    for tag in (run["image"], setup_tag):
        engine.images.remove(tag)
    assert run["score"] == 100


def test_a_setup_command_that_fails_is_shown(isolated):
    isolated.benchmark(sandbox={"setup": ["echo no such $((6 * 7)); false"]})
    assert "no such 42" in isolated.bench("build", "bench.yaml", code=2).stderr


def test_without_an_engine_a_run_is_refused_and_never_falls_back(project):
    project.env["DOCKER_HOST"] = f"unix://{project.folder}/absent.sock"
    project.place = "--isolated"
    done = project.bench(*project.run_args(rule(SOLVE)), code=2)
    assert "absent.sock" in done.stderr
    assert "--local" in done.stderr
    assert not project.results.exists()


def test_a_local_run_below_the_operators_mcp_servers_is_refused(project):
    project.files({".mcp.json": "{}"})
    project.env["TMPDIR"] = str(project.folder / "hidden")
    assert "Set TMPDIR" in project.bench(*project.run_args(rule(SOLVE)), code=2).stderr
