"""A linear layer and a row program after it, without ever holding all of the layer's results."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

import rowjit
from rowjit._torch_internals import is_transformed
from rowjit.torch import _builtins
from rowjit.torch._call import (
    DTYPES,
    Call,
    checked_axis,
    encode,
    family_of_rank,
    forms_of,
    function_of,
)
from rowjit.torch._chunks import LINEAR_ROLES, Arguments, chunk_arguments, run_in_chunks
from rowjit.torch._linear_ranks import run_spread_chunks
from rowjit.torch._op import Op
from rowjit.torch._operator import run
from rowjit.torch._ranks import GROUP_KEYWORDS, Exchange, Place, is_dtensor, take_place
from rowjit.torch._sharded import run_in
from rowjit.torch._version import BUILD

_LOSS_KEYWORDS = (
    *_builtins.cross_entropy._settings,
    *("chunk_rows", "outputs", "dtype", "dim", "axis"),
    *GROUP_KEYWORDS,
)


class LinearInput(NamedTuple):
    """An operand of linear_loss() that is `hidden @ weight.T + bias`, as a teacher's logits are."""

    hidden: Tensor
    weight: Tensor
    bias: Tensor | None = None


class _Plan(NamedTuple):
    """A program for each chunk, and one that first sums across all rows what the chunks need."""

    program: str
    inputs: tuple[str, ...]  # As the op names them. Both programs call them i0, i1 and so on.
    extents: tuple[str, ...]
    outputs: tuple[str, ...]
    output_extents: tuple[str, ...]
    output_ranks: tuple[int, ...]
    params: tuple[Any, ...]
    logit_parts: int
    has_parts: bool
    first_program: str = ""
    first_inputs: tuple[str, ...] = ()
    first_outputs: tuple[str, ...] = ()
    first_has_reals: bool = False
    first_is_narrow: bool = False  # One column of each row will do, as the width is a setting.


@functools.lru_cache(maxsize=256)
def _plan_once(
    program: str,
    rank: int,
    dtypes: tuple[tuple[str, Any], ...],
    outputs: tuple[str, ...],
    settings: tuple[tuple[str, Any], ...],
    linear: tuple[str, ...],
    differentiated: tuple[str, ...],
) -> _Plan:
    function = function_of(program, False)
    forms = forms_of(function, tuple(name for name, _ in dtypes))
    for name in linear:
        if not forms[name].gives_shape():
            raise ValueError(f"{function.name}: '{name}' has no value for each of the logits")
    operands = dict(dtypes) | dict.fromkeys(outputs)
    family = family_of_rank(function, rank, operands, -1, dict(settings))
    pattern = family.pattern()
    ranks = [len(shape) for _, shape in pattern.results(outputs)]
    for name in outputs:
        if forms[name].extent == "element":
            raise ValueError(
                f"{function.name}: the output '{name}' would be as large as the logits; "
                "name others in outputs="
            )
    before, each, inputs, all_outputs, values = pattern.chunks(differentiated)
    for name in inputs:
        if name not in operands:
            raise ValueError(f"{function.name} needs the input '{name}'")
    chunk_program = f"{function.name}\n\n{each}"
    chunk_forms = forms_of(function_of(chunk_program, False), ())
    numbered = tuple(f"o{all_outputs.index(name)}" for name in outputs)
    plan = _Plan(
        program=chunk_program,
        inputs=tuple(inputs),
        extents=tuple("table" if forms[name].is_table else forms[name].extent for name in inputs),
        outputs=numbered,
        output_extents=tuple(chunk_forms[name].extent for name in numbered),
        output_ranks=tuple(ranks),
        params=tuple(values),
        logit_parts=forms[linear[0]].parts,
        has_parts=any(each.has_parts() for each in forms.values()),
    )
    if not before:
        return plan
    first_program = f"{function.name}\n\n{before}"
    first = function_of(first_program, False)
    return plan._replace(
        first_program=first_program,
        first_inputs=tuple(first.inputs),
        first_outputs=tuple(first.outputs),
        first_has_reals=any(first._dtype_rules[name] != "own" for name in first.outputs),
        first_is_narrow="full_width" in first.settings,
    )


