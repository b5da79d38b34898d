"""The `sandbox` section: what a task's containers hold, and may do."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from orchestrator.config.document import Section
from orchestrator.config.fields import Text, Texts, as_list
from orchestrator.config.hosts import Host
from orchestrator.config.providers import PIN_VARIABLES

__all__ = ["SandboxSettings"]

_RESERVED_VARIABLES = re.compile(
    rf"(?!{PIN_VARIABLES}$)ANTHROPIC_\w+|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+)|HOME"
)


def _check_variable(name: str) -> str:
    if name == "ANTHROPIC_CUSTOM_HEADERS":
        raise ValueError(f"set {name} in your shell; bench adds the headers outside the container.")
    if _RESERVED_VARIABLES.fullmatch(name):
        raise ValueError(f"bench sets {name} itself; the credential never enters a container.")
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError(f"`{name}` is not a variable name.")
    return name


def _check_memory(size: str) -> str:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([mg])(?:i?b?)", size.lower())
    if not match or not float(match[1]):
        raise ValueError(f"`{size}` is not a size. Write it like `512m` or `4g`.")
    return match[1] + match[2]


def _check_package(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][\w.+:~=/-]*", name):
        raise ValueError(f"`{name}` is not a Debian package's name. List them like [gcc, make].")
    return name


def _read_network(network: Any) -> Any:
    if isinstance(network, list):
        return [str(Host.parse(str(host))) for host in network] or "none"
    if network not in ("none", "full"):
        raise ValueError(f"`{network}` is not `none`, `full` or a list of hosts, such as [a.org].")
    return network


_Packages = Annotated[
    list[Annotated[str, AfterValidator(_check_package)]], BeforeValidator(as_list)
]


class SandboxSettings(Section):
    image: Text | None = None
    dockerfile: Text | None = None
    """Absolute once loaded. Its folder is the build's context."""
    packages: _Packages = Field(default_factory=list)
    setup: Texts = Field(default_factory=list)
    network: Annotated[Literal["none", "full"] | list[str], BeforeValidator(_read_network)] = "none"
    cpus: float = Field(default=2, ge=0.01)
    memory: Annotated[str, AfterValidator(_check_memory)] = "4g"
    env: dict[Annotated[str, AfterValidator(_check_variable)], str] = Field(default_factory=dict)
    user: Literal["worker", "root"] = "worker"
    workdir: Text | None = None
    """A folder of the image to work in, in place of the workspace. `.` is the image's own."""

    @model_validator(mode="after")
    def _one_base(self) -> Self:
        if self.image and self.dockerfile:
            raise ValueError("give an `image` or a `dockerfile`, not both.")
        return self

    def overlaid(self, own: SandboxSettings) -> SandboxSettings:
        """Return these settings with the keys that a task sets for itself."""
        given = {name: getattr(own, name) for name in own.model_fields_set}
        no_base = {"image": None, "dockerfile": None} if own.image or own.dockerfile else {}
        return self.model_copy(update=no_base | given)
