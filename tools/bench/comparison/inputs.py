"""The tensors of a case. Every peer gets the very same ones."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from comparison.cases import Case

DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32}
EPS = 1e-5
PROBABILITY = 0.1

# These take from their tensor only its shape, dtype and device.
READ_NOTHING = ("arange", "bernoulli", "normal", "random_bits", "uniform")


def _viewed(tensor: torch.Tensor, view: str) -> torch.Tensor:
    """The same values, as the result of a model's earlier step may lie."""
    match view:
        case "transposed":
            return tensor.mT.contiguous().mT
        case "padded":
            width = tensor.shape[-1]
            return torch.nn.functional.pad(tensor, (0, -width % 16 or 16))[..., :width]
        case "sliced":  # The first part of a packed projection.
            return torch.cat([tensor, tensor], 1)[:, : tensor.shape[1]]
    return tensor


def make_inputs(case: Case, device: str) -> list[torch.Tensor]:
    tensors = _contiguous_inputs(case, device)
    return [_viewed(each, case.view) if each.shape == case.shape else each for each in tensors]


def _contiguous_inputs(case: Case, device: str) -> list[torch.Tensor]:
    generator = torch.Generator(device).manual_seed(0)
    *rows, width = case.shape

    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=DTYPES[case.dtype], device=device, generator=generator)

    x = normal(*case.shape)
    match case.op:
        case "cumprod":
            return [1 + x / 64]
        case "softmax_backward":
            return [normal(*case.shape), x.softmax(-1)]
        case "layer_norm":
            return [x, normal(width), normal(width)]
        case "rms_norm" | "rms_norm_quantize":
            return [x, normal(width)]
        case "swiglu" | "geglu" | "kl_div" | "jsd":
            return [x, normal(*case.shape)]
        case "swiglu_backward":
            return [normal(*case.shape), x, normal(*case.shape)]
        case "rope":
            angles = normal(rows[0], 1, width // 2).float()
            return [x, angles.cos(), angles.sin()]
        case "rms_norm_residual" | "rms_norm_in_place":
            return [x, normal(width), normal(*case.shape)]
        case "layer_norm_backward":
            variance, mean = torch.var_mean(x.float(), -1, correction=0)
            return [normal(*case.shape), x, normal(width), mean, (variance + EPS).rsqrt()]
        case "rms_norm_backward":
            rstd = (x.float().square().mean(-1) + EPS).rsqrt()
            return [normal(*case.shape), x, normal(width), rstd]
        case "cross_entropy" | "cross_entropy_dx" | "token_logprobs":
            return [x, torch.randint(width, rows, device=device, generator=generator)]
    return [x]


def fewest_bytes(
    case: Case, inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]
) -> int:
    """Each input that is needed read once, and each output written once."""
    read = 0 if case.op in READ_NOTHING else sum(tensor.nbytes for tensor in inputs)
    if case.op == "causal_softmax":
        read //= 2
    return read + sum(int(tensor.nbytes) for tensor in outputs)
