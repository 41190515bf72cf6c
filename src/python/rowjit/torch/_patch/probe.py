"""Confirms on random inputs that a program gives what a module's own code does."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from rowjit._torch_internals import version_of
from rowjit.torch._patch.classes import Mismatch, stock_copy

Result = TypeVar("Result")

# Sums in another order, and another exp(), change the last bits of an f32. That carries through to
# only a few values of a 16-bit dtype, where a rounding in another place changes a quarter of them.
_SAME = 4e-6
_SHARE_OF_SAME = 0.97
_NEAR_IN_16_BITS = 0.04
_NEAR_IN_F32 = 2e-4

_ROUNDS_OTHERWISE = "on a probe it rounds in another way"
_SCALARS = frozenset([bool, int, float, str, type(None), torch.dtype, torch.Size])
_OF_EVERY_MODULE = vars(nn.Module()).keys() - {"training"}
_DEEPEST_SETTING = 3
_MOST_KNOWN = 1024

_known: dict[tuple[Any, ...], Any] = {}


def _identity_of(value: Any) -> Any:
    """It must not keep a model alive."""
    try:
        hash(reference := weakref.ref(value))
    except TypeError:
        return type(value), id(value)
    return reference


def _state_of(values: Iterable[Any], depth: int) -> tuple[Any, ...]:
    """Containers and plain objects, such as a configuration, count by what they hold."""
    values = tuple(values)
    if _SCALARS.issuperset(map(type, values)):
        return values
    state = []
    for each in values:
        if type(each) in _SCALARS:
            state.append(each)
        elif depth > 0 and type(each) is functools.partial:
            parts = (each.func, *each.args, *each.keywords, *each.keywords.values())
            state.append((functools.partial, len(each.args), _state_of(parts, depth - 1)))
        elif depth == 0 or callable(each) or isinstance(each, Tensor | ModuleType):
            state.append(_identity_of(each))
        elif isinstance(each, tuple | list):
            state.append(_state_of(each, depth - 1))
        elif isinstance(held := getattr(each, "__dict__", each), dict) and held:
            state.append((type(each), *held, _state_of(held.values(), depth - 1)))
        else:
            state.append(() if isinstance(each, dict) and not each else _identity_of(each))
    return tuple(state)


def settings_of(module: nn.Module) -> tuple[Any, ...]:
    """Its own class, and what a trace of it may have taken for constant."""
    stock = getattr(type(module), "_rowjit_patch", [type(module)])[0]
    own = vars(module)
    names = own.keys() - _OF_EVERY_MODULE
    return stock, *names, _state_of(map(own.get, names), _DEEPEST_SETTING)


def autocast_of(tensor: Tensor) -> tuple[str, Any]:
    """Where to probe, and in which autocast. The host will do unless that is a GPU's."""
    kind = "cuda" if tensor.is_cuda else "cpu"
    if torch.is_autocast_enabled(kind):
        return kind, torch.get_autocast_dtype(kind)
    return "cpu", None


def apart_from_checkpoints() -> Any:
    return torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda tensor: tensor)


@contextlib.contextmanager
def _apart_from_caller(device: str, dtype: Any) -> Iterator[None]:
    """A probe may come in the middle of a step, whose checkpoints must not see it."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device, dtype, enabled=dtype is not None),
        apart_from_checkpoints(),
        torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []),
    ):
        yield


def attempt(find: Callable[[], Result], device: str = "cpu", autocast: Any = None) -> Result | str:
    """What is found, or why nothing is. A module's own code may raise anything on a probe."""
    try:
        with _apart_from_caller(device, autocast):
            return find()
    except Mismatch as reason:
        return str(reason)
    except Exception as error:
        return f"on a probe it raises {type(error).__name__}: {error}".splitlines()[0]


