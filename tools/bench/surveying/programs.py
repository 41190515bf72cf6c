"""Programs such as users write, each with its formula."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

import rowjit
from comparison.inputs import EPS
from surveying.inputs import Input
from surveying.op import Op, is_target, other_axes, widened

CAP = 30.0

_SWIGLU = """
input gate
input up
output y = gate * sigmoid(gate) * up
"""

_GELU = """
input x
output y = 0.5 * x * (1 + erf(x * 0.7071067811865476))
"""

_VARIANCE = """
input x
centred = x - mean(x)
output variance = sum(centred * centred) / (width - 1)
"""

_STANDARDIZE = f"""
input x
centred = x - mean(x)
output y = centred * rsqrt(mean(centred * centred) + {EPS})
"""


def _standardize(x: Tensor, axis: int) -> Tensor:
    variance, mean = torch.var_mean(x, axis, correction=0, keepdim=True)
    return (x - mean) * (variance + EPS).rsqrt()


_MODULATED_NORM = f"""
input x
input scale
input shift
centred = x - mean(x)
output y = centred * rsqrt(mean(centred * centred) + {EPS}) * (1 + scale) + shift
"""


def _modulated_norm(x: Tensor, scale: Tensor, shift: Tensor, axis: int) -> Tensor:
    return functional.layer_norm(x, x.shape[axis:], eps=EPS) * (1 + scale) + shift


_L2_NORMALIZE = """
input x
output y = x * rsqrt(sum(x * x))
"""


def _l2_normalize_backward(x: Tensor, dy: Tensor, axis: int) -> Tensor:
    length = torch.linalg.vector_norm(x, dim=axis, keepdim=True)
    y = x / length
    return (dy - y * (dy * y).sum(axis, keepdim=True)) / length


def _swiglu_backward(gate: Tensor, up: Tensor, dy: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    opening = gate.sigmoid()
    return dy * up * opening * (1 + gate * (1 - opening)), dy * functional.silu(gate)


_COSINE_SIMILARITY = """
input a
input b
output similarity = sum(a * b) * rsqrt(sum(a * a) * sum(b * b))
"""

_MEAN_SQUARED_ERROR = """
input a
input b
output loss = sum_rows(mean((a - b) * (a - b))) / sum_rows(1)
"""

_TWO_DISTRIBUTIONS = """
input a
input b
log_p = a - max(a) - log(sum(exp(a - max(a))))
log_q = b - max(b) - log(sum(exp(b - max(b))))
"""

_KL = f"""{_TWO_DISTRIBUTIONS}
output divergence = sum(exp(log_q) * (log_q - log_p))
"""


def _kl(a: Tensor, b: Tensor, axis: int) -> Tensor:
    log_p, log_q = widened(a).log_softmax(axis), widened(b).log_softmax(axis)
    return (log_q.exp() * (log_q - log_p)).sum(axis).to(a.dtype)


_JSD = f"""{_TWO_DISTRIBUTIONS}
log_m = log(0.5 * (exp(log_p) + exp(log_q)))
jsd = 0.5 * sum(exp(log_p) * (log_p - log_m) + exp(log_q) * (log_q - log_m))
output divergence = jsd
"""

_JSD_DX = f"""{_JSD}
output da = gradient(jsd, a)
"""


def _jsd_terms(a: Tensor, b: Tensor, axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """The first distribution, and what each element of the two adds to the divergence."""
    log_p, log_q = widened(a).log_softmax(axis), widened(b).log_softmax(axis)
    p, q = log_p.exp(), log_q.exp()
    log_m = (0.5 * (p + q)).log()
    return p, 0.5 * p * (log_p - log_m), 0.5 * q * (log_q - log_m)


def _jsd(a: Tensor, b: Tensor, axis: int) -> Tensor:
    _, of_p, of_q = _jsd_terms(a, b, axis)
    return (of_p + of_q).sum(axis).to(a.dtype)


def _jsd_dx(a: Tensor, b: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    p, of_p, of_q = _jsd_terms(a, b, axis)
    da = of_p - p * of_p.sum(axis, keepdim=True)
    return (of_p + of_q).sum(axis).to(a.dtype), da.to(a.dtype)


_SOFTCAP_LOSS_DX = f"""
input x
input target: i64 per row
param cap = {CAP}
z = cap * tanh(x / cap)
surprise = max(z) + log(sum(exp(z - max(z)))) - take(z, target)
output loss = surprise
output dx = gradient(surprise, x)
"""


def _softcap_loss_dx(x: Tensor, target: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    squashed = (widened(x) / CAP).tanh()
    logprobs = (CAP * squashed).log_softmax(axis)
    loss = -logprobs.gather(axis, target.unsqueeze(axis)).squeeze(axis)
    dz = logprobs.exp() - is_target(x, target, axis).to(logprobs.dtype)
    return loss.to(x.dtype), (dz * (1 - squashed * squashed)).to(x.dtype)


_X = {"x": Input.VALUES}
_PAIR = {"a": Input.VALUES, "b": Input.SHAREABLE}

# To an elementwise program the axis means nothing, so it is drawn along the last only.
PROGRAMS = {
    "sum": Op(rowjit.compile("input x\noutput y = sum(x)"), _X, lambda x, axis: x.sum(axis)),
    "argmax": Op(
        rowjit.compile("input x\noutput y = argmax(x)"), _X, lambda x, axis: x.argmax(axis)
    ),
    "column_sum": Op(
        rowjit.compile("input x\noutput y = sum_rows(x)"),
        _X,
        lambda x, axis: x.sum(other_axes(x, axis)),
        totals=1,
    ),
    "variance": Op(rowjit.compile(_VARIANCE), _X, lambda x, axis: x.var(axis)),
    "standardize": Op(rowjit.compile(_STANDARDIZE), _X, _standardize),
    "modulated_norm": Op(
        rowjit.compile(_MODULATED_NORM),
        _X | {"scale": Input.SHAREABLE, "shift": Input.SHAREABLE},
        _modulated_norm,
        needs_broadcast=True,
    ),
    "l2_normalize_backward": Op(
        rowjit.compile(_L2_NORMALIZE).backward(), _X | {"dy": Input.VALUES}, _l2_normalize_backward
    ),
    "gelu": Op(rowjit.compile(_GELU), _X, lambda x, axis: functional.gelu(x), needs_last_axis=True),
    "swiglu": Op(
        rowjit.compile(_SWIGLU),
        {"gate": Input.VALUES, "up": Input.SHAREABLE},
        lambda gate, up, axis: functional.silu(gate) * up,
        needs_last_axis=True,
    ),
    "swiglu_backward": Op(
        rowjit.compile(_SWIGLU).backward(),
        {"gate": Input.VALUES, "up": Input.VALUES, "dy": Input.VALUES},
        _swiglu_backward,
        needs_last_axis=True,
    ),
    "cosine_similarity": Op(
        rowjit.compile(_COSINE_SIMILARITY),
        _PAIR,
        lambda a, b, axis: functional.cosine_similarity(a, b, axis),
    ),
    "mean_squared_error": Op(
        rowjit.compile(_MEAN_SQUARED_ERROR),
        _PAIR,
        lambda a, b, axis: functional.mse_loss(a, b.expand_as(a)),
        totals=1,
        is_averaged=True,
    ),
    "kl": Op(rowjit.compile(_KL), _PAIR, _kl),
    "jsd": Op(rowjit.compile(_JSD), _PAIR, _jsd),
    "jsd_dx": Op(rowjit.compile(_JSD_DX), _PAIR, _jsd_dx),
    "softcap_loss_dx": Op(
        rowjit.compile(_SOFTCAP_LOSS_DX), _X | {"target": Input.CLASSES}, _softcap_loss_dx
    ),
}
