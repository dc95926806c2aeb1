"""A message as the texts that evidence comes from."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from naively.mail.message.mime import MimePart, header_text, parse

# The last four hold whole names, such as an address, each as one word.
FIELDS = (
    *("subject", "body", "sender", "recipients", "route", "headers", "links", "markup", "parts"),
    *("correspondent", "source", "thread", "hidden"),
)
SUBJECT, BODY, SENDER, RECIPIENTS, ROUTE, HEADERS, LINKS, MARKUP, PARTS = range(9)
CORRESPONDENT, SOURCE, THREAD, HIDDEN = range(PARTS + 1, len(FIELDS))
# Changes whenever the same message would get other tokens. A store knows which each message was learned with.
TOKENIZER_VERSION = 2

# By tokenizer: the most bytes of the body and of each other field, and the most tags in a message.
# With the present limits, even the interpreter gets through any message in under a second.
_LIMITS = {1: (50_000, 50_000, 20_000), 2: (24_000, 3000, 10_000)}
_LONGEST_PART, _MOST_TEXT, _LONGEST_HEADER = 400_000, 600_000, 1000
# A newsletter hides a line for the preview. More than this is another matter.
_LONGEST_PREVIEW = 300
_MOST_ADDRESSEES, _MOST_REFERENCES = 50, 3

_NOWHERE = -1
_FIELD_OF = {"subject": SUBJECT, "received": ROUTE, "content-type": _NOWHERE, "content-transfer-encoding": _NOWHERE}
_FIELD_OF |= dict.fromkeys(("from", "reply-to", "sender", "return-path"), SENDER)
_FIELD_OF |= dict.fromkeys(("to", "cc"), RECIPIENTS)
# Verdicts, the state of a mailbox, and the calendar all give the label away without saying anything of the message.
_LEAKS = (
    r"spam|junk|(^|-)(date|time|expires)$|arrivaltime|^(status|lines|content-length|x-(status|keywords|uid|uidl|label))$"
    r"|^x-(naively|bogosity|rspamd|crm114|imap|mozilla|evolution|gmail-labels|gm-|forefront|ms-exchange-organization"
    r"|apparently-filtered|yahoofiltered|barracuda|mailscanner|amavis|kmail|folder|filename)"
)
_DATE = r"(\b\w{3}, +)?\b\d\d? \w{3} \d{2,4} \d\d?:.*"
_VERDICT_TAG = re.compile(r"(?ai)^[\[{(*]++ ?(?:possible |probable )?(?:spam|junk)[^\]})*]{0,12}[\]})*]+:?")
_LINK = re.compile(r"""://([^\s"'<>]{1,300})""")
# A display name or a comment may hold anything, such as the address of someone who is trusted.
_ADDRESS = re.compile(r""""[^"]*+"|\([^()]*+\)|<([^<>\s]++)>|([^\s<>(),;:"]++)(?![^,<"]*+<)""")
# Putting a long run of combining marks in order is slow, and no word has one.
# A pattern that starts with one character of a set is searched for faster than one that starts with a repeat.
_RUN_OF_MARKS = r"([^\x00-\x7f\w][^\x00-\x7f\w]{7})[^\x00-\x7f\w]+"
# The most bytes that one character takes once it is normalised.
_MOST_EXPANSION = 33
_NOT_IN_WORD = re.compile(r"[^a-z0-9]")


def _field_of(name: str) -> int:
    field = _NOWHERE if re.search(_LEAKS, name) else HEADERS
    if len(_FIELD_OF) < 10_000 and len(name) < 100:
        _FIELD_OF[name] = field
    return field


@lru_cache(1024)
def _names(header: str, sign: str = "@") -> tuple[str, ...]:
    """The addresses, or other names that hold the sign, each spelled as one word."""
    found = (within or bare for within, bare in _ADDRESS.findall(header))
    return tuple(_NOT_IN_WORD.sub("_", name.lower()) for name in found if sign in name)


def sent_fields(addressees: str, message_id: str) -> list[str]:
    """What a message that the user sent adds to its subject and body: who may write back, and in reply to what."""
    fields = [""] * len(FIELDS)
    fields[CORRESPONDENT] = " ".join(_names(addressees)[:_MOST_ADDRESSEES])
    fields[THREAD] = " ".join(_names(message_id)[:1])
    return fields


def _is_html(part: MimePart, text: str) -> bool:
    return part.type == "text/html" or (text[:200].lstrip()[:5].lower() in ("<html", "<!doc") and "</" in text)


