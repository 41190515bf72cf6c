"""A run's results as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from comparison.results import OURS, Outcome, Results, Row, StepRow

# A call is lost if rowjit takes this much longer than a peer.
MARGIN = 0.03


def _text(value: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(value.split()))


def _table(heading: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [heading, ["---"] * len(heading), *lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def cell(outcome: Outcome | None) -> str:
    if outcome is None:
        return ""
    if outcome.error:
        return "fails"
    return _number(outcome.us) if outcome.correct else f"({_number(outcome.us)})"


def _times(rows: Sequence[Row], peers: Iterable[str]) -> str:
    names = [name for name in peers if any(name in row.outcomes for row in rows)]
    return _table(
        ["call", "copy", *map(_text, names), "speed-up"],
        (
            [
                _text(str(row.case)),
                _number(row.copy_us),
                *(cell(row.outcomes.get(name)) for name in names),
                f"{speedup:.2f}" if (speedup := row.speedup()) else "",
            ]
            for row in rows
        ),
    )


def _losses(rows: Sequence[Row]) -> str:
    compared = sorted((row for row in rows if row.speedup()), key=lambda row: row.speedup() or 0)
    lines = [
        [_text(str(row.case)), cell(row.outcomes[OURS]), _text(peer), cell(row.outcomes[peer])]
        for row in compared
        if (peer := row.fastest_peer())
        and row.outcomes[OURS].us > (1 + MARGIN) * row.outcomes[peer].us
    ]
    count = (
        f"In {len(lines)} of {len(compared)} calls it takes over {MARGIN:.0%} longer than a peer."
    )
    table = _table(["call", OURS, "fastest peer", "its time"], lines)
    return f"{count}\n\n{table}" if lines else count


def _trace(results: Results) -> str:
    lines = []
    for row in results.trace:
        figures = [*map(_number, (row.seconds, row.median_us, row.worst_ms)), str(row.compiles)]
        if not row.correct:
            figures = ["fails" if row.error else f"({figure})" for figure in figures]
        lines.append([_text(row.server), _text(row.cache), *figures])
    return _table(["server", "cache", "all, s", "median, µs", "worst, ms", "compiles"], lines)


def steps_table(steps: Iterable[StepRow]) -> str:
    return _table(
        ["model", "contender", "step, ms", "peak, MiB", "first step, s", "loss"],
        (
            [
                _text(row.model),
                _text(row.contender),
                f"{row.ms:.2f}",
                str(row.peak_mib),
                f"{row.first_seconds:.1f}",
                f"{row.loss:.4f}",
            ]
            for row in steps
        ),
    )


def _not_run(results: Results) -> list[str]:
    lines = [f"- {_text(name)}: {_text(reason)}" for name, reason in results.missing.items()]
    failures: dict[tuple[str, str], list[Row]] = {}
    for row in results.rows:
        for name, outcome in row.outcomes.items():
            if outcome.error:
                failures.setdefault((name, outcome.error.partition(":")[0]), []).append(row)
    return lines + [
        f"- {_text(name)} raises {_text(kind)} in {_text('; '.join(str(row.case) for row in rows))}"
        for (name, kind), rows in failures.items()
    ]


def markdown(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    parts = [
        "# rowjit beside its peers",
        f"Written by `tools/bench/compare.py`. {_text(results.gpu)}; {_text(versions)}.",
        "Times are in µs a call. One in parentheses is that of a result that failed its check.\n"
        "The speed-up is over the fastest peer whose result is right.\n"
        "An empty cell means that the peer was not given the call.",
    ]
    if faults := results.our_faults():
        parts += ["## Where rowjit is wrong", "\n".join(f"- {_text(each)}" for each in faults)]
    if results.rows:
        parts += ["## Where rowjit loses", _losses(results.rows)]
    for group in dict.fromkeys(row.case.group for row in results.rows):
        rows = [row for row in results.rows if row.case.group == group]
        parts += [f"## {_text(group)}", _times(rows, results.versions)]
    if results.trace:
        parts += ["## A serving trace", _trace(results)]
    if results.steps:
        parts += ["## A training step", steps_table(results.steps)]
    if lines := _not_run(results):
        parts += ["## What did not run", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"
