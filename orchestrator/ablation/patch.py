"""Makes the patches that turn a workflow into its lean version. It changes no file of the user."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from orchestrator import bundles, folders
from orchestrator.ablation.cuts import Cut, cut_from, fits
from orchestrator.ablation.entries import read_data, without_entry
from orchestrator.ablation.parts import phase_part, server_part
from orchestrator.ablation.sources import Origin, Source
from orchestrator.ablation.variants import Subject
from orchestrator.config.document import Keys
from orchestrator.inputs.checkout import init_repository
from orchestrator.inputs.git import git

__all__ = ["Patch", "make_patches"]


class Patch(NamedTuple):
    content: bytes
    place: Path | str
    """The folder to apply it in, or else the repository that the files were fetched from."""


class _Change(NamedTuple):
    before: Path
    after: bytes | None
    """None if the file is deleted."""


@dataclass
class _Edits:
    cuts: dict[Origin, list[Cut]] = field(default_factory=dict)
    keys: list[Keys] = field(default_factory=list)
    """The entries that leave the workflow's section of the benchmark file."""
    notes: list[str] = field(default_factory=list)


def make_patches(
    subject: Subject, left_out: Collection[str], benchmark_text: bytes
) -> tuple[list[Patch], list[str]]:
    """Return a patch for each repository that changes, and notes on what is left to do by hand.

    Args:
        benchmark_text: The benchmark file as it was when the workflow was read.
    """
    edits, file = _plan_edits(subject, left_out), subject.benchmark.file
    assert file
    changes = {origin: cut_from(origin.path, cuts) for origin, cuts in edits.cuts.items()}
    if edits.keys:
        try:
            if file.read_bytes() != benchmark_text:
                raise ValueError("the file has changed")
            edited = _without_keys(
                benchmark_text.decode(), subject.workflow.declared_name, edits.keys
            )
            changes[Origin(file.resolve())] = edited.encode()
        except (OSError, ValueError):
            listed = ", ".join(f"`{key}[{entry}]`" for key, entry in edits.keys)
            edits.notes.append(f"Take {listed} out of the workflow in {file.name} by hand.")
    places = _by_place(changes, file.parent)
    return [Patch(_diff(files), place) for place, files in places.items()], edits.notes


def _plan_edits(subject: Subject, left_out: Collection[str]) -> _Edits:
    edits, workflow = _Edits(), subject.workflow
    phases = enumerate(workflow.phases)
    edits.keys += [("phases", index) for index, each in phases if phase_part(each) in left_out]
    edits.keys += [("mcp_servers", n) for n in workflow.mcp_servers if server_part(n) in left_out]
    emptied = [source for source in subject.sources if source.is_empty_without(left_out)]
    edits.keys += [(source.key, source.index) for source in emptied]
    sources = [source for source in subject.sources if source not in emptied]
    present = {part.name for each in sources for part in each.parts if part.name in left_out}
    unchanged = {source: _still_as_tested(source, left_out) for source in sources}
    for source, names in unchanged.items():
        _add_cuts(edits, source, source.cuts(names))
    edits.notes += [
        f"The patch leaves {name} alone, since your files no longer hold it as it was tested."
        for name in sorted(present.difference(*unchanged.values()))
    ]
    edits.keys = list(dict.fromkeys(edits.keys))
    return edits


def _still_as_tested(source: Source, names: Collection[str]) -> set[str]:
    """Return those of the parts that the user's own files hold as this source has them."""
    return {
        part.name
        for part in source.parts
        if part.name in names
        and all(
            fits(cut, source.origins[cut.file].path)
            for cut in part.cuts
            if cut.file in source.origins
        )
    }


def _add_cuts(edits: _Edits, source: Source, cuts: list[Cut]) -> None:
    """Add a source's cuts. An entry of `files` that would lay nothing goes too."""
    deleted = {cut.file for cut in cuts if cut.removes == "file"}
    edits.keys += [
        ("files", key) for key, names in source.laid.items() if names <= deleted and names
    ]
    edits.notes += [
        f"The repository has its own {name}, which `files` no longer covers. Delete that too."
        for name in sorted(deleted & source.in_repository.keys())
        if source.in_repository[name] != source.origins[name]
    ]
    for cut in cuts:
        if origin := source.origins.get(cut.file):
            edits.cuts.setdefault(_without_links(origin, cut), []).append(cut)
        else:
            edits.notes.append(f"Take {cut.content} out of the plugin's marketplace entry by hand.")


def _without_links(origin: Origin, cut: Cut) -> Origin:
    """Return the file that a cut really changes, since git applies no patch through a link."""
    path = origin.path
    real = path.parent.resolve() / path.name if cut.removes == "file" else path.resolve()
    return origin._replace(path=real)


def _without_keys(text: str, workflow: str, keys: list[Keys]) -> str:
    """Return the benchmark file without these entries of a workflow, or raise a ValueError."""
    names: dict[str, str] = {}
    with suppress(yaml.YAMLError, LookupError, TypeError):
        names = {"-".join(key.split()): key for key in read_data(text)["workflows"]}
    if workflow not in names:  # The file has another format.
        raise ValueError("the workflow has no section of its own")
    for each in sorted(keys, reverse=True):  # The last first, so that no index moves.
        text = without_entry(text, ("workflows", names[workflow], *each))
    return text


def _by_place(
    changes: Mapping[Origin, bytes | None], home: Path
) -> dict[Path | str, dict[PurePosixPath, _Change]]:
    """Group the changes by the folder that git applies them in, or by the fetched repository."""
    tops = {each: next(_checkouts(each.path), None) for each in changes if not each.clone_of}
    loose = Path(os.path.commonpath([home, *(each.path for each, top in tops.items() if not top)]))
    places: dict[Path | str, dict[PurePosixPath, _Change]] = {}
    for origin, after in changes.items():
        place: Path | str
        if origin.clone_of:
            place, name = origin.clone_of, origin.name_in_clone
        else:
            place = tops[origin] or loose
            name = PurePosixPath(origin.path.relative_to(place))
        places.setdefault(place, {})[name] = _Change(origin.path, after)
    return places


def _checkouts(path: Path) -> Iterator[Path]:
    return (folder for folder in path.parents if (folder / ".git").exists())


def _diff(changes: Mapping[PurePosixPath, _Change]) -> bytes:
    """Have git write the patch, from copies of the files before and after."""
    with folders.scratch("patch") as scratch:
        tree, patch = scratch / "tree", scratch / "patch"
        init_repository(tree)
        bundles.copy({name: change.before for name, change in changes.items()}, tree)
        git(tree, "add", "--all", "--force", neutral=True)
        for name, change in changes.items():
            if change.after is None:
                (tree / name).unlink()
            else:
                assert not (tree / name).is_symlink()
                (tree / name).write_bytes(change.after)
        git(tree, "diff", "--binary", f"--output={patch}", neutral=True)
        return patch.read_bytes()
