"""Adding the keys of messages to a store's counts, and taking them out."""

from __future__ import annotations

from itertools import accumulate, cycle, pairwise

from naively.mail.scoring.entries import BUCKETS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from naively.mail.scoring.engine import Engine
    from naively.mail.store.database import Store
    from naively.text.scanner import Buffer

    # The keys of some messages, each with an operation.
    Work = list[tuple[Buffer, int]]

# So many keys touch nearly every bucket.
_KEYS_FOR_ALL = 8 * BUCKETS
# Sorting needs a copy of them.
_KEYS_A_SORT = 1_000_000


def _pieces(work: Work) -> Iterator[Work]:
    start = size = 0
    for stop, (keys, _) in enumerate(work, 1):
        size += len(keys)
        if size >= _KEYS_A_SORT or stop == len(work):
            yield work[start:stop]
            start, size = stop, 0


def recount(engine: Engine, store: Store, work: Work) -> None:
    n_keys = sum(len(keys) for keys, _ in work)
    if n_keys < _KEYS_FOR_ALL:
        touched = sorted({bucket for keys, _ in work for bucket in engine.buckets_of(keys)})
    else:
        touched = list(range(BUCKETS))
    counts = store.counts(engine, touched)
    entries, bounds = counts.entries, counts.bounds.tolist()
    sizes = engine.empty(BUCKETS)
    sizes[:] = engine.numbers([stop - start for start, stop in zip(bounds[::2], bounds[1::2], strict=True)])
    # Fresh memory is slow, so two buffers take turns.
    buffers = cycle(engine.empty(len(counts.entries) + 2 * n_keys) for _ in range(2))
    for changes, new in zip(map(engine.changes, _pieces(work)), buffers, strict=False):
        entries = engine.view(new[: engine.apply_changes(entries, changes, new, sizes)])
    spans = pairwise(accumulate((2 * sizes[bucket] for bucket in touched), initial=0))
    store.put_buckets(zip(touched, (entries[start:stop].tobytes() for start, stop in spans), strict=True))
