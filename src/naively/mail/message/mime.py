"""Taking a message apart, however badly it is formed. Nothing here raises."""

from __future__ import annotations

import binascii
import codecs
import re
from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Beyond these, the rest of a message is not read. It still gets a verdict.
LARGEST_MESSAGE = 1 << 24
_LARGEST_HEADER, _MOST_HEADERS = 1 << 18, 2000
_DEEPEST_NESTING, _MOST_PARTS = 30, 1000
# Taking a message apart may pass over this many bytes. A line that starts like a boundary, and a byte of a header
# or of an encoded message, cost as much as the bytes below.
_MOST_WORK = 6 * LARGEST_MESSAGE
_BOUNDARY_WORK, _HEADER_WORK, _DECODING_WORK = 2000, 150, 10
_LARGEST_ENCODED_MESSAGE = 1 << 20

# Header lines and their continuations; and a stray line too, if a proper header follows soon.
_HEAD = re.compile(rb"(?:[!-9;-~]++:.*+\n?(?:[ \t].*+\n?|.++\n(?=(?:.++\n){0,2}?[A-Z][\w-]++:))*+)*+")
_HEADER = re.compile(r"\n([!-9;-~]++):[ \t]*+(.*+(?:\n[ \t].*+)*)")
_PARAMETER = r"""[;\s]([\w-]+)(\*\d+)?(\*?)\s*=\s*("(?:[^"\\]|\\.)*+"|[^;\n]*)"""
_ENCODED_WORD = r"=\?([^?\s*]*+)[^?\s]*+\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?"
# Labels that mail programs use for a larger character set, as the WHATWG Encoding Standard has it.
_MEANT = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"}
_MEANT |= {"shift_jis": "cp932", "big5": "cp950", "iso8859-9": "cp1254", "tis-620": "cp874"}
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")


class MimePart:
    """A part's headers, with their names in lower case, the `first` of each name, and its body as it was sent."""

    __slots__ = ("data", "first", "headers", "parameters", "start", "stop", "transfer", "type")

    def __init__(self, data: bytes, start: int, stop: int, default_type: str = "text/plain") -> None:
        head = _HEAD.match(data, start, min(stop, start + _LARGEST_HEADER))
        end = head.end() if head else start
        # Nested parts share the message's bytes, which they would otherwise copy at each level.
        self.data, self.start, self.stop = data, end + data.startswith(b"\n", end, stop), stop
        found = _HEADER.findall("\n" + to_text(data[start:end], ""))[:_MOST_HEADERS]
        self.headers: list[tuple[str, str]] = [(name.lower(), value) for name, value in found]
        self.first = first = dict(reversed(self.headers))
        declared = first.get("content-type", "")
        self.type = "".join(declared.replace(";", " ").replace("(", " ").lower().split()[:1]).strip('"')
        self.type = self.type if "/" in self.type else default_type
        self.transfer = first.get("content-transfer-encoding", "").lower()
        with_parameters = f"{declared};{first.get('content-disposition', '')}"
        self.parameters = _parameters(with_parameters[:5000]) if "=" in with_parameters else {}

    @property
    def filename(self) -> str:
        return header_text(self.parameters.get("filename") or self.parameters.get("name", ""))

    def body(self, most: int = LARGEST_MESSAGE) -> bytes:
        return self.data[self.start : min(self.stop, self.start + most)]

    def content(self, most: int = LARGEST_MESSAGE) -> bytes:
        """About that many bytes of the body, decoded from its transfer encoding."""
        if "base64" in self.transfer:
            return _from_base64(self.body(2 * most))
        if "quoted" in self.transfer:
            body = self.body(3 * most)
            return binascii.a2b_qp(re.sub(rb"=[ \t]+\n", b"=\n", body) if b"= \n" in body else body)
        return self.body(most)

    def text(self, most: int = LARGEST_MESSAGE) -> str:
        content, charset = self.content(most), self.parameters.get("charset", "")
        if not charset and self.type == "text/html" and not content.isascii():
            declared = re.search(rb"""charset\s*=\s*["']?([\w-]+)""", content[:2000], re.IGNORECASE)
            charset = declared[1].decode() if declared else ""
        return to_text(content, charset)


def parse(data: bytes) -> list[MimePart]:
    """The message, then every part within it, in order."""
    data = data[:LARGEST_MESSAGE]
    if b"\r" in data:
        # Deleting is quicker than replacing pairs, but would break UTF-16.
        data = data.replace(b"\r\n", b"\n") if b"\0" in data else data.replace(b"\r", b"" if b"\n" in data else b"\n")
    # An mbox quotes lines that start "From ", and a copy from one must read the same.
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n>From ", b"\nFrom ")
    if data.startswith(b"From "):
        data = data.partition(b"\n")[2]
    walk = _Walk()
    walk.collect(data, 0, len(data), "text/plain", 0)
    return walk.parts


def unwrapped(parts: list[MimePart]) -> list[MimePart]:
    """The original message, if these are the parts of a report that SpamAssassin has wrapped it in."""
    if len(parts) > 2 and parts[0].type == "multipart/mixed" and parts[2].parameters.get("x-spam-type") == "original":
        return parse(parts[2].content())
    return parts


