"""`bench doctor`."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path

import click

from orchestrator.cli.common import (
    FILE,
    engine_options,
    json_option,
    load,
    print_json,
    results_dir_option,
)

__all__ = ["doctor"]

_STYLES = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
@click.argument("file", type=FILE, required=False)
@engine_options
@results_dir_option
@json_option
def doctor(
    file: Path | None,
    engine: str | None,
    isolated: bool,
    local: bool,
    results_dir: Path,
    as_json: bool,
) -> None:
    """Check the engine, image, git, credential and disk, and say how to fix each.

    It builds nothing and calls no model. On Kubernetes it starts two small pods, to test the
    network policy. The exit code is 2 if something would stop a run.

    Example: bench doctor benchmark.yaml
    """
    from orchestrator.app.doctor import examine
    from orchestrator.engines.choice import Engines, engine_name
    from orchestrator.report.console import console, text

    name = engine_name(engine, isolated=isolated, local=local)
    benchmark = load(file) if file else None
    engines = Engines.of(name, benchmark)
    findings = examine(benchmark, engines, results_dir, os.environ)
    ready = all(each.status != "error" for each in findings)
    if as_json:
        print_json({"ok": ready, "checks": [asdict(each) for each in findings]})
    else:
        for each in findings:
            words = "\n".join(filter(None, [each.detail, each.fix])).replace("\n", f"\n{'':20}")
            line = text(f"{each.status:8}", _STYLES[each.status]) + text(f"{each.check:12}{words}")
            console(stderr=False).print(line, soft_wrap=True)
    if not ready:
        raise SystemExit(2)
