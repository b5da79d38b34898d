"""What bench reads from a user's image: its identity, its ENTRYPOINT and its VOLUMEs."""

from __future__ import annotations

import re
import shlex
from typing import Any

from sandbox.contract.checks import Entrypoint

__all__ = ["content_of", "engine_ids", "entrypoint_of", "steps_without_volumes"]

_SETTINGS = ("Env", "Entrypoint", "Cmd", "WorkingDir", "User", "Shell", "OnBuild")


def content_of(image: dict[str, Any]) -> list[object]:
    """Return what an image holds, in a form that is the same on every engine, unlike its id."""
    config = image["Config"] or {}
    # Newer engines leave out the empty settings that older ones list.
    settings = [config.get(key) or None for key in _SETTINGS]
    health_check = (config.get("Healthcheck") or {}).get("Test")
    volumes = sorted(config.get("Volumes") or ())
    return [image["RootFS"].get("Layers"), settings, health_check, volumes]


def engine_ids(image: dict[str, Any]) -> tuple[str, str]:
    """Return an image's id on this engine, and the id that the containerd store gives it."""
    pulled = (each.partition("@")[2] for each in image.get("RepoDigests") or ())
    return image["Id"], next(pulled, image["Id"])


def entrypoint_of(config: dict[str, Any]) -> Entrypoint | None:
    if not any(config.get("Entrypoint") or ()):
        return None
    kind, *words = (config.get("Healthcheck") or {}).get("Test") or ["NONE"]
    health_check = {"CMD": shlex.join(words), "CMD-SHELL": " ".join(words)}.get(kind)
    return Entrypoint(config["Entrypoint"], config.get("WorkingDir") or "/", health_check)


def steps_without_volumes(image: dict[str, Any]) -> str:
    """Return the first lines of a Dockerfile that builds on an image, less the image's VOLUMEs.

    Docker drops what a build step writes under a VOLUME, and leaves it out of a snapshot. No
    instruction takes a VOLUME back, so such an image's files are copied into an empty one.
    """
    config = image["Config"] or {}
    if not config.get("Volumes"):
        return f"FROM {image['Id']}"
    variables = (each.partition("=") for each in config.get("Env") or ())
    return "\n".join(
        [
            "FROM scratch",
            f"COPY --from={image['Id']} / /",
            *(f"ENV {name}={_quoted(value)}" for name, _, value in variables),
            f"WORKDIR {_quoted(config.get('WorkingDir') or '/')}",
        ]
    )


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["$\\]', r"\\\g<0>", text) + '"'
