"""Printing and exit codes. The console is imported on first use, since rich slows --help."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from orchestrator.store.records import Run
    from orchestrator.store.results import Results

__all__ = [
    "BAD_INPUT",
    "INTERRUPTED",
    "REGRESSION",
    "RUNS_FAILED",
    "STDOUT",
    "print_document",
    "print_json",
    "print_line",
    "print_runs",
    "say",
]

REGRESSION = 1
BAD_INPUT = 2
RUNS_FAILED = 3
INTERRUPTED = 130

STDOUT = Path("-")


def say(message: str, level: str = "info") -> None:
    """Write a line to stderr."""
    from orchestrator.report import console

    console.say(message, level)


def print_line(line: str, *, label: str = "", label_style: str = "") -> None:
    """Write a line to stdout, without control characters. It may start with a coloured label."""
    from orchestrator.report.console import console, text

    console(stderr=False).print(text(label, label_style) + text(line), soft_wrap=True)


def print_json(value: object) -> None:
    # CI servers act on `##[` and `##vso[` anywhere in a line. To JSON, the escape is the same text.
    click.echo(re.sub(r"#(?=#\w*\[)", r"\\u0023", json.dumps(value, indent=2)))


def print_runs(results: Results, runs: Iterable[Run]) -> None:
    """Print runs as JSON, each with its folder."""
    rows = [
        run.model_dump(mode="json") | {"dir": str(results.run_folder(run.run_id).path)}
        for run in runs
    ]
    print_json({"scripted": results.scripted, "runs": rows})


def print_document(content: str, output: Path) -> None:
    """Write UTF-8 to stdout, or write it to a file and print the file's path."""
    from orchestrator.app.output import write_output

    data = content.encode(errors="replace")
    if output == STDOUT:
        click.echo(data, nl=False)
    else:
        write_output(output, data)
        print_line(str(output))
