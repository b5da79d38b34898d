"""A program that finds the functions in source files: a line of JSON in, a line of JSON out.

It is a process of its own because text from a Worker can keep lizard's regular expressions busy
for hours, which in a thread would stall every run's gateway.
"""

from __future__ import annotations

import json
import signal
import sys

import lizard

__all__: list[str] = []


def _functions(path: str, text: str) -> list[tuple[int, int, int]] | None:
    if lizard.get_reader_for(path) is None:
        return None
    found = lizard.analyze_file.analyze_source_code(path, text).function_list
    return [(each.start_line, each.end_line, each.cyclomatic_complexity) for each in found]


if __name__ == "__main__":
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for line in sys.stdin:
        # The timer counts processor time, so a busy machine does not set it off.
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
        functions = {path: _functions(path, text) for path, text in json.loads(line).items()}
        sys.stdout.write(json.dumps(functions) + "\n")
        sys.stdout.flush()
