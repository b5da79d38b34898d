"""Small projects in several languages, each with a commit that implements two functions.

In each, `add` works and is tested, and `double` and `negate` return 0 until the commit.
"""

from dataclasses import dataclass, field

from tests.support import commit, git, rule

CORRECT = {"add": "{a} + {b}", "double": "2 * {a}", "negate": "0 - {a}"}
CASES = {"add": ("1, 2", 3), "double": ("4", 8), "negate": ("4", -4)}


@dataclass
class Language:
    source_file: str
    function: str
    old_tests: str
    new_tests: str
    test: str
    criterion: dict
    source_head: str = ""
    source_foot: str = ""
    tests_head: str = ""
    tests_foot: str = ""
    files: dict = field(default_factory=dict)
    variables: tuple = ("a", "b")
    parameter: str = "{}"

    def source(self, *right):
        """Return the source file, in which only these functions are right."""
        names = dict(zip("ab", self.variables, strict=True))
        functions = [
            self.function.format(
                name=name,
                parameters=", ".join(
                    self.parameter.format(each) for each in self.variables[: 1 + (name == "add")]
                ),
                value=body.format(**names) if name in right else "0",
            )
            for name, body in CORRECT.items()
        ]
        return {self.source_file: self.source_head + "".join(functions) + self.source_foot}

    def tests(self, *names):
        tests = [
            self.test.format(name=name, title=name.title(), arguments=CASES[name][0], value=value)
            for name in names
            for value in [CASES[name][1]]
        ]
        return self.tests_head + "".join(tests) + self.tests_foot

    def history(self, folder, more=None):
        """Make the repository, and return the commit that is the task."""
        start = self.files | self.source("add") | {self.old_tests: self.tests("add")}
        commit(folder, start | (more or {}))
        commit(folder, self.source(*CORRECT) | {self.new_tests: self.tests("double", "negate")})
        git(folder, "commit", "--amend", "-qm", "Implement double and negate")
        task = git(folder, "rev-parse", "HEAD")
        commit(folder, {"LATER.md": "Written after the task."})
        return task


PYTHON = Language(
    source_file="calc.py",
    function="def {name}({parameters}):\n    return {value}\n",
    old_tests="tests/test_old.py",
    new_tests="tests/test_new.py",
    tests_head="import calc\n",
    test="def test_{name}():\n    assert calc.{name}({arguments}) == {value}\n",
    criterion={"command": "python -m pytest --junitxml=report.xml", "report": "report.xml"},
    files={"pyproject.toml": '[project]\nname = "calc"\nversion = "1"\ndependencies = []\n'},
)
PERL = Language(
    source_file="lib/Calc.pm",
    source_head="package Calc;\n",
    function="sub {name} {{ my ({parameters}) = @_; {value} }}\n",
    source_foot="1;\n",
    variables=("$x", "$y"),
    old_tests="t/old.t",
    new_tests="t/new.t",
    tests_head="use Test::More;\nuse Calc;\n",
    test="is(Calc::{name}({arguments}), {value}, '{name}');\n",
    tests_foot="done_testing;\n",
    criterion={"command": "prove -lv t", "report": "tap"},
)
JAVASCRIPT = Language(
    source_file="calc.js",
    function="exports.{name} = ({parameters}) => {value}\n",
    old_tests="test/old.test.js",
    new_tests="test/new.test.js",
    tests_head="const calc = require('../calc'), assert = require('assert')\n"
    "const { test } = require('node:test')\n",
    test="test('{name}', () => assert.equal(calc.{name}({arguments}), {value}))\n",
    criterion={"command": "node --test --test-reporter=junit > out.xml", "report": "out.xml"},
)
RUST = Language(
    source_file="src/lib.rs",
    source_head="#![allow(unused)]\n",
    function="pub fn {name}({parameters}) -> i32 {{ {value} }}\n",
    parameter="{}: i32",
    old_tests="tests/old.rs",
    new_tests="tests/new.rs",
    test="#[test]\nfn {name}() {{ assert_eq!(calc::{name}({arguments}), {value}); }}\n",
    criterion={"command": "cargo test --offline", "report": "libtest"},
    files={
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        ".gitignore": "target/\nCargo.lock\n",
    },
)
GO = Language(
    source_file="calc.go",
    source_head="package calc\n",
    function="func {name}({parameters} int) int {{ return {value} }}\n",
    old_tests="old_test.go",
    new_tests="new_test.go",
    tests_head='package calc\nimport "testing"\n',
    test="func Test{title}(t *testing.T) {{ if {name}({arguments}) != {value} {{ t.Fail() }} }}\n",
    criterion={"command": "go test -json ./...", "report": "go"},
    files={"go.mod": "module example.invalid/calc\n\ngo 1.19\n"},
)


def commit_task(project, language, *, more=None, criterion=None, task=None, **keys):
    """Give a project a repository in a language, and a benchmark with the task of its commit."""
    solving = language.history(project.folder / "repo", more)
    content = {
        "prompt": None,
        "repository": "repo",
        "tasks": [{"id": "calc", "commit": solving[:8]} | (task or {})],
        "evaluation": {"criteria": [{"name": "tests"} | language.criterion | (criterion or {})]},
    }
    project.benchmark(**content | keys)
    return solving


def run_each(project, steps):
    """Run a workflow for each scripted step, and return the runs by the workflows' names."""
    content = project.read_benchmark() | {"workflows": {name: {"type": "direct"} for name in steps}}
    project.benchmark(**content)
    rules = [rule(step, workflow=name) for name, step in steps.items()]
    return {run["workflow_name"]: run for run in project.run_all(*rules, more=["--jobs=2"])}
