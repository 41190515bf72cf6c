"""What a call saves for autograd, and the call of its backward op."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from rowjit._family import Axis
from rowjit._torch_internals import is_zero_tensor
from rowjit.torch._call import Call, element_operands, family_of_rank, function_of


class Plan(NamedTuple):
    upstream: list[str]  # The caller's results that have a gradient.
    reads: frozenset[str]


@functools.lru_cache(maxsize=1024)
def plan_backward(
    program: str,
    rank: int,
    operands: tuple[tuple[str, Any], ...],
    results: tuple[str, ...],
    wanted: tuple[str, ...],
    axis: Axis,
    settings: tuple[tuple[str, Any], ...],
) -> Plan:
    function = function_of(program, True)
    dtypes = {name: dtype for name, dtype in operands if name in function.inputs}
    upstream = [name for name in results if name in dtypes and f"d{name}" in function.inputs]
    dtypes |= {f"d{name}": dtypes[name] for name in upstream}
    for name in wanted:
        if f"d{name}" not in function.outputs:
            raise ValueError(f"{function.name} has no gradient for '{name}'; detach it")
    if not upstream:
        return Plan([], frozenset())
    dtypes |= dict.fromkeys(f"d{name}" for name in wanted)
    family = family_of_rank(function, rank, dtypes, axis, dict(settings))
    return Plan(upstream, frozenset(family.with_all_outputs().inputs_read()))


def save_for_backward(ctx: Any, call: Call, results: Sequence[Any]) -> None:
    ctx.call = call._replace(tensors=())
    ctx.set_materialize_grads(False)
    inputs = call.named_inputs()
    ctx.wanted = tuple(name for name, tensor in inputs.items() if tensor.requires_grad)
    if call.backward:
        ctx.save_for_backward(*call.tensors)
        return
    outputs = dict(zip(call.output_names(), results, strict=True))
    named = inputs | outputs
    ctx.upstream, reads = plan_backward(
        call.program,
        max(tensor.dim() for tensor in call.tensors),
        tuple((name, tensor.dtype) for name, tensor in named.items()),
        tuple(call.outputs.partition("|")[0].split()),
        ctx.wanted,
        call.axis_or_axes(),
        tuple(call.constant_settings().items()),
    )
    elements = element_operands(call.function())
    if len(elements.intersection(inputs)) > 1 and not reads.isdisjoint(outputs):
        shapes = [tensor.shape for name, tensor in named.items() if name in elements]
        # The plan is for full shapes. With a broadcast gradient the op may prefer the inputs.
        if any(
            inputs[name].shape != shape
            for name in elements.intersection(ctx.wanted)
            for shape in shapes
        ):
            reads = reads.union(inputs)
    ctx.forms = {name: (each.shape, each.dtype, each.device) for name, each in named.items()}
    saved = {
        name: tensor
        for name, tensor in (call.named_tensors() | outputs).items()
        if name in reads or name not in named
    }
    ctx.saved_names = list(saved)
    ctx.save_for_backward(*saved.values())
    # A gradient of the second order comes back through the statistics that the first one has read.
    ctx.statistics = [name for name in outputs if name in reads and name not in ctx.upstream]
    ctx.mark_non_differentiable(
        *(each for name, each in outputs.items() if name not in ctx.upstream and name not in reads)
    )


def is_given(gradient: Any) -> bool:
    return gradient is not None and not is_zero_tensor(gradient)


def backward_call(ctx: Any, gradients: Sequence[Any]) -> Call:
    def stand_in(name: str, make: Any) -> Any:
        shape, dtype, device = ctx.forms[name]
        return make((), dtype=dtype, device=device).expand(shape)

    call: Call = ctx.call
    # An input that is not read still tells its shape, its dtype, and that it was there.
    named = dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
    named |= {
        name: stand_in(name, torch.empty) for name in call.inputs.split() if name not in named
    }
    for name, gradient in zip(call.output_names(), gradients, strict=True):
        if name in ctx.upstream:
            named[f"d{name}"] = gradient if is_given(gradient) else stand_in(name, torch.zeros)
        elif name in ctx.statistics and is_given(gradient):
            named[f"d{name}"] = gradient
    return call._replace(
        tensors=list(named.values()),
        inputs=" ".join(named),
        outputs=" ".join(f"d{name}" for name in ctx.wanted),
        backward=True,
        shape=None,
        dtype=None,
    )
