"""What follows when a part of a workflow takes no effect: a refusal with its remedy, or a note."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from orchestrator.config.models import possible_models, same_model
from orchestrator.gateway.limits import StopRequest
from orchestrator.run.cell import Cell
from orchestrator.units import counted, some_of
from sandbox.contract.parts import HookFailed, PartsChecked, PartStatus

__all__ = ["PartsWatch", "describe_problem", "is_allowed", "refusal"]

_MOST_SHOWN = 12
_MOST_HOOKS = 20
_APT = "apt-get update && apt-get install -y"
_NODE = f"{_APT} nodejs npm"
_PIP = "pip install --break-system-packages"
_INSTALL_LINES = {
    "node": f"{_APT} nodejs",
    "npm": _NODE,
    "npx": _NODE,
    "bun": f"{_NODE} && npm install -g bun",
    "uv": f"{_PIP} uv",
    "uvx": f"{_PIP} uv",
    "ruff": f"{_PIP} ruff",
    "rg": f"{_APT} ripgrep",
}
_PYTHON_PACKAGES = {"yaml": "pyyaml", "dotenv": "python-dotenv"}


def is_allowed(part_id: str, cell: Cell) -> bool:
    """Tell whether the user chose to go on without this part."""
    patterns = cell.workflow.settings.allow_broken
    return cell.allow_all_broken or any(fnmatchcase(part_id, each) for each in patterns)


def refusal(parts: Sequence[PartStatus], cell: Cell) -> str | None:
    """Return the text that refuses the broken parts that are not allowed, if there are any."""
    broken = [part for part in parts if part.problem and not is_allowed(part.id, cell)]
    if not broken:
        return None
    lines = [describe_problem(part) for part in broken[:_MOST_SHOWN]]
    if others := [part.id for part in broken[_MOST_SHOWN:]]:
        lines.append(f"- Also: {some_of(list(dict.fromkeys(others)))}")
    lines += dict.fromkeys(filter(None, (_remedy(part, cell) for part in broken)))
    return "\n".join([*lines, _how_to_go_on([part.id for part in broken])])


def describe_problem(part: PartStatus) -> str:
    place = f" ({part.file})" if part.file and not part.id.endswith(part.file) else ""
    return f"- {part.id}{place}: {textwrap.indent(part.problem or '', '    ').lstrip()}"


def _remedy(part: PartStatus, cell: Cell) -> str | None:
    """Return the way to install what a part lacks."""
    if (program := part.missing_program) and "/" not in program:
        lacking, line = program, _INSTALL_LINES.get(program, f"{_APT} {program}")
        is_certain = program in _INSTALL_LINES
    elif module := part.missing_module:
        lacking, line = module, f"{_PIP} {_PYTHON_PACKAGES.get(module, module)}"
        is_certain = module in _PYTHON_PACKAGES
    else:
        return None
    if cell.engine.kind == "local":
        return (
            f"Install `{lacking}` on this machine. Or run in containers, with this under"
            f" `sandbox.setup`: {json.dumps(line)}"
        )
    doubt = "" if is_certain else ", if its package has that name"
    return f"To install `{lacking}`, add this to `sandbox.setup`{doubt}: {json.dumps(line)}"


def _how_to_go_on(ids: Sequence[str]) -> str:
    ids = list(dict.fromkeys(ids))
    patterns = json.dumps(ids if len(ids) <= _MOST_SHOWN else ["*"], ensure_ascii=False)
    return (
        f"To measure the workflow as it is, give it `allow_broken: {patterns}`, or pass"
        " --allow-broken to `bench run`. Its runs will carry a note."
    )


class PartsWatch:
    """Keeps what one run shows about its workflow's parts."""

    def __init__(self, cell: Cell) -> None:
        self.broken = dict.fromkeys(cell.broken_parts)
        """The ids of the parts that took no effect, and that the user chose to go on without."""
        self.loaded: list[str] = []
        self.failed_hooks: Counter[str] = Counter()
        self._cell = cell
        self._first_failures: dict[str, str] = {}

    def on_checked(self, checked: PartsChecked) -> StopRequest | None:
        """Return a reason to stop the run, if a part is broken and that is not allowed."""
        if problem := refusal(checked.parts, self._cell):
            return StopRequest("setup_error", problem)
        self.loaded = sorted({part.id for part in checked.parts if not part.problem})
        self.broken |= dict.fromkeys(part.id for part in checked.parts if part.problem)
        return None

    def chose_model(self, model: str) -> bool:
        """Tell whether a part asked for this model, which is so if the Worker has another."""
        own = possible_models(self._cell.workflow.settings.model)
        return not any(same_model(model, each.partition("[")[0]) for each in own)

    def on_unknown_model(self, agent: str, model: str) -> StopRequest | None:
        """Return a reason to stop the run, now that a part asked for a model that is not served."""
        part_id = f"model:{model}"
        if is_allowed(part_id, self._cell):
            self.broken[part_id] = None
            return None
        is_subagent = agent.startswith("subagent:")
        asker = f"The subagent `{agent.partition(':')[2].rpartition(':')[0]}`"
        return StopRequest(
            "setup_error",
            f"{asker if is_subagent else 'A command or skill'} asks for the model `{model}`, which"
            " the model service does not have or does not let you use. Change its `model`.\n"
            + _how_to_go_on([part_id]),
        )

    def on_hook_failed(self, failure: HookFailed) -> None:
        if failure.name in self.failed_hooks or len(self.failed_hooks) < _MOST_HOOKS:
            self.failed_hooks[failure.name] += 1
            self._first_failures.setdefault(failure.name, " ".join(failure.detail.split()))

    def notes(self) -> Iterator[str]:
        if self.broken:
            yield f"Allowed to run although these took no effect: {some_of([*self.broken])}."
        for name, count in self.failed_hooks.items():
            detail = textwrap.shorten(self._first_failures[name], 400, placeholder=" ...")
            yield f"The hook {name} failed {counted(count, 'time')}. {detail}"
