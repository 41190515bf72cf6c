"""The tensors of a call. rowjit and its peers get the same values."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import torch
from torch import Tensor

from comparison.inputs import EPS
from surveying.call import Call

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}

# So high that no row is masked whole, which torch makes NaN and rowjit 0.
KEPT_SHARE = 0.9


class Input(enum.Enum):
    VALUES = enum.auto()
    PROBABILITIES = enum.auto()
    SHAREABLE = enum.auto()  # Values that are broadcast, if the layout has shared axes.
    MASK = enum.auto()  # It is broadcast too.
    WEIGHTS = enum.auto()  # One for each column.
    CLASSES = enum.auto()  # One for each row.
    MEAN = enum.auto()  # This and the next two are what a norm saves of the first input.
    RSTD = enum.auto()
    RECIPROCAL_RMS = enum.auto()


def make_inputs(call: Call, kinds: Sequence[Input], device: str) -> list[Tensor]:
    layout, axis = call.layout, call.layout.axis
    source = {"device": device, "generator": torch.Generator(device).manual_seed(0)}

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, dtype=DTYPES[call.dtype], **source)

    def mask(*shape: int) -> Tensor:
        return torch.rand(shape, **source) < KEPT_SHARE

    steps = zip(layout.shape, layout.strides, strict=True)
    span = layout.offset + sum((size - 1) * stride for size, stride in steps) + 1
    shared = [1 if i in layout.shared_axes else size for i, size in enumerate(layout.shape)]

    def viewed(storage: Tensor) -> Tensor:
        return storage.as_strided(layout.shape, layout.strides, layout.offset)

    def make(kind: Input) -> Tensor:
        match kind:
            case Input.VALUES:
                return viewed(normal(span))
            case Input.PROBABILITIES:
                logits = viewed(normal(span))
                return logits.copy_(logits.softmax(axis))
            case Input.SHAREABLE:
                return normal(*shared) if layout.shared_axes else viewed(normal(span))
            case Input.MASK:
                return mask(*shared) if layout.shared_axes else viewed(mask(span))
            case Input.WEIGHTS:
                return normal(layout.width)
            case Input.CLASSES:
                return torch.randint(layout.width, layout.row_shape, **source)
            case Input.MEAN:
                return inputs[0].float().mean(axis).contiguous()
            case Input.RSTD:
                return (inputs[0].float().var(axis, correction=0) + EPS).rsqrt().contiguous()
            case Input.RECIPROCAL_RMS:
                return (inputs[0].float().square().mean(axis) + EPS).rsqrt().contiguous()

    inputs: list[Tensor] = []
    for kind in kinds:
        inputs.append(make(kind))
    return inputs
