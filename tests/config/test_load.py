import codecs

import pytest

from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError
from tests.support import ROOT, write_files

PLAIN = """\
name: calc
prompt: |
  Écris calc.py.
  Two lines.
workflows:
  direct:
    type: direct
"""


def test_defaults(load):
    benchmark = load(PLAIN)
    (workflow,) = benchmark.workflows
    assert workflow.key == "direct-v1.0.0"
    assert workflow.settings.model == "claude-sonnet-5-6"
    assert (workflow.settings.max_turns, workflow.settings.max_budget_usd) == (2000, 50)
    assert benchmark.judge.model == "claude-opus-5-6"
    assert [task.id for task in benchmark.tasks] == ["calc"]
    assert benchmark.warnings == benchmark.unsupported == []


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.encode("utf-16"),
        f"---\n{PLAIN}defaults:\nevaluation:\n".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    assert load(saved) == load(PLAIN)


def test_choices_and_names_may_be_spelt_in_any_plain_way(load):
    clean = PLAIN + "  my-plan: {type: plan_then_implement, execution_mode: cli}\n"
    typed = PLAIN + "  my plan: {type: plan-then-implement, execution_mode: CLI}\n"
    phase = "prompt: '{task}'\n        permission_mode: "
    benchmark = load(typed + multi(phase + "bypass_permissions"))
    assert benchmark == load(clean + multi(phase + "bypassPermissions"))
    assert [each.key for each in benchmark.narrow(["my plan"]).workflows] == ["my-plan-v1.0.0"]


def test_text_that_looks_like_a_number_stays_text(load):
    benchmark = load(
        PLAIN + "    version: 1.10\n"
        "repository: {url: 'https://example.invalid/a.git', ref: 0123456}\n"
        "sandbox: {env: {DEBUG: no}}\n"
    )
    assert benchmark.workflows[0].key == "direct-v1.10"
    assert benchmark.tasks[0].repository.ref == "0123456"
    assert benchmark.sandbox.env == {"DEBUG": "no"}


def test_a_workflow_overrides_defaults_also_with_null_and_through_anchors(load):
    first, second = load(
        "name: a\nprompt: b\ndefaults: {model: haiku, max_turns: 7}\nworkflows:\n"
        "  one: &one {type: direct, max_budget_usd: null}\n"
        "  two: {<<: *one, model: opus}\n"
    ).workflows
    assert (first.settings.model, second.settings.model) == ("claude-haiku-5-5", "claude-opus-5-6")
    assert (second.settings.max_turns, second.settings.max_budget_usd) == (7, None)


def test_tasks_inherit_what_they_do_not_set_and_weights_are_normalised(load):
    first, second = load(
        "name: a\nworkflows: {direct: {type: direct}}\n"
        "repository: https://example.invalid/a.git\n"
        "evaluation: {criteria: [{name: x, weight: 3, command: a}, {name: y, description: b}]}\n"
        "tasks:\n- {id: one, prompt: p}\n"
        "- {id: two, prompt: q, repository: null, evaluation: {criteria: [{name: z, command: c}]}}"
    ).tasks
    assert [(c.kind, c.weight) for c in first.criteria] == [("command", 0.75), ("judged", 0.25)]
    assert first.repository.url == "https://example.invalid/a.git"
    assert ([c.name for c in second.criteria], second.repository) == (["z"], None)