class _Reader:
    """Collects the fields of one message, within its limits."""

    def __init__(self, tokenizer: int) -> None:
        self.found: list[list[str]] = [[] for _ in FIELDS]
        self.longest_body, self.longest_field, self._tags_left = _LIMITS[tokenizer]
        self._follows_styles = tokenizer > 1
        self._text_left = _MOST_TEXT
        self.n_hidden = 0

    def cut(self, text: str, field: int) -> str:
        """To about the field's limit once it is normalised, which can make one character eighteen."""
        most = self.longest_body if field == BODY else self.longest_field
        text = text[:most]
        if not text.isascii() and len(text) > most // _MOST_EXPANSION:
            text = re.sub(_RUN_OF_MARKS, r"\1", text)
            while (size := len(unicodedata.normalize("NFKD", text).encode(errors="replace"))) > most:
                text = text[: len(text) * most // size]
        return text

    def read_headers(self, part: MimePart) -> None:
        others = self.found[HEADERS]
        for name, value in part.headers:
            if (field := _FIELD_OF.get(name)) is None:
                field = _field_of(name)
            if field == HEADERS:
                others += name, (header_text(value) if "=?" in value else value)[:_LONGEST_HEADER]
            elif field == ROUTE:
                self.found[ROUTE].append(value.rpartition(";")[0] if ";" in value else re.sub(_DATE, "", value))
            elif field == SUBJECT:
                self.found[SUBJECT].append(_VERDICT_TAG.sub("", header_text(value)))
            elif field != _NOWHERE:
                self.found[field].append(header_text(value))

    def read_names(self, headers: dict[str, str]) -> None:
        if "dmarc=fail" not in headers.get("authentication-results", ""):
            self.found[CORRESPONDENT] += _names(headers.get("from", "")[:_LONGEST_HEADER])[:1]
            self.found[SOURCE] += self.found[CORRESPONDENT]
        if of_list := headers.get("list-id") or headers.get("list-post") or headers.get("mailing-list"):
            self.found[SOURCE] += _names(of_list[:_LONGEST_HEADER], ".")[:1]
        if answered := headers.get("references", "")[-_LONGEST_HEADER:] + headers.get("in-reply-to", ""):
            self.found[THREAD] += _names(answered[: 2 * _LONGEST_HEADER])[-_MOST_REFERENCES:]

    def read_parts(self, parts: list[MimePart]) -> None:
        for place, part in enumerate(parts):
            if len(part.headers) > 1 or part.type != "text/plain":
                self.found[PARTS] += part.type, part.parameters.get("charset", ""), part.transfer, part.filename
            is_full = self._text_left <= 0 or sum(map(len, self.found[BODY])) > self.longest_body
            if part.type.startswith("text/") and not is_full and not self._is_passed_over(parts, place):
                self._read_text(part)

    def _is_passed_over(self, parts: list[MimePart], place: int) -> bool:
        """Of plain text and its alternative in HTML, a reader is shown only the second."""
        return (
            self._follows_styles
            and 0 < place < len(parts) - 1
            and parts[place - 1].type == "multipart/alternative"
            and parts[place].type == "text/plain"
            and parts[place + 1].type in ("text/html", "multipart/related")
            and parts[place + 1].start < parts[place + 1].stop <= parts[place - 1].stop
        )

    def _read_text(self, part: MimePart) -> None:
        most = min(_LONGEST_PART, self._text_left)
        self._text_left -= min(part.stop - part.start, most)
        text = part.text(most)
        links = _LINK.findall(text)
        if _is_html(part, text):
            from naively.mail.message.html import Page

            page = Page(text, self._tags_left, self._follows_styles)
            self._tags_left -= page.n_tags
            self.found[MARKUP] += page.tags
            text = page.visible
            if page.hidden:
                self.n_hidden += sum(map(str.isalnum, page.hidden[: 10 * _LONGEST_PREVIEW]))
                unseen = set(_LINK.findall(page.hidden))
                links = [link for link in links if link not in unseen]
        self.found[LINKS] += links
        # Layout can pad a text with more space than there is room for.
        self.found[BODY].append(text if len(text) < self.longest_body else " ".join(text.split()))


def fields_of(parts: list[MimePart], tokenizer: int = TOKENIZER_VERSION) -> list[str]:
    """The text of each of FIELDS."""
    reader = _Reader(tokenizer)
    reader.read_headers(parts[0])
    reader.read_parts(parts)
    if tokenizer == 1:
        return ["\n".join(texts)[: reader.longest_field] for texts in reader.found]
    reader.read_names(parts[0].first)
    if reader.n_hidden:
        reader.found[HIDDEN].append("much" if reader.n_hidden > _LONGEST_PREVIEW else "little")
    return [
        text if text.isascii() and len(text) <= reader.longest_field else reader.cut(text, field)
        for field, text in enumerate(map("\n".join, reader.found))
    ]


def subject_and_body(message: bytes) -> str:
    """Both as one text, for a model of documents. Stored models must be able to forget it, so it never changes."""
    parts = parse(message)
    texts = [header_text(value) for name, value in parts[0].headers if name == "subject"]
    tags_left = _LIMITS[1][2]
    for part in parts:
        if part.type.startswith("text/"):
            texts.append(text := part.text())
            if _is_html(part, text):
                from naively.mail.message.html import Page

                page = Page(text, tags_left, follows_styles=False)
                texts[-1], tags_left = page.visible, tags_left - page.n_tags
    return "\n".join(texts)
