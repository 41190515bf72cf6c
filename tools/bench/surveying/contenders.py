"""A call as rowjit, torch and torch.compile make it."""

from __future__ import annotations

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from comparison.checks import as_tuple
from surveying.op import Formula, Op
from surveying.results import EAGER, OURS

Bound = Callable[[], tuple[Tensor, ...]]


def _row_major(formula: Formula, axis: int) -> Formula:
    """Those of rowjit are, and a peer that kept its input's layout would do other work."""

    def results(*inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(each.contiguous() for each in as_tuple(formula(*inputs, axis)))

    return results


def _compiled(function: Formula) -> Formula:
    from torch._inductor import config  # It takes seconds to import.

    config.compile_threads = 1
    # What it tunes while other processes share the GPU must not be kept for the timing.
    config.autotune_local_cache = False
    torch.compiler.reset()
    compiled: Formula = torch.compile(function, dynamic=False, fullgraph=True)
    return compiled


def bind(contender: str, op: Op, inputs: list[Tensor], axis: int) -> Bound:
    if contender == OURS:
        return functools.partial(op.run, inputs, axis)
    if contender == EAGER:
        return functools.partial(_row_major(op.eager or op.formula, axis), *inputs)
    return functools.partial(_compiled(_row_major(op.formula, axis)), *inputs)
