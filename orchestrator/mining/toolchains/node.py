"""JavaScript and TypeScript, with Vitest, Jest or Node's own test runner."""

from __future__ import annotations

import re
from typing import Any

from orchestrator.mining.project import Tree
from orchestrator.mining.toolchains.base import Environment, version_above

__all__ = ["Node"]

_DEBIANS_VERSION = (20,)
# Node 18, which the default image's own release has, lacks much of the test runner.
_NODE, _NPM = "nodejs/trixie", "npm/trixie"
_INSTALL_BY_LOCK_FILE = {
    "pnpm-lock.yaml": "npx --yes pnpm@9 install --frozen-lockfile",
    "yarn.lock": "npx --yes yarn@1 install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}
_VITEST = "npx vitest run --reporter=default --reporter=junit --outputFile.junit=report.xml"
_JEST = (
    "JEST_JUNIT_CLASSNAME={filepath} JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true npx jest --ci"
    " --coverage=false --reporters=default --reporters=/opt/jest/node_modules/jest-junit"
)
_NODE_TEST = re.compile(r"\bnode((?: [^\s&|;]+)*? --test)(?= |$)([^&|;]*)")
_OWN_REPORTING = re.compile(r" --(test-reporter\S*?[= ]\S+|experimental-test-coverage|watch)")


class Node:
    name = "JavaScript or TypeScript"
    suffixes = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")

    def environment(self, tree: Tree) -> Environment | None:
        if not tree.has("package.json"):
            return None
        package = tree.data("package.json")
        tools = package.get("devDependencies") or {}
        by_lock_file = (step for file, step in _INSTALL_BY_LOCK_FILE.items() if tree.has(file))
        setup = [next(by_lock_file, "npm install --no-package-lock")]
        if "vitest" in tools:
            command, report = _VITEST, "report.xml"
        elif "jest" in tools:
            command, report = _JEST, "junit.xml"
            setup.append("npm install --prefix /opt/jest jest-junit")
        else:
            command, report = self._node_command(tree, package), "tap"
            if command and not self._needs_packages(tree, package, command):
                setup = []
        newer = version_above(str((package.get("engines") or {}).get("node")), _DEBIANS_VERSION)
        return Environment(
            command=command,
            report=report if command else "",
            setup=tuple(setup),
            packages=(_NODE, _NPM) if setup else (_NODE,),
            image=newer and f"node:{newer}",
        )

    def _node_command(self, tree: Tree, package: dict[str, Any]) -> str:
        """Return the command for Node's runner, with the options of the project's own script."""
        scripts = package.get("scripts") or {}
        for name in sorted(scripts, key=lambda name: (name != "test", "unit" not in name)):
            if found := _NODE_TEST.search(str(scripts[name])):
                before, after = (_OWN_REPORTING.sub("", part) for part in found.groups())
                return f"node{before} --test-reporter=tap{after}".strip()
        uses_it = tree.contains("[\"']node:test[\"']", *self._globs)
        return "node --test --test-reporter=tap" if uses_it else ""

    def _needs_packages(self, tree: Tree, package: dict[str, Any], command: str) -> bool:
        """Tell whether the tests need any package. Many projects install only linters."""
        if package.get("dependencies") or package.get("workspaces"):
            return True
        tools = list(package.get("devDependencies") or {})
        names = "|".join(name.replace(".", r"\.") for name in tools)
        imported = rf"(require\(|import\(|import |from )[\"']({names})[\"'/]"
        # Node's runner takes only JavaScript by itself, so tests of types do not matter.
        tests = [f"*{word}*.{end}" for word in ("test", "spec") for end in ("js", "mjs", "cjs")]
        is_in_command = any(name in command for name in tools)
        return is_in_command or bool(tools and tree.contains(imported, *tests))

    @property
    def _globs(self) -> list[str]:
        return [f"*{suffix}" for suffix in self.suffixes]
