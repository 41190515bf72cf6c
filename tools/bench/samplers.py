"""Prints the times of sample and top_k, in microseconds, for logits of several kinds.

    python3 tools/bench/samplers.py [LOGITS.npy]

A file with rows of a model's logits is timed beside normal values of its width.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import rowjit
from comparison.timing import graph_seconds

BATCHES = (1, 16, 64, 256)
WIDTH = 128256

Work = Callable[[torch.Tensor], Callable[[], object]]


def with_settings(op: Callable[..., object], **settings: float) -> Work:
    return lambda x: partial(op, x, **settings)


def greedy_rows(x: torch.Tensor) -> Callable[[], object]:
    def each_row(value: float) -> torch.Tensor:
        return torch.full(x.shape[:1], value, device=x.device)

    settings = {"temperature": 0.0, "top_k": 50, "top_p": 0.9, "min_p": 0.0}
    return partial(rowjit.sample, x, seed=1, **{name: each_row(v) for name, v in settings.items()})


WORKS: dict[str, Work] = {
    "sample": with_settings(rowjit.sample, seed=1),
    "top_k 50": with_settings(rowjit.sample, seed=1, top_k=50),
    "top_k 50, top_p 0.9": with_settings(rowjit.sample, seed=1, top_k=50, top_p=0.9),
    "top_p 0.9": with_settings(rowjit.sample, seed=1, top_p=0.9),
    "each row greedy": greedy_rows,
    "the op top_k, 50": with_settings(rowjit.top_k, k=50),
}


def kinds_of_logits(files: list[str]) -> dict[str, torch.Tensor]:
    normal = torch.randn(BATCHES[-1], WIDTH, device="cuda")
    columns = torch.arange(WIDTH, device="cuda")
    kinds = {
        "normal": normal,
        "normal x 4": normal * 4,
        "all equal": torch.ones_like(normal),
        "sorted": normal.sort().values,
        "13 above -inf": normal.where(columns % 10000 == 7, -torch.inf),
    }
    for file in files:
        logits = torch.from_numpy(np.load(file)).cuda().float()
        kinds[file] = logits[torch.arange(BATCHES[-1]) % len(logits)]
        kinds["normal, of that width"] = torch.randn_like(kinds[file])
    return kinds


def microseconds(work: Work, x: torch.Tensor) -> float:
    call = work(x)
    call()
    return 1e6 * graph_seconds(call, x.nbytes)


def main() -> None:
    for kind, logits in kinds_of_logits(sys.argv[1:]).items():
        print(f"{kind}; batches of {BATCHES}")
        for name, work in WORKS.items():
            times = (microseconds(work, logits[:batch]) for batch in BATCHES)
            print(f"  {name:<20}", *(f"{each:7.1f}" for each in times), flush=True)


if __name__ == "__main__":
    main()
