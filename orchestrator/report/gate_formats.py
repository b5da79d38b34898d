"""Renders the gate's result for a terminal, a pull request and a CI server."""

from __future__ import annotations

from xml.etree import ElementTree

from orchestrator.analysis.gate import Gate
from orchestrator.analysis.models import TaskGap
from orchestrator.report import markdown
from orchestrator.report.tables import p_text, print_lines, print_table
from orchestrator.units import points, signed, span, task_name

__all__ = ["as_junit", "as_markdown", "print_gate"]

_HEADS = ["task", "reference", "candidate", "difference", "95% interval", "flag"]


def print_gate(gate: Gate) -> None:
    print_table(_HEADS, _task_rows(gate))
    print_lines([*_explanation(gate), "", gate.headline])


def as_markdown(gate: Gate) -> str:
    outcome = "passed" if gate.status == "pass" else "inconclusive (it could not decide)"
    if gate.failed:
        outcome = "failed"
    title = markdown.escape(f"{gate.benchmark}: gate {outcome}")
    head, *lines = map(markdown.escape, [gate.headline, *_explanation(gate)])
    return (
        "\n\n".join([f"### {title}", head, markdown.table(_HEADS, _task_rows(gate)), *lines]) + "\n"
    )


def as_junit(gate: Gate) -> str:
    """Return a case for the verdict and one for each task. Cases fail only if the gate does."""
    row = gate.comparison
    root = ElementTree.Element("testsuites")
    suite = _add_element(root, "testsuite", name=gate.benchmark)

    def case(name: str, problem: str | None, details: str) -> None:
        element = _add_element(suite, "testcase", classname=row.workflow_name, name=name)
        if problem:
            _add_element(element, "failure" if gate.failed else "skipped", message=problem)
        _add_element(element, "system-out").text = markdown.printable(details)

    problem = None if gate.status == "pass" else gate.headline
    case(f"against {row.against}", problem, "\n".join([gate.headline, *_explanation(gate)]))
    for each in row.tasks:
        change = f"{points(each.against_mean)} to {points(each.mean)} ({signed(each.difference)})"
        problem = f"Dropped from {change}." if each.task in gate.dropped else None
        case(f"task {task_name(each.task)}", problem, f"From {change}.")
    for task in gate.missing:
        case(f"task {task_name(task)}", "The candidate has no score.", "")
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
        suite.set(name, str(len(list(suite.iter(tag)))))
    suite.set("errors", "0")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_element(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    safe = {name: markdown.printable(value) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, safe)


def _task_rows(gate: Gate) -> list[list[str]]:
    def cells(each: TaskGap) -> list[str]:
        figures = [points(each.against_mean), points(each.mean), signed(each.difference)]
        flag = "drop" if each.task in gate.dropped else ""
        return [task_name(each.task), *figures, span(each.ci_95), flag]

    return [cells(each) for each in sorted(gate.comparison.tasks, key=lambda each: each.difference)]


def _explanation(gate: Gate) -> list[str]:
    row = gate.comparison
    lines = [*row.statements, f"Runs: {row.n} against {row.against_n}. p: {p_text(row)}"]
    if gate.advice:
        lines.append(gate.advice)
    if gate.missing:
        lines.append(f"Tasks without a score: {', '.join(map(task_name, gate.missing))}.")
    if gate.dropped and len(row.tasks) > 1:
        names = ", ".join(map(task_name, gate.dropped))
        lines.append(f"Tasks whose mean fell by more than the tolerance: {names}.")
    return [*lines, *gate.notes]
