"""What the survey knows of an op."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

import rowjit
from comparison.checks import as_tuple
from surveying.inputs import Input
from surveying.views import BROADCAST, VIEWS

Formula = Callable[..., Any]  # It takes the inputs in their order, and then the axis.


@dataclass(frozen=True)
class Op:
    function: rowjit.Op
    inputs: Mapping[str, Input]
    formula: Formula  # As a user of PyTorch would write it. In f64 it is the reference.
    settings: Mapping[str, Any] = field(default_factory=dict)
    eager: Formula | None = None  # A fused kernel that eager PyTorch has for the formula.
    totals: int = 0  # So many of the last outputs are sums across rows.
    is_averaged: bool = False  # Every output is divided by the number of rows.
    needs_last_axis: bool = False
    needs_broadcast: bool = False

    def views(self) -> list[str]:
        if self.needs_broadcast:
            return [BROADCAST]
        can_share = bool({Input.SHAREABLE, Input.MASK} & set(self.inputs.values()))
        return [
            name
            for name, view in VIEWS.items()
            if (view.is_along_last_axis or not self.needs_last_axis)
            and (can_share or name != BROADCAST)
        ]

    def run(self, inputs: list[Tensor], axis: int) -> tuple[Tensor, ...]:
        named = dict(zip(self.inputs, inputs, strict=True))
        return as_tuple(self.function(**named, **self.settings, axis=axis))


def widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def other_axes(x: Tensor, axis: int) -> list[int]:
    return [each for each in range(x.ndim) if each != axis]


def is_target(x: Tensor, target: Tensor, axis: int) -> Tensor:
    shape = [size if each == axis else 1 for each, size in enumerate(x.shape)]
    return torch.arange(x.shape[axis], device=x.device).view(shape) == target.unsqueeze(axis)
