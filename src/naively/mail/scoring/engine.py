"""Running the filter's loops over batches of messages: as they stand for a few, and compiled for many."""

from __future__ import annotations

from array import array

from naively.mail.message.fields import sent_fields
from naively.mail.message.texts import N_FIELDS, Texts
from naively.mail.scoring import entries, evidence, keys
from naively.text.characters import CharacterTable, character_table
from naively.text.scanner import DONE, NEEDS_ROOM, SLACK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.mail.message.texts import Envelope
    from naively.mail.store.database import StoredCounts
    from naively.text.scanner import Buffer


def mail_table() -> CharacterTable:
    return character_table("marks", True)


class MessageKeys:
    """Message m has `keys[bounds[m]:bounds[m + 1]]`. Equal digests mean equal keys, so forgetting is exact."""

    def __init__(
        self, envelopes: list[Envelope], found: Buffer, bounds: list[int], digests: list[int], places: Buffer
    ) -> None:
        self.envelopes, self.digests = envelopes, digests
        self.keys, self.bounds, self.places = found, bounds, places
        self.former: MessageKeys | None = None

    def __len__(self) -> int:
        return len(self.digests)

    def keys_of(self, message: int) -> Buffer:
        return self.keys[self.bounds[message] : self.bounds[message + 1]]

    def one(self, message: int) -> MessageKeys:
        span = slice(message, message + 1)
        one = MessageKeys(
            self.envelopes[span], self.keys, self.bounds[message : message + 2], self.digests[span], self.places
        )
        one.former = self.former and self.former.one(message)
        return one


class Engine:
    """The loops, and the buffers that they like. This one interprets them, and so starts at once."""

    message_keys = staticmethod(keys.message_keys)
    weigh = staticmethod(evidence.weigh)
    worst_passage = staticmethod(evidence.worst_passage)
    doubt = staticmethod(evidence.doubt)
    look_up = staticmethod(entries.look_up)
    take_out = staticmethod(entries.take_out)
    apply_changes = staticmethod(entries.apply_changes)

    def view(self, data: Buffer, kind: str = "q") -> Buffer:
        """Some bytes as 64-bit integers ("q"), floats ("d") or bytes ("B")."""
        return memoryview(data).cast("B").cast(kind)  # type: ignore[call-overload]

    def empty(self, size: int, kind: str = "q") -> Buffer:
        return self.view(bytearray(size * (1 if kind == "B" else 8)), kind)

    def numbers(self, values: list[int]) -> Buffer:
        return self.view(array("q", values))

    def floats(self, values: list[float]) -> Buffer:
        return self.view(array("d", values), "d")

    def borrow(self, numbers: Buffer) -> Buffer:
        """An array of integers, as a buffer through which the loops can change it."""
        return self.view(numbers)

    def buckets_of(self, found: Buffer) -> list[int]:
        return sorted({key >> entries.BUCKET_SHIFT for key in found})

    def counts_of(self, found: Buffer, counts: StoredCounts) -> Buffer:
        self.look_up(found, counts.bounds, counts.entries, False, result := self.empty(len(found)))
        return result

    def sent_keys(self, tokens: MessageKeys, message: int) -> Buffer:
        """A message's keys as one that the user sent. Its headers would make all mail in their name look good."""
        envelope = tokens.envelopes[message]
        names = self.tokens(Texts([(envelope, sent_fields(envelope.addressees, envelope.message_id))])).keys
        prose = (key for key in tokens.keys_of(message).tolist() if key & keys.VIEW_MASK < evidence.PROSE_VIEWS)
        return self.numbers([*prose, *names.tolist()])

    def changes(self, work: list[tuple[Buffer, int]]) -> Buffer:
        """The changes that lists of keys make by their operations, sorted."""
        return self.numbers(sorted(4 * key + operation for found, operation in work for key in found))

    def tokens(self, texts: Texts, with_places: bool = False) -> MessageKeys:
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
        given = self.view(texts.data, "B"), self.view(texts.bounds)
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
                digests.append(total ^ texts.envelopes[message].date << 30)
            elif status == NEEDS_ROOM:
                room *= 4
            else:
                table.define(set().union(*(texts.field(message, field) for field in range(N_FIELDS))))
        tokens = MessageKeys(texts.envelopes, self.view(found[: bounds[-1]]), bounds, digests, places)
        tokens.former = self.tokens(texts.former) if texts.former else None
        return tokens
