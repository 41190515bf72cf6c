"""What a run has measured, and its JSON form."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field

from comparison.cases import Case

VERSION = 1
OURS = "rowjit"
SPECIALISTS = ("Liger", "QuACK", "FlashInfer")


@dataclass(frozen=True)
class Outcome:
    us: float = 0
    correct: bool = False
    error: str = ""


@dataclass(frozen=True)
class Row:
    case: Case
    bytes: int
    copy_us: float
    outcomes: dict[str, Outcome]  # By peer, of those that have the op.

    def fastest_peer(self) -> str | None:
        """Among the others whose result is right."""
        right = [
            (outcome.us, name)
            for name, outcome in self.outcomes.items()
            if outcome.correct and not name.startswith(OURS)
        ]
        return min(right)[1] if right else None

    def speedup(self) -> float | None:
        peer, ours = self.fastest_peer(), self.outcomes.get(OURS)
        return self.outcomes[peer].us / ours.us if peer and ours and ours.correct else None


@dataclass(frozen=True)
class TraceRow:
    server: str
    cache: str  # "cold" or "warm".
    seconds: float = 0
    median_us: float = 0
    worst_ms: float = 0
    compiles: int = 0
    correct: bool = False
    error: str = ""


@dataclass(frozen=True)
class StepRow:
    model: str
    contender: str
    ms: float
    peak_mib: int
    first_seconds: float
    loss: float


@dataclass
class Results:
    gpu: str
    versions: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    trace: list[TraceRow] = field(default_factory=list)
    steps: list[StepRow] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)  # Why each of these peers was not run.

    def our_faults(self) -> list[str]:
        wrong = [
            str(row.case)
            for row in self.rows
            if any(
                name.startswith(OURS) and not each.correct for name, each in row.outcomes.items()
            )
        ]
        served = [each for each in self.trace if each.server.startswith(OURS)]
        return wrong + [f"the trace of {each.server}" for each in served if not each.correct]

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **dataclasses.asdict(self)}, indent=1) + "\n"

    @staticmethod
    def from_json(text: str) -> Results:
        try:
            document = json.loads(text)
            if document["version"] != VERSION:
                raise ValueError(f"its version is {document['version']!r}, and not {VERSION}")
            rows = [
                Row(
                    Case(**{**row["case"], "shape": tuple(row["case"]["shape"])}),
                    row["bytes"],
                    row["copy_us"],
                    {name: Outcome(**outcome) for name, outcome in row["outcomes"].items()},
                )
                for row in document["rows"]
            ]
            trace = [TraceRow(**row) for row in document["trace"]]
            steps = [StepRow(**row) for row in document.get("steps", [])]
            missing = document.get("missing", {})
            return Results(document["gpu"], document["versions"], rows, trace, steps, missing)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"it has not the form of a run's results ({error!r})") from error
