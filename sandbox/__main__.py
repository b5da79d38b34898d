"""Start the harness: `python -m sandbox ROOT`."""

from __future__ import annotations

import sys
from pathlib import Path

from sandbox import pauses
from sandbox.contract import Layout
from sandbox.harness import serve
from sandbox.processes import take_charge

__all__: list[str] = []

take_charge()
pauses.run(serve(Layout(Path(sys.argv[1]))))
