"""Checks and times one case with every peer."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

import torch

from comparison.cases import Case
from comparison.checks import as_tuple, make_check
from comparison.formulas import FORMULAS
from comparison.inputs import fewest_bytes, make_inputs
from comparison.peers.peer import Peer
from comparison.results import Outcome, Row
from comparison.timing import copy_seconds, release_memory


def compile_kernels(case: Case, peers: Mapping[str, Peer]) -> None:
    """For the caches on disk. What fails here does so again when it is timed."""
    inputs = make_inputs(case, "cuda")
    for peer in peers.values():
        if peer.compiles and peer.takes(case, sum(each.nbytes for each in inputs)):
            with contextlib.suppress(Exception):
                peer.bind(case, inputs)()
    del inputs
    torch.cuda.empty_cache()


def measure(case: Case, peers: Mapping[str, Peer]) -> Row:
    inputs = make_inputs(case, "cuda")
    is_right = make_check(case, inputs)
    size = fewest_bytes(case, inputs, as_tuple(FORMULAS[case.op](*inputs, **case.settings)))
    copy_us = copy_seconds(size) * 1e6
    outcomes: dict[str, Outcome] = {}
    for name, peer in peers.items():
        if not peer.takes(case, size):
            continue
        try:
            release_memory()  # A peer may have a stream and an allocator of its own.
            call = peer.bind(case, inputs)
            correct = is_right(peer.outputs(call))
            outcomes[name] = Outcome(peer.seconds(call, size) * 1e6, correct)
        except Exception as error:
            outcomes[name] = Outcome(error=f"{type(error).__name__}: {error}")
    return Row(case, size, copy_us, outcomes)
