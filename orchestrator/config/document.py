"""A parsed file that keeps its line numbers, so that each problem names its line and key."""

from __future__ import annotations

import copy
import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from orchestrator.base_schema import BaseSchema
from orchestrator.config import syntax
from orchestrator.errors import ConfigError

__all__ = ["MAX_PROBLEMS", "Document", "Keys", "Section", "suggest"]

MAX_PROBLEMS = 30

Keys = tuple[str | int, ...]
_Model = TypeVar("_Model", bound=BaseSchema)
_TRAILING_COMMENT = re.compile(r" (#[^\s#].{0,40})")
_MESSAGES_BY_ERROR_TYPE = {
    "model_type": "expected keys with values here",
    "dict_type": "expected keys with values here",
    "list_type": "expected a list here, such as [a, b]",
    "string_type": "expected text here; quote it if it holds `: ` or starts with a bracket",
    "missing": "this key is required",
}


def suggest(name: str, valid: Iterable[str]) -> str:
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
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        if unknown := [key for key in given if key not in fields]:
            context = {"keys": unknown, "valid": tuple(fields)}
            raise PydanticCustomError("unknown_keys", "unknown keys", context)
        # A key with no value counts as absent, unless null has a meaning for it.
        return {
            key: _normalise_choice(value, fields[key].annotation)
            for key, value in given.items()
            if value is not None or type(None) in get_args(fields[key].annotation)
        }


def _normalise_choice(value: Any, annotation: Any) -> Any:
    """Accept a choice in any case and with any separators: `accept_edits` is `acceptEdits`."""
    if isinstance(value, str):
        for kind in (annotation, *get_args(annotation)):
            for choice in get_args(kind) if get_origin(kind) is Literal else ():
                if re.sub(r"[-_ ]", "", value).lower() == str(choice).replace("_", "").lower():
                    return choice
    return value


