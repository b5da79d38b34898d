"""Finds a plugin in a folder, a marketplace or a git repository."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from orchestrator.config.document import Section, suggest
from orchestrator.config.fields import Globs, Text
from sandbox.parts.inventory import MANIFEST

__all__ = ["MANIFEST", "Plugin", "Plugins", "is_remote", "locate_plugin", "read_json_object"]

_MARKETPLACE = ".claude-plugin/marketplace.json"
_PLUGIN_PARTS = (MANIFEST, "commands", "skills", "agents", "hooks", ".mcp.json")


def is_remote(location: str) -> bool:
    """Return whether a location is a URL or git's `host:path`, and not a local path."""
    return bool(re.match(r"[^/\\]{2,}:", location))


class Plugin(Section):
    url: Text | None = None
    """A git repository, remote or local."""
    ref: Text | None = None
    path: Text | None = None
    """The plugin's folder. With a `url` it is inside the repository; else loading resolves it."""
    name: Text | None = None
    """The plugin to take from a marketplace."""
    ignore: Globs = Field(default_factory=list)
    """Patterns for more files of the plugin that enter neither its fingerprint nor a box."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if isinstance(given, str):
            url, _, ref = given.partition("#")
            return {"url": url, "ref": ref or None} if is_remote(given) else {"path": given}
        if isinstance(given, dict) and not given.get("url"):
            if given.get("ref"):
                raise ValueError("a `ref` needs a `url`, which may be a local repository's path.")
            if not given.get("path"):
                raise ValueError("a plugin needs a `path` or a `url`.")
        return given


Plugins = Annotated[list[Plugin], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


def locate_plugin(folder: Path, name: str | None) -> tuple[Path | Plugin, dict[str, Any] | None]:
    """Find the plugin that a folder is or lists.

    Returns:
        Its folder, or the repository that holds it; and its entry in the marketplace, if any.

    Raises:
        ValueError: If there is no such plugin, or more than one.
    """
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    manifest = read_json_object(folder / MANIFEST)
    market = read_json_object(folder / _MARKETPLACE)
    is_the_plugin = manifest is not None and name in (None, manifest.get("name"))
    if market is not None and is_the_plugin and _lists_its_own_folder(market):
        is_the_plugin = False
    if market is not None and not is_the_plugin:
        entry = _marketplace_entry(folder, market, name)
        return _entry_location(folder, market, entry), entry
    if not any((folder / part).exists() for part in _PLUGIN_PARTS):
        raise ValueError(f"{folder} is not a plugin: it has none of {', '.join(_PLUGIN_PARTS)}.")
    return folder, None


def _lists_its_own_folder(market: dict[str, Any]) -> bool:
    """Tell whether a marketplace's only plugin is `.claude-plugin`, where its manifest lies too."""
    match market:
        case {"plugins": [{"source": str(source)}]}:
            return Path(source) == Path(MANIFEST).parent
    return False


def read_json_object(path: Path) -> dict[str, Any] | None:
    """Return the object in a JSON file, or None if there is no such file."""
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}.") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} must hold a JSON object.")
    return content


def _marketplace_entry(folder: Path, market: dict[str, Any], name: str | None) -> dict[str, Any]:
    listed = market["plugins"] if isinstance(market.get("plugins"), list) else []
    entries = {str(each.get("name")): each for each in listed if isinstance(each, dict)}
    if not entries:
        raise ValueError(f"{folder / _MARKETPLACE} lists no plugin.")
    if name is None and len(entries) > 1:
        choice = "Choose one with `name`, or give its own folder"
        raise ValueError(f"this marketplace lists {', '.join(entries)}. {choice}.")
    if name is not None and name not in entries:
        raise ValueError(f"this marketplace has no plugin `{name}`. {suggest(name, entries)}")
    return entries[name or next(iter(entries))]


def _entry_location(folder: Path, market: dict[str, Any], entry: dict[str, Any]) -> Path | Plugin:
    source: Any = entry.get("source")
    match source:
        case str():
            match market:
                case {"metadata": {"pluginRoot": str(root)}} if not source.startswith("."):
                    source = f"{root}/{source}"
            inner = Path(folder, source).resolve()
            if inner.is_dir() and inner.is_relative_to(folder.resolve()):
                return inner
            raise ValueError(f"the marketplace in {folder} has no folder `{source}`.")
        case {"source": "github", "repo": str(url)} | {
            "source": "url" | "git-subdir",
            "url": str(url),
        }:
            url = url if is_remote(url) else f"https://github.com/{url}.git"
            return Plugin(
                url=url, ref=source.get("sha") or source.get("ref"), path=source.get("path")
            )
    raise ValueError(f"the source of `{entry.get('name')}` is no folder or git repository.")
