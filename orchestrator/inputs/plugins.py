"""A plugin's files, wherever it is published."""

from __future__ import annotations

import json
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from structlog import get_logger

from orchestrator import bundles
from orchestrator.config.plugins import Plugin, is_remote, locate_plugin
from orchestrator.config.schema import Repository
from orchestrator.errors import ConfigError
from orchestrator.inputs.git import without_password
from orchestrator.inputs.repository import take_snapshot
from sandbox.contract import Layout

__all__ = ["fetch_folder", "plugin_files"]

MAX_HOPS = 3
_MANIFEST = PurePosixPath(".claude-plugin/plugin.json")
_MARKETPLACE_KEYS = ("source", "category", "tags", "strict")

log = get_logger(__name__)


def plugin_files(
    plugin: Plugin, hidden: Sequence[Path], scratch: Path
) -> dict[PurePosixPath, Path]:
    """Return a plugin's files from its root, following marketplaces and fetching repositories."""
    label = without_password(plugin.url or plugin.path or "")
    try:
        found, entry = _follow_marketplaces(plugin, hidden, scratch)
    except ValueError as error:
        raise ConfigError(f"The plugin {label}: {error}") from error
    collected = bundles.collect(found, PurePosixPath(), without=hidden)
    files = {name: path for name, path in collected.items() if not bundles.is_export(path)}
    if _MANIFEST not in files:
        # Claude Code would name it after its folder in the box, and its commands with it.
        own = plugin.name or (Path(plugin.path or label).name.removesuffix(".git"))
        fields = {k: v for k, v in (entry or {"name": own}).items() if k not in _MARKETPLACE_KEYS}
        files[_MANIFEST] = Path(tempfile.mkdtemp(dir=scratch), "plugin.json")
        files[_MANIFEST].write_text(json.dumps(fields))
    return files


def _follow_marketplaces(
    plugin: Plugin, hidden: Sequence[Path], scratch: Path
) -> tuple[Path, Mapping[str, object] | None]:
    """Return the plugin's folder, and its entry in the first marketplace that lists it."""
    entry = None
    for _ in range(MAX_HOPS):
        found, listing = locate_plugin(fetch_folder(plugin, hidden, scratch), plugin.name)
        entry = entry or listing
        if isinstance(found, Path):
            return found, entry
        if _leads_home(plugin, found):
            raise ValueError("a remote marketplace may not name a path of this machine.")
        plugin = found
    raise ValueError("its marketplaces only name each other.")


def _leads_home(marketplace: Plugin, listed: Plugin) -> bool:
    def is_far(url: str | None) -> bool:
        return bool(url and is_remote(url) and not url.startswith("file:"))

    return is_far(marketplace.url) and not is_far(listed.url)


def fetch_folder(plugin: Plugin, hidden: Sequence[Path], scratch: Path) -> Path:
    """Return the folder that a `path` or a `url` names. A repository is unpacked in `scratch`."""
    if not plugin.url:
        return Path(plugin.path or "")
    # The contents of a plugin's submodules would change the fingerprint of stored baselines.
    repository = Repository(url=plugin.url, ref=plugin.ref, submodules=False, lfs=False)
    snapshot = take_snapshot(repository, hidden, ())
    root = Path(tempfile.mkdtemp(dir=scratch)).resolve()

    def inside(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        try:
            name = str(PurePosixPath(member.name).relative_to(Layout().workspace))
            return tarfile.data_filter(member.replace(name=name), path)
        except tarfile.FilterError as error:  # It would stand for a file of this machine.
            log.warning("plugin_file_left_out", message=f"Left out of a plugin: {error}")
            return None

    with tarfile.open(snapshot.archive) as tar:
        tar.extractall(root, filter=inside)
    folder = (root / (plugin.path or "")).resolve()
    if not (folder.is_relative_to(root) and folder.is_dir()):
        raise ValueError(f"the repository has no folder `{plugin.path}`.")
    return folder
