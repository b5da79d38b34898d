"""Removes an entry from YAML or JSON text, and leaves the rest of the text as it was written."""

from __future__ import annotations

import json
from typing import Any

import yaml

from orchestrator.config.document import Keys

__all__ = ["read_data", "without_entry"]


def without_entry(text: str, keys: Keys) -> str:
    """Return the text without the entry at `keys`. A list that would be empty goes too.

    Raises:
        ValueError: If the text has no such entry of its own, as when an alias stands for it.
    """
    try:
        root = yaml.compose(_for_parsing(text), yaml.BaseLoader)
        assert root
        keys = _widened(root, keys)
        start, end = _span(text, _node_at(root, keys[:-1]), keys[-1])
        edited, expected = text[:start] + text[end:], read_data(text)
        holder = expected
        for key in keys[:-1]:
            holder = holder[key]
        del holder[keys[-1]]
        if read_data(edited) == expected:
            return edited
    except (yaml.YAMLError, LookupError) as error:
        raise ValueError("the entry cannot be found") from error
    raise ValueError("the entry is shared with another")


def read_data(text: str) -> Any:
    """Return the content with every scalar as text, and with a copy in place of each alias."""
    return json.loads(json.dumps(yaml.load(_for_parsing(text), yaml.BaseLoader)))


def _for_parsing(text: str) -> str:
    return text.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not.


def _entries(node: yaml.Node) -> dict[str | int, tuple[yaml.Node, yaml.Node]]:
    """Return the node that each entry starts with, and its value."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: (key, value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return {index: (item, item) for index, item in enumerate(node.value)}
    return {}


def _node_at(node: yaml.Node, keys: Keys) -> yaml.Node:
    for key in keys:
        node = _entries(node)[key][1]
    return node


def _widened(root: yaml.Node, keys: Keys) -> Keys:
    """Return the keys of the outermost entry that holds nothing but this one."""
    while len(keys) > 1:
        holder = _node_at(root, keys[:-1])
        stands_for_a_list = keys[-1] == 0 and not isinstance(holder, yaml.SequenceNode)
        may_be_empty = isinstance(holder, yaml.MappingNode) and holder.flow_style
        if not stands_for_a_list and (may_be_empty or [*_entries(holder)] != [keys[-1]]):
            break
        keys = keys[:-1]
    return keys


def _span(text: str, holder: yaml.Node, key: str | int) -> tuple[int, int]:
    """Return where an entry starts and ends, with its comma or its whole lines."""
    by_key = _entries(holder)
    first, value = by_key[key]
    start = first.start_mark.index
    if not getattr(holder, "flow_style", False):
        if isinstance(holder, yaml.SequenceNode):
            start = text.rfind("-", 0, start)
        line_end = text.find("\n", len(text[: _end(value)].rstrip()))
        return text.rfind("\n", 0, start) + 1, len(text) if line_end < 0 else line_end + 1
    entries, place = [*by_key.values()], [*by_key].index(key)
    if place + 1 < len(entries):
        return start, entries[place + 1][0].start_mark.index
    if place:
        return _end(entries[place - 1][1]), _end(value)
    return holder.start_mark.index + 1, holder.end_mark.index - 1


def _end(node: yaml.Node) -> int:
    """Return where a value's own text ends. A block's mark lies after the comments that follow."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end([*_entries(node).values()][-1][1])
    return int(node.end_mark.index)
