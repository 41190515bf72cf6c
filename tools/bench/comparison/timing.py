"""The method of `rowjit bench`, for functions that enqueue work on PyTorch's stream."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import torch

LARGE_BYTES = 128 << 20

# For about this long for each byte given back to the driver, all kernels run a sixth slower.
SETTLING_SECONDS_PER_BYTE = 1 / 100e9


def release_memory() -> None:
    """Gives back what PyTorch's allocator can spare, and waits until the GPU is at full speed."""
    torch.cuda.synchronize()
    reserved = torch.cuda.memory_reserved()
    torch.cuda.empty_cache()
    time.sleep((reserved - torch.cuda.memory_reserved()) * SETTLING_SECONDS_PER_BYTE)


def graph_seconds(call: Callable[[], object], bytes_moved: int) -> float:
    """The median time of a call that is warm, from replays of a graph of calls back to back."""
    calls, replays = (4, 7) if bytes_moved > LARGE_BYTES else (100, 21)
    release_memory()  # A capture would, and not wait.
    graph = torch.cuda.CUDAGraph()
    # A capture that fails would leave its own stream current.
    with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    milliseconds: list[float] = []
    for _ in range(replays):
        graph.replay()  # It keeps the GPU busy while the host enqueues the timed one.
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        milliseconds.append(start.elapsed_time(stop))
    return statistics.median(milliseconds) / 1e3 / calls


def copy_seconds(bytes_moved: int) -> float:
    generator = torch.Generator("cuda")
    source = torch.randn(max(bytes_moved // 8, 1), device="cuda", generator=generator)
    # copy_() would become a graph's memcpy node, which is slower than a kernel.
    target = source.neg()
    return graph_seconds(lambda: torch.neg(source, out=target), bytes_moved)
