"""Families of calls, as prepare(), explain() and dump() are told of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rowjit import _core

Shape = int | str | Sequence[int | str]
Axis = int | tuple[int, ...]


class Family(NamedTuple):
    function: _core.Function
    shape: str
    dtype: object
    axis: Axis
    layout: str
    operands: dict[str, object]  # With a dtype, or None for the usual one.
    settings: dict[str, Any]
    result_dtype: object = None  # The call's own keyword `dtype`.

    def with_all_outputs(self) -> _core.Pattern:
        """As in C++ and in workloads: with no output named, it has all of them."""
        dtypes = {name: each for name, each in self.operands.items() if each is not None}
        return _core.pattern(*self[:5], list(self.operands), dtypes, self.settings)

    def pattern(self) -> _core.Pattern:
        """With the outputs, and the dtypes of those, that a call from Python has."""
        return self.with_all_outputs().as_called(self.result_dtype)

    def adding(self, operands: Mapping[str, object]) -> Family:
        return self._replace(operands={**operands, **self.operands})


def _names(names: str | Sequence[str] | Mapping[str, object]) -> dict[str, object]:
    if isinstance(names, Mapping):
        return dict(names)
    return dict.fromkeys([names] if isinstance(names, str) else names)


def family_of(
    function: _core.Function,
    shape: Shape,
    dtype: object,
    /,
    *,
    axis: Axis | list[int] = -1,
    layout: str = "dense",
    operands: Sequence[str] | Mapping[str, object] = (),
    **settings: Any,
) -> Family:
    outputs = () if "outputs" in function.settings else settings.pop("outputs", ())
    for name in settings:
        if name not in function.settings:
            choices = ", ".join([*function.settings, "axis", "layout", "operands", "outputs"])
            raise TypeError(f"{function.name} has no argument {name!r}; the choices are {choices}")
    text = str(shape) if isinstance(shape, str | int) else ",".join(map(str, shape)) or "scalar"
    given = {name: value for name, value in settings.items() if value is not None}
    axis = tuple(axis) if isinstance(axis, list) else axis
    return Family(function, text, dtype, axis, layout, _names(outputs) | _names(operands), given)
