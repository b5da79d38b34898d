"""The HTML report, in a browser."""

from itertools import combinations
from math import dist

import pytest
from playwright.sync_api import expect

from orchestrator.report import page as pages
from orchestrator.report.page import as_html
from orchestrator.store.lines import append_line
from orchestrator.store.records import Metrics
from orchestrator.store.timeline import Decision
from tests.report import reports
from tests.report.reports import DIRECT, PLAN, SHOWN, folder_of, note, overview
from tests.stored import Stored
from tests.support import HALF_RIGHT, rule, tool

pytestmark = pytest.mark.xdist_group("browser")
expect.set_options(timeout=30_000)


@pytest.fixture
def stored(project):
    return Stored(project)


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def open_run(page, row):
    page.locator("#runs tbody a").nth(row).click()
    text = page.locator("article").text_content()
    page.keyboard.press("Escape")
    expect(page.locator("article")).to_have_count(0)
    return text


def overflows(page, selector="html"):
    return page.locator(selector).evaluate("(e) => e.scrollWidth > e.clientWidth")


def test_a_real_run_opens_to_its_decisions_tests_reasons_and_diff(project, visit):
    judged = {"name": "quality", "description": "Clean code"}
    project.benchmark(evaluation={"criteria": [{"name": "works", "tests": "hidden"}, judged]})
    options = [{"label": label, "description": label} for label in ("Whole", "Real")]
    asked = {"question": "Which numbers?", "header": "N", "multiSelect": False, "options": options}
    write = {"write": {"calc.py": HALF_RIGHT}}
    run = project.run(
        rule(tool("AskUserQuestion", questions=[asked]), write, {"text": "It is written."}),
        rule({"score": 80}, agent="judge"),
    )
    path = project.bench("report", "bench.yaml").stdout.strip()
    assert path == str(project.results / "scripted/runs/report.html")

    page = visit((project.folder / path).read_text())
    assert texts(page, "body > :first-child")[0].startswith("The model was scripted")
    page.locator("#dots a").click()
    expect(page.locator("article")).to_contain_text(run["run_id"])
    assert texts(page, "dd")[0] == "65.0"
    assert "Which numbers? Whole" in texts(page, ".decision")[0]
    assert texts(page, ".failed summary") == ["assertion: test_calc.py::test_negative"]
    assert texts(page, ".passed summary") == ["1 test(s) passed"]
    assert texts(page, ".file summary") == ["calc.py +2 -0"]
    assert texts(page, ".added") == ["+def add(a, b):", "+ return abs(a) + b"]
    for words in ("Judge: 80", "It is written.", "Write calc.py with add(a, b)."):
        expect(page.locator("article")).to_contain_text(words)


