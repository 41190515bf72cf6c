"""QuACK, through the functions below its autograd, with the configurations that it chooses."""

from __future__ import annotations

from collections.abc import Callable

import quack
from quack.cross_entropy import cross_entropy_fwd
from quack.rmsnorm import layernorm_bwd, layernorm_fwd, rmsnorm_bwd, rmsnorm_fwd
from quack.softmax import softmax_bwd, softmax_fwd
from quack.topk import topk_fwd
from torch import Tensor

from comparison.cases import Case
from comparison.inputs import EPS
from comparison.peers.specialist import Specialist, Timed

WIDEST_TOP_K = 4096


def _layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Timed:
    weight, bias = weight.float(), bias.float()
    return Timed(lambda: layernorm_fwd(x, weight, bias, EPS))


def _layer_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor
) -> Timed:
    weight = weight.float()
    return Timed(lambda: layernorm_bwd(x, weight, dy, rstd, mean))


def _rms_norm(x: Tensor, weight: Tensor) -> Timed:
    # With three axes it takes a weight for each head.
    weight = weight.expand(x.shape[1:]).contiguous()
    return Timed(lambda: rmsnorm_fwd(x, weight, eps=EPS)[0])


def _cross_entropy_dx(x: Tensor, target: Tensor) -> Timed:
    """It leaves the mean to the caller."""
    return Timed(
        lambda: cross_entropy_fwd(x, target, return_dx=True),
        lambda found: (found[0].mean(), found[1].float() / len(x)),
    )


FUNCTIONS: dict[str, Callable[..., Timed]] = {
    "softmax": lambda x: Timed(lambda: softmax_fwd(x)),
    "softmax_backward": lambda dy, y: Timed(lambda: softmax_bwd(dy, y)),
    "layer_norm": _layer_norm,
    "layer_norm_backward": _layer_norm_backward,
    "rms_norm": _rms_norm,
    "rms_norm_residual": lambda x, weight, residual: Timed(
        lambda: rmsnorm_fwd(x, weight, residual=residual, eps=EPS)[:2]
    ),
    "rms_norm_backward": lambda dy, x, weight, rstd: Timed(
        lambda: rmsnorm_bwd(x, weight, dy, rstd)[:2]
    ),
    "cross_entropy": lambda x, target: Timed(lambda: cross_entropy_fwd(x, target)),
    "cross_entropy_dx": _cross_entropy_dx,
    "top_k": lambda x, k: Timed(lambda: topk_fwd(x, k)),
    "route": lambda x, k: Timed(lambda: topk_fwd(x, k, softmax=True)),
}


class Quack(Specialist):
    version = quack.__version__
    functions = FUNCTIONS | {"rms_norm_in_place": FUNCTIONS["rms_norm_residual"]}

    def takes(self, case: Case, bytes_moved: int) -> bool:
        width = case.shape[-1]
        if "k" in case.settings:
            return width <= WIDEST_TOP_K and width.bit_count() == 1
        return case.op in self.functions and not case.settings and case.view in ("", "sliced")
