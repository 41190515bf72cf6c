from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from comparison.cases import Case
from comparison.checks import as_tuple
from comparison.timing import graph_seconds

Call = Callable[[], Any]


class Peer:
    version: str
    functions: Mapping[str, Callable[..., Any]]  # By op. They take its inputs and its settings.
    takes_views = False
    compiles = True  # Whether a first call leaves something on the disk for other processes.

    def takes(self, case: Case, bytes_moved: int) -> bool:
        return case.op in self.functions and (self.takes_views or not case.view)

    def bind(self, case: Case, inputs: Sequence[torch.Tensor]) -> Call:
        return functools.partial(self.functions[case.op], *inputs, **case.settings)

    def outputs(self, call: Call) -> tuple[torch.Tensor, ...]:
        return as_tuple(call())

    def seconds(self, call: Call, bytes_moved: int) -> float:
        return graph_seconds(call, bytes_moved)
