"""One survey: many processes compile its calls, and then one times them."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator, Sequence

from surveying import measure
from surveying.call import Call
from surveying.measure import Trial
from surveying.results import COMPILED, EAGER, OURS, PEERS, Outcome, Row
from surveying.workers import Failure, in_processes


def describe_machine() -> str:
    ((_, description),) = in_processes(lambda _: measure.describe_machine(), [None])
    if isinstance(description, Failure):
        raise RuntimeError(description.reason.removeprefix("RuntimeError: "))
    return description


def _compile(trials: Sequence[Trial], processes: int | None, deadline: float) -> None:
    """What fails or is left over here is tried again as it is timed."""
    start = time.monotonic()
    wanted = [trial for trial in trials if trial.contender != EAGER]
    # Each process needs a CUDA context, which costs as much as several of rowjit's kernels.
    most = 16 if any(trial.contender == COMPILED for trial in wanted) else 8
    processes = processes or min(len(os.sched_getaffinity(0)), most)
    ended = in_processes(measure.fill_caches, wanted, processes, deadline)
    done = sum(not isinstance(result, Failure) for _, result in ended)
    seconds = time.monotonic() - start
    print(f"compiled {done} of {len(wanted)} in {seconds:.1f} s", file=sys.stderr, flush=True)


def run(
    calls: Sequence[Call], has_peers: bool, processes: int | None, deadline: float
) -> Iterator[Row]:
    contenders = (OURS, *PEERS) if has_peers else (OURS,)
    trials = [Trial(call, contender) for call in calls for contender in contenders]
    _compile(trials, processes, (time.monotonic() + deadline) / 2)
    outcomes: dict[str, Outcome] = {}
    for trial, result in in_processes(measure.measure, trials, deadline=deadline):
        outcome = Outcome(error=result.reason) if isinstance(result, Failure) else result
        outcomes[trial.contender] = outcome
        if len(outcomes) == len(contenders):
            yield Row(trial.call, outcomes)
            outcomes = {}
    # A call that was cut short would miss a peer, so it counts only if rowjit failed in it.
    if outcomes and outcomes[OURS].error:
        yield Row(trial.call, outcomes)
