"""One run: all the cases, the trace, and the models' steps.

This process never starts CUDA, so that it can fork those that do.
"""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Sequence

import torch

from comparison.cases import Case, all_cases
from comparison.measure import compile_kernels, measure
from comparison.peers import NAMES, load_peers
from comparison.results import Results, Row
from comparison.tables import cell
from comparison.trace import SERVERS, measure_trace
from surveying.workers import Failure, in_processes

MODELS = ("qwen3", "llama", "gemma2")
CONTENDERS_OF_PEERS = {"torch": "stock", "compile": "compile", "Liger": "liger", "rowjit": "rowjit"}

# Each takes a few GB of the GPU's memory.
MOST_COMPILING = 12

# A peer may build a whole library on its first call.
PATIENCE_SECONDS = 1800

_peers_of = functools.cache(load_peers)


def _say(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


def _describe(names: tuple[str, ...]) -> Results:
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no GPU")
    peers, missing = _peers_of(names)
    if not peers:
        raise RuntimeError("none of the peers is installed")
    versions = {name: peer.version for name, peer in peers.items()}
    return Results(torch.cuda.get_device_name(), versions, missing=missing)


def _rows(cases: Sequence[Case], names: tuple[str, ...]) -> Iterator[Row]:
    """Kernels compile in many processes, and are then timed in one."""

    def compiled(case: Case) -> None:
        compile_kernels(case, _peers_of(names)[0])

    def measured(case: Case) -> Row:
        return measure(case, _peers_of(names)[0])

    processes = min(len(os.sched_getaffinity(0)), MOST_COMPILING)
    _say(f"compiling {len(cases)} calls in {processes} processes")
    list(in_processes(compiled, cases, processes, patience=PATIENCE_SECONDS))
    # A peer's fault in one case can break the context for the next, which so gets a second try.
    failed: list[Case] = []
    for tasks in (cases, failed):
        for case, row in in_processes(measured, list(tasks), patience=PATIENCE_SECONDS):
            if not isinstance(row, Failure):
                yield row
            elif tasks is failed:
                raise RuntimeError(f"in {case}: {row.reason}; --resume keeps the other calls")
            else:
                failed.append(case)


def _with_steps(results: Results, models: Sequence[str]) -> Iterator[Results]:
    contenders = [own for peer, own in CONTENDERS_OF_PEERS.items() if peer in results.versions]
    if importlib.util.find_spec("transformers") is None:
        results.missing["the training steps"] = "transformers is not installed"
        yield results
        return
    from modelling import steps

    for model in models if contenders else ():
        results.steps += steps.measure(model, contenders)
        _say([row for row in results.steps if row.model == model])
        yield results


def run(only: re.Pattern[str], names: Sequence[str], earlier: Results | None) -> Iterator[Results]:
    """Gives the results so far after each step, so that a run that is cut off loses nothing."""
    if unknown := [name for name in names if name not in NAMES]:
        raise ValueError(f"there is no peer {unknown[0]!r}; the choices are {', '.join(NAMES)}")
    cases = [case for case in all_cases() if only.search(str(case))]
    models = [model for model in MODELS if only.search(f"step {model}")]
    if not (cases or models or only.search("trace")):
        raise ValueError(f"no call matches {only.pattern!r}; one is {str(all_cases()[0])!r}")
    ((_, results),) = in_processes(_describe, [tuple(names or NAMES)])
    if isinstance(results, Failure):
        raise RuntimeError(results.reason.removeprefix("RuntimeError: "))
    for name, reason in results.missing.items():
        _say(f"{name} is left out: {reason}")
    if earlier and (earlier.gpu, earlier.versions) != (results.gpu, results.versions):
        raise ValueError(f"the run to resume had {earlier.gpu} and {earlier.versions}")
    results = earlier or results
    done = [row.case for row in results.rows]
    places = {str(case): place for place, case in enumerate(all_cases())}
    for row in _rows([case for case in cases if case not in done], tuple(results.versions)):
        times = "; ".join(
            f"{name} {each.error[:200] or cell(each)}" for name, each in row.outcomes.items()
        )
        _say(f"{row.case}: copy {row.copy_us:.1f}; {times}")
        results.rows.append(row)
        results.rows.sort(key=lambda each: places.get(str(each.case), len(places)))
        yield results
    for server, peer in SERVERS.items():
        is_done = any(replay.server == server for replay in results.trace)
        if peer in results.versions and only.search("trace") and not is_done:
            replays = list(measure_trace(server))
            _say(replays)
            results.trace += replays
            yield results
    if models := [model for model in models if all(row.model != model for row in results.steps)]:
        yield from _with_steps(results, models)
