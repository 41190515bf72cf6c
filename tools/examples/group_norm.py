"""Group norm as a program over several axes, with its gradients, checked against PyTorch's."""

import argparse
import sys

import torch
from torch import Tensor

import rowjit.torch

# Each group has its own weights, so they are not `per column`, but inputs that broadcast.
NORM = rowjit.torch.compile(
    """
    input x
    input weight
    input bias
    param eps = 1e-5
    centered = x - mean(x)
    output y = centered * rsqrt(mean(centered * centered) + eps) * weight + bias
    """,
    "group_norm",
)


def group_norm(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """`x` is [N, C, H, W], and the result is channels-last if it is. Nothing is copied."""
    if x.dim() != 4 or groups < 1 or x.shape[1] % groups != 0:
        raise ValueError(f"{list(x.shape)} is not [N, C, H, W] with C a multiple of {groups}")
    split = (groups, x.shape[1] // groups)
    weight, bias = weight.unflatten(0, split), bias.unflatten(0, split)
    if x.is_contiguous():
        grouped = x.unflatten(1, split)  # [N, G, C / G, H, W]
        y = NORM(grouped, weight[..., None, None], bias[..., None, None], eps=eps, dim=(2, 3, 4))
        return y.flatten(1, 2)
    # With the axes in the order of memory, a row is read in that order, and the result keeps it.
    grouped = x.permute(0, 2, 3, 1).unflatten(3, split)  # [N, H, W, G, C / G]
    return NORM(grouped, weight, bias, eps=eps, dim=(1, 2, 4)).flatten(3).permute(0, 3, 1, 2)


def worst_error(x: Tensor, groups: int) -> float:
    """Of the result and the three gradients, each as a share of its largest value in float64."""
    inputs = [x, *torch.randn(2, x.shape[1], device=x.device)]
    dy = torch.randn_like(x)
    results = []
    for norm, dtype in [(group_norm, x.dtype), (torch.nn.functional.group_norm, torch.float64)]:
        leaves = [each.detach().to(dtype).requires_grad_() for each in inputs]
        y = norm(leaves[0], groups, *leaves[1:])
        results.append([y, *torch.autograd.grad(y, leaves, dy.to(dtype))])
    errors = [(a - b).abs().max() / b.abs().max() for a, b in zip(*results, strict=True)]
    return float(torch.stack(errors).max().item())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=4, default=[4, 64, 14, 14], help="N C H W")
    parser.add_argument("--groups", type=int, default=8)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    if options.groups < 1 or options.shape[1] % options.groups != 0:
        parser.error(f"{options.shape[1]} channels do not make {options.groups} equal groups")
    torch.manual_seed(0)
    x = 3 + torch.randn(options.shape, device=options.device)
    layouts = {"contiguous": x, "channels-last": x.contiguous(memory_format=torch.channels_last)}
    for name, each in layouts.items():
        error = worst_error(each, options.groups)
        if not error < 2e-5:
            sys.exit(f"{name}: the results differ from PyTorch's by {error:.1e}")
        print(f"{name}: the result and its gradients are right, within {error:.1e}")


if __name__ == "__main__":
    main()
