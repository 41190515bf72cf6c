"""Training steps of a model, stock, compiled and patched, taken in turns."""

from __future__ import annotations

import contextlib
import multiprocessing
import statistics
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

from comparison.results import StepRow
from modelling import contender

_ROUNDS = 4


def measure(model: str, names: Sequence[str]) -> list[StepRow]:
    context = multiprocessing.get_context("spawn")
    rounds = defaultdict(list)
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in names}
        spare = stack.enter_context(ProcessPoolExecutor(1, context))
        spare_start = spare.submit(contender.start, model, "stock")
        for started in [
            each.submit(contender.start, model, name) for name, each in workers.items()
        ]:
            started.result()
        # The first to run would read PyTorch's libraries from the disk, and the others would not.
        spare_start.result()
        spare.submit(contender.first_step).result()
        spare.shutdown()
        firsts = {
            name: each.submit(contender.first_step).result() for name, each in workers.items()
        }
        for worker in list(workers.values()) * _ROUNDS:
            for label, steps in worker.submit(contender.steps).result().items():
                rounds[label].append(steps)
    rows = []
    for label, all_steps in rounds.items():
        median = statistics.median(each for steps in all_steps for each in steps.seconds)
        first, last = firsts[label.partition(",")[0]], all_steps[-1]
        rows.append(StepRow(model, label, median * 1e3, last.peak_bytes >> 20, first, last.loss))
    return rows
