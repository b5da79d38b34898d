"""Checks JSON-like data against a schema."""

import re
from collections.abc import Iterator
from typing import Any

Path = tuple[str | int, ...]
Schema = dict[str, Any]

KEYWORDS = {
    "type",
    "choices",
    "min",
    "max",
    "pattern",
    "items",
    "unique",
    "fields",
    "required",
    "closed",
}
TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "list": (list,),
    "object": (dict,),
}


class SchemaError(ValueError):
    """The schema itself is wrong."""


def validate(value: Any, schema: Schema) -> list[tuple[Path, str]]:
    _check_schema(schema)
    return list(_errors(value, schema, ()))


def _type_names(schema: Schema) -> list[str]:
    names = schema.get("type", list(TYPES))
    return [names] if isinstance(names, str) else names


def _check_schema(schema: Schema) -> None:
    if unknown := (set(schema) - KEYWORDS) | (set(_type_names(schema)) - set(TYPES)):
        raise SchemaError(f"unknown: {sorted(unknown)}")
    if "items" in schema:
        _check_schema(schema["items"])
    for field in schema.get("fields", {}).values():
        _check_schema(field)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    return a == b and isinstance(a, bool) == isinstance(b, bool)


def _errors(value: Any, schema: Schema, path: Path) -> Iterator[tuple[Path, str]]:
    if not any(type(value) in TYPES[name] for name in _type_names(schema)):
        yield path, "type"
        return
    if "choices" in schema and not any(_same(value, choice) for choice in schema["choices"]):
        yield path, "choices"
    size = len(value) if isinstance(value, str | list) else value
    if type(size) in TYPES["number"]:
        if size < schema.get("min", size):
            yield path, "min"
        if size > schema.get("max", size):
            yield path, "max"
    if isinstance(value, str):
        if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
            yield path, "pattern"
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _errors(item, schema.get("items", {}), (*path, index))
            if schema.get("unique") and any(_same(item, other) for other in value[:index]):
                yield (*path, index), "unique"
    elif isinstance(value, dict):
        fields = schema.get("fields", {})
        for key in schema.get("required", []):
            if key not in value:
                yield (*path, key), "required"
        for key, item in value.items():
            if key in fields:
                yield from _errors(item, fields[key], (*path, key))
            elif schema.get("closed"):
                yield (*path, key), "closed"