def test_a_suite_shows_the_figures_of_compare_and_works_by_keyboard(stored, visit):
    stored.suite("a", "b")
    stored.add(DIRECT, [40, 42, 44], "a", rubrics={"spec": {"clarity": 4, "scope": None}})
    stored.add(DIRECT, [60, 62], "b")
    stored.add(PLAN, [90, 92, None], "a", cost=3)
    stored.add(PLAN, [100, 96], "b", cost=3)
    stored.add("plan-v2.0.0", [10, 12], "a", cost=None)
    with stored.results.editing(DIRECT) as baseline:
        for run in baseline.runs:
            agents = {"worker": 1000, "subagent:Explore:1": 200, "subagent:Explore:2": 400}
            run.metrics = Metrics(tokens_by_agent=agents if run.task == "a" else {"worker": 3000})
    page = visit(as_html(overview(stored)))

    assert texts(page, "h1") == [f"{PLAN} scores higher than {DIRECT}."]
    assert texts(page, ".verdicts b") == ["+43.0", "-31.0"]
    assert texts(page, "#baselines b") == ["51.5", "94.5", "11.0"]
    assert texts(page, "#tasks td")[3:] == ["61.0 0/2", "98.0 1/2", "-"]
    assert texts(page, "#criteria tbody th") == ["works", "spec: clarity"]
    assert texts(page, "#spending .parts span") == ["worker 2k", "subagent:Explore 300"]
    assert texts(page, "#spending b") == ["2.3k", "unknown", "unknown"]
    assert {"v1.0.0", "v2.0.0"} <= set(texts(page, "#trend svg text"))
    assert not page.locator(".scripted").count()

    dots = page.locator("#dots a").evaluate_all(
        "(all) => all.map((a) => [parseFloat(a.textContent), a.getBoundingClientRect().x])"
    )
    (low, left), *_, (high, right) = sorted(dots)
    assert [score for score, _ in dots] == [40, 42, 44, 60, 62, 90, 92, 100, 96, 10, 12]
    for score, x in dots:
        assert x == pytest.approx(left + (right - left) * (score - low) / (high - low), abs=1)

    page.locator("#tasks td a").nth(1).press("Enter")
    assert texts(page, "#runs tbody tr:visible td:nth-child(3)") == ["90.0", "92.0", "unscored"]
    for _ in range(2):
        page.get_by_role("button", name="score").press("Enter")
    assert texts(page, "#runs tbody tr:visible td:nth-child(3)") == ["92.0", "90.0", "unscored"]

    link = page.locator("#runs tbody a:visible").first
    link.press("Enter")
    expect(page.locator("#close")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".facts > :first-child dd")).to_have_text(["92.0", "10.0"])
    first, second = (each.bounding_box() for each in page.locator("article").all())
    assert first["y"] == second["y"] and first["x"] < second["x"]
    address = page.url
    page.keyboard.press("Escape")
    expect(page.locator("article")).to_have_count(0)
    expect(link).to_be_focused()
    page.goto(address)
    page.reload()
    expect(page.locator("article")).to_have_count(2)

    def paint():
        return page.locator("#dots text").first.evaluate("(e) => getComputedStyle(e).fill")

    light = paint()
    page.emulate_media(color_scheme="dark")
    assert paint() != light


def test_hostile_text_stays_text_and_fits_a_phone(stored, visit):
    places = reports.add_hostile(stored)
    page = visit(as_html(overview(stored)))
    page.set_viewport_size({"width": 340, "height": 700})
    assert not overflows(page)
    assert page.locator("#trend svg").count() == 1
    assert page.locator("#dots title").first.text_content() == f"50.0 on {SHOWN} task."
    for section in ("baselines", "criteria", "spending", "runs"):
        assert SHOWN in page.locator(f"#{section}").text_content()

    page.locator("#runs tbody a").nth(2).click()
    shown = page.locator("article").text_content()
    assert [place for place in places if f"{SHOWN} {place}." not in shown] == []
    assert not overflows(page, "dialog")
    assert not page.locator("img").count()
    assert not {"\x1b", "\x00", "\u202e"} & set(page.content())

    # Were some text ever to get through, the page's policy would still stop it.
    page.evaluate("""document.body.insertAdjacentHTML(
        "beforeend", "<img src='page.html?leak' onerror='window.ran = 1'>")""")
    page.wait_for_function("() => document.querySelector('img').complete")
    page.evaluate("new Promise((done) => setTimeout(done))")
    assert page.evaluate("window.ran") is None
    assert all("Content Security Policy" in each.text for each in visit.problems)
    assert len(visit.problems) == 2
    visit.problems.clear()


