"""Whether a peer has computed the op. The limits are wide, as peers round more than once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from comparison.cases import Case
from comparison.formulas import BEFORE_QUANTIZING, FORMULAS, contenders
from comparison.inputs import PROBABILITY

TOLERANCE = {"bf16": 2**-4, "f32": 2**-13}

# Their values lie near log(width), so that a wide limit would pass a sum over half of the row.
LOGARITHMS = ("cross_entropy", "log_softmax", "logsumexp", "token_logprobs")

# The mean and the variance.
MOMENTS = {
    "uniform": (1 / 2, 1 / 12),
    "normal": (0, 1),
    "bernoulli": (PROBABILITY, PROBABILITY * (1 - PROBABILITY)),
    "random_bits": (0, 2**64 / 12),
}

Check = Callable[[Sequence[Tensor]], bool]


def as_tuple(result: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    return (result,) if isinstance(result, Tensor) else tuple(result)


def _is_close(actual: Tensor, expected: Tensor, tolerance: float) -> bool:
    if actual.shape != expected.shape:
        return False
    size = expected.abs()
    # The mean size of a row's values allows for cancellation, and for nothing more.
    limit = size.add_(size.mean(-1, keepdim=True)).mul_(tolerance)
    return bool(((actual - expected).abs_() <= limit).all())


def _has_moments(values: Tensor, mean: float, variance: float) -> bool:
    if values.dtype == torch.uint32:
        values = values.view(torch.int32)
    own_variance, own_mean = map(float, torch.var_mean(values.double()))
    slack = 0.02 + 16 / math.sqrt(values.numel())
    return max(abs(own_mean - mean) / math.sqrt(variance), abs(own_variance / variance - 1)) < slack


def _is_dropout(actual: Tensor, kept: Tensor, tolerance: float) -> bool:
    is_dropped = actual == 0
    expected = (kept / (1 - PROBABILITY)).masked_fill_(is_dropped, 0)
    return _is_close(actual, expected, tolerance) and _has_moments(
        is_dropped, *MOMENTS["bernoulli"]
    )


def _are_draws(drawn: Tensor, x: Tensor, weights: Tensor, tokens: Tensor | None) -> bool:
    """The filters keep each token, and their logits are as high as those of true draws."""
    if tokens is None:
        tokens = torch.arange(x.shape[-1], device=x.device).expand(x.shape)
    if not ((tokens == drawn[:, None]) & (weights > 0)).any(-1).all():
        return False
    surplus = x.gather(-1, tokens) - x.gather(-1, drawn[:, None].long())
    shares = weights / weights.sum(-1, keepdim=True)
    mean = (shares * surplus).sum(-1)
    variance = (shares * (surplus - mean[:, None]).square()).sum(-1)
    return bool(mean.sum().abs() <= 4.5 * variance.sum().sqrt())


def _are_picks(outputs: Sequence[Tensor], x: Tensor, wanted: Tensor, tolerance: float) -> bool:
    """Among equal values a peer may pick any."""
    values, columns = outputs[0], outputs[1].long()
    return (
        _is_close(values, wanted, tolerance)
        and _is_close(x.gather(-1, columns), x.topk(wanted.shape[-1]).values, tolerance)
        and bool((columns.sort().values.diff() > 0).all())
    )


def _is_quantized(outputs: Sequence[Tensor], values: Tensor, wanted_scale: Tensor) -> bool:
    y, scale = outputs
    if y.dtype != torch.float8_e4m3fn or not _is_close(scale, wanted_scale, 2**-7):
        return False
    restored = y.double().view(*scale.shape, -1) * scale[..., None]
    return _is_close(restored.view(y.shape), values, TOLERANCE["bf16"])


def make_check(case: Case, inputs: Sequence[Tensor]) -> Check:
    if case.op in MOMENTS:
        return lambda outputs: _has_moments(outputs[0], *MOMENTS[case.op])
    exact = [each.double() if each.is_floating_point() else each for each in inputs]
    tolerance = TOLERANCE[case.dtype] / (8 if case.op in LOGARITHMS else 1)
    if case.op == "sample":
        kept = contenders(exact[0], **case.settings)
        return lambda outputs: _are_draws(outputs[0], exact[0], *kept)
    if case.op in ("dropout", "softmax_dropout"):
        whole = exact[0] if case.op == "dropout" else exact[0].softmax(-1)
        return lambda outputs: _is_dropout(outputs[0], whole, tolerance)
    expected = as_tuple(FORMULAS[case.op](*exact, **case.settings))
    if case.op in ("top_k", "route"):
        return lambda outputs: _are_picks(outputs, exact[0], expected[0], tolerance)
    if case.op in BEFORE_QUANTIZING:
        values = BEFORE_QUANTIZING[case.op](*exact)
        return lambda outputs: _is_quantized(outputs, values, expected[1])
    return lambda outputs: all(
        _is_close(actual, wanted, tolerance)
        for actual, wanted in zip(outputs, expected, strict=True)
    )
