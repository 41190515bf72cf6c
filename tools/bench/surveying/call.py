"""One call of the survey."""

from __future__ import annotations

import math
from dataclasses import dataclass

ELEMENT_BYTES = {"bf16": 2, "f16": 2, "f32": 4}


@dataclass(frozen=True)
class Layout:
    """How the inputs with a value for each element lie. Results are always row-major."""

    shape: tuple[int, ...]
    axis: int  # Not negative.
    strides: tuple[int, ...]
    offset: int = 0
    shared_axes: tuple[int, ...] = ()  # An input that may be broadcast has size 1 along these.

    @property
    def width(self) -> int:
        return self.shape[self.axis]

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]


@dataclass(frozen=True)
class Call:
    op: str
    dtype: str
    view: str
    layout: Layout

    @property
    def size(self) -> int:
        """The bytes of its first input."""
        return math.prod(self.layout.shape) * ELEMENT_BYTES[self.dtype]

    def __str__(self) -> str:
        sizes = [str(size) for size in self.layout.shape]
        sizes[self.layout.axis] = f"[{self.layout.width}]"
        return f"{self.op} {self.dtype} {'x'.join(sizes)} {self.view}"
