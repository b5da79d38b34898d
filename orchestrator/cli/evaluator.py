"""`claude-evaluator`: its flags, translated to a `bench` command."""

from __future__ import annotations

from typing import Any

import click

from orchestrator.cli.main import main as bench

__all__ = ["main"]

_SHARED_OPTIONS = ("results_dir", "json")
"""The options that `compare` and `list` take as `run` does."""


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--benchmark", metavar="FILE", required=True, help="The benchmark file.")
@click.option("--workflow", metavar="NAME", multiple=True, help="Run only this one. Repeatable.")
@click.option("--runs", metavar="N", help="Runs to add to each baseline.")
@click.option("--version", metavar="V", help="Store under this version instead of the file's.")
@click.option("--plugin", metavar="PATH", multiple=True, help="Add a plugin. Repeatable.")
@click.option("--results-dir", metavar="FOLDER", help="Where results lie.  [default: results]")
@click.option("--compare", is_flag=True, help="Compare the baselines, and run nothing.")
@click.option("--list", "listing", is_flag=True, help="List the baselines, and run nothing.")
@click.option("--json", is_flag=True, help="Print the result as JSON.")
@click.option("--local", is_flag=True, help="A temporary folder per run. Confines nothing.")
@click.option("--isolated", is_flag=True, help="One container per run. The default.")
@click.option("--model-script", metavar="FILE", help="Play this instead of calling a model.")
def main(benchmark: str, compare: bool, listing: bool, **options: Any) -> None:
    """Run `bench run`, `bench compare` or `bench list`. See `bench --help` for all the rest.

    \b
    Examples:
      claude-evaluator --benchmark b.yaml --runs 5
      claude-evaluator --benchmark b.yaml --compare
    """
    if compare and listing:
        raise click.UsageError("Choose --compare or --list, not both.")
    command = "compare" if compare else "list" if listing else "run"
    args = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value in (None, False, ()):
            continue
        if command == "run" or name in _SHARED_OPTIONS:
            values = value if isinstance(value, tuple) else [value]
            args += [flag if each is True else f"{flag}={each}" for each in values]
        elif name == "model_script":
            args.append("--scripted")
        else:
            click.echo(f"warning: {flag} has no effect with --{command}.", err=True)
    bench([command, *args, "--", benchmark], prog_name="bench")
