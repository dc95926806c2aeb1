"""Requests and replies, as SpamAssassin's spamd/PROTOCOL sets them out."""

import re
import zlib
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote

# From sysexits.h.
_STATUSES = {0: "EX_OK", 65: "EX_DATAERR", 75: "EX_TEMPFAIL", 76: "EX_PROTOCOL", 77: "EX_NOPERM"}
TOO_LARGE, TRY_AGAIN, BAD_REQUEST, NOT_ALLOWED = 65, 75, 76, 77
VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL", "PING", "SKIP")
PONG = b"SPAMD/1.5 0 PONG\r\n"
_LONGEST_LOGGED_USER = 100


class Refusal(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.reply = f"SPAMD/1.1 {status} {_STATUSES[status]} ({why})\r\n".encode()


@dataclass
class SpamdRequest:
    verb: str
    version: tuple[int, int]
    # By name in lower case.
    headers: dict[str, str] = field(default_factory=dict)
    message: bytes = b""

    @classmethod
    def begin(cls, line: bytes) -> Self:
        found = re.fullmatch(rb"([A-Z_]+) SPAMC/(\d)\.(\d{1,2})\s*", line)
        if not found or found[1].decode() not in VERBS:
            raise Refusal(BAD_REQUEST, "bad request line")
        return cls(found[1].decode(), (int(found[2]), int(found[3])))

    def add_header(self, line: bytes) -> None:
        name, colon, value = line.decode(errors="replace").partition(":")
        if not colon or len(self.headers) >= 32:
            raise Refusal(BAD_REQUEST, "bad header line")
        self.headers[name.strip().lower()] = value.strip()

    def length(self, most: int) -> int | None:
        """How much to read, or None to read until the client stops."""
        if (given := self.headers.get("content-length")) is None:
            return None
        if not re.fullmatch(r"[0-9]{1,15}", given):
            raise Refusal(BAD_REQUEST, "bad Content-length")
        if int(given) > most:
            raise Refusal(TOO_LARGE, "message too large")
        return int(given)

    def set_message(self, data: bytes, most: int) -> None:
        if "compress" in self.headers:
            inflater = zlib.decompressobj()
            try:
                data = inflater.decompress(data, most + 1)
            except zlib.error:
                raise Refusal(BAD_REQUEST, "bad compressed data") from None
            if len(data) <= most and not inflater.eof:
                raise Refusal(BAD_REQUEST, "bad compressed data")
        if len(data) > most:
            raise Refusal(TOO_LARGE, "message too large")
        self.message = data

    @property
    def summary(self) -> str:
        """For the log. Quoting leaves no space, "=" or line end by which a client could forge an entry."""
        user = quote(self.headers.get("user", "")[:_LONGEST_LOGGED_USER], safe="@+")
        return f"{self.verb} user={user or '-'} bytes={len(self.message)}"

    def reply(self, headers: list[str], body: bytes | None = None) -> bytes:
        # Clients before 1.3, such as Exim, take no header but Spam.
        length = [f"Content-length: {len(body)}"] if body is not None and self.version >= (1, 3) else []
        return "\r\n".join(["SPAMD/1.1 0 EX_OK", *length, *headers, "", ""]).encode() + (body or b"")
