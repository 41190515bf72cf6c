"""The arguments of the operator rowjit::run, and what it computes from them.

Graphs that torch.export has saved hold these arguments, so each form that has been released must
keep its meaning.
"""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from rowjit import _core
from rowjit._builtins import BUILTINS
from rowjit._family import Axis, Family
from rowjit._scales import padded_rows

SCHEMA = (
    "run(Tensor[] tensors, str inputs, str outputs, str program, bool backward, int axis, "
    "str settings, float[]? reals, SymInt[]? integers, SymInt[]? shape, ScalarType? dtype, "
    "Device device) -> Tensor[]"
)
DTYPES = {
    key: getattr(torch, name)
    for short, name in _core.long_dtype_names.items()
    for key in (short, name)
    if hasattr(torch, name)
}

# Before the name of a tensor in host memory that holds a setting's value.
SETTING_MARK = "="

# A list of axes travels among the choices, as "axis=0,2,3". No setting may have that name.
_AXES = "axis"

# So does the layout of scales, as "row_multiple=4". With 0 they are padded as is usual.
ROW_MULTIPLE = "row_multiple"

_LISTS = (tuple, list)
INTEGERS = (numbers.Integral, torch.SymInt)


class Call(NamedTuple):
    """Lists of names are strings with spaces between them.

    A list with nothing in it is None, as autograd would take it for a list of tensors.
    """

    tensors: Sequence[Any]
    inputs: str
    outputs: str  # "those of the caller|those only saved for the backward pass|the build"
    program: str  # A built-in op's name, or a program's name, an empty line and its text.
    backward: bool
    axis: int  # Unless the settings have a list of axes.
    settings: str  # The reals, the integers, and then each choice as name=choice.
    reals: Sequence[float] | None
    integers: Sequence[Any] | None
    shape: Sequence[Any] | None
    dtype: Any
    device: Any

    def function(self) -> _core.Function:
        return function_of(self.program, self.backward)

    def named_tensors(self) -> dict[str, Any]:
        return dict(zip(self.inputs.split(), self.tensors, strict=True))

    def named_inputs(self) -> dict[str, Any]:
        named = self.named_tensors()
        if SETTING_MARK not in self.inputs:
            return named
        return {name: each for name, each in named.items() if name[0] != SETTING_MARK}

    def output_names(self) -> list[str]:
        return " ".join(self.outputs.split("|")[:2]).split()

    def named_settings(self) -> dict[str, Any]:
        """Without those that come in tensors."""
        words, values = self.settings.split(), [*(self.reals or ()), *(self.integers or ())]
        choices = dict(word.split("=", 1) for word in words[len(values) :])
        choices.pop(_AXES, None)
        choices.pop(ROW_MULTIPLE, None)
        return dict(zip(words, values, strict=False)) | choices

    def axis_or_axes(self) -> Axis:
        _, is_listed, rest = f" {self.settings}".partition(f" {_AXES}=")
        if not is_listed:
            return self.axis
        return tuple(int(each) for each in rest.partition(" ")[0].split(",") if each)

    def row_multiple(self) -> int | None:
        """None unless the outputs that have a value for each group are column-major."""
        _, is_given, rest = f" {self.settings}".partition(f" {ROW_MULTIPLE}=")
        return int(rest.partition(" ")[0]) if is_given and not self.backward else None

    def constant_settings(self) -> dict[str, Any]:
        settings = self.named_settings().items()
        return {name: each for name, each in settings if not isinstance(each, torch.SymInt)}


def checked_axis(axis: Any) -> Axis:
    """Of a list, the numbers themselves: torch.compile then traces again when they change."""
    if not isinstance(axis, _LISTS):
        return axis  # type: ignore[no-any-return]
    if not all(isinstance(each, INTEGERS) for each in axis):
        raise TypeError(f"axis must be an integer or a tuple of integers, and not {axis}")
    return tuple([operator.index(each) for each in axis])


def axes_from_start(axis: Axis, rank: int) -> list[int]:
    return [each % max(rank, 1) for each in (axis if isinstance(axis, tuple) else (axis,))]


def encode(
    axis: Axis, settings: dict[str, Any]
) -> tuple[int, str, list[float] | None, list[int] | None]:
    """The arguments axis, settings, reals and integers."""
    choices = [f"{name}={value}" for name, value in settings.items() if isinstance(value, str)]
    if isinstance(axis, tuple):
        choices.append(f"{_AXES}=" + ",".join([str(each) for each in axis]))
        axis = -1
    integers = {
        name: int(value) for name, value in settings.items() if isinstance(value, numbers.Integral)
    }
    reals = {
        name: float(value)
        for name, value in settings.items()
        if name not in integers and not isinstance(value, str)
    }
    names = " ".join([*reals, *integers, *choices])
    return axis, names, list(reals.values()) or None, list(integers.values()) or None


