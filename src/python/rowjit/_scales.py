"""Arrays for a quantiser's scales, in the layouts that matrix products want."""

from __future__ import annotations

import math
import numbers
from typing import Any

from rowjit import _core
from rowjit._frameworks import dtype_name, framework_of

# The tensor memory accelerator reads columns that start at multiples of so many bytes.
_ALIGNMENT = 16


def check_row_multiple(row_multiple: object, column_major: bool) -> None:
    if row_multiple is None:
        return
    if not isinstance(row_multiple, numbers.Integral) or int(row_multiple) < 1:
        raise ValueError(f"row_multiple is {row_multiple}, but must be a positive whole number")
    if not column_major:
        raise ValueError("row_multiple pads the columns of scales, so it needs column_major=True")


def padded_rows(count: int, element_bytes: int, row_multiple: int | None) -> int:
    multiple = row_multiple or _ALIGNMENT // element_bytes
    return (count + multiple - 1) // multiple * multiple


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
    if not isinstance(group, numbers.Integral) or group < 0:
        raise ValueError(f"group is {group}, but must be a number of columns, or 0 for the row")
    check_row_multiple(row_multiple, column_major)
    *rows, width = like.shape or (1,)
    groups = -(-width // group) if group else 1
    shape = (*rows, groups) if group and like.shape else tuple(rows)
    if not column_major:
        return framework.empty(like, shape, short)
    count = math.prod(rows)
    padded = framework.empty(like, (groups, padded_rows(count, size, row_multiple)), short)
    return padded[:, :count].T.reshape(shape)
