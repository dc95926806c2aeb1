"""Running the filter's loops over batches of messages: as they stand for a few, and compiled for many."""

from __future__ import annotations

import zlib
from array import array
from itertools import accumulate

from naively.mail import entries, evidence, keys
from naively.mail.fields import fields_of
from naively.mail.keys import N_FIELDS
from naively.text.characters import CharacterTable, character_table
from naively.text.scanner import DONE, NEEDS_ROOM, SLACK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from naively.text.scanner import Buffer

_MOST_TABLE_BITS = 22


def mail_table() -> CharacterTable:
    return character_table("marks", True)


class Texts:
    """The fields of some messages, end to end. It is what a worker process sends back."""

    def __init__(self, messages: Iterable[tuple[str, bytes]]) -> None:
        self.sources: list[str] = []
        self.dates: list[int] = []
        pieces: list[bytes] = []
        for source, message in messages:
            *fields, date = (text.encode(errors="replace") for text in fields_of(message))
            self.sources.append(source)
            self.dates.append(zlib.crc32(date))
            pieces += fields
        self.data, self.bounds = b"".join(pieces), [0, *accumulate(map(len, pieces))]

    def field(self, message: int, field: int) -> str:
        return self.data[self.bounds[message * N_FIELDS + field] : self.bounds[message * N_FIELDS + field + 1]].decode()


class Tokens:
    """Message m has `keys[bounds[m]:bounds[m + 1]]`. Equal digests mean equal keys, so forgetting is exact."""

    def __init__(
        self, sources: list[str], found: Buffer, bounds: list[int], digests: list[int], places: Buffer
    ) -> None:
        self.sources, self.keys, self.bounds, self.digests, self.places = sources, found, bounds, digests, places

    def __len__(self) -> int:
        return len(self.digests)

    def one(self, message: int) -> Tokens:
        return Tokens(
            [self.sources[message]], self.keys, self.bounds[message : message + 2], [self.digests[message]], self.places
        )


class Engine:
    """The loops, and the buffers that they like. This one interprets them, and so starts at once."""

    message_keys, weigh = staticmethod(keys.message_keys), staticmethod(evidence.weigh)
    look_up, note_changes = staticmethod(entries.look_up), staticmethod(entries.note_changes)
    pack_changes, apply_changes = staticmethod(entries.pack_changes), staticmethod(entries.apply_changes)

    def view(self, data: Buffer, kind: str = "q") -> Buffer:
        """Some bytes as 64-bit integers ("q"), floats ("d") or bytes ("B")."""
        return memoryview(data).cast("B").cast(kind)  # type: ignore[call-overload]

    def empty(self, size: int, kind: str = "q") -> Buffer:
        return self.view(bytearray(size * (1 if kind == "B" else 8)), kind)

    def numbers(self, values: list[int]) -> Buffer:
        return self.view(array("q", values))

    def zeros(self, size: int) -> Buffer:
        return self.empty(size)

    def buckets_of(self, found: Buffer) -> list[int]:
        return sorted({key >> entries.BUCKET_SHIFT for key in found})

    def changes(self, work: list[tuple[Buffer, int, int, int]]) -> Iterator[Buffer]:
        """The changes that spans of keys make by their operations, sorted, and a tableful at a time."""
        sizes, done = [stop - start for _, start, stop, _ in work], 0
        bits = min((3 * sum(sizes) // 2).bit_length(), _MOST_TABLE_BITS)
        room = max([2 * (1 << bits) // 3, *sizes])
        while done < len(work):
            table, count = self.zeros(2 * ((1 << bits) + room + 1)), 0
            while done < len(work) and count + sizes[done] <= room:
                count += self.note_changes(*work[done], bits, table)
                done += 1
            self.pack_changes(table, count)
            yield table[: 2 * count]

    def tokens(self, texts: Texts, with_places: bool = False) -> Tokens:
        table = mail_table()
        sizes = [
            stop - start
            for start, stop in zip(texts.bounds[::N_FIELDS], texts.bounds[N_FIELDS::N_FIELDS], strict=False)
        ]
        # A message has at most a word and a pair for each byte.
        most = 2 * max(sizes, default=0) + 16
        found, seen = self.empty(len(texts.data) // 3 + most), self.empty(2 << most.bit_length())
        places = self.empty(len(found) * with_places)
        stream = ends = self.empty(0)
        given = self.view(texts.data, "B"), self.numbers(texts.bounds)
        known = self.view(table.entries)
        digests: list[int] = []
        bounds, room = [0], 2 * max(sizes, default=0) + 2 * SLACK
        while (message := len(digests)) < len(sizes):
            if len(stream) < room:
                stream, ends = self.empty(room, "B"), self.empty(room)
            if len(found) < bounds[-1] + most:
                found, before = self.empty(2 * len(found)), found
                found[: bounds[-1]] = before[: bounds[-1]]
            scratch = stream, ends, seen, found, bounds[-1], places
            status, end, total = self.message_keys(*given, message * N_FIELDS, known, *scratch)
            if status == DONE:
                bounds.append(end)
                digests.append(total ^ texts.dates[message] << 30)
            elif status == NEEDS_ROOM:
                room *= 4
            else:
                table.define(set().union(*(texts.field(message, field) for field in range(N_FIELDS))))
        return Tokens(texts.sources, found[: bounds[-1]], bounds, digests, places)
