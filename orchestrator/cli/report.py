"""`bench report`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import (
    FILE,
    OUTPUT,
    against_option,
    base_option,
    only_option,
    results_dir_option,
    scripted_option,
    tag_option,
    task_option,
)
from orchestrator.cli.output import (
    STDOUT,
    print_document,
)
from orchestrator.cli.stored import read_stored

__all__ = ["report"]

_FORMATS = ("html", "markdown", "csv", "json")
_SUFFIXES = {f".{name}": name for name in _FORMATS} | {".htm": "html", ".md": "markdown"}


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--output",
    "-o",
    type=OUTPUT,
    help="The file, or - for stdout. Default: for HTML, report.html beside the runs; else stdout.",
)
@click.option(
    "--format", "form", type=click.Choice(_FORMATS), help="Default: by the suffix, else html."
)
@against_option
@only_option
@base_option
@task_option
@tag_option
@results_dir_option
@scripted_option
def report(
    file: Path,
    output: Path | None,
    form: str | None,
    against: str | None,
    only: tuple[str, ...],
    base: str | None,
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    results_dir: Path,
    scripted: bool,
) -> None:
    """Write a page with the verdict and every run, or Markdown, CSV or JSON.

    Example: bench report bench.yaml
    """
    from orchestrator.app.report import default_page_path, report

    form = form or _format_by_suffix(output)
    if output and output.resolve() == file.resolve():
        raise click.UsageError("--output: that is the benchmark file.")
    stored = read_stored(file, results_dir, scripted, base)
    overview = report(stored, against, tasks, tags, only)
    if form == "html":
        from orchestrator.report.page import as_html  # Only the page needs matplotlib.

        print_document(as_html(overview), output or default_page_path(stored))
    else:
        from orchestrator.report.formats import as_csv, as_json, as_markdown

        render = {"markdown": as_markdown, "csv": as_csv, "json": as_json}[form]
        print_document(render(overview), output or STDOUT)


def _format_by_suffix(output: Path | None) -> str:
    suffix = output.suffix.lower() if output else ""
    if suffix and suffix not in _SUFFIXES:
        raise click.UsageError(f"--output: end it in {', '.join(_SUFFIXES)}, or give --format.")
    return _SUFFIXES.get(suffix, "html")
