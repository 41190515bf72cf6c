"""A library of kernels for models, each of which wants its operands in a form of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from comparison.cases import Case
from comparison.checks import as_tuple
from comparison.peers.peer import Call, Peer


@dataclass(frozen=True)
class Timed:
    """Only `run` is timed. `finish` turns its result into the outputs that are checked."""

    run: Call
    finish: Callable[[Any], Any] = as_tuple

    def __call__(self) -> Any:
        return self.run()


class Specialist(Peer):
    """Its functions take a case's inputs and give a Timed, so that converting those costs nothing.

    A kernel that works in place gets copies, and is checked on its first call.
    """

    def bind(self, case: Case, inputs: Sequence[Tensor]) -> Call:
        timed: Timed = self.functions[case.op](*inputs, **case.settings)
        return timed

    def outputs(self, call: Any) -> tuple[Tensor, ...]:
        return as_tuple(call.finish(call()))
