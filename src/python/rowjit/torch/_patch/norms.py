"""Norms: modules that reduce along the last axis, and whose tensors have a value a column."""

from __future__ import annotations

import functools
import operator
from typing import Any

import torch
from torch import Tensor, nn

from rowjit._torch_internals import children, own_tensors
from rowjit.torch._patch import probe
from rowjit.torch._patch.classes import Change, Mismatch, can_fuse, is_intercepted
from rowjit.torch._patch.formula import DTYPE_NAMES, Tracer
from rowjit.torch._patch.fused import Fused, compute_dtype, fused

_USUAL_WIDTH = 64
_DTYPE = operator.attrgetter("dtype")
_FORM = operator.attrgetter("dtype", "shape")


def _write(module: nn.Module, rank: int, width: int, dtypes: list[Any], device: str) -> Fused:
    """With a second dtype, the norm is that of a sum."""
    tensors = own_tensors(module)
    if any(each.shape != (width,) for each in tensors.values()):
        raise Mismatch("its parameters do not have one value for each column")
    columns = [([width], each.dtype) for each in tensors.values()]
    names = [f"w{at}" for at in range(len(tensors))]

    def stock(*inputs: Tensor) -> Any:
        x = inputs[0] + inputs[1] if len(dtypes) > 1 else inputs[0]
        y = probe.call_stock(module, x, dict(zip(tensors, inputs[len(dtypes) :], strict=True)))
        return (y, x) if len(dtypes) > 1 else y

    def inputs(first_size: int) -> list[Tensor]:
        shape = [*probe.rows_of_rank(rank, first_size), width]
        return probe.random_like([(shape, each) for each in dtypes] + columns, device)

    tracer = Tracer(compute_dtype(dtypes + [dtype for _, dtype in columns]))
    rows = ["x", "r"][: len(dtypes)]
    traced = inputs(1)
    for tensor, name in zip(traced, rows + names, strict=True):
        tracer.name(tensor, name)
    with tracer:
        results = stock(*traced)
    if not tracer.formula.reduces:
        raise Mismatch("it reduces nothing")
    lines = [f"input {name}" for name in rows] + [f"input {name} per column" for name in names]
    lines += tracer.formula.lines
    for name, result in zip("ys", results if len(dtypes) > 1 else [results], strict=False):
        lines.append(f"output {name}: {DTYPE_NAMES[result.dtype]} = {tracer.value_of(result)}")
    label = "norm" if len(dtypes) == 1 else "add_norm"
    program = fused("\n".join(lines), label, tracer.formula.keeps_order)
    probe.confirm(stock, program.op, inputs(2))
    return program


def _program_for(
    module: nn.Module, tensors: dict[str, Tensor], rank: int, width: int, *rows: Tensor
) -> Fused | str:
    dtypes = list(map(_DTYPE, rows))
    key = (
        *probe.settings_of(module),
        rank,
        width,
        *dtypes,
        *tensors,
        *map(_FORM, tensors.values()),
    )
    return probe.attempt_once(key, functools.partial(_write, module, rank, width, dtypes), rows[0])


def _run(module: nn.Module, *rows: Any) -> Any:
    """None if the module's own code must."""
    if torch.compiler.is_compiling() or children(module):
        return None
    tensors = own_tensors(module)
    if not can_fuse(*rows, *tensors.values()):
        return None
    shape = rows[0].shape
    if len(rows) > 1 and not (shape == rows[1].shape and rows[0].is_contiguous()):
        return None
    program = _program_for(module, tensors, len(shape), shape[-1], *rows)
    return None if isinstance(program, str) else program(*rows, *tensors.values())


def with_fused_norm(stock: Any) -> dict[str, Any]:
    @functools.wraps(stock)
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        y = _run(self, *args) if len(args) == 1 and not kwargs else None
        return stock(self, *args, **kwargs) if y is None else y

    return {"forward": forward, "_rowjit_norm": forward}


def add_and_norm(norm: Any, a: Any, b: Any) -> Any:
    """`norm(a + b)`, and that sum."""
    is_ours = not torch.compiler.is_compiling() and is_fused_norm(norm) and not is_intercepted(norm)
    results = _run(norm, a, b) if is_ours else None
    if results is not None:
        return results
    total = a + b
    return norm(total), total


def is_fused_norm(module: Any) -> bool:
    own = getattr(type(module), "_rowjit_norm", None)
    return own is not None and own is type(module).forward


def change_of_norm(module: nn.Module) -> Change | None:
    """None if it is nothing like a norm."""
    tensors = own_tensors(module)
    shapes = {each.shape for each in tensors.values()}
    is_named_so = "norm" in type(module).__name__.lower()
    if not is_named_so and (children(module) or [len(each) for each in shapes] != [1]):
        return None
    if children(module):
        raise Mismatch("it has modules within it")
    own_shape = getattr(module, "normalized_shape", None)
    known = [*shapes, (own_shape,) if isinstance(own_shape, int) else own_shape]
    width = next((each[-1] for each in known if each), _USUAL_WIDTH)
    dtype = next((each.dtype for each in tensors.values()), torch.get_default_dtype())
    found = _program_for(module, tensors, 3, width, torch.empty((), dtype=dtype, device="cpu"))
    if isinstance(found, Fused):
        return Change(with_fused_norm)
    if is_named_so:
        raise Mismatch(found)
    return None