@torch.compiler.assume_constant_result
def _plan_fields(*arguments: Any) -> tuple[Any, ...]:
    """torch.compile runs this, and does not trace it. It takes only a plain tuple as a constant."""
    return tuple(_plan_once(*arguments))


@functools.cache
def _with_autograd(op: rowjit.Op) -> Op:
    return Op(op)


def _check(name: str, linear: LinearInput, is_autocast: bool) -> None:
    hidden, weight, bias = linear
    if not all(isinstance(each, Tensor) for each in (hidden, weight)) or not (
        bias is None or isinstance(bias, Tensor)
    ):
        raise TypeError(f"the hidden states, the weight and the bias of '{name}' must be tensors")
    if weight.dim() != 2 or hidden.dim() == 0 or hidden.shape[-1] != weight.shape[1]:
        raise ValueError(
            f"hidden states of {tuple(hidden.shape)} do not fit a weight of {tuple(weight.shape)}; "
            "they must be [..., features] and [classes, features]"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise ValueError(f"the bias has the shape {tuple(bias.shape)}, not ({weight.shape[0]},)")
    for each in linear:
        if each is not None and each.device != hidden.device:
            raise ValueError(f"'{name}' has tensors on both {hidden.device} and {each.device}")
        if each is not None and each.dtype != hidden.dtype and not is_autocast:
            raise TypeError(f"'{name}' has both {hidden.dtype} and {each.dtype}; convert one")


def _product_dtype(hidden: Tensor) -> Any:
    """None unless autocast chooses it."""
    kind = hidden.device.type
    if kind == "meta" or hidden.dtype == torch.float64 or not torch.is_autocast_enabled(kind):
        return None
    return torch.get_autocast_dtype(kind)


def _as_rows(
    name: str, tensor: Tensor, extent: str, rows: Sequence[Any], may_share: bool
) -> Tensor:
    """With one axis for all the rows, or with none if they all share it."""
    if extent in ("column", "call", "table"):
        return tensor
    own = [] if extent == "row" else list(tensor.shape[-1:]) or [1]
    sizes = tensor.shape[: max(tensor.dim() - len(own), 0)]
    if len(sizes) > len(rows) or any(
        sizes[-at] != 1 and sizes[-at] != rows[-at] for at in range(1, len(sizes) + 1)
    ):
        raise ValueError(
            f"'{name}' has the shape {tuple(tensor.shape)}, but the rows have {tuple(rows)}"
        )
    if extent == "element" and may_share and all(size == 1 for size in sizes):
        return tensor.reshape(own)
    return tensor.expand([*rows, *own]).reshape([math.prod(rows), *own])


def _check_columns(name: str, tensor: Tensor, classes: int) -> None:
    if tensor.dim() > 0 and tensor.shape[-1] != 1 and tensor.shape[-1] != classes:
        raise ValueError(
            f"'{name}' has the shape {tuple(tensor.shape)}, but there are {classes} classes"
        )


def _wants_gradient(tensors: Sequence[Any]) -> bool:
    return torch.is_grad_enabled() and any(
        each is not None and each.requires_grad for each in tensors
    )


def linear_loss(
    op: Op | rowjit.Op,
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    /,
    **arguments: Any,
) -> Any:
    """`op(hidden @ weight.T + bias, **arguments)` along the last axis, a chunk of rows at a time.

    Another input of the op may be a LinearInput. `chunk_rows` sets the rows in a chunk, and `bias`
    may come by name, unless the op has those names itself. Real results are f32, or f64 if the
    logits are, unless `dtype` says otherwise. With a `process_group`, each of its ranks has all the
    hidden states, and some of the classes.
    """
    if not isinstance(op, Op):
        if not isinstance(op, rowjit.Op):
            raise TypeError(f"linear_loss takes an op of rowjit, and not {type(op).__name__}")
        op = _with_autograd(op)
    own_names = (*op._inputs, *op._settings)
    if bias is None and "bias" not in own_names:
        bias = arguments.pop("bias", None)
    chunk_rows = None if "chunk_rows" in own_names else arguments.pop("chunk_rows", None)
    if chunk_rows is not None and operator.index(chunk_rows) < 1:
        raise ValueError(f"chunk_rows is {chunk_rows}, but must be at least 1")
    if not op._inputs or op._inputs[0] in arguments:
        raise TypeError(f"{op.name} must have a first input that is left for the logits")
    linear = {op._inputs[0]: LinearInput(hidden, weight, bias)}
    linear.update({name: each for name, each in arguments.items() if isinstance(each, LinearInput)})
    if not isinstance(hidden, Tensor):
        raise TypeError(f"the hidden states must be a tensor, and not {type(hidden).__name__}")
    place = take_place(op.name, own_names, arguments)
    tensors = [*(each for own in linear.values() for each in own), *arguments.values()]
    if any(is_dtensor(each) for each in tensors):
        from rowjit.torch._dtensor_linear import linear_on_dtensors

        if place is not None:
            raise TypeError("a DTensor knows its own ranks, so leave out process_group")
        return linear_on_dtensors(op, linear, arguments, chunk_rows or 0)
    if place is not None:
        return spread_linear_loss(op, linear, arguments, chunk_rows or 0, place)
    return in_chunks(op, linear, arguments, chunk_rows or 0)


@torch.compiler.disable
def spread_linear_loss(
    op: Op, linear: dict[str, LinearInput], arguments: dict[str, Any], chunk: int, place: Place
) -> Any:
    exchange = Exchange(op.name, place)

    def with_no_classes() -> None:
        hidden, weight, _ = next(iter(linear.values()))
        exchange.place = place.as_empty(len(weight))
        forms, empty = forms_of(function_of(op._program, False), ()), {}
        for name, each in arguments.items():
            if isinstance(each, Tensor) and name in forms:
                has_columns = forms[name].extent in ("element", "column", "group")
                sizes = [1] * forms[name].is_table + [0] * has_columns
                dtype = _fitting_dtype(op, name, each.dtype)
                moves = each.requires_grad and dtype == each.dtype
                empty[name] = each.new_empty(sizes, dtype=dtype, requires_grad=moves)
        layers = {name: _with_no_classes(each) for name, each in linear.items()}
        in_chunks(op, layers, arguments | empty, chunk, exchange)

    return exchange.together(
        lambda: in_chunks(op, linear, arguments, chunk, exchange), with_no_classes
    )


def _fitting_dtype(op: Op, name: str, given: Any) -> Any:
    """The input's usual one, if it cannot have that which it was given."""
    family = family_of_rank(function_of(op._program, False), 2, {name: given}, -1, {})
    try:
        dtypes = family.pattern().dtypes()
    except (TypeError, ValueError):
        dtypes = family._replace(operands={name: None}).pattern().dtypes()
    return DTYPES[dtypes[name]]


def _with_no_classes(linear: LinearInput) -> LinearInput:
    hidden, weight, bias = linear
    dtype = weight.dtype if _product_dtype(hidden) else hidden.dtype

    def like(tensor: Tensor, *sizes: int) -> Tensor:
        return hidden.new_empty(sizes, dtype=dtype, requires_grad=tensor.requires_grad)

    return LinearInput(
        hidden, like(weight, 0, hidden.shape[-1]), None if bias is None else like(bias, 0)
    )


def in_chunks(
    op: Op,
    linear: dict[str, LinearInput],
    arguments: dict[str, Any],
    chunk: int,
    exchange: Exchange | None = None,
) -> Any:
    hidden, weight, _ = next(iter(linear.values()))
    rows, device, autocast = hidden.shape[:-1], hidden.device, _product_dtype(hidden)
    for name, each in linear.items():
        _check(name, each, autocast is not None)
        if (each.hidden.shape[:-1], len(each.weight)) != (rows, len(weight)):
            raise ValueError(f"the logits of '{name}' would not have the shape of the first")
    if is_transformed() and exchange is None:
        logits = {name: torch.nn.functional.linear(*each) for name, each in linear.items()}
        return op(**{**arguments, **logits})
    stand_ins = {
        name: torch.empty((), dtype=autocast or each.hidden.dtype, device=device)
        for name, each in linear.items()
    }
    tensors, settings, keywords = op._sort((), {**arguments, **stand_ins})
    if checked_axis(keywords.get("axis", -1)) not in (-1, len(rows)):
        raise ValueError("linear_loss reduces along the last axis")
    wanted = tuple(name for name, each in linear.items() if _wants_gradient(each))
    op._seed(tensors, settings, keywords.get("generator"), device, bool(wanted))
    if exchange is not None and "generator_seed" in tensors.keys() - arguments.keys():
        exchange.share_seed(tensors["generator_seed"])
    outputs = keywords.get("outputs", op._usual_outputs)
    names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    # Before the loss is scaled, most of an f16 gradient would round to 0.
    is_early = not _wants_gradient(list(tensors.values())) and all(
        stand_ins[name].dtype != torch.float16 for name in wanted
    )
    fields = _plan_fields(
        op._program,
        len(rows) + 1,
        tuple((name, each.dtype) for name, each in tensors.items()),
        names,
        tuple(settings.items()),
        tuple(linear),
        wanted if is_early else (),
    )
    plan = _Plan(*fields)
    inputs, extents, is_narrow = plan.inputs, plan.extents, plan.first_is_narrow
    params = {f"p{index}": value for index, value in enumerate(plan.params)}
    is_double = any(each.dtype == torch.float64 for each in tensors.values())
    real = torch.float64 if is_double else torch.float32

    flat = {}
    for index, name in enumerate(inputs):
        if name not in linear:
            if extents[index] in ("element", "column") and not plan.has_parts:
                _check_columns(name, tensors[name], len(weight))
            may_share = exchange is None or not tensors[name].requires_grad
            flat[f"i{index}"] = _as_rows(name, tensors[name], extents[index], rows, may_share)
            continue
        states, matrix, bias = linear[name]
        own = (states.reshape(math.prod(rows), matrix.shape[1]), matrix, bias)
        for role, tensor in zip(LINEAR_ROLES, own):  # noqa: B905
            if tensor is not None:
                flat[f"i{index}{role}"] = tensor
    if plan.first_program:
        given = {}
        for number in plan.first_inputs:
            at = int(number[1:])
            given[number] = tensors[inputs[at]]
            if is_narrow and extents[at] == "element":
                given[number] = stand_ins[op._inputs[0]].expand([*rows, 1])
            elif inputs[at] in linear:
                given[number] = given[number].expand([*rows, len(weight)])
        classes = len(weight) if exchange is None else exchange.place.whole_width(len(weight))
        width = {"full_width": classes // plan.logit_parts} if is_narrow else {}
        summed = " ".join(plan.first_outputs) + "||" + BUILD
        own_names = (" ".join(given), summed, plan.first_program, False)
        form = (None, real if plan.first_has_reals else None, device)
        call = (list(given.values()), *own_names, *encode(-1, {**params, **width}), *form)
        sums = run(*call) if exchange is None or is_narrow else run_in(exchange, Call(*call))
        flat.update({name: sums[at] for at, name in enumerate(plan.first_outputs)})

    job = chunk_arguments(flat, plan.outputs, plan.program, params, rows, autocast, real, chunk)
    found = (
        run_in_chunks(*job) if exchange is None else run_spread_chunks(exchange, Arguments(*job))
    )
    results = found[: len(plan.outputs)]
    shaped = []
    for at, result in enumerate(results):
        if plan.output_extents[at] in ("row", "group", "pick"):
            last = list(result.shape[1:]) or [1] * (plan.output_ranks[at] - len(rows))
            result = result.reshape([*rows, *last])
        if result.dtype == real and "dtype" in keywords:
            result = result.to(op._place(tensors, keywords)[2])
        shaped.append(result)
    is_single = isinstance(outputs, str) or (len(names) == 1 and "outputs" not in keywords)
    return shaped[0] if is_single else tuple(shaped)


def linear_cross_entropy(
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    softcap: float | None = None,
    *,
    class_weight: Tensor | None = None,
    **settings: Any,
) -> Any:
    """The cross entropy of `hidden @ weight.T + bias`, without ever holding all of those logits.

    It takes the settings of cross_entropy, whose `weight` is `class_weight` here, and `chunk_rows`.
    """
    for name in settings:
        if name not in _LOSS_KEYWORDS:
            raise TypeError(
                f"linear_cross_entropy has no argument '{name}'; it takes "
                + ", ".join(("bias", "class_weight", *_LOSS_KEYWORDS))
            )
    own = {"target": target, "weight": class_weight, "softcap": softcap}
    return linear_loss(_builtins.cross_entropy, hidden, weight, bias, **own, **settings)
