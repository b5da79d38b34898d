"""Python sets LC_CTYPE where it finds no locale. The task must not inherit that."""

import os
from pathlib import Path

_given = dict(
    each.partition(b"=")[::2] for each in Path("/proc/self/environ").read_bytes().split(b"\0")
)
os.environb.pop(b"LC_CTYPE", None)
if b"LC_CTYPE" in _given:
    os.environb[b"LC_CTYPE"] = _given[b"LC_CTYPE"]
