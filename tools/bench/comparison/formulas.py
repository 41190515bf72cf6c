"""Each op as a user of PyTorch would write it. In f64 these are the reference."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from comparison.inputs import EPS, PROBABILITY

LARGEST_FP8 = 448


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _causal_softmax(x: Tensor) -> Tensor:
    index = torch.arange(x.shape[-1], device=x.device)
    return x.masked_fill(index > index[:, None], -torch.inf).softmax(-1)


def _rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, EPS)


def _rms_norm_residual(x: Tensor, weight: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return _rms_norm(total, weight), total


def _layer_norm_backward(dy: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor) -> Any:
    # Of the bias only the shape and the dtype count.
    return torch.ops.aten.native_layer_norm_backward(
        dy, x, weight.shape, mean[:, None], rstd[:, None], weight, weight, [True] * 3
    )


def _rms_norm_backward(dy: Tensor, x: Tensor, weight: Tensor, rstd: Tensor) -> Any:
    normalized = _widened(x) * rstd[:, None]
    scaled = _widened(dy) * weight
    dx = (scaled - normalized * (scaled * normalized).mean(-1, keepdim=True)) * rstd[:, None]
    return dx.to(x.dtype), (dy * normalized).sum(0).to(weight.dtype)


def _cross_entropy(x: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(x, target, reduction="none")


def _cross_entropy_dx(x: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    dx, loss = torch.func.grad_and_value(functional.cross_entropy)(x, target)
    return loss, dx


def _token_logprobs(x: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    logprobs = x.log_softmax(-1)
    return logprobs.gather(-1, index[:, None])[:, 0], -(logprobs.exp() * logprobs).sum(-1)


def _swiglu(x: Tensor, up: Tensor) -> Tensor:
    return functional.silu(x) * up


def _swiglu_backward(dy: Tensor, x: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    return torch.ops.aten.silu_backward(dy * up, x), dy * functional.silu(x)


def _rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


def _kl_div(x: Tensor, target: Tensor) -> Tensor:
    q, p = (_widened(each).log_softmax(-1) for each in (x, target))
    return (p.exp() * (p - q)).sum(-1).to(x.dtype)


def _jsd(x: Tensor, target: Tensor) -> Tensor:
    q, p = (_widened(each).log_softmax(-1) for each in (x, target))
    middle = ((p.exp() + q.exp()) / 2).log()
    return ((p.exp() * (p - middle) + q.exp() * (q - middle)).sum(-1) / 2).to(x.dtype)


def _quantized(op: str) -> Callable[..., tuple[Tensor, Tensor]]:
    def quantize(*inputs: Tensor, group: int = 0) -> tuple[Tensor, Tensor]:
        values = BEFORE_QUANTIZING[op](*map(_widened, inputs))
        grouped = values.unflatten(-1, (-1, group)) if group else values
        scale = grouped.abs().amax(-1).clamp(min=1e-10) / LARGEST_FP8
        y = (grouped / scale[..., None]).clamp(-LARGEST_FP8, LARGEST_FP8).to(torch.float8_e4m3fn)
        return y.view(values.shape), scale

    return quantize


def _route(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    logits, experts = x.topk(k)
    return logits.softmax(-1), experts


def contenders(x: Tensor, top_k: int = 0, top_p: float = 1) -> tuple[Tensor, Tensor | None]:
    """The probabilities that the filters keep, and their tokens unless those are all in order."""
    if not top_k and top_p == 1:
        return x.softmax(-1), None
    logits, tokens = x.topk(top_k) if top_k else x.sort(descending=True)
    weights = logits.softmax(-1)
    if top_p < 1:
        weights = weights * (weights.cumsum(-1) - weights < top_p)
    return weights, tokens


def _sample(x: Tensor, top_k: int = 0, top_p: float = 1) -> Tensor:
    weights, tokens = contenders(x, top_k, top_p)
    # The race of exponential clocks that torch.multinomial runs, without its checks.
    winner = (weights / torch.empty_like(weights).exponential_()).argmax(-1, keepdim=True)
    return (winner if tokens is None else tokens.gather(-1, winner))[:, 0]


BEFORE_QUANTIZING: dict[str, Callable[..., Tensor]] = {
    "quantize": lambda x: x,
    "rms_norm_quantize": _rms_norm,
    "swiglu_quantize": lambda x: _swiglu(*x.chunk(2, -1)),
}

FORMULAS: dict[str, Callable[..., Any]] = {
    "softmax": lambda x, axis=-1: x.softmax(axis),
    "log_softmax": lambda x: x.log_softmax(-1),
    "logsumexp": lambda x: x.logsumexp(-1),
    "causal_softmax": _causal_softmax,
    "softmax_backward": lambda dy, y: torch.ops.aten._softmax_backward_data(dy, y, -1, y.dtype),
    "cumsum": lambda x: x.cumsum(-1),
    "cumprod": lambda x: x.cumprod(-1),
    "arange": lambda like: torch.arange(len(like), dtype=like.dtype, device=like.device),
    "layer_norm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias, EPS),
    "rms_norm": _rms_norm,
    "rms_norm_residual": _rms_norm_residual,
    # The same, but a peer may write over x and the residual, as a server does.
    "rms_norm_in_place": _rms_norm_residual,
    "layer_norm_backward": _layer_norm_backward,
    "rms_norm_backward": _rms_norm_backward,
    "cross_entropy": _cross_entropy,
    "cross_entropy_dx": _cross_entropy_dx,
    "token_logprobs": _token_logprobs,
    "dropout": lambda x: functional.dropout(x, PROBABILITY),
    "softmax_dropout": lambda x: functional.dropout(x.softmax(-1), PROBABILITY),
    "uniform": lambda like: torch.rand_like(like),
    "normal": lambda like: torch.randn_like(like),
    "bernoulli": lambda like: torch.empty_like(like).bernoulli_(PROBABILITY),
    "random_bits": lambda like: torch.randint_like(like, -(2**31), 2**31, dtype=torch.int32),
    "sample": _sample,
    "top_k": lambda x, k: tuple(x.topk(k)),
    "route": _route,
    "swiglu": _swiglu,
    "swiglu_packed": lambda x: _swiglu(*x.chunk(2, -1)),
    "swiglu_backward": _swiglu_backward,
    "geglu": lambda x, up: functional.gelu(x, approximate="tanh") * up,
    "rope": _rope,
    "kl_div": _kl_div,
    "jsd": _jsd,
    **{op: _quantized(op) for op in BEFORE_QUANTIZING},
}
