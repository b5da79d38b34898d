"""Write the pages of the manual that are generated from the code. `make docs` runs this."""

from __future__ import annotations

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.testing import CliRunner

from orchestrator.cli.evaluator import main as claude_evaluator
from orchestrator.cli.main import main as bench

__all__ = ["generated_files"]

DOCS = Path(__file__).resolve().parents[1] / "docs"

Schema = dict[str, Any]

COMMANDS_INTRODUCTION = """\
# Commands

<!-- `make docs` writes this page from the commands' help texts. Change those, not this file. -->

This page holds what `bench COMMAND --help` prints. For credentials, exit codes and the shape of the
JSON, see [Using the command line](command-line.md).
"""

KEYS_INTRODUCTION = """\
# Keys

<!-- `make docs` writes this page from the schemas and orchestrator/config/descriptions.yaml. -->

This page lists every key of the files that you write. In a heading, `[]` stands for an item of a
list and `NAME` for a name that you choose. The examples and the rules are in
[The benchmark file](benchmark-file.md), [Other formats](other-formats.md) and
[Rehearse without a key](../how-to/rehearse.md).
"""


def generated_files() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    return {
        DOCS / "reference/commands.md": commands_page(),
        DOCS / "reference/keys.md": keys_page(),
        DOCS / "report.schema.json": printed_schema("report"),
    }


def printed_schema(kind: str) -> str:
    """Return what `bench schema KIND` prints."""
    result = CliRunner().invoke(bench, ["schema", kind], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(headings: list[str], rows: list[list[str]]) -> str:
    """Return a Markdown table, or nothing if there are no rows."""
    if not rows:
        return ""
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def join_blocks(blocks: list[str]) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def commands_page() -> str:
    commands = {f"bench {name}": each for name, each in sorted(bench.commands.items())}
    commands = {name: each for name, each in commands.items() if not each.hidden}
    commands["claude-evaluator"] = claude_evaluator
    overview = [
        [f"[`{name}`](#{name.replace(' ', '-')})", help_paragraphs(command)[0]]
        for name, command in commands.items()
    ]
    sections = [command_section(name, each) for name, each in {"bench": bench, **commands}.items()]
    return join_blocks([COMMANDS_INTRODUCTION, table(["Command", "Purpose"], overview), *sections])


def help_paragraphs(command: click.Command) -> list[str]:
    return inspect.cleandoc(command.help or "").split("\n\n")


def command_section(name: str, command: click.Command) -> str:
    context = click.Context(command, info_name=name)
    usage = " ".join([name, *command.collect_usage_pieces(context)])
    records = (
        each.get_help_record(context) for each in command.params if isinstance(each, click.Option)
    )
    options = [[f"`{flags}`", meaning] for flags, meaning in filter(None, records)]
    paragraphs = map(paragraph_as_markdown, help_paragraphs(command))
    return join_blocks(
        [f"## {name}", f"`{usage}`", *paragraphs, table(["Option", "Meaning"], options)]
    )


def paragraph_as_markdown(paragraph: str) -> str:
    """Fence examples, and whatever else click prints without rewrapping it."""
    if not paragraph.startswith(("\b", "Example")):
        return paragraph
    body = re.sub(r"^(\x08\n)?(Examples?:[ \n])?", "", paragraph)
    return f"```text\n{textwrap.dedent(body)}\n```"


def keys_page() -> str:
    benchmark, script = (json.loads(printed_schema(kind)) for kind in ("benchmark", "script"))
    definitions = benchmark["$defs"] | script["$defs"] | {"Script": script}
    described: dict[str, str] = {}
    blocks = [KEYS_INTRODUCTION]
    for name in [*file_formats(benchmark), "Script"]:
        title = f"{name.removesuffix('File')} file"
        blocks += key_sections(name, title, "", definitions, described)
    return join_blocks(blocks)


def file_formats(schema: Schema) -> list[str]:
    """Return the definitions of the formats that the schema tells apart, bench's own first."""
    if "$ref" in schema:
        return [definition_name(schema)]
    own, *others = file_formats(schema["else"])
    return [own, definition_name(schema["then"]), *others]


def definition_name(schema: Schema) -> str:
    return schema["$ref"].rpartition("/")[2]


def key_sections(
    name: str, title: str, path: str, definitions: Schema, described: dict[str, str]
) -> list[str]:
    """Return a section for one mapping, followed by sections for the mappings inside it.

    `described` holds the anchors of the mappings that have a section, so that each gets only one.
    """
    definition = definitions[name]
    rows, inner = [], []
    for key, schema in definition["properties"].items():
        meaning = schema["description"]
        for inner_name, suffix in nested_mappings(schema):
            inner_path = f"{path}.{key}{suffix}".lstrip(".")
            if inner_name not in described:
                described[inner_name] = anchor(heading(title, inner_path))
                inner.append((inner_name, inner_path))
            meaning += f" See [its keys](#{described[inner_name]})."
        choices = [f"`{word}`" for word in allowed_words(schema)]
        if any(choice not in meaning for choice in choices):
            meaning += f" Values: {', '.join(choices)}."
        default = "required" if key in definition.get("required", ()) else default_value(schema)
        rows.append([f"`{key}`", default, meaning])
    level = "###" if path else "##"
    sections = [f"{level} {heading(title, path)}", table(["Key", "Default", "Meaning"], rows)]
    for inner_name, inner_path in inner:
        sections += key_sections(inner_name, title, inner_path, definitions, described)
    return sections


def heading(title: str, path: str) -> str:
    if not path:
        return title
    return f"`{path}`" if title == "Benchmark file" else f"{title}: `{path}`"


def anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def nested_mappings(schema: Schema) -> list[tuple[str, str]]:
    """Return the definitions that a key's value uses, each with `[]`, `.NAME` or no suffix."""
    # A list of one may be written as its item alone. The list comes later, so its suffix wins.
    return list(dict(references(schema, "")).items())


def references(schema: Schema, suffix: str) -> Iterator[tuple[str, str]]:
    if "$ref" in schema:
        yield definition_name(schema), suffix
    for alternative in schema.get("anyOf", ()):
        yield from references(alternative, suffix)
    for keyword, more in (("items", "[]"), ("additionalProperties", ".NAME")):
        if isinstance(schema.get(keyword), dict):
            yield from references(schema[keyword], suffix + more)


def allowed_words(schema: Schema) -> list[str]:
    """Return the values of a key that takes one of several words."""
    words = schema.get("enum", [])
    if len(words) > 1:
        return words
    return [word for each in schema.get("anyOf", ()) for word in allowed_words(each)]


def default_value(schema: Schema) -> str:
    default = schema.get("default")
    if default in (None, "", [], {}):
        return ""
    text = default if isinstance(default, str) else json.dumps(default).removesuffix(".0")
    return f"`{text}`"


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text, encoding="utf-8")
