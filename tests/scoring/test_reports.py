"""Reading the reports of test runners. The samples have the shapes that the runners print."""

import json

import pytest

from orchestrator.config.evaluation import OUTPUT_FORMATS
from orchestrator.scoring.project_tests.reports.read import OUTPUT_READERS, read_reports

LIBTEST = """\
     Running unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)

running 4 tests
test tests::good ... \x1b[32mok\x1b[0m
test tests::bad ... FAILED
test tests::later ... ignored, too slow
test tests::loud - should panic ... a line of its own
ok

failures:

---- tests::bad stdout ----
test tests::bad ... ok
assertion failed

failures:
    tests::bad

test result: FAILED. 2 passed; 1 failed; 1 ignored
     Running tests/api.rs (target/debug/deps/api-0123456789abcdef)

running 2 tests
test good ... ok
test overflows ...
error: test failed, to rerun pass `--test api`
   Doc-tests calc

running 2 tests
test src/lib.rs - add (line 12) ... FAILED
test src/lib.rs - add (line 3) ... ok

test result: FAILED. 1 passed; 1 failed
"""
TAP = """\
TAP version 13
    ok 1 - one
    not ok 2 - two
      ---
      error: |-
        ok 3 - quoted
      ...
not ok 1 - group
    ok 1 - inner
not ok 2 - fails by itself
ok 3 - later # SKIP no network
not ok 4 - soon # TODO
ok 5 - twice # time=3ms
ok 6 - twice
not ok 7 - /work/test/broken.test.js
ok
"""
GO_TEXT = """\
=== RUN   TestTable
=== RUN   TestTable/a/b
=== RUN   TestTable/c
    calc_test.go:9: got 3
--- FAIL: TestTable (0.00s)
    --- PASS: TestTable/a/b (0.00s)
    --- FAIL: TestTable/c (0.00s)
=== RUN   TestLater
--- SKIP: TestLater (0.00s)
FAIL
FAIL\tx/calc\t0.002s
FAIL\tx/broken [build failed]
"""
GO_EVENTS = [
    *[("run", "TestTable"), ("run", "TestTable/a/b"), ("run", "TestTable/c")],
    *[("pass", "TestTable/a/b"), ("fail", "TestTable/c"), ("fail", "TestTable")],
    *[("run", "TestLater"), ("skip", "TestLater"), ("fail", "")],
]
GO_JSON = "\n".join(
    [
        *(json.dumps({"Action": a, "Package": "x/calc", "Test": test}) for a, test in GO_EVENTS),
        "FAIL\tx/broken [build failed]",
        "[1]",
    ]
)
JUNIT = """\
<testsuites>
  <testsuite name="pytest">
    <testcase classname="tests.test_a" name="test_good[a b]"/>
    <testcase classname="tests.test_a" name="test_bad"><failure>trace</failure></testcase>
    <testcase classname="" name="tests.test_b"><error message="collection failure"/></testcase>
  </testsuite>
  <testcase classname="test" name="todo"><skipped/><failure/></testcase>
  <testsuite name="group"><testcase classname="test" name="inner"/></testsuite>
  <testcase classname="test" name="/work/test/c.js"><failure/></testcase>
</testsuites>
"""


def read(report, text):
    entries = read_reports(report, [text.encode()], "/work").values()
    return {e.id: e.status if e.kind == "test" else e.kind for e in entries}


def test_every_format_that_a_file_may_name_has_a_reader():
    assert sorted(OUTPUT_READERS) == sorted(OUTPUT_FORMATS)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_libtest(newline):
    assert read("libtest", LIBTEST.replace("\n", newline)) == {
        "calc::tests::good": "passed",
        "calc::tests::bad": "failed",
        "calc::tests::later": "skipped",
        "calc::tests::loud": "passed",
        "tests/api.rs::good": "passed",
        "tests/api.rs::overflows": "failed",
        "tests/api.rs": "load error",
        "src/lib.rs - add": "passed",
        "src/lib.rs - add #2": "failed",
    }


def test_tap():
    assert read("tap", TAP) == {
        "group::one": "passed",
        "group::two": "failed",
        "group": "group",
        "fails by itself::inner": "failed",
        "fails by itself": "group",
        "later": "skipped",
        "soon": "skipped",
        "twice": "passed",
        "twice #2": "passed",
        "test/broken.test.js": "load error",
    }


@pytest.mark.parametrize("output", [GO_TEXT, GO_JSON])
def test_go(output):
    assert read("go", output) == {
        "x/calc::TestTable/a/b": "passed",
        "x/calc::TestTable/c": "failed",
        "x/calc::TestTable": "group",
        "x/calc::TestLater": "skipped",
        "x/broken": "load error",
    }


def test_junit():
    assert read("report.xml", JUNIT) == {
        "tests.test_a::test_good[a b]": "passed",
        "tests.test_a::test_bad": "failed",
        "tests.test_b": "load error",
        "todo": "skipped",
        "group::inner": "passed",
        "group": "group",
        "test/c.js": "load error",
    }


@pytest.mark.parametrize("content", ["", "<testsuite>", "<html/>", "{}"])
def test_a_file_that_is_no_junit_report_is_named_as_such(content):
    with pytest.raises(ValueError, match="not JUnit XML"):
        read("report.xml", content)


@pytest.mark.parametrize("report", OUTPUT_FORMATS)
def test_other_output_holds_no_test(report):
    assert read(report, "error: it does not compile\nokay\n{\n") == {}
