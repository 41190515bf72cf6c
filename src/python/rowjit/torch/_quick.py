"""Eager calls of plain tensors, which go straight to the extension module.

What the general path works out for a call is kept for the next one of the same signature.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from rowjit import _core
from rowjit._engine import may_compile
from rowjit._torch_internals import may_be_watched
from rowjit.torch._backward import Saving, backward_call, backward_inputs, plan_saving, save
from rowjit.torch._call import ROW_MULTIPLE, Call, function_of
from rowjit.torch._operator import gradients
from rowjit.torch._ranks import GROUP_KEYWORDS

if TYPE_CHECKING:
    from rowjit.torch._op import Op

DECLINED = object()

_TENSORS = (torch.Tensor, torch.nn.Parameter)
_CONSTANTS = (int, float, bool, str, type(None), tuple, list, torch.dtype)
_OWN_KEYWORDS = frozenset(
    ["device", "like", "shape", "generator", "column_major", ROW_MULTIPLE, *GROUP_KEYWORDS]
)
_MOST_PLANS = 256

_Results = Callable[..., tuple[Any, ...]]


class _Kinds(NamedTuple):
    """What follows from the names and the types of a call's arguments."""

    tensors: tuple[int, ...]  # Their places among those.
    constants: tuple[int, ...]
    lists: tuple[int, ...]
    has_dtype: bool
    may_sum_partly: bool  # With the JIT off, the general path expands a broadcast input.
    plans: dict[tuple[Any, ...], _Plan | None]


class _Plan:
    """For calls whose dtypes, ranks and settings are the same too."""

    def __init__(self, call: Call, count: int, is_single: bool) -> None:
        self.call = call._replace(tensors=())
        self.count, self.is_single = count, is_single
        self.results = _planned(call)
        self.saving: Saving | None = None
        self.backward_calls: dict[tuple[str, ...], _Results] = {}  # By the names of their inputs.
        self.in_order: Any = None  # From the gradients and a None, to one for each argument.

    def prepare_backward(self, tensors: Sequence[Any], results: Sequence[Any]) -> Saving:
        saving = plan_saving(self.call._replace(tensors=tensors), results)
        inputs = self.call.inputs.split()
        places = [saving.wanted.index(n) if n in saving.wanted else -1 for n in inputs]
        self.in_order = operator.itemgetter(-1, *places)
        self.saving = saving
        return saving


def _planned(call: Call) -> _Results:
    return _core.PlannedCall(
        call.function(),
        call.inputs.split(),
        call.output_names(),
        call.axis_or_axes(),
        call.dtype,
        call.named_settings(),
    ).results


class _PlannedRun(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, *tensors: Any) -> tuple[Any, ...]:
        results = plan.results(*tensors)
        ctx.plan = plan
        save(ctx, plan.saving or plan.prepare_backward(tensors, results), tensors, results)
        return results

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Any, ...]:
        if torch.is_grad_enabled() or torch.compiler.is_compiling() or may_be_watched():
            return None, *gradients(ctx, upstream)
        named = backward_inputs(ctx, upstream)
        for tensor in named.values():
            if type(tensor) not in _TENSORS or tensor.is_neg() or _may_be_freed(tensor):
                return None, *gradients(ctx, upstream, named)
        plan, names = ctx.plan, tuple(named)
        results = plan.backward_calls.get(names)
        if results is None:
            results = plan.backward_calls[names] = _planned(backward_call(ctx.saving, named))
        return plan.in_order((*results(*named.values()), None))  # type: ignore[no-any-return]


# Function.apply() first looks for transforms, which have been ruled out.
_apply_planned = super(torch.autograd.Function, _PlannedRun).apply


def _may_be_freed(tensor: Any) -> bool:
    """Without an offset, the extension module sees that the address is null."""
    return bool(tensor.storage_offset() and not tensor.untyped_storage().data_ptr())


class QuickCalls:
    """Those of one op. A call that is not so simple gives DECLINED."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self._run = function_of(op._program, False)._call_from_torch
        self._kinds: dict[tuple[Any, ...], _Kinds | None] = {}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = (*args, *kwargs.values())
        key = (*kwargs, *map(type, values))
        try:
            kinds = self._kinds[key]
        except KeyError:
            kinds = self._kinds[key] = self._kinds_of(args, kwargs)
        if kinds is None or may_be_watched():
            return DECLINED
        saves = False
        for at in kinds.tensors:
            tensor = values[at]
            if tensor.is_meta or tensor.is_neg() or _may_be_freed(tensor):
                return DECLINED
            saves = saves or tensor.requires_grad
        saves = saves and torch.is_grad_enabled()
        is_autocast = self._op._reduces and torch.is_autocast_enabled("cuda")
        if not (saves or is_autocast or kinds.has_dtype):
            return self._run(*args, **kwargs)
        if saves and kinds.may_sum_partly and not may_compile():
            return DECLINED

        # Loops, as each comprehension is a call before Python 3.12.
        tensors = []
        forms: list[Any] = []
        for at in kinds.tensors:
            tensors.append(tensor := values[at])
            forms += tensor.dtype, tensor.requires_grad, tensor.ndim
        for at in kinds.constants:
            forms.append(values[at])
        for at in kinds.lists:
            forms.append(repr(values[at]))
        signature = (saves, is_autocast and tensors[0].is_cuda, *forms)
        try:
            plan = kinds.plans[signature]
        except KeyError:
            if len(kinds.plans) >= _MOST_PLANS:
                kinds.plans.clear()
            plan = kinds.plans[signature] = self._plan_of(args, kwargs, tensors)
        if plan is None:
            return DECLINED
        results = _apply_planned(plan, *tensors) if saves else plan.results(*tensors)
        return results[0] if plan.is_single else results[: plan.count]

    def _kinds_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Kinds | None:
        op, types = self._op, [type(each) for each in (*args, *kwargs.values())]
        if not _OWN_KEYWORDS.isdisjoint(kwargs) or op._takes_shape:
            return None
        if not all(each in _TENSORS or each in _CONSTANTS for each in types):
            return None
        tensors, settings, keywords = op._sort(args, kwargs)
        places = tuple(at for at, each in enumerate(types) if each in _TENSORS)
        if not tensors or len(tensors) < len(places) or op._draws_its_seed([*tensors, *settings]):
            return None
        lists = tuple(at for at, each in enumerate(types) if each in (tuple, list))
        others = tuple(at for at in range(len(types)) if at not in places and at not in lists)
        varying = [name for name in tensors if name in op._element_inputs + op._row_inputs]
        return _Kinds(places, others, lists, "dtype" in keywords, len(varying) > 1, {})

    def _plan_of(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: Sequence[Any]
    ) -> _Plan | None:
        arguments, count, is_single = self._op._arguments(args, dict(kwargs))
        call = Call(*arguments)
        is_as_given = all(own is given for own, given in zip(call.tensors, tensors, strict=True))
        return _Plan(call, count, is_single) if is_as_given else None
