"""A user's Dockerfile: the files that its build may see, and the images that it starts from."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from docker.utils.build import exclude_paths

from orchestrator.bundles import digest_files, is_export, start_of
from orchestrator.errors import ConfigError

__all__ = ["Context"]

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")


class Context:
    """The Dockerfile's folder, without what `.dockerignore` names, `hidden` paths and results."""

    def __init__(self, dockerfile: Path, hidden: Collection[Path]) -> None:
        self.dockerfile = dockerfile
        self.root = root = dockerfile.parent.resolve()
        rules = [root / f"{dockerfile.name}.dockerignore", root / ".dockerignore"]
        patterns = next((_lines(file) for file in rules if file.is_file()), [])
        paths = [root / name for name in exclude_paths(str(root), patterns, dockerfile.name)]
        banned = {path.resolve() for path in hidden}
        # A repository's history and Python's caches hold copies of hidden files.
        banned |= {up / ".git" for path in banned for up in path.parents} | {
            path.with_name("__pycache__") for path in banned
        }
        for folder in (root, *(path for path in paths if path.is_dir() and not path.is_symlink())):
            banned.update(_results_in(folder, whole=folder != root))
        banned.update(filter(is_export, paths))
        kept = [path for path in paths if banned.isdisjoint([path, *path.parents])]
        self.names = sorted(str(path.relative_to(root)) for path in kept)
        if dockerfile.name not in self.names:
            raise ConfigError(f"{dockerfile} is missing, or lies among hidden files or results.")

    def digest(self) -> str:
        paths = {PurePosixPath(name): self.root / name for name in self.names}
        return digest_files({n: p for n, p in paths.items() if p.is_symlink() or p.is_file()})

    def parents(self) -> list[str]:
        """Return the images that `FROM` and `COPY --from` name."""
        text = re.sub(r"\\\n", " ", "\n".join(_lines(self.dockerfile)))
        if re.search(r"""(?ms)<<-?["']?(\w+)\b.*^\1$""", text):
            advice = "Build it with `docker build`, and name the image instead."
            raise ConfigError(f"{self.dockerfile} has a heredoc, which needs BuildKit. {advice}")
        values: dict[str, str] = {}
        found, stages = [], {"scratch"}

        def expand(word: str) -> str:
            return _VARIABLE.sub(lambda m: values.get(m[1] or m[2]) or m[3] or "", word).strip(
                "\"'"
            )

        for verb, *words in filter(None, map(str.split, text.splitlines())):
            plain = [word for word in words if not word.startswith("--")]
            named = []
            if verb.upper() == "ARG":
                for name, _, value in (word.partition("=") for word in plain):
                    values.setdefault(name, expand(value))
            elif verb.upper() == "FROM":
                named = plain[:1]
            elif verb.upper() == "COPY":
                named = [word[len("--from=") :] for word in words if word.startswith("--from=")]
            found += [n for n in map(expand, named) if n.lower() not in stages and not n.isdigit()]
            if verb.upper() == "FROM":
                stages.update(name.lower() for name in plain[2:])
        return list(dict.fromkeys(found))


def _lines(file: Path) -> list[str]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    return [line for line in map(str.strip, text.split("\n")) if line and line[0] != "#"]


def _results_in(folder: Path, *, whole: bool) -> list[Path]:
    """Know baselines and runs by their contents, since any `--results-dir` may have made them."""
    baselines = [path for path in folder.glob("*-v*.json") if b'"workflow_name"' in start_of(path)]
    if baselines:
        return [folder] if whole else [*baselines, folder / "history.jsonl", folder / "runs"]
    return [folder / "runs"] if start_of(folder / "runs" / ".gitignore") == b"*\n" else []
