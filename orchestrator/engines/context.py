"""The build context of a user's Dockerfile, and the images that the Dockerfile starts from."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from docker.utils.build import exclude_paths

from orchestrator.bundles import digest_files, is_export, start_of
from orchestrator.errors import ConfigError

__all__ = ["BuildContext"]

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")


class BuildContext:
    """The Dockerfile's folder, minus `.dockerignore` matches, `hidden` paths and results."""

    def __init__(self, dockerfile: Path, hidden: Collection[Path]) -> None:
        self.dockerfile = dockerfile
        self.root = root = dockerfile.parent.resolve()
        patterns = _ignore_patterns(root, dockerfile.name)
        paths = [root / name for name in exclude_paths(str(root), patterns, dockerfile.name)]
        banned = _with_copies(hidden) | _results_among(root, paths)
        kept = [path for path in paths if banned.isdisjoint([path, *path.parents])]
        self.names = sorted(str(path.relative_to(root)) for path in kept)
        if dockerfile.name not in self.names:
            raise ConfigError(f"{dockerfile} is missing, or lies among hidden files or results.")

    def digest(self) -> str:
        paths = {PurePosixPath(name): self.root / name for name in self.names}
        return digest_files({n: p for n, p in paths.items() if p.is_symlink() or p.is_file()})

    def copied(self) -> list[Path]:
        """Return the files of the context that `COPY` and `ADD` may put into the image."""
        text = re.sub(r"\\\n", " ", "\n".join(_lines(self.dockerfile)))
        patterns = []
        for line in re.findall(r"(?im)^(?:COPY|ADD)\s+(?!.*--from=)(.*)", text):
            operands = [
                word
                for word in re.findall(r'[^\s",]+', re.sub(r'\[\s*"|"\s*\]', " ", line))
                if word[0] != "-"
            ]
            patterns += [re.sub(r"\$\S*", "*", posixpath.normpath(f"./{w}")) for w in operands[:-1]]
        return [
            self.root / name
            for name in map(PurePosixPath, self.names)
            if any(fnmatch(str(part), each) for part in (name, *name.parents) for each in patterns)
        ]

    def parents(self) -> list[str]:
        """Return the images that `FROM` and `COPY --from` name."""
        text = re.sub(r"\\\n", " ", "\n".join(_lines(self.dockerfile)))
        if re.search(r"""(?ms)<<-?["']?(\w+)\b.*^\1$""", text):
            advice = "Build it with `docker build`, and name the image instead."
            raise ConfigError(f"{self.dockerfile} has a heredoc, which needs BuildKit. {advice}")
        arguments: dict[str, str] = {}
        images, stages = [], {"scratch"}
        for instruction, *words in filter(None, map(str.split, text.splitlines())):
            verb = instruction.upper()
            operands = [word for word in words if not word.startswith("--")]
            for source in _sources(verb, words, operands):
                name = _expand(source, arguments)
                if name.lower() not in stages and not name.isdigit():
                    images.append(name)
            if verb == "ARG":
                for name, _, value in (operand.partition("=") for operand in operands):
                    arguments.setdefault(name, _expand(value, arguments))
            elif verb == "FROM":  # FROM IMAGE AS STAGE
                stages.update(map(str.lower, operands[2:]))
        return list(dict.fromkeys(images))


def _sources(verb: str, words: list[str], operands: list[str]) -> list[str]:
    """Return the images or stages that one instruction reads from."""
    if verb == "COPY":
        return [word.removeprefix("--from=") for word in words if word.startswith("--from=")]
    return operands[:1] if verb == "FROM" else []


def _expand(word: str, arguments: dict[str, str]) -> str:
    """Replace `$NAME`, `${NAME}` and `${NAME:-default}`, and drop surrounding quotes."""
    expanded = _VARIABLE.sub(lambda m: arguments.get(m[1] or m[2]) or m[3] or "", word)
    return expanded.strip("\"'")


def _ignore_patterns(root: Path, dockerfile_name: str) -> list[str]:
    files = [root / f"{dockerfile_name}.dockerignore", root / ".dockerignore"]
    return next((_lines(file) for file in files if file.is_file()), [])


def _with_copies(hidden: Collection[Path]) -> set[Path]:
    """Return the hidden paths, with the git histories and Python caches that may hold copies."""
    paths = {path.resolve() for path in hidden}
    histories = {parent / ".git" for path in paths for parent in path.parents}
    return paths | histories | {path.with_name("__pycache__") for path in paths}


def _results_among(root: Path, paths: list[Path]) -> set[Path]:
    """Return the paths that hold stored or exported results."""
    results = {*filter(is_export, paths), *_results_in(root, whole=False)}
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            results.update(_results_in(path, whole=path != root))
    return results


def _lines(file: Path) -> list[str]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    return [line for line in map(str.strip, text.split("\n")) if line and line[0] != "#"]


def _results_in(folder: Path, *, whole: bool) -> list[Path]:
    """Recognise baselines and runs by content, since `--results-dir` may name any folder."""
    baselines = [path for path in folder.glob("*-v*.json") if b'"workflow_name"' in start_of(path)]
    if baselines:
        return [folder] if whole else [*baselines, folder / "history.jsonl", folder / "runs"]
    return [folder / "runs"] if start_of(folder / "runs" / ".gitignore") == b"*\n" else []
