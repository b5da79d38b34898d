"""A YAML file that remembers its lines, so that every problem is reported where it stands."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from orchestrator.errors import ConfigError
from sandbox.contract import BaseSchema

__all__ = ["Document", "Keys", "Section", "nearest"]

MAX_FILE_BYTES = 4 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 40

Keys = tuple[str | int, ...]
_Model = TypeVar("_Model", bound=BaseSchema)
_SLIPS = {
    rb"^ *\t": "a tab: indent with spaces, not tabs",
    rb"(^ *|[:-])\xc2\xa0": "a no-break space where a plain one belongs",
    rb"^```": "a Markdown fence: remove it",
}
_SHAPES = {
    "model_type": "expected keys with values here",
    "dict_type": "expected keys with values here",
    "list_type": "expected a list here, such as [a, b]",
    "string_type": "expected text here; quote it if it holds `: ` or starts with a bracket",
    "missing": "this key is required",
}


def nearest(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that offers the closest valid name, or else all of them."""
    by_lowercase = {each.lower(): each for each in valid}
    close = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    close = close or [each for each in by_lowercase if name.lower() in each][:1]
    if close:
        return f"Did you mean `{by_lowercase[close[0]]}`?"
    return f"Valid here: {', '.join(by_lowercase.values())}."


class Section(BaseSchema):
    """A mapping in a file that a user writes."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        if unknown := {key: nearest(key, fields) for key in given if key not in fields}:
            raise PydanticCustomError("unknown_keys", "unknown keys", unknown)
        # A key with nothing after it is as good as absent, unless null has a meaning there.
        return {
            key: value
            for key, value in given.items()
            if value is not None or type(None) in get_args(fields[key].annotation)
        }


class Document:
    """A parsed file.

    Args:
        path: The file.
        typed: Whether YAML decides what is a number or a boolean. By default scalars stay text
            until a schema asks for a number, so `version: 1.10` and `ref: 0123456` survive.
        content: What to parse in place of the file.
    """

    def __init__(self, path: Path, *, typed: bool = False, content: bytes | None = None) -> None:
        self.path = path
        self._typed = typed
        self._lines: dict[Keys, int] = {(): 1}
        self._budget = MAX_VALUES
        try:
            if content is None:
                with path.open("rb") as file:
                    content = file.read(MAX_FILE_BYTES + 1)
            if len(content) > MAX_FILE_BYTES:
                raise ConfigError(f"{path}: the file is over {MAX_FILE_BYTES >> 20} MiB.")
            self._rows = content.splitlines()
            self._loader = yaml.SafeLoader(content)
            root = self._loader.get_single_node()
            if root is None:
                raise ConfigError(f"{path}: the file is empty.")
            self.data = self._convert(root, ())
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}.") from error
        except RecursionError as error:
            raise ConfigError(f"{path}: nested over {MAX_DEPTH} levels deep.") from error
        except yaml.reader.ReaderError as error:
            problem = f"unreadable character at position {error.position}. Save the file as UTF-8"
            raise ConfigError(f"{path}: {problem}.") from error
        except yaml.MarkedYAMLError as error:
            raise ConfigError(self._describe_syntax(error)) from error

    def validate(self, model: type[_Model]) -> _Model:
        """Return the file as a `model`, or raise one error that lists all its problems."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            problems = [problem for each in error.errors() for problem in _explain(each)]
            problems.sort(key=lambda problem: self._line(problem[0]))
            lines = [
                f"{self.locate(at, text)} {self._slip(self._line(at))}" for at, text in problems
            ]
            raise ConfigError("\n".join(line.rstrip() for line in lines)) from error

    def locate(self, keys: Keys, text: str) -> str:
        """Put file, line and key before a message."""
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        place = [f"{self.path}:{self._line(keys)}", name.removeprefix("."), text]
        return ": ".join(filter(None, place))

    def error(self, keys: Keys, text: str) -> ConfigError:
        return ConfigError(self.locate(keys, text))

    def _describe_syntax(self, error: yaml.MarkedYAMLError) -> str:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        problem = ", ".join(filter(None, [error.context, error.problem]))
        usual = "Check the indentation, and quote a value that holds `: ` or starts with `{`."
        return f"{self.path}:{line}: not valid YAML: {problem}. {self._slip(line) or usual}"

    def _slip(self, line: int) -> str:
        """Name what pasting may have left on this line or, unnoticed, on the one before."""
        for number, row in enumerate(self._rows[max(0, line - 2) : line], max(1, line - 1)):
            for pattern, advice in _SLIPS.items():
                if re.search(pattern, row):
                    return f"Line {number} has {advice}."
        return ""

    def _line(self, keys: Keys) -> int:
        while keys not in self._lines:
            keys = keys[:-1]
        return self._lines[keys]

    def _convert(self, node: yaml.Node, keys: Keys) -> Any:
        self._budget -= 1
        if len(keys) > MAX_DEPTH:
            raise self.error(keys[:1], f"nested over {MAX_DEPTH} levels deep.")
        if self._budget < 0:
            raise self.error((), f"over {MAX_VALUES:,} values, with aliases written out.")
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            self._lines |= {(*keys, i): n.start_mark.line + 1 for i, n in enumerate(node.value)}
            return [self._convert(item, (*keys, i)) for i, item in enumerate(node.value)]
        kind = node.tag.rpartition(":")[2]
        if kind == "null" or (self._typed and kind in ("bool", "int", "float")):
            return self._loader.construct_object(node)
        return node.value

    def _convert_mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(keys, "put a value that starts with `{{` in quotes.")
            here = (*keys, key.value)
            first, self._lines[here] = self._lines.get(here), key.start_mark.line + 1
            if key.value in own:
                raise self.error(here, f"this key already stands on line {first}.")
            converted = self._convert(value, here)
            if key.tag != "tag:yaml.org,2002:merge":
                own[key.value] = converted
                continue
            for base in converted if isinstance(converted, list) else [converted]:
                if not isinstance(base, dict):
                    raise self.error(here, "only a mapping can be merged.")
                inherited = base | inherited
        return inherited | own


def _explain(error: ErrorDetails) -> list[tuple[Keys, str]]:
    keys = tuple(key for key in error["loc"] if key != "[key]")
    context = error.get("ctx", {})
    if error["type"] == "unknown_keys":
        return [((*keys, key), f"unknown key. {hint}") for key, hint in context.items()]
    if error["type"] == "literal_error":
        valid = re.findall(r"'([^']*)'", context["expected"])
        return [(keys, f"`{error['input']}` is not valid. {nearest(str(error['input']), valid)}")]
    if error["type"] == "value_error":
        return [(keys, str(context["error"]))]
    if error["type"] in _SHAPES:
        return [(keys, f"{_SHAPES[error['type']]}.")]
    return [(keys, f"{error['msg']} (found `{str(error['input'])[:60]}`).")]
