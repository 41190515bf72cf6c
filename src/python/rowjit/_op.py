"""Ops as Python functions."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from rowjit import _core
from rowjit._family import Family, Shape, family_of

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]

_SHARED_KEYWORDS = """
Every op also takes:

- `axis`: the one to reduce along, or a tuple of several; -1 by default
- `outputs`: the name of the output to return, or a list of names for a tuple of them
- `out`: an array for the first output, a tuple of them, or a dict by name
- `dtype`: that of the first output, or of all that a program leaves open
- `shape`, `like`: for an op with no input. `like` gives the framework and the device
- `generator`: for a random op, in place of `seed` and `offset`
"""


class Op(_core.Function):
    """A built-in op or a compiled program. Call it with its inputs and settings."""

    def __init__(self, function: _core.Function, recipe: Recipe) -> None:
        """`recipe` is a function that makes it again, and its arguments."""
        super().__init__(function)
        self._recipe = recipe
        self.__name__ = self.name
        call = f"{self.name}({', '.join([*self._positional, '...'])})"
        parts = [call, self._summary, self._rules + _SHARED_KEYWORDS]
        self.__doc__ = "\n\n".join(part for part in parts if part)

    def __reduce__(self) -> Recipe:
        return self._recipe

    def __repr__(self) -> str:
        return f"<rowjit op {self.name}>"

    def _families(self, shape: Shape, dtype: object, call: dict[str, Any]) -> list[Family]:
        return [family_of(self, shape, dtype, **call)]

    def backward(self) -> Op:
        """The op of its gradients, which takes its operands by name."""
        return Op(super().backward(), (Op.backward, (self,)))


def compile(text: str, name: str = "program") -> Op:
    """Make an op of a program's text. Its kernels are compiled as calls need them."""
    return Op(_core.parse(text, name), (compile, (text, name)))


def load(path: str | os.PathLike[str]) -> Op:
    """Make an op of a program file."""
    os.stat(path)
    name = os.fsencode(os.path.splitext(os.path.basename(path))[0]).decode(errors="replace")
    function = _core.load(path, name)
    return Op(function, (compile, (function.text, function.name)))
