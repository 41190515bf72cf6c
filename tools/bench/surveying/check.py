"""Compares results with an op's formula in f64, some rows at a time so that memory suffices."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from comparison.checks import as_tuple
from surveying.inputs import Input
from surveying.op import Op

PART_ELEMENTS = 1 << 25

# Two roundings to 16 bits, or the errors of long sums in f32.
TOLERANCE = {torch.bfloat16: 2**-7, torch.float16: 2**-10, torch.float32: 2**-13}


def _count_wrong(actual: Tensor, expected: Tensor) -> int:
    if actual.shape != expected.shape:
        return int(expected.numel())
    if not expected.is_floating_point():
        return int((actual != expected).sum())
    size, limits = expected.abs(), torch.finfo(actual.dtype)
    # The mean allows for cancellation, and the last term for subnormal results.
    limit = (size + size.mean()) * TOLERANCE[actual.dtype] + limits.tiny * limits.eps
    return int(expected.numel() - ((actual - expected).abs() <= limit).sum())


def count_wrong(
    op: Op,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    axis: int,
    part_elements: int = PART_ELEMENTS,
) -> int:
    """The number of values in `outputs` that are not those of the formula."""
    last = inputs[0].ndim - 1
    *row_shape, width = inputs[0].movedim(axis, last).shape
    length = max(row_shape)
    cut_axis = row_shape.index(length)
    step = max(part_elements * length // (math.prod(row_shape) * width), 1)

    def part(tensor: Tensor, start: int) -> Tensor:
        # With the axis last, torch is quick whatever the layout.
        rows = tensor.movedim(axis, last) if tensor.ndim > last else tensor
        if rows.shape[cut_axis] == 1:
            return rows
        return rows.narrow(cut_axis, start, min(step, length - start))

    def exact(tensor: Tensor) -> Tensor:
        return (tensor.double() if tensor.is_floating_point() else tensor).contiguous()

    first_total = len(outputs) - op.totals
    totals = [0.0] * op.totals
    wrong = 0
    for start in range(0, length, step):
        arguments = [
            exact(tensor if kind is Input.WEIGHTS else part(tensor, start))
            for kind, tensor in zip(op.inputs.values(), inputs, strict=True)
        ]
        expected = as_tuple(op.formula(*arguments, last))
        if op.is_averaged:
            expected = tuple(each * (min(step, length - start) / length) for each in expected)
        for actual, wanted in zip(outputs[:first_total], expected[:first_total], strict=True):
            wrong += _count_wrong(part(actual, start), wanted)
        totals = [a + b for a, b in zip(totals, expected[first_total:], strict=True)]
    return wrong + sum(map(_count_wrong, outputs[first_total:], totals))
