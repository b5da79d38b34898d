"""Measure the HTML report at 10 runs and at 300: `python -m scripts.report_speed`.

The runs are made up. Each has 300 events and a diff of 800 lines, taken from bench's own source.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.report.reports import DIRECT, PLAN, folder_of, note
from tests.stored import Stored
from tests.support import ROOT, Project

SOURCE = [
    line
    for path in sorted((ROOT / "orchestrator").rglob("*.py"))
    for line in path.read_text().splitlines()
]


def store(project, count):
    stored = Stored(project)
    for key in (DIRECT, PLAN):
        for run in stored.add(key, [n * 7 % 101 for n in range(count // 2)]):
            folder = folder_of(stored, run)
            added = "".join(f"+{line}\n" for line in SOURCE[:800])
            folder.patch.write_text(f"diff --git a/a.py b/a.py\n@@ -0,0 +1,800 @@\n{added}")
            for n in range(300):
                text = "\n".join(SOURCE[800 + n * 12 :][:12])
                note(folder, ("say", "call", "result")[n % 3], text, call_id=str(n // 3))


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def measure(browser, folder, count):
    project, page, path = Project(folder, "--local"), browser.new_page(), folder / "report.html"
    store(project, count)

    def open_run():
        page.locator("#runs tbody a").last.dispatch_event("click")
        page.locator("article").wait_for()

    return {
        "write, s": timed(lambda: project.bench("report", "bench.yaml", "--output", path)),
        "size, MB": path.stat().st_size / 1e6,
        "load, s": timed(lambda: page.goto(path.as_uri())),
        "open a run, s": timed(open_run),
    }


def main():
    chromium = subprocess.check_output([ROOT / "scripts/chromium", "--find"], text=True).strip()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=chromium)
        few, many = (measure(browser, Path(folder, str(count)), count) for count in (10, 300))
    print(f"{'':15}{'10 runs':>10}{'300 runs':>10}{'ratio':>8}")
    for name in few:
        print(f"{name:15}{few[name]:10.2f}{many[name]:10.2f}{many[name] / few[name]:8.1f}")


if __name__ == "__main__":
    main()