class _Walk:
    """Collects a message's parts, until they or the work that they take reach their limit."""

    def __init__(self) -> None:
        self.parts: list[MimePart] = []
        self._work = 0

    def collect(self, data: bytes, start: int, stop: int, default_type: str, depth: int) -> None:
        self.parts.append(part := MimePart(data, start, stop, default_type))
        self._work += _HEADER_WORK * (part.start - start)
        if depth >= _DEEPEST_NESTING or self._work > _MOST_WORK:
            part.type = "text/plain"
        elif part.type in ("message/rfc822", "message/global"):
            if "base64" in part.transfer or "quoted" in part.transfer:
                self._work += _DECODING_WORK * min(part.stop - part.start, 3 * _LARGEST_ENCODED_MESSAGE)
                inner = part.content(_LARGEST_ENCODED_MESSAGE).replace(b"\r\n", b"\n")
                self.collect(inner, 0, len(inner), "text/plain", depth + 1)
            else:
                self.collect(data, part.start, part.stop, "text/plain", depth + 1)
        elif part.type.startswith("multipart/"):
            before = len(self.parts)
            inner_type = "message/rfc822" if part.type == "multipart/digest" else "text/plain"
            self._work += part.stop - part.start
            for span in self._between(part):
                if len(self.parts) >= _MOST_PARTS:
                    return
                self.collect(data, *span, inner_type, depth + 1)
            if len(self.parts) == before:  # a reader would be shown it as it is
                part.type = "text/plain"

    def _between(self, part: MimePart) -> Iterator[tuple[int, int]]:
        """Where the parts of a multipart body lie. The last runs to the end if the closing line is lacking."""
        boundary = part.parameters.get("boundary", "").rstrip().encode(errors="replace")
        data, marker = part.data, b"\n--" + boundary
        # The newline that ends the header may be the one before the first boundary.
        start, at = -1, part.start - 1
        while boundary and self._work <= _MOST_WORK and (at := data.find(marker, at, part.stop)) >= 0:
            self._work += _BOUNDARY_WORK
            after = at + len(marker)
            rest_of_line, newline, _ = data[after : min(after + 200, part.stop)].partition(b"\n")
            if (rest := rest_of_line.strip()) in (b"", b"--"):
                if start >= 0:
                    yield min(start, at), at
                if rest:
                    return
                start = after + len(rest_of_line) + len(newline)
            at = after
        if start >= 0:
            yield start, part.stop


def _from_base64(data: bytes) -> bytes:
    """Allowing for missing padding, and for pieces that were encoded apart."""
    decoded = []
    for piece in re.split(rb"=+", data, maxsplit=10_000):
        try:
            decoded.append(binascii.a2b_base64(piece + b"=="))
        except binascii.Error:  # one character too many, or too few
            decoded.append(binascii.a2b_base64(re.sub(rb"[^A-Za-z0-9+/]", b"", piece)[:-1] + b"=="))
    return b"".join(decoded)


@lru_cache(256)
def _parameters(header: str) -> dict[str, str]:
    """With the continuations and charsets of RFC 2231."""
    found: dict[str, str] = {}
    pieces: dict[str, list[tuple[int, str]]] = {}
    for name, section, is_encoded, value in re.findall(_PARAMETER, header):
        value = re.sub(r"\\(.)|\n", r"\1", value[1:-1]) if value[:1] == '"' == value[-1:] else value.strip('" \t')
        if section or is_encoded:
            pieces.setdefault(name.lower(), []).append((int(section[1:5] or 0), value))
        else:
            found.setdefault(name.lower(), value)
    for name, listed in pieces.items():
        value = "".join(piece for _, piece in sorted(listed))
        charset, _, value = value.split("'", 2) if value.count("'") >= 2 else ("", "", value)
        found[name] = to_text(
            binascii.a2b_qp(value.replace("=", "=3D").replace("%", "=").encode(errors="replace")), charset
        )
    return found


def to_text(data: bytes, label: str) -> str:
    """Labels are often wrong, and eight-bit data that is valid UTF-8 hardly ever is anything else."""
    codec = _codec(label[:60]) if label else "cp1252"
    if not codec.startswith(("utf-16", "utf-32", "utf-7", "iso2022", "hz")):
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            if error.reason == "unexpected end of data" and not data[: error.start].isascii():  # cut short
                codec = "utf-8"
    if codec == "utf-16" and data[:2] not in (codecs.BOM_LE, codecs.BOM_BE):
        codec = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    text = data.decode(codec, "replace")
    is_mislabelled = codec == "utf-8" and text.count("\ufffd") > len(data) - len(text)
    return data.decode("cp1252", "replace") if is_mislabelled else text


@lru_cache(256)
def _codec(label: str) -> str:
    label = label.strip("\"' ").lower().partition(" ")[0][:40]
    for spelling in (
        label,
        re.sub(r"^(x-)?((cp|win|windows)[-_]?(?=\d))?", lambda found: "cp" * bool(found[2]), label),
    ):
        try:
            name = codecs.lookup(spelling).name
            b"a".decode(name, "replace")  # refuses codecs that are not of text
        except (LookupError, ValueError):
            continue
        if name not in _NOT_CHARSETS:
            return _MEANT.get(name, name)
    return "cp1252"


def header_text(value: str) -> str:
    """With the encoded words of RFC 2047 decoded."""
    if "=?" not in value:
        return value
    pieces, done, charset, waiting = [], 0, "", b""
    for word in re.finditer(_ENCODED_WORD, value[:10_000]):
        # One character may be split between neighbouring words, so they are decoded together.
        if word.start() > done or word[1] != charset:
            pieces += [to_text(waiting, charset), value[done : word.start()]]
            waiting = b""
        encoded = word[3].encode(errors="replace")
        waiting += _from_base64(encoded) if word[2] in "bB" else binascii.a2b_qp(encoded, header=True)
        done, charset = word.end(), word[1]
    return "".join([*pieces, to_text(waiting, charset), value[done:]])
