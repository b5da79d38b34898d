"""Take the README's picture: run the demo, write its report and photograph the top of the page."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
BENCH = Path(sys.executable).with_name("bench")
PICTURE = ROOT / "docs/images/report.png"
WIDTH = 1160
MARGIN = 12


def write_demo_report(folder: Path) -> Path:
    """Report on a copy of the demo from its own folder, so that the page names no other path."""
    shutil.copytree(ROOT / "benchmarks/demo", folder, dirs_exist_ok=True)
    results = "--results-dir=results"
    subprocess.run([BENCH, "demo", results], cwd=folder, check=True)
    report = [BENCH, "report", "benchmark.yaml", results, "--output=report.html"]
    subprocess.run(report, cwd=folder, check=True)
    return folder / "report.html"


def photograph(report: Path) -> None:
    """Save the page from its top to the end of the table of baselines."""
    chromium = subprocess.check_output([ROOT / "scripts/chromium"], text=True).strip()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(
            viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5, color_scheme="light"
        )
        page.goto(report.as_uri())
        table = page.locator("#baselines").bounding_box()
        assert table, "The report shows no table of baselines."
        top = {"x": 0, "y": 0, "width": WIDTH, "height": table["y"] + table["height"] + MARGIN}
        page.screenshot(path=PICTURE, full_page=True, clip=top)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        photograph(write_demo_report(Path(scratch)))
