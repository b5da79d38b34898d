"""Durations as text, such as `1h 30m`."""

import re

UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
PARTS = "".join(f"(?:([0-9]+){unit} *)?" for unit in UNITS)
DURATION = re.compile(f" *(-?)(?=[0-9]){PARTS}", re.IGNORECASE | re.ASCII)


def parse_duration(text: str) -> int:
    match = DURATION.fullmatch(text)
    if not match:
        raise ValueError(f"not a duration: {text!r}")
    sign, *counts = match.groups("0")
    total = sum(int(count) * size for count, size in zip(counts, UNITS.values(), strict=True))
    return -total if sign else total


def format_duration(seconds: int, max_parts: int | None = None) -> str:
    rest = abs(seconds)
    parts = []
    for unit, size in UNITS.items():
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count}{unit}")
    sign = "-" if seconds < 0 else ""
    return sign + " ".join(parts[:max_parts] or ["0s"])
