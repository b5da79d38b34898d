"""Finds the containers, volumes and images that ended bench processes left on a Docker engine."""

from __future__ import annotations

import atexit
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import docker
import docker.errors

from orchestrator.engines import owner
from orchestrator.engines.base import Leftover
from orchestrator.engines.connection import as_engine_error
from orchestrator.engines.container import NAME
from orchestrator.engines.image import default_tags
from orchestrator.engines.owner import OWNER_LABEL, RUN_LABEL
from orchestrator.errors import EngineError

__all__ = ["claim_container", "claim_image", "find", "remove"]

_CLAIM = "inuse-"


def claim_image(api: docker.APIClient, image_id: str) -> None:
    """Tag an image as in use until this process exits. Between runs, no container protects it."""
    tag = f"{_CLAIM}{owner.current()}_{image_id[-12:]}"
    api.tag(image_id, NAME, tag)

    @atexit.register
    def release() -> None:
        with suppress(EngineError):
            remove(api.remove_image, f"{NAME}:{tag}")


def claim_container(api: docker.APIClient, container: dict[str, Any]) -> None:
    """Take over an ended process's container by renaming it, since labels cannot change."""
    name = f"{_CLAIM}{owner.current()}_{container['Id'][:12]}"
    if f"/{name}" not in container["Names"]:
        api.rename(container["Id"], name)


def find(api: docker.APIClient, *, images: bool) -> list[Leftover]:
    """Return what belongs to processes that have ended, in an order in which it can be removed."""
    ours = {"label": OWNER_LABEL}
    containers = api.containers(all=True, filters=ours)
    live_runs = {each["Labels"][RUN_LABEL] for each in containers if _is_in_use(each)}
    abandoned = [each for each in containers if _is_abandoned(each, live_runs)]
    destroy = partial(api.remove_container, v=True, force=True)
    found = [_leftover("container", each["Id"][:12], destroy, each) for each in abandoned]
    for volume in api.volumes(filters=ours)["Volumes"] or ():
        if _is_abandoned(volume, live_runs):
            found.append(_leftover("volume", volume["Name"], api.remove_volume, volume))
    idle_tags = _idle_tags(api, abandoned) if images else set()
    return found + list(_image_leftovers(api, live_runs, idle_tags))


def _image_leftovers(
    api: docker.APIClient, live_runs: set[str], idle_tags: set[str]
) -> Iterator[Leftover]:
    for image in api.images(NAME):  # The newest first, so that children go before their parents.
        for tag in _our_tags(image):
            if _CLAIM in tag:
                if not _claimed([tag]):
                    yield _leftover("tag", tag, api.remove_image)
            elif ":snapshot-" in tag:
                if _is_abandoned(image, live_runs):
                    yield _leftover("snapshot", tag, api.remove_image, image)
            elif tag in idle_tags and not _claimed(_our_tags(image)):
                yield _leftover("image", tag, api.remove_image)


def _idle_tags(api: docker.APIClient, abandoned: list[dict[str, Any]]) -> set[str]:
    """Return the tags of images that no remaining container uses, except the default image's."""
    gone = {each["Id"] for each in abandoned}
    used = {each["ImageID"] for each in api.containers(all=True) if each["Id"] not in gone}
    idle = [image for image in api.images(NAME) if image["Id"] not in used]
    return {tag for image in idle for tag in _our_tags(image)} - default_tags(api)


def _our_tags(image: dict[str, Any]) -> list[str]:
    return [tag for tag in image["RepoTags"] or () if tag.startswith(f"{NAME}:")]


def _leftover(
    kind: str, name: str, remover: Callable[[str], object], labelled: dict[str, Any] | None = None
) -> Leftover:
    run_id = labelled["Labels"].get(RUN_LABEL) if labelled else None
    return Leftover(kind, name, run_id or None, partial(remove, remover, name))


def remove(remover: Callable[[str], object], name: str) -> None:
    """Remove a Docker object, unless it is gone already."""
    with as_engine_error(f"{name} could not be removed"), suppress(docker.errors.NotFound):
        remover(name)


def _is_in_use(container: dict[str, Any]) -> bool:
    return _claimed(container["Names"]) or not _owner_ended(container)


def _is_abandoned(labelled: dict[str, Any], live_runs: set[str]) -> bool:
    return _owner_ended(labelled) and labelled["Labels"].get(RUN_LABEL) not in live_runs


def _owner_ended(labelled: dict[str, Any]) -> bool:
    return owner.state((labelled["Labels"] or {}).get(OWNER_LABEL, "")) == "dead"


def _claimed(names: list[str]) -> bool:
    """Tell whether any name or tag is the claim of a process that may still be running."""
    claims = [name.partition(_CLAIM)[2].partition("_")[0] for name in names if _CLAIM in name]
    return any(owner.state(claim) != "dead" for claim in claims)
