"""The calls of a seed. A longer draw starts with the calls of a shorter one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from surveying.call import ELEMENT_BYTES, Call
from surveying.dice import Dice
from surveying.views import CONTIGUOUS, VIEWS, nearest_quotient

SMALLEST_SIZE, LARGEST_SIZE = 64 << 10, 1 << 30
NARROWEST, WIDEST = 16, 262144
DTYPES = 4 * ("bf16",) + ("f16", "f32")
LAYOUTS = ("all", "contiguous", "views")


def _width(dice: Dice, widest: int) -> int:
    width = dice.log_uniform("width", NARROWEST, widest)
    form = dice.choice("form", ("odd", "odd", "power of two", 2, 8, 8, 64, 64))
    if form == "odd":
        return min(width, widest - 1) | 1
    if isinstance(form, int):
        return width - width % (form if width >= 2 * form else 8)
    return 1 << (width.bit_length() - 1)


def _view(dice: Dice, views: Sequence[str]) -> str:
    """Half of an op's calls are contiguous, where there is a choice."""
    others = [view for view in views if view != CONTIGUOUS]
    if CONTIGUOUS in views and (not others or dice.choice("is contiguous", (True, False))):
        return CONTIGUOUS
    return dice.choice("view", others)


def draw_call(dice: Dice, op: str, view: str, size: int | None = None) -> Call:
    dtype = dice.choice("dtype", DTYPES)
    size = size or dice.log_uniform("size", SMALLEST_SIZE, LARGEST_SIZE)
    elements = size // ELEMENT_BYTES[dtype]
    width = _width(dice, min(elements // VIEWS[view].fewest_rows, WIDEST))
    layout = VIEWS[view].lay_out(dice, nearest_quotient(elements, width), width)
    return Call(op, dtype, view, layout)


def draw_calls(
    views_by_op: Mapping[str, Sequence[str]],
    seed: int,
    count: int,
    size: int | None = None,
    layouts: str = "all",
) -> list[Call]:
    allowed = {
        op: [view for view in views if layouts in ("all", _kind_of(view))]
        for op, views in views_by_op.items()
    }
    ops = [op for op, views in allowed.items() if views]
    calls = []
    for index in range(count):
        # Ops are dealt like cards, so that a short draw has as many as it can.
        deal, place = divmod(index, len(ops))
        op = Dice(f"{seed}/deal {deal}").shuffled(ops)[place]
        dice = Dice(f"{seed}/call {index}")
        calls.append(draw_call(dice, op, _view(dice, allowed[op]), size))
    return calls


def _kind_of(view: str) -> str:
    return "contiguous" if view == CONTIGUOUS else "views"
