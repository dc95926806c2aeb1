"""Running kernels, which release the GIL, on every core."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, TypeVar

from naively.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread costs about as much as this many bytes or cells of work.
WORTH_A_THREAD = 150_000
# With fewer rows than this, the work on each column is mostly Python's, which threads only slow.
WORTH_MANY_CALLS = 10_000

_here = threading.local()


def count() -> int:
    """How many threads to use: NAIVELY_THREADS, or else every core that this process may run on."""
    if getattr(_here, "is_worker", False):
        return 1
    if asked := os.environ.get("NAIVELY_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise InputError(f'NAIVELY_THREADS is "{asked}". Set it to a whole number from 1 up.')
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a fork inherits the pool but not its threads.
    return ThreadPoolExecutor(size, "naively")


class _MatrixLibrary:
    """While any thread is within this, BLAS keeps to its caller's thread.

    Its own threads spin between calls. Beside ours, or on a busy machine, that makes a fit up to eight times as slow.
    """

    def __init__(self) -> None:
        self._lock, self._n_within = threading.Lock(), 0

    @cached_property
    def _controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_within:
                self._limits = self._controller.limit(limits=1)
            self._n_within += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_within -= 1
            if not self._n_within:
                self._limits.restore_original_limits()


without_blas_threads = _MatrixLibrary()


def run(job: Callable[[Item], Result], items: Sequence[Item], work: float = float("inf")) -> list[Result]:
    """The job's result for each item, in order. `work` is the size of the whole, in bytes or cells."""
    if len(items) < 2 or work < 2 * WORTH_A_THREAD or (size := count()) == 1:
        return [job(item) for item in items]
    places, results, failures = deque(range(len(items))), dict[int, Result](), dict[int, Exception]()

    def take_turns() -> None:
        _here.is_worker = True
        try:
            while not failures and (place := _next_of(places)) is not None:
                try:
                    results[place] = job(items[place])
                except Exception as error:
                    failures[place] = error
        finally:
            _here.is_worker = False
            places.clear()

    # The caller works too: it has a core already, while two threads that wake together often get the same one.
    helpers = [_pool(size - 1, os.getpid()).submit(take_turns) for _ in range(min(size, len(items)) - 1)]
    take_turns()
    wait([helper for helper in helpers if not helper.cancel()])
    if failures:
        raise failures[min(failures)]
    return [results[place] for place in range(len(items))]


def beside(first: Callable[[], Item], second: Callable[[], Result], work: float) -> tuple[Item, Result]:
    """Two jobs at once, each free to use every thread. One's steps that cannot be shared leave room for the other."""
    if work < 2 * WORTH_A_THREAD or count() == 1:
        return first(), second()
    with ThreadPoolExecutor(1, "naively") as pool:
        later = pool.submit(second)
        return first(), later.result()


def _next_of(places: deque[int]) -> int | None:
    try:
        return places.popleft()
    except IndexError:
        return None


def shares(work: float, most: float = float("inf")) -> int:
    """Into how many pieces to cut some work: one a thread, or more so that none is larger than `most`."""
    if work < 2 * WORTH_A_THREAD:
        return 1
    busy = min(count(), int(work // WORTH_A_THREAD))
    return busy * (int(work / (busy * most)) + 1)


def look_ups(size: int) -> list[slice]:
    """Shares of that many look-ups in a large table. Each waits for memory, and so costs as much as many cells."""
    return even_slices(size, shares(16 * size))


def even_slices(rows: int, pieces: int) -> list[slice]:
    """Consecutive ranges of about equal length that cover the rows."""
    pieces = max(1, min(pieces, rows))
    return [slice(start, stop) for start, stop in pairwise(rows * cut // pieces for cut in range(pieces + 1))]
