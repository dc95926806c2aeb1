"""Many messages at once. Worker processes take them apart, while this one tokenizes, counts and scores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from threading import Thread

from naively.mail.message.mailboxes import files_at, is_withdrawn, messages_in, numbered
from naively.mail.message.texts import Texts, texts_of
from naively.mail.scoring.engine import Engine, MessageKeys
from naively.mail.scoring.labels import HAM, SENT
from naively.mail.scoring.verdict import Verdict, judge_of
from naively.mail.store import learning
from naively.mail.store.database import Store

# A label; then small files by name, for a worker to read, and the messages of large ones.
Task = tuple[int | None, list[str | tuple[str, bytes]]]

# Paths, with the label that their messages are to be learned as, if any.
Groups = Sequence[tuple[Iterable[str], int | None]]
# One task alone is interpreted, which is quicker than loading the compiled loops.
_FIRST_TASK, _LATER_TASKS = 1 << 18, 1 << 20
_KEYS_A_COMMIT = 12_000_000


def _tasks(paths: Iterable[str], label: int | None, is_single: bool, discarded: list[str] | None) -> Iterator[Task]:
    task: list[str | tuple[str, bytes]] = []
    size, limit = 0, _FIRST_TASK
    for path, file_size in (
        file for given in paths for file in files_at(given, discarded if label in (HAM, SENT) else None)
    ):
        items: Iterable[str | tuple[str, bytes]] = [path] if file_size < _FIRST_TASK else messages_in(path, is_single)
        for item in items:
            if size > limit:
                yield label, task
                task, size, limit = [], 0, _LATER_TASKS
            task.append(item)
            size += 500 + (file_size if isinstance(item, str) else len(item[1]))
    yield label, task


def _read(task: Task, is_single: bool, are_lessons: bool, with_former: bool) -> tuple[int | None, Texts]:
    """Messages that are no lesson for this label are left empty."""
    label, items = task

    def is_left_out(source: str, message: bytes) -> bool:
        return label is not None and ":" in source and bool(numbered(source)) and is_withdrawn(message, label == HAM)

    found = chain.from_iterable(messages_in(item, is_single) if isinstance(item, str) else [item] for item in items)
    messages = ((source, b"" if is_left_out(source, message) else message) for source, message in found)
    return label, texts_of(messages, are_lessons, with_former)


def tokenize(
    groups: Groups,
    is_single: bool = False,
    are_lessons: bool = False,
    with_former: bool = False,
    discarded: list[str] | None = None,
) -> Iterator[tuple[int | None, Engine, MessageKeys]]:
    """The messages at each group's paths, in order, a batch at a time with its group's label.

    With `is_single`, no file is taken for an mbox. `discarded` is as for `files_at`, among good mail.
    """
    read = partial(_read, is_single=is_single, are_lessons=are_lessons, with_former=with_former)
    tasks = (task for paths, label in groups for task in _tasks(paths, label, is_single, discarded))
    first = list(islice(tasks, len(groups) + 1))
    if len(first) <= len(groups):
        engine = Engine()
        yield from ((label, engine, engine.tokens(texts)) for label, texts in map(read, first))
        return
    from naively.mail.workers import working

    with working(read, chain(first, tasks)) as results:
        from naively.mail.scoring.compiled import CompiledEngine

        engine = CompiledEngine()
        yield from ((label, engine, engine.tokens(texts)) for label, texts in results)


def learn(store: Store, groups: Groups, discarded: list[str] | None = None) -> Counter[str]:
    """Give the messages at each group's paths its label; None forgets them. Each commit holds whole messages."""
    outcomes: Counter[str] = Counter()
    lessons: list[tuple[MessageKeys, int | None]] = []
    engine = Engine()
    for label, engine, tokens in tokenize(
        groups, are_lessons=True, with_former=store.has_former(), discarded=discarded
    ):
        lessons.append((tokens, label))
        if sum(len(waiting.keys) + 50 * len(waiting) for waiting, _ in lessons) > _KEYS_A_COMMIT:
            outcomes += learning.learn(engine, store, lessons, tunes=False)
            lessons = []
    # The last commit goes from the log to the file while the tuning is computed.
    store.db.execute("PRAGMA wal_autocheckpoint = 0")
    outcomes += learning.learn(engine, store, lessons, tunes=False)
    lessons.clear()
    checkpoint = Thread(target=store.checkpoint)
    checkpoint.start()
    learning.retune(engine, store)
    checkpoint.join()
    return outcomes


def classify(store: Store, paths: Iterable[str]) -> Iterator[tuple[str, Verdict]]:
    counts = None
    for _, engine, tokens in tokenize([(paths, None)]):
        counts = counts or store.counts(engine, engine.buckets_of(tokens.keys) if type(engine) is Engine else None)
        sources = (envelope.source for envelope in tokens.envelopes)
        yield from zip(sources, judge_of(engine, tokens, counts).verdicts(tokens), strict=True)
