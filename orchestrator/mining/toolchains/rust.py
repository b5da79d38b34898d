"""Rust, with Cargo."""

from __future__ import annotations

import re

from orchestrator.mining.project import Tree
from orchestrator.mining.toolchains.base import Environment

__all__ = ["Rust"]


class Rust:
    name = "Rust"
    suffixes = (".rs",)

    def environment(self, tree: Tree) -> Environment | None:
        if not tree.has("Cargo.toml"):
            return None
        workspace = " --workspace" if "workspace" in tree.data("Cargo.toml") else ""
        needs_crates = workspace or re.search(r"dependencies[\].]", tree.read("Cargo.toml"))
        # `--tests` leaves out doctests. They are part of the source, which is the Worker's.
        test = f"cargo test --offline --tests{workspace}"
        return Environment(
            command=test,
            report="libtest",
            # The second step only compiles the dependencies, so its failure is no reason to stop.
            setup=("cargo fetch", f"{test} --no-run || true") if needs_crates else (),
            # Debian keeps the `-web` packages up to date. Its plain `rustc` is years old.
            packages=("cargo-web", "rustc-web", "gcc", "libc6-dev", "pkg-config"),
        )
