import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from orchestrator.config.editors import benchmark_schema, file_schema, output_schema
from orchestrator.errors import ConfigError
from orchestrator.gateway.upstreams.script import Script
from orchestrator.store.run_report import RunReport
from tests.config.samples import EXPERIMENT, HARBOR_TASK, SUITE, manifest
from tests.support import ROOT, write_files

SCHEMAS = {
    "benchmark": benchmark_schema(),
    "script": file_schema(Script),
    "report": output_schema(RunReport),
}
LOOSE = """\
name: 2026
tasks:
  - cases.json
  - {id: 1, prompt: p, tags: one, evaluation: {rubrics: false},
     repository: null, sandbox: {network: [example.invalid]}}
repository: https://example.invalid/a.git
defaults: {max_turns: "12", max_budget_usd: "2.5", max_tokens: null, execution_mode: SDK}
developer:
evaluation: {rubrics: {plan: false, tasks: null, spec: {glob: a.md}}, papers: b.md}
sandbox: {setup: make, env: {DEBUG: no, PORT: 80}}
workflows:
  my plan: {type: plan-then-implement, version: 1.10, tasks: 1}
  flow:
    type: multi_command
    plugins: plugin
    phases: [{name: 1, prompt: "{task}", permission_mode: accept_edits, continue_session: "no"}]
  far: {type: direct, plugins: [{url: "https://example.invalid/b.git", ref: 1234567}, plugin]}
"""


def accepts(kind, text):
    return Draft202012Validator(SCHEMAS[kind]).is_valid(yaml.safe_load(text))


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_files(tmp_path, {"cases.json": manifest(), "plugin/commands/a.md": ""})


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_schema_is_valid_and_describes_each_key(kind):
    schema = SCHEMAS[kind]
    Draft202012Validator.check_schema(json.loads(json.dumps(schema)))
    bare = [
        f"{name}.{key}"
        for name, section in (schema["$defs"] | {"": schema}).items()
        for key, value in section.get("properties", {}).items()
        if not value.get("description")
    ]
    assert not bare, "describe these in orchestrator/config/descriptions.yaml"


@pytest.mark.parametrize(
    "text",
    [LOOSE, SUITE + "    owner: me\n", EXPERIMENT, manifest(ensure_ascii=False)],
    ids=["loose", "suite", "experiment", "manifest"],
)
def test_the_schema_accepts_what_the_loader_accepts(load, text):
    assert load(text).tasks
    assert accepts("benchmark", text)


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (LOOSE, "max_turns", "max_turn"),
        (LOOSE, '"12"', "0"),
        (LOOSE, '"12"', "many"),
        (LOOSE, "accept_edits", "accept"),
        (LOOSE, "prompt: p, ", ""),
        (LOOSE, "name: 2026", ""),
        (SUITE, "task: Count the words of a file.", ""),
        (EXPERIMENT, "weight: 3", "weight: -3"),
    ],
    ids=lambda value: value[:10],
)
def test_the_schema_refuses_slips_that_the_loader_refuses(load, text, old, new):
    with pytest.raises(ConfigError):
        load(text.replace(old, new))
    assert not accepts("benchmark", text.replace(old, new))


def test_the_bundled_files_fit_their_schemas():
    files = [*ROOT.glob("benchmarks/*.yaml"), *ROOT.glob("benchmarks/*/*.yaml")]
    assert len(files) >= 5
    for file in files:
        assert accepts("script" if "script" in file.name else "benchmark", file.read_text()), file


def test_the_manual_names_every_key_and_its_examples_of_the_forms_load(load, tmp_path):
    forms = (ROOT / "docs/reference/other-formats.md").read_text()
    manual = forms + (ROOT / "docs/reference/keys.md").read_text()
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    keys = {key for each in SCHEMAS["benchmark"]["$defs"].values() for key in each["properties"]}
    assert keys - named == set()
    examples = re.findall(r"```(json|yaml)\n(.*?)```", forms, re.DOTALL)
    write_files(tmp_path / "path/to/harbor-tasks/greet", HARBOR_TASK)
    assert [load(text, f"example.{suffix}").warnings for suffix, text in examples] == [[]] * 4
