"""Does tasks in other processes, so that a crash, a hang or a lost CUDA context costs only one."""

from __future__ import annotations

import collections
import contextlib
import math
import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

PATIENCE_SECONDS = 120.0


@dataclass(frozen=True)
class Failure:
    reason: str

    @staticmethod
    def of(error: Exception) -> Failure:
        return Failure(f"{type(error).__name__}: {' '.join(str(error).split())[:400]}")


def _serve(function: Callable[[Any], object], own_end: Connection, other_end: Connection) -> None:
    other_end.close()  # Else this process would outlive a parent that is killed.
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            task = own_end.recv()
            try:
                result = function(task)
            except Exception as error:
                result = Failure.of(error)
            own_end.send(result)


class _Worker:
    def __init__(self, function: Callable[[Any], object]) -> None:
        # A fork need not import PyTorch again. So the parent must never start CUDA.
        context = multiprocessing.get_context("fork")
        self.connection, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(function, far_end, self.connection))
        self._process.start()
        far_end.close()
        self.task: Any = None
        self.due = math.inf

    def begin(self, task: object, patience: float) -> None:
        self.task, self.due = task, time.monotonic() + patience
        with contextlib.suppress(ConnectionError):  # result() tells of a process that is gone.
            self.connection.send(task)

    def result(self) -> Any:
        if not self.connection.poll():
            return Failure("it took too long")
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return Failure(f"its process ended with status {self._process.exitcode}")

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.join()
        self.connection.close()


def in_processes(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    processes: int = 1,
    deadline: float = math.inf,
    patience: float = PATIENCE_SECONDS,
) -> Iterator[tuple[Task, Result | Failure]]:
    """Gives the tasks that end before time.monotonic() reaches `deadline`, as they end."""
    waiting = collections.deque(tasks)
    idle: list[_Worker] = []
    busy: list[_Worker] = []
    try:
        while (waiting or busy) and time.monotonic() < deadline:
            while waiting and len(busy) < processes:
                busy.append(idle.pop() if idle else _Worker(function))
                busy[-1].begin(waiting.popleft(), patience)
            until = min(deadline, *(worker.due for worker in busy))
            ready = wait([worker.connection for worker in busy], max(until - time.monotonic(), 0))
            now = time.monotonic()
            for worker in [each for each in busy if each.connection in ready or each.due <= now]:
                result = worker.result()
                busy.remove(worker)
                if isinstance(result, Failure):
                    worker.close()
                else:
                    idle.append(worker)
                yield worker.task, result
    finally:
        # All are killed first, as each takes a while to give up its context.
        for worker in idle + busy:
            worker.kill()
        for worker in idle + busy:
            worker.close()
