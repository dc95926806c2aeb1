"""The same loops, compiled. Loading them takes half a second, which some hundred messages repay."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from naively.arrays import Array
from naively.kernels import tokens  # noqa: F401 (it lets kernels call the scanner)
from naively.kernels.compiler import inline, kernel
from naively.mail.scoring import entries, evidence, keys
from naively.mail.scoring.engine import Engine

if TYPE_CHECKING:
    from naively.text.scanner import Buffer

inline(keys.mix)


class CompiledEngine(Engine):
    message_keys = staticmethod(kernel(keys.message_keys))
    weigh = staticmethod(kernel(evidence.weigh))
    worst_passage = staticmethod(kernel(evidence.worst_passage))
    doubt = staticmethod(kernel(evidence.doubt))
    look_up = staticmethod(kernel(entries.look_up))
    take_out = staticmethod(kernel(entries.take_out))
    note_changes = staticmethod(kernel(entries.note_changes))
    pack_changes = staticmethod(kernel(entries.pack_changes))
    apply_changes = staticmethod(kernel(entries.apply_changes))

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

    def zeros(self, size: int) -> Array:
        return np.zeros(size, np.int64)

    def buckets_of(self, found: Array) -> list[int]:
        is_used = np.zeros(entries.BUCKETS, bool)
        is_used[found >> entries.BUCKET_SHIFT] = True
        buckets: list[int] = np.flatnonzero(is_used).tolist()
        return buckets
