"""What `bench mine` shows: its progress, its funnel and the next step."""

from __future__ import annotations

import math
import shlex
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from orchestrator.app.mine import Mined
from orchestrator.cli.output import print_line, say
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.models import resolve
from orchestrator.mining.candidates import Candidate
from orchestrator.mining.prompts import INTERFACE
from orchestrator.mining.reasons import Reason, Rejection
from orchestrator.mining.search import MAX_FAILURES_IN_A_ROW, Findings
from orchestrator.report.console import console
from orchestrator.units import counted, dollars, some_of

__all__ = ["explain_no_tasks", "print_summary", "progress_bar", "summary_as_json"]

RUNS = 2
MIN_PROMPT_WORDS = 5
_TYPICAL_TOKENS = {"cache_write": 60_000, "cache_read": 1_000_000, "output": 15_000}
"""A guess at one run on a small task. It has not been measured with a real model."""
_REMEDIES = {
    Reason.INSTALL_FAILS: "Give your own install steps with --setup, or an image with --image.",
    Reason.TESTS_DO_NOT_RUN: "Correct that with --test-command, --report, --setup or --image.",
    Reason.NO_CHECKOUT: "Mend that in the repository, or leave those commits out with --since.",
    Reason.NO_TOOLCHAIN: "Say how to run the tests with --test-command and --report.",
    Reason.NOTHING_TO_FIX: "Check that the command runs the new tests, or give --test-command.",
}
_ENVIRONMENT_FAULTS = [Reason.INSTALL_FAILS, Reason.TESTS_DO_NOT_RUN, Reason.NO_CHECKOUT]


@contextmanager
def progress_bar(count: int) -> Iterator[Callable[[Candidate, Rejection | None, Findings], None]]:
    """Give a function that prints each verdict. On a terminal, a bar stays below those lines."""
    stderr = console(stderr=True)
    columns = (TextColumn("Tasks"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    progress = Progress(
        *columns,
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_interactive,
    )
    bar = progress.add_task("", total=count)
    unexplained = set(_ENVIRONMENT_FAULTS)

    def on_verdict(candidate: Candidate, rejection: Rejection | None, findings: Findings) -> None:
        progress.update(bar, completed=findings.kept)
        verdict = f"rejected, {rejection.reason}" if rejection else "kept"
        say(f"[{findings.kept}/{count}] {candidate.id[:7]} {candidate.subject[:60]}: {verdict}")
        # Older commits often fail alike, and slowly, so the user may want to stop and mend it now.
        if rejection and rejection.reason in unexplained:
            unexplained.remove(rejection.reason)
            say(textwrap.indent(f"{rejection.detail.strip()}\n{_REMEDIES[rejection.reason]}", "  "))

    with progress:
        yield on_verdict


def print_summary(mined: Mined, file: Path, *, to_stderr: bool) -> None:
    lines = _funnel(mined.findings)
    if mined.benchmark:
        _warn_of_losses(mined.findings)
        lines += ["", *_outcome(mined, mined.benchmark, file), *_next_step(mined.benchmark, file)]
    show: Callable[[str], None] = say if to_stderr else print_line
    for line in lines:
        show(line)


def summary_as_json(mined: Mined, file: Path) -> dict[str, object]:
    tasks = mined.benchmark.tasks if mined.benchmark else []
    return {
        "file": str(file) if mined.benchmark else None,
        "tasks": [{"id": task.id, "commit": task.commit} for task in tasks if task.commit],
        "rejected": [vars(each) for each in mined.findings.rejected],
    }


def explain_no_tasks(findings: Findings, since: str | None) -> str:
    """Return the main cause why no commit became a task, and what may help."""
    cause = _main_obstacle(findings, list(_REMEDIES))
    if cause is None:
        cause = "No commit changes both source and tests, at a size that one run can do."
        cause += " Try an earlier --since." if since else " Try another branch or repository."
    return f"No task was found, so no file was written. {cause}"


def _funnel(findings: Findings) -> list[str]:
    rejected = Counter(each.reason for each in findings.rejected)
    before = f", of which {findings.already_in_file} before" if findings.already_in_file else ""
    return [
        f"{findings.kept + rejected.total():6} commits looked at",
        *(f"{-rejected[reason]:6} {reason}" for reason in Reason if rejected[reason]),
        f"{findings.kept:6} kept{before}",
    ]


def _warn_of_losses(findings: Findings) -> None:
    """Show why the environment failed, if that cost more commits than were kept."""
    lost = sum(each.reason in _ENVIRONMENT_FAULTS for each in findings.rejected)
    if findings.gave_up or lost > findings.kept:
        say(_main_obstacle(findings, _ENVIRONMENT_FAULTS) or "", "warning")


def _main_obstacle(findings: Findings, reasons: list[Reason]) -> str | None:
    rejections = [each for each in findings.rejected if each.reason in reasons]
    if not rejections:
        return None
    rejections = [each for each in rejections if each.detail] or rejections
    ((reason, number),) = Counter(each.reason for each in rejections).most_common(1)
    newest = next(each for each in rejections if each.reason is reason)
    lines = [f"{counted(number, 'commit')}, such as {newest.commit[:7]}: {reason}.", newest.detail]
    if findings.gave_up:
        lines.append(f"The search stopped after {MAX_FAILURES_IN_A_ROW} failures in a row.")
    return "\n".join(filter(None, [*map(str.strip, lines), _REMEDIES[reason]]))


def _outcome(mined: Mined, benchmark: Benchmark, file: Path) -> list[str]:
    new, total = len(mined.findings.new), len(benchmark.tasks)
    if new == total:
        lines = [f"Wrote {file}, with {counted(total, 'task')}."]
    else:
        lines = [f"Added {counted(new, 'task')} to {file}, which now has {total}."]
    if mined.spent_usd:
        lines.append(f"The prompts cost {dollars(mined.spent_usd)}.")
    if terse := [task.id for task in benchmark.tasks if _is_terse(task.prompt)]:
        lines.append(f"These prompts may be too short to work from: {some_of(terse)}.")
    return lines


def _is_terse(prompt: str) -> bool:
    """Tell whether a request has only a few words. A list of names does not say what to do."""
    return len(prompt.partition(INTERFACE)[0].split()) < MIN_PROMPT_WORDS


def _next_step(benchmark: Benchmark, file: Path) -> list[str]:
    costs = [RUNS * _guess_usd(benchmark, each.settings.model) for _, each in benchmark.pairs()]
    name, total = shlex.quote(str(file)), sum(costs)
    return [
        f"Read the prompts, then make {RUNS * len(costs)} runs. As a rough guess, they cost"
        f" {dollars(total)}:",
        f"  bench run {name} --runs {RUNS} --jobs 2 --max-cost {math.ceil(2 * total)}",
        f"  bench report {name}",
    ]


def _guess_usd(benchmark: Benchmark, model: str) -> float:
    price = benchmark.prices.of(model) or benchmark.prices.of(resolve("sonnet"))
    assert price
    per_million = {
        "cache_write": price.input * 1.25,
        "cache_read": price.cache_read,
        "output": price.output,
    }
    return sum(tokens * per_million[kind] for kind, tokens in _TYPICAL_TOKENS.items()) / 1e6
