"""`bench doctor`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from orchestrator.cli.options import (
    FILE,
    engine_options,
    json_option,
    results_dir_option,
)
from orchestrator.cli.output import (
    BAD_INPUT,
    print_json,
    print_line,
)

__all__ = ["doctor"]

_STYLES = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
@click.argument("file", type=FILE, required=False)
@click.option(
    "--live",
    is_flag=True,
    help="Also make one tiny run through Worker, Developer and judge. It costs a few cents.",
)
@engine_options
@results_dir_option
@json_option
def doctor(
    file: Path | None, live: bool, engine: str | None, results_dir: Path, as_json: bool
) -> None:
    """Name the engine, provider, credential and proxy, and say how to fix what is wrong.

    Without --live it builds nothing and calls no model. On Kubernetes it starts two small pods, to
    test the network policy. The output holds no secret. The exit code is 2 if there is an error.

    \b
    Examples:
      bench doctor benchmark.yaml
      bench doctor --live
    """
    from orchestrator.app.doctor import doctor

    findings = doctor(file, engine, results_dir, live=live)
    ready = all(each.status != "error" for each in findings)
    if as_json:
        print_json({"ok": ready, "checks": [asdict(each) for each in findings]})
    else:
        for each in findings:
            text = "\n".join(filter(None, [each.detail, each.fix])).replace("\n", f"\n{'':20}")
            style = _STYLES[each.status]
            print_line(f"{each.check:12}{text}", label=f"{each.status:8}", label_style=style)
    if not ready:
        raise SystemExit(BAD_INPUT)