def attempt_once(key: tuple[Any, ...], find: Callable[[str], Result], x: Tensor) -> Result | str:
    """For a call on `x`. The key has all else that a trace depends on, and `find` gets a device."""
    device, autocast = autocast_of(x)
    found = _known_attempt((*key, device, autocast), find, device, autocast)
    # Some of PyTorch's 16-bit functions round twice on the host, and once on a GPU.
    if found == _ROUNDS_OTHERWISE and device == "cpu" and x.is_cuda:
        key = (*key, "cuda", None)
        if key in _known or not torch.cuda.is_current_stream_capturing():
            return _known_attempt(key, find, "cuda", None)
    return found


def _known_attempt(
    key: tuple[Any, ...], find: Callable[[str], Result], device: str, autocast: Any
) -> Result | str:
    found: Result | str | None = _known.get(key)
    if found is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        found = _known[key] = attempt(lambda: find(device), device, autocast)
    return found


def random_like(forms: Sequence[tuple[Sequence[int], Any]], device: str = "cpu") -> list[Tensor]:
    """For each shape and dtype. Rows differ in scale, so that an eps and a clamp both show."""
    generator = torch.Generator().manual_seed(0)
    draw = functools.partial(torch.rand, generator=generator, device="cpu", dtype=torch.float32)
    tensors = []
    for shape, dtype in forms:
        scale = 8 * 0.001 ** draw([*shape[:-1], 1]) if len(shape) > 1 else 1.5
        tensors.append(((2.1 * draw(list(shape)) - 1) * scale).to(device, dtype).requires_grad_())
    return tensors


def rows_of_rank(rank: int, first: int = 2) -> list[int]:
    """The axes before the last. They differ in size, so that no two can be confused."""
    return [first + at if at < 3 else 1 for at in range(rank - 1)]


def call_stock(module: nn.Module, x: Tensor, replaced: dict[str, Any]) -> Any:
    """The module's own forward, with others in place of some of its tensors or children."""
    stand_in = stock_copy(module)
    vars(stand_in).update(replaced)
    before = dict(vars(stand_in))
    version = version_of(x)
    result = type(stand_in).forward(stand_in, x)
    after = vars(stand_in)
    if after.keys() != before.keys() or any(after[name] is not before[name] for name in before):
        raise Mismatch("its forward changes the module")
    if version_of(x) != version:
        raise Mismatch("its forward changes its input")
    return result


def confirm(stock: Callable[..., Any], ours: Callable[..., Any], inputs: Sequence[Tensor]) -> None:
    """Both give a tensor, or a tuple of them."""
    wanted, found = (
        list(each) if isinstance(each, tuple | list) else [each]
        for each in (stock(*inputs), ours(*inputs))
    )
    forms = [(each.shape, each.dtype) for each in wanted]
    if forms != [(each.shape, each.dtype) for each in found]:
        raise Mismatch("on a probe its result has another shape or dtype")
    is_narrow = any(each.dtype.itemsize == 2 for each in (*inputs, *wanted))
    near = _NEAR_IN_16_BITS if is_narrow else _NEAR_IN_F32
    for a, b in zip(wanted, found, strict=True):
        errors = _errors(a, b)
        if not errors.max() <= near:
            raise Mismatch("on a probe it gives other values")
        if (errors <= _SAME).double().mean() < _SHARE_OF_SAME:
            raise Mismatch(_ROUNDS_OTHERWISE)
    upstream = random_like(forms, inputs[0].device.type)
    gradients = (_gradients(each, upstream, inputs) for each in (wanted, found))
    for a, b in zip(*gradients, strict=True):
        if not (a - b).norm() <= near * a.norm():
            raise Mismatch("on a probe it has other gradients")


def _errors(wanted: Tensor, found: Tensor) -> Tensor:
    a, b = wanted.detach().double(), found.detach().double()
    typical = a.square().mean(-1, keepdim=True).sqrt() + torch.finfo(wanted.dtype).tiny
    return (a - b).abs() / (a.abs() + typical)


def _gradients(results: list[Tensor], upstream: list[Tensor], inputs: Sequence[Tensor]) -> Any:
    # With gradients given for the results, PyTorch would import sympy.
    total = sum((each * own.detach()).sum() for each, own in zip(results, upstream, strict=True))
    found = torch.autograd.grad(total, inputs, allow_unused=True, materialize_grads=True)
    return [each.double() for each in found]