class Document:
    """A parsed file.

    Args:
        path: The file.
        typed: Whether YAML decides what is a number or a boolean. By default scalars stay text
            until a schema asks for a number, so `version: 1.10` and `ref: 0123456` survive.
        content: The bytes to parse in place of the file.
    """

    def __init__(self, path: Path, *, typed: bool = False, content: bytes | None = None) -> None:
        self.path = path
        self._typed = typed
        self._lines: dict[Keys, int] = {(): 1}
        self._origins: Mapping[Keys, Keys] | None = None
        self.warnings: list[str] = []
        """The places where YAML may have dropped part of a value as a comment."""
        self.text = syntax.read_text(path, content)
        self.data = self._convert(syntax.compose(path, self.text), ())

    def translated(self, data: Any, origins: Mapping[Keys, Keys] | None) -> Document:
        """Return a copy with other data, whose problems still name the file's lines and keys.

        Args:
            data: The file's content, translated into another format.
            origins: For each part of `data`, the keys in the file that it comes from. An entry
                also covers the keys below it. None if no key has moved.
        """
        other = copy.copy(self)
        other.data, other._origins = data, origins
        return other

    def with_data(self, data: Any) -> Document:
        """Return a copy with other data, in which no key has moved."""
        return self.translated(data, self._origins)

    def validate(self, model: type[_Model]) -> _Model:
        """Return the file as a `model`, or raise one error that lists its problems."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise ConfigError("\n".join(self._list_problems(error))) from error

    def locate(self, keys: Keys, text: str) -> str:
        """Put file, line and key before a message."""
        name = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in self._origin(keys))
        place = [f"{self.path}:{self._line(keys)}", name.removeprefix("."), text]
        return ": ".join(filter(None, place))

    def error(self, keys: Keys, text: str) -> ConfigError:
        return ConfigError(self.locate(keys, text))

    def _list_problems(self, error: ValidationError) -> list[str]:
        errors = error.errors(include_url=False)[:MAX_PROBLEMS]
        problems = [problem for each in errors for problem in _explain(each)]
        problems.sort(key=lambda problem: self._line(problem[0]))
        is_json = self.path.suffix.lower() == ".json"
        lines = []
        for keys, text in problems[:MAX_PROBLEMS]:
            hint = "" if is_json else syntax.yaml_hint(self.text, self._line(keys))
            lines.append(f"{self.locate(keys, text)} {hint}".rstrip())
        if max(error.error_count(), len(problems)) > MAX_PROBLEMS:
            lines.append("There are more problems than these.")
        return lines

    def _origin(self, keys: Keys) -> Keys:
        """Return the keys in the file that these keys of `data` come from."""
        if self._origins is None:
            return keys
        known = next((keys[:n] for n in range(len(keys), 0, -1) if keys[:n] in self._origins), ())
        return self._closest_written((*self._origins.get(known, ()), *keys[len(known) :]))

    def _closest_written(self, keys: Keys) -> Keys:
        """Return these keys, or their closest parent that the file really has."""
        while keys not in self._lines:
            keys = keys[:-1]
        return keys

    def _line(self, keys: Keys) -> int:
        return self._lines[self._closest_written(self._origin(keys))]

    def _convert(self, node: yaml.Node, keys: Keys) -> Any:
        if len(keys) > syntax.MAX_DEPTH:
            raise self.error(keys[:1], f"nested over {syntax.MAX_DEPTH} levels deep.")
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            self._lines |= {(*keys, i): n.start_mark.line + 1 for i, n in enumerate(node.value)}
            return [self._convert(item, (*keys, i)) for i, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        self._warn_of_dropped_text(node, keys)
        kind = node.tag.rpartition(":")[2]
        if kind == "null" or (self._typed and kind in ("bool", "int", "float")):
            try:
                return yaml.constructor.SafeConstructor().construct_object(node)
            except (KeyError, ValueError) as error:
                raise self.error(keys, f"this is no {kind}. Put it in quotes.") from error
        return node.value

    def _warn_of_dropped_text(self, node: yaml.ScalarNode, keys: Keys) -> None:
        """Warn of an unquoted value such as `Fix bug #12`, which YAML ends before the `#`."""
        found = _TRAILING_COMMENT.match(self.text, node.end_mark.index)
        if node.style or not found:
            return
        comment = found[1]
        if " " in node.value or comment[1].isdigit():
            advice = "If it is part of the text, quote the text."
            self.warnings.append(
                self.locate(keys, f"YAML drops `{comment}` as a comment. {advice}")
            )

    def _convert_mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(keys, "put a value that starts with `{{` in quotes.")
            here = (*keys, key.value)
            earlier_line = self._lines.get(here)
            self._lines[here] = key.start_mark.line + 1
            if key.value in own:
                raise self.error(here, f"this key already stands on line {earlier_line}.")
            converted = self._convert(value, here)
            if key.tag != "tag:yaml.org,2002:merge":
                own[key.value] = converted
                continue
            for base in converted if isinstance(converted, list) else [converted]:
                if not isinstance(base, dict):
                    raise self.error(here, "only a mapping can be merged.")
                inherited |= {name: each for name, each in base.items() if name not in inherited}
        return inherited | own


def _explain(error: ErrorDetails) -> list[tuple[Keys, str]]:
    """Return the keys and a plain message for each problem in one of pydantic's errors."""
    keys = tuple(key for key in error["loc"] if key != "[key]")
    context = error.get("ctx", {})
    if error["type"] == "unknown_keys":
        unknown = context["keys"][: MAX_PROBLEMS + 1]
        return [((*keys, k), f"unknown key. {suggest(k, context['valid'])}") for k in unknown]
    if error["type"] == "literal_error":
        valid = re.findall(r"'([^']*)'", context["expected"])
        return [(keys, f"`{error['input']}` is not valid. {suggest(str(error['input']), valid)}")]
    if error["type"] == "value_error":
        return [(keys, str(context["error"]))]
    if error["type"] in _MESSAGES_BY_ERROR_TYPE:
        return [(keys, f"{_MESSAGES_BY_ERROR_TYPE[error['type']]}.")]
    return [(keys, f"{error['msg']} (found `{str(error['input'])[:60]}`).")]
