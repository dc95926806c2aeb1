"""Many messages at once. Worker processes take them apart, while this one tokenizes, counts and scores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice

from naively import threads
from naively.mail.engine import Engine, Texts, Tokens
from naively.mail.mailboxes import files_at, messages_in
from naively.mail.store import Store
from naively.mail.verdict import Verdict, judge

# A task holds small files by name, for a worker to read, and the messages of large ones.
Task = list[str | tuple[str, bytes]]

# One task alone is interpreted, which is quicker than loading the compiled loops.
_FIRST_TASK, _LATER_TASKS = 1 << 18, 1 << 21
_TASKS_AHEAD = 48
_KEYS_A_COMMIT = 12_000_000


def _tasks(paths: Iterable[str], is_single: bool) -> Iterator[Task]:
    task: Task = []
    size, limit = 0, _FIRST_TASK
    for path, file_size in chain.from_iterable(map(files_at, paths)):
        items: Iterable[str | tuple[str, bytes]] = [path] if file_size < _FIRST_TASK else messages_in(path, is_single)
        for item in items:
            if size > limit:
                yield task
                task, size, limit = [], 0, _LATER_TASKS
            task.append(item)
            size += 500 + (file_size if isinstance(item, str) else len(item[1]))
    yield task


def _read(task: Task, is_single: bool) -> Texts:
    return Texts(
        chain.from_iterable(messages_in(item, is_single) if isinstance(item, str) else [item] for item in task)
    )


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # reading mail makes no cycles
    if hasattr(os, "nice"):
        os.nice(5)  # the parent's work cannot be shared, so it goes first
    # A worker whose parent was killed would otherwise wait for ever.
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: (parent.join(), os._exit(1)), daemon=True).start()  # type: ignore[func-returns-value]


def tokenize(groups: Sequence[Iterable[str]], is_single: bool = False) -> Iterator[tuple[int, Engine, Tokens]]:
    """The messages at each group's paths, in order, a batch at a time with its group's place.

    With `is_single`, no file is taken for an mbox.
    """
    tasks = ((place, task) for place, paths in enumerate(groups) for task in _tasks(paths, is_single))
    first = list(islice(tasks, len(groups) + 1))
    if len(first) <= len(groups):
        engine = Engine()
        yield from ((place, engine, engine.tokens(_read(task, is_single))) for place, task in first)
        return
    pool = ProcessPoolExecutor(min(threads.count(), 8), initializer=_start_worker)
    try:
        jobs = ((place, pool.submit(_read, task, is_single)) for place, task in chain(first, tasks))
        waiting: deque[tuple[int, Future[Texts]]] = deque(islice(jobs, _TASKS_AHEAD))
        from naively.mail.compiled import CompiledEngine

        engine = CompiledEngine()
        while waiting:
            place, job = waiting.popleft()
            waiting.extend(islice(jobs, 1))
            yield place, engine, engine.tokens(job.result())
    finally:
        pool.shutdown(cancel_futures=True)


def learn(store: Store, groups: Sequence[tuple[Iterable[str], int | None]]) -> Counter[str]:
    """Give the messages at each group's paths its label; None forgets them. Each commit holds whole messages."""
    outcomes: Counter[str] = Counter()
    lessons: list[tuple[Tokens, int | None]] = []
    engine = Engine()
    for place, engine, tokens in tokenize([paths for paths, _ in groups]):
        lessons.append((tokens, groups[place][1]))
        if sum(len(waiting.keys) + 50 * len(waiting) for waiting, _ in lessons) > _KEYS_A_COMMIT:
            outcomes.update(store.learn(engine, lessons))
            lessons = []
    outcomes.update(store.learn(engine, lessons))
    return outcomes


def classify(store: Store, paths: Iterable[str]) -> Iterator[tuple[str, Verdict]]:
    counts = None
    for _, engine, tokens in tokenize([paths]):
        counts = counts or store.counts(engine, engine.buckets_of(tokens.keys) if type(engine) is Engine else None)
        yield from zip(tokens.sources, judge(engine, counts, tokens), strict=True)
