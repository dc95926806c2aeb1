"""The same loops, compiled. Loading them takes a third of a second, which some hundred messages repay."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from naively.arrays import Array
from naively.kernels import tokens  # noqa: F401 (it lets kernels call the scanner)
from naively.kernels.bare import bare_kernel
from naively.kernels.compiler import inline
from naively.mail.scoring import entries, evidence, keys
from naively.mail.scoring.engine import Engine

if TYPE_CHECKING:
    from naively.text.scanner import Buffer

inline(keys.mix)


class CompiledEngine(Engine):
    message_keys = staticmethod(bare_kernel(keys.message_keys))
    weigh = staticmethod(bare_kernel(evidence.weigh))
    worst_passage = staticmethod(bare_kernel(evidence.worst_passage))
    doubt = staticmethod(bare_kernel(evidence.doubt))
    look_up = staticmethod(bare_kernel(entries.look_up))
    take_out = staticmethod(bare_kernel(entries.take_out))
    apply_changes = staticmethod(bare_kernel(entries.apply_changes))

    def view(self, data: Buffer, kind: str = "q") -> Array:
        array = np.frombuffer(data, np.int64 if kind == "q" else kind)
        array.setflags(write=False)
        return array

    def empty(self, size: int, kind: str = "q") -> Array:
        return np.empty(size, np.int64 if kind == "q" else kind)

    def numbers(self, values: list[int]) -> Array:
        return self.view(np.array(values, np.int64))

    def floats(self, values: list[float]) -> Array:
        return np.array(values)

    def borrow(self, numbers: Array) -> Array:
        return numbers

    def changes(self, work: list[tuple[Array, int]]) -> Array:
        found, operations = zip(*work, strict=True)
        changes = np.concatenate(found)
        changes *= 4
        changes += np.repeat(np.array(operations, np.int8), list(map(len, found)))
        changes.sort()
        return self.view(changes)

    def buckets_of(self, found: Array) -> list[int]:
        is_used = np.zeros(entries.BUCKETS, bool)
        is_used[found >> entries.BUCKET_SHIFT] = True
        buckets: list[int] = np.flatnonzero(is_used).tolist()
        return buckets
