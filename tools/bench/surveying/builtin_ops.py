"""The built-in ops of the survey, each with its formula."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import rowjit
from comparison.formulas import FORMULAS
from comparison.inputs import EPS
from surveying.inputs import Input
from surveying.op import Op, is_target, other_axes, widened

SCALE = 0.125


def _layer_norm_backward(
    x: Tensor, dy: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, rstd: Tensor, axis: int
) -> Any:
    centred = widened(x) - mean[..., None]
    dx, dweight = _rms_norm_backward(centred, dy, weight, rstd, axis)
    dx = dx - (widened(dy) * weight).mean(axis, keepdim=True) * rstd[..., None]
    return dx.to(x.dtype), dweight, dy.sum(other_axes(x, axis))


def _fused_layer_norm_backward(
    x: Tensor, dy: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, rstd: Tensor, axis: int
) -> Any:
    if not x.is_cuda:  # The CPU's takes no f32 statistics with 16-bit values.
        return _layer_norm_backward(x, dy, weight, bias, mean, rstd, axis)
    return torch.ops.aten.native_layer_norm_backward(
        dy, x, weight.shape, mean[..., None], rstd[..., None], weight, bias, [True] * 3
    )


def _rms_norm_backward(x: Tensor, dy: Tensor, weight: Tensor, rstd: Tensor, axis: int) -> Any:
    normalized = widened(x) * rstd[..., None]
    scaled = widened(dy) * weight
    dx = (scaled - normalized * (scaled * normalized).mean(axis, keepdim=True)) * rstd[..., None]
    return dx.to(x.dtype), (dy * normalized).sum(other_axes(x, axis)).to(weight.dtype)


def _fused_rms_norm_backward(x: Tensor, dy: Tensor, weight: Tensor, rstd: Tensor, axis: int) -> Any:
    if not (x.is_cuda and hasattr(torch.ops.aten, "_fused_rms_norm_backward")):
        return _rms_norm_backward(x, dy, weight, rstd, axis)
    return torch.ops.aten._fused_rms_norm_backward(
        dy.contiguous(), x.contiguous(), weight.shape, rstd[..., None], weight, [True] * 2
    )


def _cross_entropy_dx(x: Tensor, target: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    logprobs = widened(x).log_softmax(axis)
    dx = (logprobs.exp() - is_target(x, target, axis).to(logprobs.dtype)) / target.numel()
    return dx.to(x.dtype), -logprobs.gather(axis, target.unsqueeze(axis)).mean().to(x.dtype)


def _token_logprobs(x: Tensor, index: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    logprobs = x.log_softmax(axis)
    chosen = logprobs.gather(axis, index.unsqueeze(axis)).squeeze(axis)
    return chosen, -(logprobs.exp() * logprobs).sum(axis)


_X = {"x": Input.VALUES}
_NORM_BACKWARD = {"x": Input.VALUES, "dy": Input.VALUES, "weight": Input.WEIGHTS}

# The built-in norms reduce over the axis and all after it, so they are drawn along the last only.
BUILTIN_OPS = {
    "softmax": Op(rowjit.softmax, _X, lambda x, axis: x.softmax(axis)),
    "log_softmax": Op(rowjit.log_softmax, _X, lambda x, axis: x.log_softmax(axis)),
    "logsumexp": Op(rowjit.logsumexp, _X, lambda x, axis: x.logsumexp(axis)),
    "cumsum": Op(rowjit.cumsum, _X, lambda x, axis: x.cumsum(axis)),
    "masked_softmax": Op(
        rowjit.masked_softmax,
        _X | {"mask": Input.MASK},
        lambda x, mask, axis: torch.where(mask, x * SCALE, -torch.inf).softmax(axis),
        {"scale": SCALE},
    ),
    "softmax_backward": Op(
        rowjit.softmax.backward(),
        {"y": Input.PROBABILITIES, "dy": Input.VALUES},
        lambda y, dy, axis: torch.ops.aten._softmax_backward_data(dy, y, axis, y.dtype),
    ),
    "layer_norm": Op(
        rowjit.layer_norm,
        _X | {"weight": Input.WEIGHTS, "bias": Input.WEIGHTS},
        lambda x, weight, bias, axis: functional.layer_norm(x, weight.shape, weight, bias, EPS),
        {"eps": EPS},
        needs_last_axis=True,
    ),
    "rms_norm": Op(
        rowjit.rms_norm,
        _X | {"weight": Input.WEIGHTS},
        lambda x, weight, axis: functional.rms_norm(x, weight.shape, weight, EPS),
        {"eps": EPS},
        needs_last_axis=True,
    ),
    "rms_norm_residual": Op(
        rowjit.rms_norm,
        _X | {"weight": Input.WEIGHTS, "residual": Input.SHAREABLE},
        lambda x, weight, residual, axis: FORMULAS["rms_norm_residual"](x, weight, residual),
        {"eps": EPS, "outputs": ["y", "sum"]},
        needs_last_axis=True,
    ),
    "layer_norm_backward": Op(
        rowjit.layer_norm.backward(),
        _NORM_BACKWARD | {"bias": Input.WEIGHTS, "mean": Input.MEAN, "rstd": Input.RSTD},
        _layer_norm_backward,
        {"eps": EPS, "outputs": ["dx", "dweight", "dbias"]},
        eager=_fused_layer_norm_backward,
        totals=2,
        needs_last_axis=True,
    ),
    "rms_norm_backward": Op(
        rowjit.rms_norm.backward(),
        _NORM_BACKWARD | {"rstd": Input.RECIPROCAL_RMS},
        _rms_norm_backward,
        {"eps": EPS, "outputs": ["dx", "dweight"]},
        eager=_fused_rms_norm_backward,
        totals=1,
        needs_last_axis=True,
    ),
    "cross_entropy_dx": Op(
        rowjit.cross_entropy,
        _X | {"target": Input.CLASSES},
        _cross_entropy_dx,
        {"outputs": ["dx", "loss"]},
        totals=1,
        is_averaged=True,
    ),
    "token_logprobs": Op(rowjit.token_logprobs, _X | {"index": Input.CLASSES}, _token_logprobs),
}
