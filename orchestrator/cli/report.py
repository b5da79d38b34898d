"""`bench report`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.common import FILE, results_dir_option, scripted_option
from orchestrator.cli.read import nothing_stored, open_stored, tag_option, task_option
from orchestrator.errors import ConfigError, StorageError

__all__ = ["OUTPUT", "deliver", "report"]

OUTPUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
_STDOUT = Path("-")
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
@click.option("--against", metavar="KEY", help="The reference. Default: direct, else the oldest.")
@task_option
@tag_option
@results_dir_option
@scripted_option
def report(
    file: Path,
    output: Path | None,
    form: str | None,
    against: str | None,
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    results_dir: Path,
    scripted: bool,
) -> None:
    """Write a page with the verdict and every run, or Markdown, CSV or JSON.

    Example: bench report bench.yaml
    """
    suffix = output.suffix.lower() if output else ""
    if not form and suffix and suffix not in _SUFFIXES:
        raise click.UsageError(f"--output: end it in {', '.join(_SUFFIXES)}, or give --format.")
    form = form or _SUFFIXES.get(suffix, "html")
    if output and output.resolve() == file.resolve():
        raise click.UsageError("--output: that is the benchmark file.")
    benchmark, results, baselines = open_stored(file, results_dir, scripted)
    if not baselines:
        raise StorageError(nothing_stored(results))
    from orchestrator.report import formats
    from orchestrator.report.overview import survey

    overview = survey(benchmark, results, baselines, against, tasks, tags)
    if form != "html":
        deliver(getattr(formats, f"as_{form}")(overview), output or _STDOUT)
        return
    from orchestrator.report.page import as_html

    if output is None:
        # Git ignores this folder. A page holds solutions, which a later Worker must not clone.
        results.make_ready()
        output = results.run_folder("report.html").path
    deliver(as_html(overview), output)


def deliver(content: str, output: Path) -> None:
    """Write UTF-8 to stdout, or to a file and then print its path."""
    from orchestrator.report.console import console, text
    from orchestrator.store.results import reported

    data = content.encode(errors="replace")
    if output == _STDOUT:
        click.echo(data, nl=False)
        return
    with reported(output):
        if _is_taken(output.resolve()):
            raise ConfigError(f"--output: {output} would be among stored results. Choose another.")
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    console(stderr=False).print(text(str(output)), soft_wrap=True)


def _is_taken(path: Path) -> bool:
    """Return whether this is a run's own file, or would pass for a baseline or the history."""
    from orchestrator.store.run_folder import RunFolder

    folder = RunFolder(path.parent)
    if folder.record.exists():
        return path in vars(folder).values() or path.match("scoring-*.json")
    if path.suffix not in (".json", ".jsonl"):
        return False
    return any(map(_is_baseline, filter(Path.is_file, path.parent.glob("*-v*.json"))))


def _is_baseline(path: Path) -> bool:
    """Tell a baseline from a trajectory or a report that is named after one."""
    with path.open("rb") as file:
        start = file.read(200)
    return b'"workflow_name"' in start and b'"benchmark"' not in start
