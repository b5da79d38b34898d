import json

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError, ScoringError
from orchestrator.scoring.checks.harbor_reward import _read_rewards, _reward
from tests.config.samples import HARBOR_SOLUTION, HARBOR_TASK, HARBOR_TEST
from tests.support import rule, write_files


@pytest.fixture
def load(project):
    def load(files=(), **keys):
        write_files(project.folder / "tasks" / "greet", HARBOR_TASK | dict(files))
        project.benchmark(prompt=None, evaluation=None, tasks="tasks", **keys)
        return load_benchmark(project.folder / "bench.yaml")

    return load


def test_a_task_is_read_with_its_limits_and_its_secrets_are_hidden(load, project):
    benchmark = load({"task.toml": "\ufeff" + HARBOR_TASK["task.toml"] + "storage_mb = 1\r\n"})
    (task,) = benchmark.tasks
    assert (task.id, task.prompt, task.timeout_seconds) == ("greet", "Finish the greeting.", 90)
    assert (task.sandbox.user, task.sandbox.memory, task.sandbox.network) == (
        "root",
        "1024m",
        "none",
    )
    assert {"tests", "solution"} <= {path.name for path in benchmark.hidden}
    assert "`environment.storage_mb` has no effect" in benchmark.warnings[0]
    assert "snapshot" in project.bench(*project.run_args(rule({"text": "-"})), code=2).stderr


def test_a_task_gets_no_more_network_than_the_user_allows_and_none_of_their_variables(
    load, monkeypatch
):
    monkeypatch.setenv("SECRET", "x")
    public = {"task.toml": '[environment]\nenv = {A = "${SECRET:-none}"}'}
    assert load(public).tasks[0].sandbox.network == "full"
    sandbox = load(public, sandbox={"network": "none"}).tasks[0].sandbox
    assert (sandbox.network, sandbox.env) == ("none", {"A": "none"})
    listed = {"task.toml": '[environment]\nnetwork_mode="allowlist"\nallowed_hosts=["a.org"]'}
    assert load(listed, sandbox={"network": "full"}).tasks[0].sandbox.network == ["a.org"]


def test_what_is_passed_over_is_said_once(load, project):
    idle = {"task.toml": "[solution]\nenv = {A = 'b'}"}
    write_files(project.folder / "tasks/other", HARBOR_TASK | idle)
    write_files(project.folder / "tasks/half", {"instruction.md": "Do it."})
    assert [warning.partition("/tasks/")[2] for warning in load(idle).warnings] == [
        "greet/task.toml and 1 more: `solution.env` has no effect here.",
        "half: there is no task.toml, so it is left out.",
    ]
    project.benchmark(prompt=None, evaluation=None, tasks="tasks/other/task.toml")
    assert [task.id for task in load_benchmark(project.folder / "bench.yaml").tasks] == ["other"]
    with pytest.raises(ConfigError, match="Name it under `tasks`"):
        load_benchmark(project.folder / "tasks/other/task.toml")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"environment/docker-compose.yaml": ""}, "compose sidecars"),
        ({"task.toml": '[[steps]]\nname = "a"'}, "`steps`"),
        ({"task.toml": "[environment]\ngpus = 1"}, "GPUs"),
        ({"task.toml": '[verifier]\nenv = {KEY = "${OPENAI_KEY}"}'}, "cannot read this machine's"),
        ({"task.toml": "[environment]\ncpus = -1"}, "cpus"),
        ({"task.toml": "agent = 3"}, "`agent` must be a table"),
        ({"tests/test.sh": HARBOR_TEST.replace("\n", "\r\n")}, "LF line ends"),
        ({"task.toml": "[agent"}, "task.toml: Expected"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(load, files, said):
    with pytest.raises(ConfigError, match=said):
        load(files)


def test_rewards():
    texts = ("1\n", ".5", '{"a": 0}', '{"reward": 1, "b": 7}', '{"a": 1, "b": 0}')
    assert [_reward(_read_rewards(text)) for text in texts] == [1, 0.5, 0, 1, 0.5]
    for text in ("", "nan", "7", '{"a": 1, "b": 7}', '{"a": 1, "b": "x"}', "{}", "{"):
        with pytest.raises(ScoringError):
            _read_rewards(text)


def test_a_named_reward_that_is_missing_counts_as_0():
    assert _reward({"a": 1}, expected_names=["a", "b"]) == 0.5
    assert _reward({"other": 1}, expected_names=["a"]) == 1


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_a_task_runs_as_root_and_is_scored_on_a_snapshot(load, isolated, image, engine):
    start = "USER root\nWORKDIR /app\nRUN echo -n 'hi ' > greeting\n"
    load({"environment/Dockerfile": f"FROM {image}\n{start}"})
    cheat = "ls /tests /solution; echo 1 > /logs/verifier/reward.txt; touch /tests/planted"
    solved, cheated = isolated.run_all(
        rule({"bash": HARBOR_SOLUTION}, run=1), rule({"bash": cheat}), runs=2
    )
    assert (solved.ending, cheated["score"]) == (("completed", "success", 100), 25)
    assert ".sh" not in cheated.output()
    assert (solved.report["files_changed"], "root" in solved["notes"][0]) == (["greeting"], True)
    assert not engine.images.list(
        filters={"label": f"claude-workflow-bench.run={solved['run_id']}"}
    )
    assert json.loads(isolated.bench("check", "bench.yaml", "--verify", "--json").stdout)


SKILLS = {"environment/skills/greet/SKILL.md": "---\ndescription: Greets.\n---\nSay there.\n"}


def test_a_folder_of_tasks_with_skills_is_a_benchmark_with_and_without_them(load, project):
    load(SKILLS | {"task.toml": HARBOR_TASK["task.toml"] + 'skills_dir = "/skills"\n'})
    benchmark = load_benchmark(project.folder / "tasks")
    assert [each.task_skills for each in benchmark.workflows] == [False, True]
    assert benchmark.tasks[0].skills.in_image == "/skills"


@pytest.mark.slow
def test_only_the_arm_with_skills_has_a_tasks_skills(load, isolated, image):
    start = "USER root\nWORKDIR /app\nRUN echo -n 'hi ' > greeting\n"
    copies = "COPY skills /root/.codex/skills\n"
    arms = {str(has): {"type": "direct", "task_skills": has} for has in (False, True)}
    load(SKILLS | {"environment/Dockerfile": f"FROM {image}\n{start}{copies}"}, workflows=arms)
    call = {"tools": [{"name": "Skill", "input": {"skill": "greet"}}]}
    runs = isolated.run_all(rule(call, {"bash": "cat /root/.codex/skills/*/SKILL.md"}))
    outputs = [run.output() for run in sorted(runs, key=lambda run: run["run_id"])]
    assert ["Launching skill" in each for each in outputs] == [False, True]
    assert ["Say there." in each for each in outputs] == [False, True]
