"""Renders the result of `bench gate`, which with `--base` may hold several gates or none."""

from __future__ import annotations

from xml.etree import ElementTree

from orchestrator.analysis.base_gate import Gates
from orchestrator.report import gate_formats, markdown
from orchestrator.report.tables import print_lines

__all__ = ["as_junit", "as_markdown", "print_gates"]


def print_gates(gates: Gates) -> None:
    for number, gate in enumerate(gates.each):
        print_lines([""] if number else [])
        gate_formats.print_gate(gate)
    if not gates.each:
        print_lines([gates.unchanged])


def as_markdown(gates: Gates) -> str:
    title = markdown.escape(f"{gates.benchmark}: gate passed")
    unchanged = f"### {title}\n\n{markdown.escape(gates.unchanged)}\n"
    return "\n".join(map(gate_formats.as_markdown, gates.each)) or unchanged


def as_junit(gates: Gates) -> str:
    """Return a test suite for each gate."""
    root = ElementTree.Element("testsuites")
    for gate in gates.each:
        root.extend(ElementTree.fromstring(gate_formats.as_junit(gate)))
    if not gates.each:
        suite = ElementTree.SubElement(root, "testsuite", name=gates.benchmark, tests="1")
        name = markdown.printable(f"against {gates.base}")
        ElementTree.SubElement(suite, "testcase", classname=gates.benchmark, name=name)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
