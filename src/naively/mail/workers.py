"""Processes that work through a long list of tasks, a little ahead of whoever takes the results."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from naively import threads

Task = TypeVar("Task")
Result = TypeVar("Result")

# The parent cannot keep up with more.
_MOST_WORKERS = 8
# Enough to keep them busy while the parent commits.
_TASKS_AHEAD = 64
_LARGEST_REUSED = 30 << 20


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # reading mail makes no cycles
    if hasattr(os, "nice"):
        os.nice(5)  # the parent's work cannot be shared, so it goes first
    # A worker whose parent was killed would otherwise wait for ever.
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: (parent.join(), os._exit(1)), daemon=True).start()  # type: ignore[func-returns-value]


@contextmanager
def working(job: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Iterator[Result]]:
    """The job's results, in order. The work begins on entry."""
    # Once glibc has freed a block, it reuses smaller ones. Until then, each task would fault its pages in afresh.
    bytes(_LARGEST_REUSED)
    pool = ProcessPoolExecutor(min(threads.count(), _MOST_WORKERS), initializer=_start_worker)

    def results() -> Iterator[Result]:
        while waiting:
            waiting.extend(islice(futures, 1))
            yield waiting.popleft().result()

    try:
        futures = (pool.submit(job, task) for task in tasks)
        waiting = deque(islice(futures, _TASKS_AHEAD))
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
