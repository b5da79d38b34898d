"""The commands and examples in the docs work, and their links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bench ")]


def follow(project, page):
    """Run a page's commands in order, locally. What would be paid or long stops at once."""
    for args in commands(page):
        if "RUN_ID" in args:
            args[args.index("RUN_ID")] = str(next(project.folder.glob("results/*/*/runs/*-v*")))
        args = args[: args.index(">")] if ">" in args else args
        if "kubernetes" in args or "--push" in args:  # `make test-kubernetes` has a cluster.
            project.bench(*args, "--help")
        elif args[0] == "run" and ("--model-script" not in args or "benchmarks" in args[1]):
            cut_short = ["--model-script=bundled", "--max-cost=1e-9", "--results-dir=results/cut"]
            script = ["--model-script=script.yaml"] if "--prompt" in args else []
            done = project.bench(*args, "--local", *cut_short, *script, "--jobs=1", code=3)
            assert "reached its --max-cost" in done.stderr
        else:
            project.bench(*args, *["--local"] * (args[0] in ("run", "check")))


@pytest.mark.timeout(600)
def test_every_bench_command_in_the_docs_runs(project):
    (project.folder / "bench.yaml").unlink()
    shutil.copytree(ROOT / "benchmarks/plugins/spec-first", project.folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "benchmarks/suite", project.folder / "benchmarks/suite")
    shutil.rmtree(project.folder / "hidden")
    guide = ROOT / "docs/getting-started.md"
    examples = blocks(guide, "yaml") + blocks(guide, "python")
    project.files({text.split()[1]: text for text in examples})
    follow(project, PAGES[0])
    (python,) = blocks(ROOT / "docs/python.md", "python")
    local = python.replace("runs=1,", "runs=1, engine='local',")
    done = subprocess.run([sys.executable, "-c", local], cwd=project.folder, capture_output=True)
    assert b"direct 100" in done.stdout, done.stderr
    for page in PAGES[1:]:
        follow(project, page)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
            name, _, anchor = target.partition("#")
            path = page.parent / name if name else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.name}: {target}")
    assert broken == []


def test_the_published_schema_is_the_present_one(project):
    published = json.loads((ROOT / "docs/report.schema.json").read_text())
    assert published == json.loads(project.bench("schema", "report").stdout)
