"""A Harbor task scores as it does under Harbor, or is refused before any spending."""

import pytest

from tests.support import rule, write_files

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

FETCH = "python3 -c \"import urllib.request as u; u.urlopen('http://localhost:{port}/{path}')\""
SERVE = "nohup python3 -m http.server 8000 > /dev/null 2>&1 & sleep 2"
# One image serves all these tests. Its entrypoint does what the task's variable says.
DOCKERFILE = """\
FROM {image}
USER root
WORKDIR /app
RUN mkdir /data && touch /data/seed && chown 123 /data/seed
ENV ODD='a "b" $c \\d'
VOLUME /data
ENTRYPOINT ["bash", "-c", "eval \\"$START\\" && exec \\"$@\\"", "entrypoint"]
"""


def reward_if(condition):
    return f"if {condition}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"


@pytest.fixture
def task(isolated, image):
    def task(test, solution=None, start="true"):
        files = {
            "task.toml": f"[environment]\nnetwork_mode = 'no-network'\nenv = {{START = '{start}'}}",
            "instruction.md": "Serve the page.",
            "environment/Dockerfile": DOCKERFILE.format(image=image),
            "tests/test.sh": f"#!/bin/bash\n{test}\n",
        }
        solved = {"solution/solve.sh": solution} if solution else {}
        write_files(isolated.folder / "serve", files | solved)
        isolated.benchmark(prompt=None, evaluation=None, tasks="serve")
        return isolated

    return task


def test_the_tests_reach_the_entrypoints_and_the_workers_servers_from_outside(task, engine):
    reached = [FETCH.format(port=7000, path=""), FETCH.format(port=8000, path="page")]
    unseen = "! " + FETCH.format(port=7000, path="tests/test.sh")
    start = "(python3 -m http.server -d / 7000 &); sleep 2; touch started"
    project = task(reward_if(" && ".join([*reached, unseen, "test -f started"])), start=start)
    solved, unsolved = project.run_all(
        rule({"bash": f"touch page; {SERVE}"}, run=1), rule({"bash": "touch page"}), runs=2
    )
    assert (solved.ending, unsolved["score"]) == (("completed", "success", 100), 0)
    assert solved.report["files_changed"] == ["page"]
    assert "could reach the port(s) 7000 of" in unsolved["scorings"][0]["notes"][0]
    mine = {"label": f"claude-workflow-bench.run={solved['run_id']}"}
    assert engine.images.list(filters=mine) == engine.containers.list(all=True, filters=mine) == []


def test_a_server_outlives_a_worker_that_reaches_its_limit(task):
    project = task(reward_if(FETCH.format(port=8000, path="")), solution=SERVE)
    project.benchmark(prompt=None, evaluation=None, tasks="serve", defaults={"max_turns": 2})
    run = project.run(rule({"bash": SERVE}, {"bash": "ls"}, {"bash": "ls -a"}))
    assert (run["outcome"], run["score"]) == ("partial", 100)


def test_named_rewards_are_averaged_and_files_under_a_volume_are_kept(task):
    kept = "$(cat /data/answer || echo 0)"
    project = task(f'echo "{{\\"kept\\": {kept}, \\"style\\": 0.5}}" > /logs/verifier/reward.json')
    run = project.run(rule({"bash": 'echo 1 > /data/answer; echo "$ODD"; stat -c %u /data/seed'}))
    assert run["score"] == 75
    assert run["scorings"][0]["notes"] == ["reward: the rewards are kept 1, style 0.5."]
    assert run.output().split("\n") == ['a "b" $c \\d', "123"]


INSTALL = "python3 -c \"import urllib.request as u; u.urlopen('http://tools.invalid/')\" 2>&- &&"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"test": reward_if(f"{INSTALL} true")}, "could not get a tool"),
        ({"test": reward_if(f"{INSTALL} true"), "solution": "true"}, "own solution scores 0"),
        ({"test": "echo 7 > /logs/verifier/reward.txt"}, "The reward must be"),
        ({"test": reward_if("true"), "start": "echo no database; exit 3"}, "no database"),
        (
            {"test": reward_if("kill -0 $(cat pid)"), "solution": "sleep 999 & echo $! > pid"},
            "scores 100 with the tests inside",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_request(task, endpoint, keys, said):
    project = task(**keys)
    project.use(endpoint, rule({"bash": "true"}))
    assert said in project.bench(*project.run_args(), code=2).stderr
    assert endpoint.requests == []


def test_what_setup_writes_under_a_volume_reaches_the_worker_and_the_checks(isolated, image):
    isolated.files({"image/Dockerfile": DOCKERFILE.format(image=image)})
    isolated.benchmark(
        sandbox={"dockerfile": "image/Dockerfile", "setup": "echo rates > /data/made"},
        evaluation={"criteria": [{"name": "same", "command": "cmp copy /data/made"}]},
    )
    assert isolated.run(rule({"bash": "cp /data/made copy"}))["score"] == 100
