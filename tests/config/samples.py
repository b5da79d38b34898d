"""One small example of each foreign format."""

import json

SUITE = """\
name: text tools
version: 1.10
defaults:
  model: haiku
  max_budget_usd: 1.5
  developer_qa_model: sonnet
evaluations:
  - id: wrap
    name: Wrap paragraphs
    task: Wrap each paragraph of a file at 72 columns.
    tags: [text]
    max_turns: 12
    phases:
      - name: think
        permission_mode: plan
        prompt_template: "Think first: {task}"
      - name: act
        permission_mode: accept_edits
        continue_session: false
        prompt: "Do this: {previous_result}"
  - id: count
    task: Count the words of a file.
    repository_source: {url: "https://example.invalid/text.git", ref: 0123456}
  - id: retired
    task: Reverse each line.
    enabled: false
  - id: sort
    task: Sort the lines of a file.
    workflow_type: direct
"""

EXPERIMENT = """\
name: plan-or-not
task:
  prompt: Write a café menu parser.
settings:
  runs_per_config: 4
  judge_model: sonnet
defaults: {max_turns: 9}
judge_dimensions:
  - {id: names, name: Naming, weight: 3, description: Names say what things are.}
  - {id: tests, weight: 1}
configs:
  - {id: quick, name: At once, model: haiku}
  - {id: careful, workflow_type: plan-then-implement, max_turns: 30}
"""

IMPORTING = {
    "id": "ring",
    "name": "Ring buffer",
    "feature_description": "A buffer that forgets its oldest item. Déjà vu \U0001f501\u2028ends.",
    "module_name": "ring",
    "function_signature": "class Ring(size: int) with add(item) and items()",
    "test_code": "from ring import Ring\n\ndef test_forgets():\n\tr = Ring(1)\n\tr.add(1)\n"
    "\tr.add(2)\n\tassert r.items() == [2]\n",
}
WITH_FIXTURE = {
    "id": 2,
    "feature_description": "Double and halve a number.",
    "expected_functions": ["double"],
    "test_code": "def test_double(implementation):\n    assert implementation.double(2) == 4\n\n"
    "def test_halve(implementation):\n    assert implementation.halve(2) == 1\n",
}

HARBOR_TEST = """\
#!/bin/bash
test -e /tests/planted && exit
both=$(cat greeting /etc/signed)
reward=$([ "$both" = "$WANTED" ] && echo 1 || echo 0.25)
echo "{\\"reward\\": $reward}" > /logs/verifier/reward.json
"""
HARBOR_SOLUTION = "echo -n there >> greeting; echo -n $(id -u) > /etc/signed"
HARBOR_TASK = {
    "task.toml": '[agent]\ntimeout_sec = 90\n[verifier]\nenv = {WANTED = "hi there0"}\n'
    '[environment]\nmemory_mb = 1024\nnetwork_mode = "no-network"\n',
    "instruction.md": "<!-- a canary -->\n\nFinish the greeting.\n",
    "environment/Dockerfile": "FROM scratch\n",
    "tests/test.sh": HARBOR_TEST,
    "solution/solve.sh": HARBOR_SOLUTION,
}


def manifest(*cases, **options):
    content = {"version": "2", "test_cases": list(cases or (IMPORTING, WITH_FIXTURE))}
    return json.dumps(content, **{"indent": 2} | options)
