"""The commands and examples in the docs work, and their links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from scripts.docs_reference import anchor, generated_files
from tests.mining.histories import START, Repository
from tests.support import ROOT

DOCS = ROOT / "docs"
README = ROOT / "README.md"
TUTORIAL = DOCS / "tutorial.md"
EXAMPLE = DOCS / "how-to/first-task.md"
SUITE = "benchmarks/suite/benchmark.yaml"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [README, ROOT / "CONTRIBUTING.md", *MANUAL]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def example_files():
    """Return the examples that name their file in their first line, such as `# slug.yaml`."""
    examples = (text for page in MANUAL for text in blocks(page, "(?:yaml|python|markdown)"))
    return {text.split()[1]: text for text in examples if re.match(r"# [\w/]+\.\w+\n", text)}


def commands(page, *, mined=False):
    """Return a page's commands: those that work on a mined repository, or the others."""
    chosen = (b for b in blocks(page, "sh") if mined == (page == TUTORIAL or "bench mine" in b))
    lines = (line for block in chosen for line in block.splitlines())
    return [line for line in lines if line.startswith("bench ")]


def run_command(project, line, *more):
    """Run one command of the docs locally. What would be paid or long stops at once."""
    args = shlex.split(line, comments=True)[1:]
    if "RUN_ID" in args:
        args[args.index("RUN_ID")] = str(next(project.folder.glob("results/slug/*/runs/direct-*")))
    args = args[: args.index(">")] if ">" in args else args
    if "kubernetes" in args or "--push" in args:  # `make test-kubernetes` has a cluster.
        return project.bench(*args, "--help")
    if args[0] in ("run", "ablate") and not {"--model-script", "--dry-run"} & set(args):
        script = "bundled" if args[1] in ("bench.yaml", SUITE) else "script.yaml"
        cut_short = [f"--model-script={script}", "--max-cost=1e-9", "--results-dir=results/cut"]
        if not {"--workflow", "--until-decided", "--question"} & set(args):
            cut_short.append("--workflow=direct")  # Each workflow's free trial takes seconds.
        done = project.bench(*args, "--local", *cut_short, "--jobs=1", code=3)
        assert "--max-cost of $1e-09" in done.stderr
        return done
    stated_code = re.search(r"# exits with (\d+)", line)
    local = ["--local"] if args[0] in ("run", "ablate", "check", "rescore", "submit") else []
    return project.bench(*args, *local, *more, code=int(stated_code[1]) if stated_code else 0)


@pytest.fixture
def empty(project):
    (project.folder / "bench.yaml").unlink()
    shutil.rmtree(project.folder / "hidden")
    return project


def test_the_readme_and_the_python_example_run_on_a_plugin(empty):
    shutil.copytree(ROOT / "benchmarks/plugins/spec-first", empty.folder, dirs_exist_ok=True)
    for line in commands(README):
        fewer_runs = ["--runs=1", "--workflow=spec-first"] if line.startswith("bench run") else []
        run_command(empty, line, *fewer_runs)
    (python,) = blocks(DOCS / "reference/python.md", "python")
    local = python.replace("runs=1,", "runs=1, engine='local',")
    done = subprocess.run([sys.executable, "-c", local], cwd=empty.folder, capture_output=True)
    assert b"direct 100" in done.stdout, done.stderr


@pytest.mark.timeout(600)
def test_every_bench_command_in_the_manual_runs(empty):
    """The worked example comes first, because the other pages use its files and its results."""
    empty.files(example_files())
    shutil.copytree(ROOT / "benchmarks/suite", empty.folder / "benchmarks/suite")
    lines = dict.fromkeys(line for page in [EXAMPLE, *MANUAL] for line in commands(page))
    unchecked = [line for line in lines if line not in commands(README)]
    printed = {line: run_command(empty, line).stdout for line in unchecked}
    for page, line in [
        (EXAMPLE, "bench check slug.yaml --verify"),
        (EXAMPLE, "bench compare slug.yaml"),
        (DOCS / "how-to/catch-regressions.md", next(each for each in lines if " gate " in each)),
    ]:
        conclusion = printed[line].strip().splitlines()[-1]
        assert conclusion in page.read_text(), f"`{line}` now ends differently"


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_tutorial_and_the_readme_run_on_a_repository(empty, image):
    commit = Repository(empty.folder, START).feature("one")
    empty.files(example_files() | {"CLAUDE.md": "Be careful."})
    for line in commands(TUTORIAL, mined=True) + commands(README, mined=True):
        own_task = re.sub(r"--task \S+", f"--task add-one-{commit[:7]}", line)
        run_command(empty, own_task.replace("--runs 4", "--runs 1"))


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {anchor(title) for title in re.findall(r"^#+ (.*)", prose, re.M)}


def links(page):
    """Yield the file and the anchor that each relative link of a page leads to."""
    for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        name, _, section = target.partition("#")
        yield (page.parent / name).resolve() if name else page, section


def test_every_link_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {path.name}#{section}"
        for page in PAGES
        for path, section in links(page)
        if not path.exists() or (section and section not in anchors(path))
    ]
    assert broken == []


def test_the_index_names_every_page():
    index = DOCS / "README.md"
    assert set(MANUAL) - {path for path, _ in links(index)} == {index}


def test_the_generated_pages_are_up_to_date():
    stale = [file.name for file, text in generated_files().items() if file.read_text() != text]
    assert stale == [], "Run `make docs`."


def test_the_published_schema_is_the_present_one(project):
    published = json.loads((DOCS / "report.schema.json").read_text())
    assert published == json.loads(project.bench("schema", "report").stdout), "Run `make docs`."
