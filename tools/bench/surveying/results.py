"""What a survey has measured, and its JSON form."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

from surveying.call import Call, Layout

VERSION = 1
OURS, EAGER, COMPILED = "rowjit", "torch", "compile"
PEERS = (EAGER, COMPILED)


@dataclass(frozen=True)
class Outcome:
    """With an error, which a wrong result is too, it has no times."""

    us: float = 0
    copy_us: float = 0  # Only that of rowjit has it.
    error: str = ""


@dataclass(frozen=True)
class Row:
    call: Call
    outcomes: dict[str, Outcome]  # By contender.

    def us(self, contender: str) -> float | None:
        outcome = self.outcomes.get(contender)
        return outcome.us if outcome and not outcome.error else None

    def share(self, contender: str) -> float | None:
        us = self.us(contender)
        return self.outcomes[OURS].copy_us / us if us and self.us(OURS) else None

    def slowdown(self) -> float | None:
        """The time of rowjit over that of the faster peer."""
        ours, theirs = self.us(OURS), [us for peer in PEERS if (us := self.us(peer))]
        return ours / min(theirs) if ours and theirs else None


@dataclass
class Results:
    machine: str
    draw: str  # The options that give these calls again.
    drawn: int
    rows: list[Row] = field(default_factory=list)

    def failures(self) -> list[str]:
        return [
            f"{contender} in {row.call}: {outcome.error}"
            for row in self.rows
            for contender, outcome in row.outcomes.items()
            if outcome.error
        ]

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **dataclasses.asdict(self)}, indent=1) + "\n"

    @staticmethod
    def from_json(text: str) -> Results:
        try:
            document = json.loads(text)
            if document["version"] != VERSION:
                raise ValueError(f"its version is {document['version']!r}, and not {VERSION}")
            rows = [_row_from(row) for row in document["rows"]]
            return Results(document["machine"], document["draw"], document["drawn"], rows)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"it has not the form of a survey's results ({error!r})") from error


def _row_from(row: dict[str, Any]) -> Row:
    layout: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in row["call"]["layout"].items()
    }
    outcomes = {name: Outcome(**outcome) for name, outcome in row["outcomes"].items()}
    return Row(Call(**{**row["call"], "layout": Layout(**layout)}), outcomes)
