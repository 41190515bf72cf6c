from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

import rowjit
from comparison.cases import Case
from comparison.inputs import EPS, PROBABILITY
from comparison.peers.peer import Call, Peer
from comparison.timing import LARGE_BYTES

_softmax_backward = rowjit.softmax.backward()
_layer_norm_backward = rowjit.layer_norm.backward()
_rms_norm_backward = rowjit.rms_norm.backward()
_swiglu_backward = rowjit.swiglu.backward()

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "softmax": rowjit.softmax,
    "log_softmax": rowjit.log_softmax,
    "logsumexp": rowjit.logsumexp,
    "causal_softmax": lambda x: rowjit.masked_softmax(x, causal=True),
    "softmax_backward": lambda dy, y: _softmax_backward(y=y, dy=dy),
    "cumsum": rowjit.cumsum,
    "cumprod": rowjit.cumprod,
    "arange": lambda like: rowjit.arange(end=len(like), like=like),
    "layer_norm": lambda x, weight, bias: rowjit.layer_norm(x, weight, bias, eps=EPS),
    "rms_norm": lambda x, weight: rowjit.rms_norm(x, weight, eps=EPS),
    "rms_norm_residual": lambda x, weight, residual: rowjit.rms_norm(
        x, weight, residual, eps=EPS, outputs=["y", "sum"]
    ),
    "rms_norm_in_place": lambda x, weight, residual: rowjit.rms_norm(
        x, weight, residual, eps=EPS, out={"y": x, "sum": residual}
    ),
    "layer_norm_backward": lambda dy, x, weight, mean, rstd: _layer_norm_backward(
        dy=dy, x=x, weight=weight, bias=weight, mean=mean, rstd=rstd, eps=EPS
    ),
    "rms_norm_backward": lambda dy, x, weight, rstd: _rms_norm_backward(
        dy=dy, x=x, weight=weight, rstd=rstd, eps=EPS
    ),
    "cross_entropy": lambda x, target: rowjit.cross_entropy(x, target, reduction="none"),
    "cross_entropy_dx": lambda x, target: rowjit.cross_entropy(x, target, outputs=["loss", "dx"]),
    "token_logprobs": rowjit.token_logprobs,
    "dropout": lambda x: rowjit.dropout(x, p=PROBABILITY, seed=1),
    "softmax_dropout": lambda x: rowjit.softmax_dropout(x, p=PROBABILITY, seed=1),
    "uniform": lambda like: rowjit.uniform(like=like, seed=1),
    "normal": lambda like: rowjit.normal(like=like, seed=1),
    "bernoulli": lambda like: rowjit.bernoulli(like=like, p=PROBABILITY, seed=1),
    "random_bits": lambda like: rowjit.random_bits(like=like, dtype="u32", seed=1),
    "sample": lambda x, **filters: rowjit.sample(x, seed=1, **filters),
    "top_k": rowjit.top_k,
    "route": rowjit.route,
    "swiglu": rowjit.swiglu,
    "swiglu_packed": rowjit.swiglu,
    "swiglu_backward": lambda dy, x, up: _swiglu_backward(dy=dy, x=x, up=up),
    "geglu": lambda x, up: rowjit.geglu(x, up, tanh=True),
    "rope": rowjit.rope,
    "kl_div": rowjit.kl_div,
    "jsd": rowjit.jsd,
    "quantize": rowjit.quantize,
    "rms_norm_quantize": lambda x, weight, **own: rowjit.rms_norm_quantize(
        x, weight, eps=EPS, **own
    ),
    "swiglu_quantize": rowjit.swiglu_quantize,
}


class Rowjit(Peer):
    version = rowjit.__version__
    functions = FUNCTIONS
    _configured: bool | None = None

    def __init__(self, dependent_launch: bool) -> None:
        self._dependent_launch = dependent_launch

    def takes(self, case: Case, bytes_moved: int) -> bool:
        """Only FlashInfer overlaps its launches too, so short calls are also timed without that."""
        return self._dependent_launch or bytes_moved <= LARGE_BYTES

    def bind(self, case: Case, inputs: Sequence[Tensor]) -> Call:
        if Rowjit._configured != self._dependent_launch:
            rowjit.configure(dependent_launch=self._dependent_launch)
            Rowjit._configured = self._dependent_launch
        if case.op == "rms_norm_in_place":
            inputs = [each.clone() for each in inputs]
        return super().bind(case, inputs)
