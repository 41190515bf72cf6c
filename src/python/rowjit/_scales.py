"""Arrays for a quantiser's scales, in the layouts that matrix products want."""

from __future__ import annotations

import math
from typing import Any

from rowjit import _core
from rowjit._frameworks import dtype_name, framework_of

# The tensor memory accelerator reads columns that start at multiples of so many bytes.
_ALIGNMENT = 16


def empty_scales(
    like: Any,
    group: int = 0,
    *,
    column_major: bool = False,
    dtype: object = "f32",
    row_multiple: int | None = None,
) -> Any:
    """An array to give as `out`, with a scale for each `group` columns of `like` (0: each row).

    With `column_major`, the scales of one group of all rows are neighbours. The rows are then
    padded to a multiple of `row_multiple`, or by default of 16 bytes, but the array shows only
    the true ones.
    """
    framework = framework_of(like, "like")
    short, size = _core.dtype_facts(dtype_name(dtype))
    if group < 0:
        raise ValueError(f"group is {group}, but must be a number of columns, or 0 for the row")
    if row_multiple is not None and (row_multiple < 1 or not column_major):
        raise ValueError(f"row_multiple is {row_multiple}, but must be positive, with column_major")
    *rows, width = like.shape or (1,)
    groups = -(-width // group) if group else 1
    shape = (*rows, groups) if group else tuple(rows)
    if not column_major:
        return framework.empty(like, shape, short)
    count, multiple = math.prod(rows), row_multiple or _ALIGNMENT // size
    padded = framework.empty(like, (groups, -(-count // multiple) * multiple), short)
    return padded[:, :count].T.reshape(shape)
