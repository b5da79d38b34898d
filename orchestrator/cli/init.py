"""`bench init`."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

import click

from orchestrator.errors import ConfigError

__all__ = ["init"]

_FILE = "bench.yaml"
_REHEARSAL = "--task stack --task lru-cache --runs 2 --jobs 2"


@click.command()
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="."
)
@click.option("--plugin", metavar="NAME", help="Which of a marketplace's plugins.")
@click.option("--force", is_flag=True, help=f"Replace an existing {_FILE}.")
def init(folder: Path, plugin: str | None, force: bool) -> None:
    """Write a first benchmark for the plugin in FOLDER.

    It compares the plugin's commands, in a guessed order, with `direct` on the bundled suite.
    FOLDER is a plugin or a marketplace, by default the current folder.

    \b
    Examples:
      bench init
      bench init ../marketplace --plugin spec-first
    """
    from orchestrator.config.editors import benchmark_schema
    from orchestrator.config.load import SCHEMA_FILE
    from orchestrator.config.starter import draft_benchmark
    from orchestrator.report.console import console, text

    starter = draft_benchmark(folder, plugin)
    file, schema = folder / _FILE, folder / SCHEMA_FILE
    contents = {file: starter.text, schema: json.dumps(benchmark_schema(), indent=2) + "\n"}
    try:
        for path, content in contents.items():
            if force or path == file or not path.exists():
                with path.open("w" if force else "x", encoding="utf-8") as stream:
                    stream.write(content)
    except FileExistsError as error:
        problem = f"{error.filename} exists, and was left as it is. --force replaces it."
        raise ConfigError(problem) from error
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error
    there = "" if folder.samefile(".") else f"  cd {shlex.quote(str(folder))}\n"
    message = f"""\
Wrote {file}, with these phases: {", ".join(starter.steps)}. Check their order.

Rehearse with a scripted model, which needs no key and costs nothing:
{there}\
  bench check {_FILE}
  bench run {_FILE} --model-script bundled {_REHEARSAL}
  bench compare {_FILE}
  bench report {_FILE}

Then measure, with ANTHROPIC_API_KEY set and a limit on the spending:
  bench run {_FILE} --tag hard --runs 2 --jobs 2 --max-cost 50"""
    console(stderr=False).print(text(message), soft_wrap=True)