def test_old_unscored_manual_and_rescored_runs_say_what_they_are(stored, visit):
    stored.add(DIRECT, [10], judge="older")
    stored.add(DIRECT, [None, 50])
    stored.add("hand-v1", [70], kind="manual", cost=None)
    reports.add_old_form(stored)
    outside = stored.results.run_folder("../../../outside")
    outside.path.mkdir()
    outside.patch.write_text("diff --git a/secret b/secret\n")
    stored.add(PLAN, [30, 40])
    stored.rescore(PLAN, [35, None], "newer")
    run = stored.results.read(PLAN).runs[1]
    for number, reason in enumerate(("first scoring", "failed scoring"), 1):
        criterion = run.scorings[number - 1].criteria[0].model_dump() | {"reason": reason}
        reports.explain(folder_of(stored, run), run, number, criteria=[criterion])
    page = visit(as_html(overview(stored)))

    scores = ["10.0 not counted", "30.0", "40.0", "50.0", "70.0", "78.0", "82.0", "unscored"]
    assert texts(page, "#runs td:nth-child(3)") == scores
    assert texts(page, "#baselines b") == ["50.0", "70.0", "80.0", "35.0"]
    assert page.locator("#dots a").count() == 6
    assert texts(page, "#runs td:nth-child(5)")[4:6] == ["-", "-"]
    assert "in no mean" in open_run(page, 0)
    assert "It has no score." in open_run(page, 7)
    assert "submitted by hand" in open_run(page, 4)
    old = open_run(page, 5)
    assert "Its folder is not here" in old and "secret" not in old
    assert "first scoring" in open_run(page, 2)


def test_a_benchmark_without_scores_still_lists_its_runs(stored, visit):
    stored.add(DIRECT, [None], status="completed", termination_reason="completed")
    page = visit(as_html(overview(stored)))
    assert texts(page, "h1") == ["No run has a score."]
    assert texts(page, "h2") == ["Baselines", "Runs"]


def test_300_runs_are_built_only_when_opened_and_long_ones_are_cut(stored, visit, monkeypatch):
    monkeypatch.setattr(pages, "RUN_CHARACTERS", 20_000)
    run, *_ = stored.add(DIRECT, [n % 101 for n in range(150)])
    stored.add(PLAN, [100] * 150)
    folder = folder_of(stored, run)
    for number in range(400):
        note(folder, "say", f"step {number}. " + "x" * 200)
        if number == 200:
            decision = Decision(phase="one", kind="plan", by="model", asked="?", answer="Go on.")
            append_line(folder.decisions, decision)
    files = {"big.txt": "+line\n" * 50_000, "small.py": "+a\r-b\n"}
    patches = (f"diff --git a/{n} b/{n}\n@@ -0,0 +1 @@\n{body}" for n, body in files.items())
    folder.patch.write_text("".join(patches))
    page = visit(as_html(overview(stored)))

    assert page.locator("#dots a").count() == 300
    assert page.locator("*").count() < 25 * 300
    page.locator("#runs tbody a").first.click()
    expect(page.locator(".decision")).to_contain_text("Go on.")
    said = texts(page, ".say p")
    assert said[0].startswith("step 0.") and said[-1].startswith("step 399.")
    *steps, lines = (int(text.split()[0]) for text in texts(page, ".cut"))
    assert sum(steps) + len(said) == 400 and len(said) < 50
    assert lines + page.locator(".added").count() == 50_001 and lines > 48_000
    assert texts(page, ".file summary") == ["big.txt +50000 -0", "small.py +1 -0"]


def test_the_note_on_endpoints_names_the_hosts_as_text(stored, visit):
    stored.add(DIRECT, [50, 60], endpoint="a.example.invalid")
    stored.add(PLAN, [50, 60], endpoint="<b>host</b>")
    notes = visit(as_html(overview(stored))).locator("header .notes")
    expect(notes).to_contain_text(f"{PLAN} used <b>host</b>; {DIRECT} used a.example.invalid.")


def test_no_marker_hides_another_with_the_same_score_and_cost(stored, visit):
    for name in "abcde":
        stored.add(f"{name}-v1", [100, 100])
    labels = visit(as_html(overview(stored))).locator("#costs svg text[style*='font-weight']")
    boxes = [label.bounding_box() for label in labels.all()]
    assert len(boxes) == 5
    for one, other in combinations(boxes, 2):
        assert dist((one["x"], one["y"]), (other["x"], other["y"])) > one["height"]
