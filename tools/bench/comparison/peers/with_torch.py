from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._inductor import config

from comparison.cases import LATENCY, SWEEP, Case
from comparison.formulas import FORMULAS
from comparison.inputs import make_inputs
from comparison.peers.peer import Call, Peer

# Code for dynamic shapes is shaped by the first that it meets, so that is an ordinary one.
FIRST_DYNAMIC_SHAPE = (4096, 1024)


def _rms_norm_backward(dy: Tensor, x: Tensor, weight: Tensor, rstd: Tensor) -> Any:
    if not (x.is_cuda and hasattr(torch.ops.aten, "_fused_rms_norm_backward")):
        return FORMULAS["rms_norm_backward"](dy, x, weight, rstd)
    return torch.ops.aten._fused_rms_norm_backward(
        dy, x, weight.shape, rstd[:, None], weight, [True] * 2
    )


class Eager(Peer):
    version = torch.__version__
    functions = FORMULAS | {"rms_norm_backward": _rms_norm_backward}
    takes_views, compiles = True, False


class Compiled(Peer):
    version = torch.__version__
    functions = FORMULAS

    def __init__(self, dynamic: bool) -> None:
        self._dynamic = dynamic
        # A symbolic float is a tensor on the host, which a graph cannot capture.
        torch._dynamo.config.specialize_float = True
        # What was tuned while other processes compiled must not be kept.
        config.autotune_local_cache = False

    def takes(self, case: Case, bytes_moved: int) -> bool:
        """Code for the exact shape is the faster, so the dynamic one takes only a part."""
        return not self._dynamic or case.group in (SWEEP, LATENCY)

    def bind(self, case: Case, inputs: Sequence[Tensor]) -> Call:
        torch.compiler.reset()
        function = torch.compile(self.functions[case.op], dynamic=self._dynamic, fullgraph=True)
        if self._dynamic and len(case.shape) == len(FIRST_DYNAMIC_SHAPE):
            first = dataclasses.replace(case, shape=FIRST_DYNAMIC_SHAPE)
            function(*make_inputs(first, inputs[0].device.type), **case.settings)
        return functools.partial(function, *inputs, **case.settings)
