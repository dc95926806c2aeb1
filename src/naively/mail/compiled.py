"""The same loops, compiled. Loading them takes half a second, which some hundred messages repay."""

import numpy as np

from naively.arrays import Array
from naively.kernels import tokens  # noqa: F401 (it lets kernels call the scanner)
from naively.kernels.compiler import inline, kernel
from naively.mail import entries, evidence, keys
from naively.mail.engine import Engine

inline(keys.mix)


class CompiledEngine(Engine):
    message_keys, weigh = staticmethod(kernel(keys.message_keys)), staticmethod(kernel(evidence.weigh))
    look_up, note_changes = staticmethod(kernel(entries.look_up)), staticmethod(kernel(entries.note_changes))
    pack_changes = staticmethod(kernel(entries.pack_changes))
    apply_changes = staticmethod(kernel(entries.apply_changes))

    def view(self, data: bytes, kind: str = "q") -> Array:
        array = np.frombuffer(data, np.int64 if kind == "q" else kind)
        array.setflags(write=False)
        return array

    def empty(self, size: int, kind: str = "q") -> Array:
        return np.empty(size, np.int64 if kind == "q" else kind)

    def numbers(self, values: list[int]) -> Array:
        return np.array(values, np.int64)

    def zeros(self, size: int) -> Array:
        return np.zeros(size, np.int64)

    def buckets_of(self, found: Array) -> list[int]:
        is_used = np.zeros(entries.BUCKETS, bool)
        is_used[found >> entries.BUCKET_SHIFT] = True
        buckets: list[int] = np.flatnonzero(is_used).tolist()
        return buckets
