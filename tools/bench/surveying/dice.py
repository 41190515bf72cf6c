"""Choices that follow from a key alone, whatever the machine and the version of Python."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Dice:
    """Each question has its own answer, so to leave one out changes none of the others."""

    key: str

    def _bits(self, question: str) -> int:
        digest = hashlib.sha256(f"{self.key}/{question}".encode()).digest()
        return int.from_bytes(digest[:8], "big")

    def choice(self, question: str, options: Sequence[T]) -> T:
        return options[self._bits(question) % len(options)]

    def shuffled(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=self._bits)

    def log_uniform(self, question: str, low: int, high: int) -> int:
        # The power of a float differs between C libraries.
        exponent = Decimal(self._bits(question)) / 2**64
        return round(low * (Decimal(high) / low) ** exponent)
