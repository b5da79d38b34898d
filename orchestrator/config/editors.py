"""JSON Schemas for editors, as lenient as the loader and with a description for each key."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema as core

from orchestrator.config.formats.foreign import ForeignSection
from orchestrator.config.formats.kinds import FORMATS
from orchestrator.config.schema import BenchmarkFile

__all__ = ["benchmark_schema", "file_schema", "output_schema"]

_DIALECT = {"$schema": GenerateJsonSchema.schema_dialect}

# An editor takes `1.10` for a number and `no` for a boolean, where the loader keeps the text.
_SCALAR = ["string", "number", "boolean"]


def benchmark_schema() -> JsonSchemaValue:
    """Return the schema of a benchmark file, which recognises the formats as the loader does."""
    foreign = {each.marker: each.schema for each in FORMATS.values() if each.schema}
    models: list[type[BaseModel]] = [BenchmarkFile, *foreign.values()]
    roots, shared = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_Lenient
    )
    schema = roots[BenchmarkFile, "validation"]
    for marker, model in reversed(foreign.items()):
        has_marker = {"required": [marker], "not": {"required": ["workflows"]}}
        schema = {"if": has_marker, "then": roots[model, "validation"], "else": schema}
    return {**_DIALECT, "type": "object", **schema, **shared}


def file_schema(model: type[BaseModel]) -> JsonSchemaValue:
    """Return the schema of a file other than a benchmark file, such as a model script."""
    schema = model.model_json_schema(schema_generator=_Lenient)
    return {**_DIALECT, **schema}


def output_schema(model: type[BaseModel]) -> JsonSchemaValue:
    """Return the schema of a file that bench writes."""
    return _DIALECT | model.model_json_schema(mode="serialization", schema_generator=_Described)


@cache
def _descriptions() -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = yaml.safe_load(
        Path(__file__).with_name("descriptions.yaml").read_bytes()
    )
    return found


def _any_case(*words: str) -> str:
    """Return a pattern that matches the words in any case and with any separators."""
    spelt = ("[-_ ]*".join(f"[{c.lower()}{c.upper()}]" for c in w if c != "_") for w in words)
    return f"^({'|'.join(spelt)})$"


class _Described(GenerateJsonSchema):
    """Adds each key's description from descriptions.yaml."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        for each in schema["cls"].__mro__:
            for key, text in _descriptions().get(each.__name__, {}).items():
                result["properties"].get(key, {}).setdefault("description", text)
        return result


class _Lenient(_Described):
    """Also accepts the other spellings and the short forms that the loader accepts."""

    def str_schema(self, schema: core.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": _SCALAR}

    def int_schema(self, schema: core.IntSchema) -> JsonSchemaValue:
        quoted = {"type": ["integer", "string"], "pattern": r"^\+?[\d_]+(\.0+)?$"}
        return super().int_schema(schema) | quoted

    def float_schema(self, schema: core.FloatSchema) -> JsonSchemaValue:
        quoted = {"type": ["number", "string"], "pattern": r"^\+?[\d_.]+([eE][-+]?\d+)?$"}
        return super().float_schema(schema) | quoted

    def bool_schema(self, schema: core.BoolSchema) -> JsonSchemaValue:
        words = _any_case("true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "0", "1")
        other = {"type": ["string", "integer"], "pattern": words, "minimum": 0, "maximum": 1}
        return {"anyOf": [{"type": "boolean"}, other]}

    def literal_schema(self, schema: core.LiteralSchema) -> JsonSchemaValue:
        other_spellings = {"type": "string", "pattern": _any_case(*schema["expected"])}
        return {"anyOf": [{"enum": schema["expected"]}, other_spellings]}

    def function_before_schema(self, schema: core.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """Allow a single value in place of a list or a mapping, if the validator expands one."""
        full = super().function_before_schema(schema)
        try:
            # "false" is a valid short form everywhere: as a path, a URL and a switch.
            expanded = schema["function"]["function"]("false")  # type: ignore[call-arg]
        except (TypeError, ValueError):
            return full
        if isinstance(expanded, list) and "items" in full:
            return {"anyOf": [full["items"], full]}
        if isinstance(expanded, dict) and full.get("type") == "object":
            if isinstance(values := full.get("additionalProperties"), dict):
                full["additionalProperties"] = {"anyOf": [values, {"type": [*_SCALAR, "null"]}]}
            return full | {"type": ["object", *_SCALAR]}
        return full

    def model_schema(self, schema: core.ModelSchema) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        result.pop("description", None)
        for key, value in result["properties"].items():
            if key not in result.get("required", ()):  # An optional key may have no value.
                about = {n: value.pop(n) for n in ("description", "default") if n in value}
                either = self.get_union_of_schemas([*value.get("anyOf", [value]), {"type": "null"}])
                result["properties"][key] = either | about
        return result | {"additionalProperties": issubclass(model, ForeignSection)}
