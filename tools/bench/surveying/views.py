"""The ways in which models hand over about so many rows of one width."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from surveying.call import Layout
from surveying.dice import Dice

CONTIGUOUS = "contiguous"
BROADCAST = "broadcast"


class View(NamedTuple):
    lay_out: Callable[[Dice, int, int], Layout]  # It takes the rows and the width.
    fewest_rows: int  # With fewer it would be no different from another view.
    is_along_last_axis: bool


def row_major_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def nearest_quotient(total: int, part: int) -> int:
    return max((total + part // 2) // part, 1)


def _dense(shape: tuple[int, ...], axis: int) -> Layout:
    return Layout(shape, axis, row_major_strides(shape))


def _permuted(stored: tuple[int, ...], order: tuple[int, ...], axis: int) -> Layout:
    strides = row_major_strides(stored)
    return Layout(tuple(stored[i] for i in order), axis, tuple(strides[i] for i in order))


def _contiguous(dice: Dice, rows: int, width: int) -> Layout:
    return _dense((rows, width), 1)


def _transposed(dice: Dice, rows: int, width: int) -> Layout:
    return _permuted((width, _often_round(dice, rows)), (1, 0), 1)


def _padded(dice: Dice, rows: int, width: int) -> Layout:
    multiple = dice.choice("padding", (8, 16, 64))
    return Layout((rows, width), 1, ((width // multiple + 1) * multiple, 1))


def _sliced(dice: Dice, rows: int, width: int) -> Layout:
    """Without the first or the last column, or one part of a packed projection."""
    before, after = dice.choice("slice", ((1, 0), (0, 1), (width, 0), (width, width)))
    return Layout((rows, width), 1, (before + width + after, 1), before)


def _often_round(dice: Dice, rows: int) -> int:
    """Where rows lie side by side, their number decides the alignment."""
    multiple = dice.choice("rounding", (1, 8, 8, 64))
    return nearest_quotient(rows, multiple) * multiple if rows >= 4 * multiple else rows


def _first_axis(dice: Dice, rows: int, width: int) -> Layout:
    return _dense((width, _often_round(dice, rows)), 0)


def _around(rows: int, width: int, inner: int) -> Layout:
    return _dense((nearest_quotient(rows, inner), width, inner), 1)


def _middle_axis(dice: Dice, rows: int, width: int) -> Layout:
    return _around(rows, width, 8 * dice.log_uniform("inner", 2, min(rows // 16, 2048)))


def _odd_inner(dice: Dice, rows: int, width: int) -> Layout:
    return _around(rows, width, dice.log_uniform("inner", 16, min(rows // 2, 16384)) | 1)


def _few_columns(dice: Dice, rows: int, width: int) -> Layout:
    return _around(rows, width, dice.choice("inner", (2, 3, 3, 4, 5, 10, 10, 12)))


def _images(dice: Dice, rows: int) -> tuple[int, int]:
    """Their number and their side."""
    sides = [side for side in (4, 7, 14, 16, 28, 32, 56, 64, 112) if 2 * side**2 <= rows]
    side = dice.choice("side", sides)
    return nearest_quotient(rows, side**2), side


def _nchw(dice: Dice, rows: int, width: int) -> Layout:
    """Stored as NCHW, and permuted to have its channels last."""
    count, side = _images(dice, rows)
    return _permuted((count, width, side, side), (0, 2, 3, 1), 3)


def _channels_last(dice: Dice, rows: int, width: int) -> Layout:
    """Stored as NHWC, and seen as NCHW."""
    count, side = _images(dice, rows)
    return _permuted((count, side, side, width), (0, 3, 1, 2), 1)


def _broadcast(dice: Dice, rows: int, width: int) -> Layout:
    """A batch of sequences, with inputs for each sequence or for each position."""
    length = dice.log_uniform("length", 2, min(rows // 2, 4096))
    shape = (nearest_quotient(rows, length), length, width)
    shared_axis = dice.choice("shared axis", (0, 1, 1))
    return Layout(shape, 2, row_major_strides(shape), shared_axes=(shared_axis,))


VIEWS = {
    CONTIGUOUS: View(_contiguous, 1, True),
    "transposed": View(_transposed, 16, True),
    "padded": View(_padded, 2, True),
    "sliced": View(_sliced, 2, True),
    "nchw": View(_nchw, 32, True),
    BROADCAST: View(_broadcast, 4, True),
    "first_axis": View(_first_axis, 16, False),
    "middle_axis": View(_middle_axis, 32, False),
    "odd_inner": View(_odd_inner, 32, False),
    "few_columns": View(_few_columns, 12, False),
    "channels_last": View(_channels_last, 32, False),
}
