"""Messages as flat text, which is what a worker process sends back."""

from __future__ import annotations

import re
import zlib
from array import array
from collections import namedtuple
from itertools import accumulate, repeat

from naively.mail.message.fields import FIELDS, fields_of
from naively.mail.message.mime import parse, unwrapped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

N_FIELDS = len(FIELDS)
_MOMENT = r"(?a)(\d\d?) +(\w{3}) +(\d{4}) +(\d\d?):(\d\d)(?::(\d\d))?"
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_LONGEST_ENVELOPE = 5000


def _arrival(headers: dict[str, str]) -> int:
    """A number that grows with the time of receipt, or 0. The user's own server is believed before the sender."""
    stamp = headers.get("received", "").rpartition(";")[2]
    if not (found := re.search(_MOMENT, stamp[:100]) or re.search(_MOMENT, headers.get("date", "")[:100])):
        return 0
    day, month, year, hour, minute, second = found.groups("0")
    return int(f"{year}{_MONTHS.find(month) // 3 + 1:02}{day:0>2}{hour:0>2}{minute}{second:0>2}")


# What is known of a message besides its evidence. `date` is a checksum of its Date, which is part of its identity.
Envelope = namedtuple("Envelope", ["source", "arrival", "date", "addressees", "message_id"])


def _envelope(source: str, headers: dict[str, str], is_lesson: bool = True) -> Envelope:
    date = zlib.crc32(" ".join(headers.get("date", "").split()).encode(errors="replace"))
    if not is_lesson:
        return Envelope(source, 0, date, "", "")
    addressees = f"{headers.get('to', '')},{headers.get('cc', '')},{headers.get('bcc', '')}"[:_LONGEST_ENVELOPE]
    return Envelope(source, _arrival(headers), date, addressees, headers.get("message-id", "")[:_LONGEST_ENVELOPE])


class Texts:
    """The fields of some messages, end to end."""

    def __init__(self, messages: Iterable[tuple[Envelope, list[str]]]) -> None:
        self.envelopes: list[Envelope] = []
        pieces: list[bytes] = []
        for envelope, fields in messages:
            self.envelopes.append(envelope)
            pieces += map(str.encode, fields, repeat("utf-8"), repeat("replace"))
        self.data = b"".join(pieces)
        self.bounds = array("q", accumulate(map(len, pieces), initial=0))
        # The same messages as tokenizer 1 read them, if a store still holds any that it read.
        self.former: Texts | None = None

    def field(self, message: int, field: int) -> str:
        return self.data[self.bounds[message * N_FIELDS + field] : self.bounds[message * N_FIELDS + field + 1]].decode()


def texts_of(messages: Iterable[tuple[str, bytes]], are_lessons: bool = False, with_former: bool = False) -> Texts:
    """Only lessons get the time of arrival and the names, which learning needs.

    A lesson is taken out of SpamAssassin's report. A message to be judged is not, since anyone can forge one.
    """
    present, former = [], []
    for source, message in messages:
        parts = parse(message)
        if with_former:
            last_date = {name: value for name, value in parts[0].headers if name == "date"}
            former.append((_envelope(source, last_date), fields_of(parts, tokenizer=1)))
        parts = unwrapped(parts) if are_lessons else parts
        present.append((_envelope(source, parts[0].first, are_lessons), fields_of(parts)))
    texts = Texts(present)
    texts.former = Texts(former) if with_former else None
    return texts
