"""The work on the GPU: to compile a call, and to check and time it."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

import rowjit
from comparison.timing import LARGE_BYTES, copy_seconds, graph_seconds
from surveying.call import Call
from surveying.catalog import OPS
from surveying.check import count_wrong
from surveying.contenders import Bound, bind
from surveying.inputs import make_inputs
from surveying.results import OURS, Outcome
from surveying.workers import Failure

DEVICE = "cuda"

# A graph of few calls times a slower call just as well, and one of many could take minutes.
SLOW_SECONDS = 100e-6


class Trial(NamedTuple):
    call: Call
    contender: str


def describe_machine() -> str:
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no GPU")
    return f"{torch.cuda.get_device_name()}; rowjit {rowjit.__version__}, torch {torch.__version__}"


def _prepare(trial: Trial) -> tuple[list[Tensor], Bound]:
    op = OPS[trial.call.op]
    inputs = make_inputs(trial.call, list(op.inputs.values()), DEVICE)
    return inputs, bind(trial.contender, op, inputs, trial.call.layout.axis)


def fill_caches(trial: Trial) -> None:
    """It makes the very call, as the kernels of a view depend on its strides and its address."""
    _prepare(trial)[1]()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def _seconds(bound: Bound, bytes_moved: int) -> float:
    seconds = graph_seconds(bound, LARGE_BYTES + 1)
    is_settled = bytes_moved > LARGE_BYTES or seconds > SLOW_SECONDS
    return seconds if is_settled else graph_seconds(bound, bytes_moved)


def measure(trial: Trial) -> Outcome:
    inputs, bound = _prepare(trial)
    try:
        outputs = bound()
    except Exception as error:
        torch.cuda.synchronize()  # It raises if the process is of no more use.
        return Outcome(error=Failure.of(error).reason)
    bytes_moved = sum(tensor.nbytes for tensor in (*inputs, *outputs))
    if trial.contender != OURS:
        return Outcome(_seconds(bound, bytes_moved) * 1e6)
    if wrong := count_wrong(OPS[trial.call.op], inputs, outputs, trial.call.layout.axis):
        return Outcome(error=f"{wrong} of {sum(each.numel() for each in outputs)} values are wrong")
    return Outcome(_seconds(bound, bytes_moved) * 1e6, copy_seconds(bytes_moved) * 1e6)
