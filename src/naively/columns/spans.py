"""Strings as spans of one byte array, which is how the kernels read them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from naively.arrays import Array, frozen
from naively.kernels.interning import copy_spans


@dataclass(slots=True)
class Spans:
    """String i is `data[starts[i] + skip:stops[i]]`. A missing one is empty, and is marked in `missing`."""

    data: Array
    starts: Array
    stops: Array
    missing: Array | None = None
    skip: int = 0

    @classmethod
    def between(cls, data: Array, offsets: Array, skip: int = 0) -> Self:
        offsets = frozen(offsets, np.int64)
        return cls(frozen(data), offsets[:-1], offsets[1:], None, skip)

    @classmethod
    def of_bytes(cls, strings: Iterable[bytes]) -> Self:
        strings = list(strings)
        return cls.between(np.frombuffer(b"".join(strings), np.uint8), np.cumsum([0, *map(len, strings)]))

    @classmethod
    def of_arrow(cls, strings: pa.Array) -> Self:
        """Share the buffers of an array of `large_string`."""
        _, offsets, data = strings.buffers()
        if not len(strings):
            return cls.of_bytes([])
        offsets = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
        spans = cls.between(np.frombuffer(data or b"", np.uint8), offsets)
        return spans.without(null_mask(strings)) if strings.null_count else spans

    @classmethod
    def joined(cls, pieces: "Sequence[Spans]") -> Self:
        """A copy of just these strings, end to end."""
        data, offsets = np.empty(sum(int(piece.lengths.sum()) for piece in pieces), np.uint8), [np.zeros(1, np.int64)]
        for piece in pieces:
            offsets.append(np.full(len(piece) + 1, offsets[-1][-1]))
            copy_spans(piece.data, piece.starts, piece.stops, piece.skip, np.arange(len(piece)), data, offsets[-1])
        spans = cls.between(data, np.concatenate([offsets[0], *(ends[1:] for ends in offsets[1:])]))
        if any(piece.missing is not None for piece in pieces):
            masks = [np.zeros(len(piece), bool) if piece.missing is None else piece.missing for piece in pieces]
            spans.missing = np.concatenate(masks)
        return spans

    def without(self, missing: Array) -> Self:
        """The same strings, with these marked as missing."""
        missing = missing if self.missing is None else missing | self.missing
        return type(self)(self.data, self.starts, frozen(np.where(missing, self.starts, self.stops)), missing)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Array) -> Self:
        missing = None if self.missing is None else self.missing[rows]
        starts, stops = self.starts[rows], self.stops[rows]
        if not isinstance(rows, slice):
            starts, stops = frozen(starts), frozen(stops)
        return type(self)(self.data, starts, stops, missing, self.skip)

    @property
    def lengths(self) -> Array:
        lengths: Array = self.stops - self.starts
        return lengths - self.skip if self.skip else lengths

    def to_arrow(self) -> pa.Array:
        """Only for strings that lie end to end, as a vocabulary's do."""
        offsets = np.concatenate([self.starts, self.stops[-1:] if len(self) else [0]])
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(offsets), pa.py_buffer(self.data))

    def to_bytes(self) -> list[bytes]:
        data = self.data.data
        return [bytes(data[a + self.skip : b]) for a, b in zip(self.starts.tolist(), self.stops.tolist(), strict=True)]


def null_mask(column: pa.Array) -> Array:
    """Which cells are null, read from the validity bitmap."""
    if not column.null_count:
        return np.zeros(len(column), bool)
    valid = np.unpackbits(np.frombuffer(column.buffers()[0], np.uint8), bitorder="little")
    absent: Array = valid[column.offset : column.offset + len(column)] == 0
    return absent
