"""FlashInfer, with dependent launch. Its first call of some ops runs nvcc for minutes."""

from __future__ import annotations

from collections.abc import Callable

import flashinfer
import torch
from flashinfer import sampling
from flashinfer.quantization import per_token_group_quant_8bit
from torch import Tensor

from comparison.cases import Case
from comparison.inputs import EPS
from comparison.peers.specialist import Specialist, Timed

# With these it asks no generator, so that a graph can capture it.
STATE = {"seed": 1, "offset": 0}


def _layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Timed:
    weight, bias = weight.float(), bias.float()
    return Timed(lambda: flashinfer.norm.layernorm(x, weight, bias, EPS))


def _rms_norm_residual(x: Tensor, weight: Tensor, residual: Tensor) -> Timed:
    x, residual = x.clone(), residual.clone()
    return Timed(
        lambda: flashinfer.fused_add_rmsnorm(x, residual, weight, EPS, enable_pdl=True),
        lambda _: (x, residual),
    )


def _rope(x: Tensor, cos: Tensor, sin: Tensor) -> Timed:
    """It takes the queries and the keys in one launch, and the angles from a table."""
    tokens, heads, width = x.shape
    q, k = (each.flatten(1).clone() for each in x.tensor_split([heads * 4 // 5], 1))
    table = torch.cat([cos, sin], -1)[:, 0]
    positions = torch.arange(tokens, device=x.device)
    return Timed(
        lambda: flashinfer.apply_rope_with_cos_sin_cache_inplace(positions, q, k, width, table),
        lambda _: torch.cat([q, k], 1).view(x.shape),
    )


def _quantize(x: Tensor, group: int) -> Timed:
    """Its kernel for Hopper refuses the shapes that it was not made for."""
    backend = "specialized"
    try:
        per_token_group_quant_8bit(x, group, backend=backend)
    except NotImplementedError:
        backend = "cuda"
    return Timed(lambda: per_token_group_quant_8bit(x, group, backend=backend))


def _sample(x: Tensor, top_k: int = 0, top_p: float = 1.0) -> Timed:
    if top_k:
        return Timed(lambda: sampling.top_k_top_p_sampling_from_logits(x, top_k, top_p, **STATE))
    if top_p < 1:
        return Timed(
            lambda: sampling.top_p_sampling_from_probs(sampling.softmax(x), top_p, **STATE)
        )
    return Timed(lambda: sampling.sampling_from_logits(x, **STATE))


FUNCTIONS: dict[str, Callable[..., Timed]] = {
    "softmax": lambda x: Timed(lambda: sampling.softmax(x, enable_pdl=True)),
    "layer_norm": _layer_norm,
    "rms_norm": lambda x, weight: Timed(
        lambda: flashinfer.rmsnorm(x, weight, EPS, enable_pdl=True)
    ),
    "rms_norm_in_place": _rms_norm_residual,
    "swiglu_packed": lambda x: Timed(lambda: flashinfer.silu_and_mul(x, enable_pdl=True)),
    "rope": _rope,
    "quantize": _quantize,
    "top_k": lambda x, k: Timed(lambda: flashinfer.top_k(x, k, sorted=True)),
    "sample": _sample,
}


class FlashInfer(Specialist):
    version = flashinfer.__version__
    functions = FUNCTIONS

    def takes(self, case: Case, bytes_moved: int) -> bool:
        if case.op == "softmax":
            return case.dtype == "f32" and not case.settings and not case.view
        if case.op == "quantize":
            return "group" in case.settings
        return case.op in FUNCTIONS and case.view in ("", "sliced")
