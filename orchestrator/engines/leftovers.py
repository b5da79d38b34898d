"""What ended processes left on a Docker engine."""

from __future__ import annotations

import atexit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import docker
import docker.errors

from orchestrator.engines import owner
from orchestrator.engines.base import Leftover
from orchestrator.engines.connection import reported
from orchestrator.engines.container import NAME
from orchestrator.engines.image import default_tags
from orchestrator.engines.owner import OWNER_LABEL, RUN_LABEL
from orchestrator.errors import EngineError

__all__ = ["claim_container", "claim_image", "find", "remove"]

_CLAIM = "inuse-"


def claim_image(api: docker.APIClient, image_id: str) -> None:
    """Tag an image as this process's until it exits: between two runs, no container holds it."""
    tag = f"{_CLAIM}{owner.me()}_{image_id[-12:]}"
    api.tag(image_id, NAME, tag)

    @atexit.register
    def release() -> None:
        with suppress(EngineError):
            remove(api.remove_image, f"{NAME}:{tag}")


def claim_container(api: docker.APIClient, container: dict[str, Any]) -> None:
    """Take over an ended process's container, by its name, since labels cannot change."""
    name = f"{_CLAIM}{owner.me()}_{container['Id'][:12]}"
    if f"/{name}" not in container["Names"]:
        api.rename(container["Id"], name)


def find(api: docker.APIClient, *, images: bool) -> list[Leftover]:
    """Return the things whose owner is known to have ended, in an order that can remove them."""
    ours = {"label": OWNER_LABEL}
    containers = api.containers(all=True, filters=ours)
    busy = {
        each["Labels"][RUN_LABEL]
        for each in containers
        if _claimed(each["Names"]) or not _ended(each)
    }

    def is_left(thing: dict[str, Any]) -> bool:
        return _ended(thing) and thing["Labels"].get(RUN_LABEL) not in busy

    def left(kind: str, name: str, how: Callable[[str], object], thing: Any = None) -> Leftover:
        run_id = thing and thing["Labels"].get(RUN_LABEL)
        return Leftover(kind, name, run_id or None, partial(remove, how, name))

    destroy = partial(api.remove_container, v=True, force=True)
    found = [left("container", c["Id"][:12], destroy, c) for c in containers if is_left(c)]
    volumes = api.volumes(filters=ours)["Volumes"] or []
    found += [left("volume", v["Name"], api.remove_volume, v) for v in volumes if is_left(v)]
    ended = [each["Id"] for each in containers if is_left(each)]
    used = {each["ImageID"] for each in api.containers(all=True) if each["Id"] not in ended}
    current = default_tags(api) if images else set()
    for image in api.images(NAME):  # The newest first, so that children go before their parents.
        tags = [tag for tag in image["RepoTags"] or () if tag.startswith(f"{NAME}:")]
        for tag in tags:
            if _CLAIM in tag:
                kind = "" if _claimed([tag]) else "tag"
            elif ":snapshot-" in tag:
                kind = "snapshot" if is_left(image) else ""
            else:
                idle = image["Id"] not in used and not _claimed(tags)
                kind = "image" if images and idle and tag not in current else ""
            if kind:
                found.append(
                    left(kind, tag, api.remove_image, image if kind == "snapshot" else None)
                )
    return found


def remove(how: Callable[[str], object], name: str) -> None:
    """Remove a thing, unless it is gone already."""
    with reported(f"{name} could not be removed"), suppress(docker.errors.NotFound):
        how(name)


def _ended(thing: dict[str, Any]) -> bool:
    return owner.state((thing["Labels"] or {}).get(OWNER_LABEL, "")) == "dead"


def _claimed(names: list[str]) -> bool:
    claims = [name.partition(_CLAIM)[2].partition("_")[0] for name in names if _CLAIM in name]
    return any(owner.state(claim) != "dead" for claim in claims)
