from __future__ import annotations

import functools
import math
from typing import Any

import torch
import triton
from torch import Tensor

from comparison.cases import Case
from comparison.inputs import EPS
from comparison.peers import triton_kernels as kernels
from comparison.peers.peer import Peer

# What the registers of a block hold.
MOST_HELD = 32768
LOOP_BLOCK = 8192
FEWEST_PER_PROGRAM = 2048


def _power_of_two_from(least: int) -> int:
    """Triton's own costs the host several microseconds."""
    return 1 << (least - 1).bit_length()


def _launch(kernel: Any, x: Tensor, *arguments: Any, loops: bool | None, **named: Any) -> None:
    """`loops` is None for a kernel that cannot."""
    rows, width = x.shape
    block = LOOP_BLOCK if loops else _power_of_two_from(width)
    # Short rows share a program, unless that would leave SMs idle.
    together = max(min(FEWEST_PER_PROGRAM // block, _power_of_two_from(rows // 256 + 1)), 1)
    if loops is not None:
        named["LOOPS"] = loops
    warps = min(max(together * block // 512, 1), 32)
    grid = (-(-rows // together),)
    kernel[grid](x, *arguments, rows, width, ROWS=together, BLOCK=block, num_warps=warps, **named)


def _softmax_family(op: str, x: Tensor, target: Tensor | None = None) -> Any:
    y = None if op in ("logsumexp", "cross_entropy") else torch.empty_like(x)
    dtype = torch.float32 if op == "cross_entropy_dx" else x.dtype
    per_row = None if op in ("softmax", "log_softmax") else x.new_empty(len(x), dtype=dtype)
    # With nothing to write for each element, a loop reads nothing twice.
    loops = x.shape[1] > (LOOP_BLOCK if y is None else MOST_HELD)
    multiple = math.gcd(x.shape[1], 16 // x.itemsize)
    _launch(kernels.softmax_family, x, target, y, per_row, loops=loops, OP=op, MULTIPLE=multiple)
    if per_row is None or y is None:
        return y if per_row is None else per_row
    return per_row.mean(), y


def _softmax_backward(dy: Tensor, y: Tensor) -> Tensor:
    dx = torch.empty_like(y)
    _launch(kernels.softmax_backward, dy, y, dx, loops=y.shape[1] > MOST_HELD // 2)
    return dx


def _norm(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, residual: Tensor | None = None
) -> Any:
    y = torch.empty_like(x)
    total = None if residual is None else torch.empty_like(x)
    _launch(kernels.norm, x, weight, bias, residual, y, total, loops=None, eps=EPS)
    return y if total is None else (y, total)


class Triton(Peer):
    version = triton.__version__
    functions = {
        **{
            op: functools.partial(_softmax_family, op)
            for op in ("softmax", "log_softmax", "logsumexp", "cross_entropy", "cross_entropy_dx")
        },
        "softmax_backward": _softmax_backward,
        "layer_norm": _norm,
        "rms_norm": _norm,
        "rms_norm_residual": lambda x, weight, residual: _norm(x, weight, None, residual),
    }

    def takes(self, case: Case, bytes_moved: int) -> bool:
        return super().takes(case, bytes_moved) and not case.settings
