"""Liger, through the functions below its autograd."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Callable

import torch
import triton
from liger_kernel.ops import (
    cross_entropy,
    fused_add_rms_norm,
    geglu,
    layer_norm,
    rms_norm,
    rope,
    softmax,
    swiglu,
)
from liger_kernel.ops.utils import calculate_settings
from torch import Tensor

from comparison.cases import Case
from comparison.inputs import EPS
from comparison.peers.specialist import Specialist, Timed

# It then computes in f32 and rounds once, as rowjit does.
CASTING = "gemma"


def _softmax_backward(dy: Tensor, y: Tensor) -> Timed:
    _, *launch = softmax._softmax_forward(y[:1])
    return Timed(lambda: softmax._softmax_backward(dy, y, *launch))


def _rms_norm_backward(dy: Tensor, x: Tensor, weight: Tensor, rstd: Tensor) -> Timed:
    casting = rms_norm._str_to_casting_mode[CASTING]
    launch = calculate_settings(x.shape[-1])
    dy = dy.clone()
    return Timed(
        lambda: rms_norm.rms_norm_backward(dy, x, weight, rstd, 0.0, casting, *launch, True, None)
    )


def _swiglu_backward(dy: Tensor, x: Tensor, up: Tensor) -> Timed:
    x, up = x.clone(), up.clone()
    return Timed(lambda: swiglu.swiglu_backward(x, up, dy))


def _rope(x: Tensor, cos: Tensor, sin: Tensor) -> Timed:
    """It takes the queries and the keys in one launch."""
    q, k = (each.clone()[None].transpose(1, 2) for each in x.tensor_split([x.shape[1] * 4 // 5], 1))
    cos, sin = (each.repeat(1, 1, 2).transpose(0, 1).contiguous() for each in (cos, sin))
    return Timed(
        lambda: rope.rope_forward(q, k, cos, sin)[:2],
        lambda found: torch.cat(found, 1)[0].transpose(0, 1),
    )


def _cross_entropy(x: Tensor, target: Tensor, with_gradient: bool) -> Timed:
    """Its kernel alone, as the function around that waits for the GPU three times."""
    rows, width = x.shape
    x, loss = x.clone(), x.new_zeros(rows, dtype=torch.float32)
    unused = ("weight_ptr", "z_loss_ptr", "token_accuracy_ptr", "predicted_tokens_ptr", "softcap")
    flags = ("RETURN_Z_LOSS", "RETURN_TOKEN_ACCURACY", "RETURN_PREDICTED_TOKENS", "HAS_WEIGHT")

    def run() -> None:
        cross_entropy.liger_cross_entropy_kernel[(rows,)](
            X_ptr=x,
            X_stride=width,
            Y_ptr=target,
            Y_stride=1,
            loss_ptr=loss,
            loss_stride=1,
            n_cols=width,
            n_non_ignore=rows,
            sum_non_ignore_weight=rows,
            ignore_index=-100,
            reduction="mean" if with_gradient else "none",
            BLOCK_SIZE=min(cross_entropy.MAX_FUSED_SIZE, triton.next_power_of_2(width)),
            HAS_GRADIENTS=with_gradient,
            HAS_SOFTCAPPING=False,
            num_warps=32,
            **dict.fromkeys(unused),
            **dict.fromkeys(flags, False),
            **dict.fromkeys(("token_accuracy_stride", "predicted_tokens_stride"), 0),
            **dict.fromkeys(("weight_sum", "lse_square_scale", "label_smoothing"), 0.0),
        )

    return Timed(run, lambda _: (loss.sum(), x) if with_gradient else loss)


FUNCTIONS: dict[str, Callable[..., Timed]] = {
    "softmax": lambda x: Timed(lambda: softmax._softmax_forward(x)[0]),
    "softmax_backward": _softmax_backward,
    "layer_norm": lambda x, weight, bias: Timed(
        lambda: layer_norm.layer_norm_forward(x, weight, bias, EPS)[0]
    ),
    "layer_norm_backward": lambda dy, x, weight, mean, rstd: Timed(
        lambda: layer_norm.layer_norm_backward(dy, x, weight, weight, mean, rstd)
    ),
    "rms_norm": lambda x, weight: Timed(
        lambda: rms_norm.rms_norm_forward(x, weight, EPS, 0.0, CASTING, None)[0]
    ),
    "rms_norm_residual": lambda x, weight, residual: Timed(
        lambda: fused_add_rms_norm.fused_add_rms_norm_forward(
            x, residual, weight, EPS, 0.0, CASTING
        )[:2]
    ),
    "rms_norm_backward": _rms_norm_backward,
    "cross_entropy": lambda x, target: _cross_entropy(x, target, False),
    "cross_entropy_dx": lambda x, target: _cross_entropy(x, target, True),
    "swiglu": lambda x, up: Timed(lambda: swiglu.swiglu_forward(x, up)[2]),
    "swiglu_backward": _swiglu_backward,
    "geglu": lambda x, up: Timed(lambda: geglu.geglu_forward(x, up)[2]),
    "rope": _rope,
}


class Liger(Specialist):
    version = importlib.metadata.version("liger-kernel")
    functions = FUNCTIONS | {"rms_norm_in_place": FUNCTIONS["rms_norm_residual"]}

    def takes(self, case: Case, bytes_moved: int) -> bool:
        return super().takes(case, bytes_moved) and not case.settings
