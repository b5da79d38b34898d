"""Files that hold both what the Worker may change and what it may not."""

import json
import tomllib

import pytest

from orchestrator.scoring.project_tests.mixed_files import with_trusted_tests
from orchestrator.scoring.project_tests.paths import ProjectPaths
from orchestrator.scoring.project_tests.rust_tests import split_rust_tests

RUST_SOURCE = """\
//! A crate. #[cfg(test)] mod no {}
#![allow(unused)]
use std::{fmt, io};
const BRACES: [&str; 2] = ["}", r#""}"#];
#[cfg(not(test))]
fn first<'a>(text: &'a str) -> char { '}' }
"""
RUST_TESTS = [
    "/// Helpers.\n#[allow(unused)]\n#[cfg(test)]\nuse std::{env, fs};",
    '#[cfg(all(test, unix))]\nmod tests {\n  // }\n  #[test] fn a() { "\\"}"; }\n}',
    "#[tokio::test]\nasync fn loose() {}",
    "#[cfg(test)]\nmod more;",
]


def merged(path, work, trusted):
    return with_trusted_tests(path, work.encode(), trusted.encode()).decode()


def test_rust_tests_are_told_from_the_source_around_them():
    source, tests = split_rust_tests("\n".join([RUST_SOURCE, *RUST_TESTS, "fn last() {}"]))
    assert tests == RUST_TESTS
    assert source.split() == f"{RUST_SOURCE} fn last() {{}}".split()


def test_rust_tests_in_an_inner_module_are_the_trusted_ones():
    module = "pub mod inner {{ fn {} () {{}} #[cfg(test)] mod tests {{ {} }} }}"
    result = merged("lib.rs", module.format("new", "EDITED"), module.format("old", "TRUSTED"))
    assert result.split() == module.format("new", "TRUSTED").split()


def test_a_manifest_keeps_the_works_dependencies_and_gets_the_tasks_runner():
    work = {"dependencies": {"new": "1"}, "scripts": {"test": "true", "build": "tsc"}, "jest": {}}
    trusted = {"scripts": {"test": "jest"}}
    assert json.loads(merged("package.json", json.dumps(work), json.dumps(trusted))) == {
        "dependencies": {"new": "1"},
        "scripts": {"test": "jest", "build": "tsc"},
    }
    work = '[dependencies]\nnew = "1"\n[[test]]\nname = "api"\nharness = false\n'
    assert tomllib.loads(merged("a/Cargo.toml", work, '[dev-dependencies]\nrand = "1"')) == {
        "dependencies": {"new": "1"},
        "dev-dependencies": {"rand": "1"},
    }
    ini = merged("setup.cfg", "[tool:pytest]\naddopts = -p x\n[options]\nnew\n", "")
    assert ini == "[options]\nnew\n"


@pytest.mark.parametrize("name", ["pyproject.toml", "package.json", "Cargo.toml", "lib.rs"])
@pytest.mark.parametrize("work", ["# as it was\n", "[[[", "[]", "tool = 3"])
def test_a_file_with_nothing_to_mend_or_beyond_mending_stays_as_it_is(name, work):
    assert merged(name, work, "") == work


@pytest.mark.parametrize(
    ("path", "is_test"),
    [
        *[(each, True) for each in ("tests/data/a.toml", "pkg/test_a.py", "a/b_test.go")],
        *[(each, True) for each in ("src/a.test.ts", "x/testdata/in", "src/__snapshots__/a")],
        *[(each, False) for each in ("latest.py", "src/contest.js", "numpy/testing/utils.py")],
        *[(each, False) for each in ("api.spec.yaml", "src/attest/main.go", "pyproject.toml")],
    ],
)
def test_the_usual_test_files(path, is_test):
    assert ProjectPaths("", [], "").is_test(path) == is_test
    assert ProjectPaths("test/app", [], "").is_test(f"test/app/{path}") == is_test


def test_the_script_that_a_command_starts_is_protected_and_its_arguments_are_not():
    paths = ProjectPaths("", ["!pkg/test/"], "CI=1 ./ci/check.sh src/main.c && make check")
    protected = ["ci/check.sh", "Makefile", "tests/a.c"]
    candidates = [*protected, "src/main.c", "pkg/test/client.py"]
    assert list(filter(paths.is_protected, candidates)) == protected
