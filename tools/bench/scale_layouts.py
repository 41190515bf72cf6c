"""Prints the time of rms_norm_quantize in groups of 128, for each layout of its scales."""

from functools import partial

import torch

import rowjit
from comparison.timing import graph_seconds

GROUP = 128
SHAPES = [(16, 4096), (8192, 4096), (4099, 7168)]


def main() -> None:
    for rows, width in SHAPES:
        x = torch.randn(rows, width, device="cuda", dtype=torch.bfloat16)
        weight = torch.randn(width, device="cuda", dtype=torch.bfloat16)
        y, expected = rowjit.rms_norm_quantize(x, weight, group=GROUP)
        for name, column_major in [("row-major", False), ("column-major", True)]:
            scale = rowjit.empty_scales(x, GROUP, column_major=column_major)
            call = partial(
                rowjit.rms_norm_quantize, x, weight, group=GROUP, out={"y": y, "scale": scale}
            )
            call()
            torch.testing.assert_close(scale, expected)
            seconds = graph_seconds(call, x.nbytes + y.nbytes)
            print(f"{rows} x {width}, {name}: {seconds * 1e6:.2f} us")


if __name__ == "__main__":
    main()
