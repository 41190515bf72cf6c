"""A survey's results as text."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from surveying.results import OURS, PEERS, Results, Row

MARGINS = (0.05, 0.15)
LISTED_CALLS = 10


def _table(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
        for name, *figures in lines
    )


def _time(us: float | None) -> str:
    if us is None:
        return "-"
    return f"{us:.0f}" if us >= 100 else f"{us:.3g}"


def _shares(rows: Sequence[Row], contenders: Sequence[str]) -> str:
    lines = [["", "calls", "mean share", "worst share"]]
    for name in contenders:
        if shares := [share for row in rows if (share := row.share(name))]:
            figures = (statistics.mean(shares), min(shares))
            lines.append([name, str(len(shares)), *(f"{each:.1%}" for each in figures)])
    return _table(lines)


def _standing(slowdowns: Sequence[float]) -> str:
    counts = " and ".join(
        f"over {margin:.0%} behind in {sum(each > 1 + margin for each in slowdowns)}"
        for margin in MARGINS
    )
    return (
        f"Against the faster peer, rowjit is {counts} of {len(slowdowns)} calls.\n"
        f"The geometric mean of its speed-up is {1 / statistics.geometric_mean(slowdowns):.2f}."
    )


def _calls(title: str, rows: Sequence[Row], contenders: Sequence[str]) -> str:
    lines = [[title, "MiB", "share", "copy", *contenders]]
    for row in rows[:LISTED_CALLS]:
        times = [row.outcomes[OURS].copy_us, *map(row.us, contenders)]
        size = f"{row.call.size / 2**20:.2f}"
        lines.append([str(row.call), size, f"{row.share(OURS):.0%}", *map(_time, times)])
    return _table(lines)


def progress_line(row: Row) -> str:
    times = {"copy": row.outcomes[OURS].copy_us or None} | {n: row.us(n) for n in row.outcomes}
    return f"{row.call}: " + ", ".join(f"{name} {_time(us)}" for name, us in times.items())


def report(results: Results) -> str:
    parts = [
        f"{results.machine}\n{results.draw}: {len(results.rows)} of {results.drawn} calls were run."
    ]
    if timed := [row for row in results.rows if row.share(OURS)]:
        contenders = [OURS, *(peer for peer in PEERS if any(peer in row.outcomes for row in timed))]
        parts.append(_shares(timed, contenders))
        if slowdowns := [slowdown for row in timed if (slowdown := row.slowdown())]:
            parts.append(_standing(slowdowns))
        parts.append("Times are in µs. The reduced axis is in brackets.")
        timed.sort(key=lambda row: row.share(OURS) or 0)
        parts.append(_calls("lowest shares", timed, contenders))
        if behind := [row for row in timed if (row.slowdown() or 0) > 1 + MARGINS[0]]:
            behind.sort(key=lambda row: -(row.slowdown() or 0))
            parts.append(_calls("furthest behind a peer", behind, contenders))
    if failures := results.failures():
        parts.append("\n".join(f"FAILED: {failure}" for failure in failures))
    return "\n\n".join(parts) + "\n"