@functools.cache
def function_of(program: str, backward: bool) -> _core.Function:
    name, _, text = program.rpartition("\n\n")
    function = _core.parse(text, name) if text not in BUILTINS else BUILTINS[text]
    return function.backward() if backward else function


@functools.cache
def element_operands(function: _core.Function) -> frozenset[str]:
    return frozenset(name for name, extent in function._extents.items() if extent == "element")


def family_of_rank(
    function: _core.Function,
    rank: int,
    operands: dict[str, Any],
    axis: Axis,
    settings: dict[str, Any],
) -> Family:
    """Of a call in which the size of axis i is called si. `operands` has dtypes, or None."""
    shape = ",".join(f"s{index}" for index in range(rank)) or "scalar"
    leaders = [
        operands[name]
        for name in function.inputs
        if name in operands.keys() & element_operands(function)
    ]
    floats = [dtype for dtype in leaders if dtype.is_floating_point and dtype.itemsize > 1]
    return Family(function, shape, floats[0] if floats else None, axis, "dense", operands, settings)


def compute(*arguments: Any) -> list[Any]:
    call = Call(*arguments)
    function = call.function()
    keywords = {"outputs": call.output_names(), "axis": call.axis_or_axes(), "dtype": call.dtype}
    inputs = call.named_inputs()
    if not inputs:
        keywords["like"] = torch.empty((), device=call.device)
    if function._takes_shape:
        keywords["shape"] = call.shape or ()
    if call.row_multiple() is not None:
        keywords["out"] = dict(zip(call.output_names(), empty_results(*call), strict=True))
    keywords |= inputs | call.named_settings()
    if len(inputs) < len(call.tensors):
        named = call.named_tensors().items()
        keywords |= {name[1:]: each.item() for name, each in named if name not in inputs}
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in call.tensors):
        with torch.no_grad():
            return list(function(**keywords))
    return list(function(**keywords))


def _size_named(name: str, whole: Sequence[Any]) -> Any:
    """The name is such as s1, or ceil(s1*s2/128) for a number of groups."""
    if not name.startswith("ceil("):
        return whole[int(name[1:])]
    row, _, group = name[len("ceil(") : -1].rpartition("/")
    width = math.prod(_size_named(factor, whole) for factor in row.split("*"))
    return (width + int(group) - 1) // int(group)


def _strides_of_columns(
    shape: Sequence[Any], groups: int, element_bytes: int, row_multiple: int
) -> list[Any]:
    """The axis `groups` has the longest stride."""
    rows = [1 if at == groups else size for at, size in enumerate(shape)]
    strides = [math.prod(rows[at + 1 :]) for at in range(len(shape))]
    strides[groups] = padded_rows(math.prod(rows), element_bytes, row_multiple)
    return strides


def empty_results(*arguments: Any) -> list[Any]:
    call = Call(*arguments)
    named, names = call.named_inputs(), call.output_names()
    if call.backward:
        return [named[name[1:]].new_empty(named[name[1:]].shape) for name in names]
    function = call.function()
    shapes = [each.shape for name, each in named.items() if name in element_operands(function)]
    whole = torch.broadcast_shapes(call.shape or (), *shapes)
    if function._is_range:  # Only its size follows from its settings.
        call = call._replace(integers=[int(each) for each in call.integers or ()])
    operands = {name: tensor.dtype for name, tensor in named.items()} | dict.fromkeys(names)
    family = family_of_rank(
        function, len(whole), operands, call.axis_or_axes(), call.constant_settings()
    )
    if call.dtype is not None and (not shapes or function._takes_shape):
        family = family._replace(dtype=call.dtype)
    forms = family._replace(result_dtype=call.dtype).pattern().results(names)
    multiple = call.row_multiple()
    results = []
    for output, (own, sizes) in zip(names, forms, strict=True):
        shape = [_size_named(name, whole) if name else size for name, size in sizes]
        groups = [at for at, (name, _) in enumerate(sizes) if name.startswith("ceil(")]
        if multiple is None or function._extents[output] != "group" or not groups:
            results.append(torch.empty(shape, dtype=DTYPES[own], device=call.device))
        else:
            strides = _strides_of_columns(shape, groups[0], DTYPES[own].itemsize, multiple)
            results.append(
                torch.empty_strided(shape, strides, dtype=DTYPES[own], device=call.device)
            )
    return results