def multi(phase):
    return f"  flow:\n    type: multi_command\n    phases:\n      - name: a\n        {phase}\n"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("defaults:\n  max_turn: 3\n", r"yaml:9: defaults.max_turn: unknown key.*`max_turns`"),
        ("  b: {type: plan-and-implement}\n", r":8: workflows.b.type: .*`plan_then_implement`"),
        (
            multi("permission_mode: acceptEdit"),
            r":12: workflows.flow.phases\[0\].permission_mode: .*`acceptEdits`",
        ),
        (multi("prompt: {{prompt}}"), r":12: .*prompt: put a value .* in quotes"),
        ("name: again\n", r":8: name: this key already stands on line 1"),
        ("  my/flow: {type: direct}\n", r":8: workflows.my/flow: .*Try `my-flow`"),
        ("  ../up: {type: direct}\n", "no slashes"),
        ("  a b: {type: direct}\n  a-b: {type: direct, version: 2}\n", ":9: .*used twice"),
        ("  a b: {type: direct, plugins: [x]}\n", r":8: workflows.a b.plugins\[0\]"),
        ("    tasks: [calk]\n", r":8: workflows.direct.tasks\[0\]: .*Did you mean `calc`"),
        ("evaluations: []\n", "Did you mean `evaluation`"),
        ("<<<<<<< HEAD\nbrief: b\n", "Line 8 has a merge conflict"),
        ("brief: \x1b[0m\n", ":8: a control character"),
        ("repository: ~nobody-of-this-name/x\n", ":8: repository.url: this path cannot be read"),
        ("  Direct: {type: direct}\n", "used twice"),
        ("  b: {type: multi_command}\n", "at least one phase"),
        ("    phases: [{name: a, prompt: b}]\n", "has its own phases"),
        ("    plugins: [nowhere]\n", r":8: workflows.direct.plugins\[0\]: .*does not exist"),
        ("    plugins: [.]\n", "is not a plugin"),
        ("    files: {../x: bench.yaml}\n", "inside the workspace"),
        ("    allowed_tools: ['Bash(git:*)']\n", "List whole tools"),
        ("\ttabbed: 1\n", ":8: not valid YAML.*spaces, not tabs"),
        ("defaults:\xa0{}\nbrief: b\n", "Line 8 has a no-break space"),
        ("    allowed_tools: [bash]\n", "Did you mean `Bash`"),
        ("```\n", "Markdown fence"),
        ("    files: {a: bench.yaml}\n", "hidden from the Worker"),
        ("defaults: {max_turns: 0}\n", "max_turns: .*greater than 0"),
        ("defaults: {max_budget_usd: nan}\n", "max_budget_usd"),
        ("defaults: {max_budget_usd: '5,50'}\n", "found `5,50`"),
        ("sandbox: {memory: 4}\n", "Write it like `512m`"),
        ("sandbox: {network: some}\n", "`none`, `full` or a list"),
        ("sandbox: {env: {ANTHROPIC_API_KEY: x}}\n", "never enters a container"),
        ("repository: {url: ., depth: 0}\n", "nor `full`"),
        ("developer: {answers: [{match: '(', reply: x}]}\n", "not a regular expression"),
        ("tasks: [{id: a, prompt: b}]\n", "not both"),
        ("evaluation: {criteria: [{name: a}]}\n", "needs `tests`, a `command` or"),
        ("evaluation: {criteria: [{name: a, command: b, weight: 0}]}\n", "above 0"),
        ("evaluation: {criteria: [{name: a, tests: .}]}\n", "holds no test"),
        ("x: &x [*x]\n", "aliases written out"),
        ("x: " + "[" * 5000, "nested over"),
        (
            "a0: &a0 [1, 1]\n"
            + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)),
            "aliases written out",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_says_where_and_what(load, more, message):
    with pytest.raises(ConfigError, match=message):
        load(PLAIN + more)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (PLAIN.encode("latin-1"), "Save the file as UTF-8"),
        (b"- a", "expected keys"),
        ("name:\xa0a\n# One\n# Two\nprompt: b".encode(), "Line 1 has a no-break space"),
    ],
)
def test_a_file_that_is_no_benchmark_is_refused(load, content, message):
    with pytest.raises(ConfigError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("more", "warning"),
    [
        ("defaults: {model: claude-sonnet-4-20250514}\n", ":8: defaults.model: `claude-sonnet-4"),
        ("judge: {model: claude-3-7-sonnet-latest}\n", "was retired on 2026-02-19"),
        ("defaults: {model: sonet}\n", "Did you mean `sonnet`?"),
        ("developer: {mode: rules}\nbrief: Hush\n", "the rules read no brief"),
        (multi("prompt: '{{promt}}'"), "Did you mean `prompt`?"),
    ],
)
def test_warnings(load, more, warning):
    assert warning in "\n".join(load(PLAIN + more).warnings)


@pytest.mark.parametrize(
    "more",
    [
        "defaults: {model: claude-unheard-of, max_budget_usd: 3}\n",
        "defaults: {max_budget_usd: 3}\ndeveloper: {model: claude-unheard-of}\n",
    ],
)
def test_a_setting_that_cannot_be_honoured_is_never_ignored(load, more):
    (problem,) = load(PLAIN + more).unsupported
    assert "bench.yaml:8: " in problem


def test_hidden_tests_are_counted_from_their_source(load, tmp_path):
    source = """\
import pytest, unittest
from missing import anything
CASES = [1, 2, 3]
@pytest.fixture
def test_data(): ...
@pytest.mark.parametrize("a", CASES)
@pytest.mark.parametrize("b", [1, 2])
def test_grid(a, b): ...
class TestGroup:
    def test_one(self): ...
    def helper(self): ...
class Legacy(unittest.TestCase):
    def test_two(self): ...
class Derived(Legacy):
    def test_three(self): ...
"""
    write_files(tmp_path, {"hidden/deep/test_a.py": source, "hidden/util.py": "def test_no(): ..."})
    benchmark = PLAIN + "evaluation: {criteria: [{name: a, tests: hidden}]}\n"
    assert load(benchmark).tasks[0].criteria[0].tests.cases_by_file == {"deep/test_a.py": 10}
    write_files(tmp_path, {"hidden/test_b.py": "def test_(:"})
    with pytest.raises(ConfigError, match=r"test_b\.py:1 does not parse"):
        load(benchmark)


@pytest.mark.parametrize("name", ["task-cli.yaml", "demo/benchmark.yaml"])
def test_the_bundled_benchmarks_load_without_a_warning(name):
    benchmark = load_benchmark(ROOT / "benchmarks" / name)
    assert benchmark.warnings == benchmark.unsupported == []


def test_text_that_yaml_would_drop_is_never_dropped_in_silence(load):
    rest = "\nworkflows: {direct: {type: direct, allowed_tools: Read}}"
    (warning,) = load("\ufeffname: \u00e9\r\nprompt: Fix \U0001f600 #12 now" + rest).warnings
    assert ":2: prompt: YAML drops `#12 now`" in warning
    assert not load("name: a #short\nprompt: Fix it # a remark\nbrief: 'A b' #1" + rest).warnings
    for value in ("! grep -r TODO .", "!include check.sh"):
        with pytest.raises(ConfigError, match=r":3: YAML takes `!\w*` for a tag"):
            load(f"name: a\nprompt: b\nevaluation: {{criteria: [{{command: {value}}}]}}{rest}")
