"""The calls that an op with autograd makes, for rowjit.prepare() and rowjit.explain()."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import torch

from rowjit._family import Family, Shape, family_of
from rowjit.torch._backward import plan_backward
from rowjit.torch._call import DTYPES, function_of

if TYPE_CHECKING:
    from rowjit.torch._op import Op


def _dtypes_of(family: Family) -> dict[str, Any]:
    return {name: DTYPES[dtype] for name, dtype in family.pattern().dtypes().items()}


def _plain_family(op: Op, shape: Shape, dtype: object, call: dict[str, Any]) -> Family:
    function = function_of(op._program, False)
    if "dim" in call and "dim" not in function.settings:
        call["axis"] = call.pop("dim")
    if dtype is None and torch.get_default_dtype() in op._output_dtypes and not op._element_inputs:
        dtype = torch.get_default_dtype()
    family = family_of(function, shape, dtype, **call)
    if op._draws_its_seed([*family.operands, *family.settings]):
        family = family.adding({"generator_seed": None})
    dtypes = _dtypes_of(family)
    outputs = [name for name in [*family.operands, *dtypes] if name in function.outputs]
    family = family.adding(dict.fromkeys(outputs))
    if op._reduces and torch.is_autocast_enabled("cuda"):
        family = family._replace(result_dtype=op._autocast_dtype(dtypes, outputs))
    return family


def _training_families(op: Op, plain: Family, requires_grad: Any) -> list[Family]:
    """The forward call that saves its statistics, and the backward one."""
    results = tuple(name for name in plain.operands if name in plain.function.outputs)
    forward = plain._replace(
        operands=plain.operands | {name: plain.operands.get(name) for name in op._statistics}
    )
    dtypes = _dtypes_of(forward)
    function = function_of(op._program, True)
    if requires_grad is True:
        requires_grad = [name for name in dtypes if f"d{name}" in function.outputs]
    wanted = (requires_grad,) if isinstance(requires_grad, str) else tuple(requires_grad)
    rank = 0 if plain.shape == "scalar" else plain.shape.count(",") + 1
    settings = tuple(plain.settings.items())
    upstream, reads = plan_backward(
        op._program, rank, tuple(dtypes.items()), results, wanted, plain.axis, settings
    )
    if not upstream or not wanted:
        return [forward]
    operands = {name: each for name, each in dtypes.items() if name in reads or name in op._inputs}
    operands |= {f"d{name}": dtypes[name] for name in [*upstream, *wanted]}
    return [forward, plain._replace(function=function, operands=operands, result_dtype=None)]


def families_of(op: Op, shape: Shape, dtype: object, call: dict[str, Any]) -> list[Family]:
    """Unless `requires_grad` says which call is meant, those of training follow the plain one."""
    call = dict(call)
    requires_grad = None if "requires_grad" in op._settings else call.pop("requires_grad", None)
    families = [_plain_family(op, shape, dtype, call)]
    if requires_grad:
        return _training_families(op, families[0], requires_grad)
    if requires_grad is None and torch.is_grad_enabled():
        with contextlib.suppress(ValueError):  # It may have no gradient.
            families += _training_families(op, families[0], True)
    return families
