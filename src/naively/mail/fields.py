"""A message as the texts that evidence comes from."""

from __future__ import annotations

import re

from naively.mail.mime import Part, header_text, parse

FIELDS = ("subject", "body", "sender", "recipients", "route", "headers", "links", "markup", "parts")
SUBJECT, BODY, SENDER, RECIPIENTS, ROUTE, HEADERS, LINKS, MARKUP, PARTS = range(len(FIELDS))
# The most characters of each field that are read.
LONGEST_FIELD = 50_000
_LONGEST_PART, _MOST_TAGS = 400_000, 60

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


def _field_of(name: str) -> int:
    field = _NOWHERE if re.search(_LEAKS, name) else HEADERS
    if len(_FIELD_OF) < 10_000:
        _FIELD_OF[name] = field
    return field


def fields_of(message: bytes) -> list[str]:
    """The text of each of FIELDS; and last the message's date, which is part of its identity but is no evidence."""
    found: list[list[str]] = [[] for _ in FIELDS]
    parts, date = parse(message), ""
    for name, value in parts[0].headers:
        field = _FIELD_OF[name] if name in _FIELD_OF else _field_of(name)
        if field == ROUTE:
            found[ROUTE].append(value.rpartition(";")[0] if ";" in value else re.sub(_DATE, "", value))
        elif field == HEADERS:
            found[HEADERS] += name, (header_text(value) if "=?" in value else value)[:1000]
        elif field == SUBJECT:
            found[SUBJECT].append(_VERDICT_TAG.sub("", header_text(value)))
        elif field != _NOWHERE:
            found[field].append(header_text(value))
        elif name == "date":
            date = " ".join(value.split())
    for part in parts:
        _read_part(part, found)
    return ["\n".join(texts)[:LONGEST_FIELD] for texts in found] + [date]


def subject_and_body(message: bytes) -> str:
    """All that a reader sees of both, as one text."""
    parts = parse(message)
    subjects = [header_text(value) for name, value in parts[0].headers if name == "subject"]
    return "\n".join([*subjects, *(_as_seen(part, part.text())[0] for part in parts if part.type.startswith("text/"))])


def _as_seen(part: Part, text: str) -> tuple[str, list[str]]:
    """The visible text, and any markup."""
    if part.type == "text/html" or (text[:200].lstrip()[:5].lower() in ("<html", "<!doc") and "</" in text):
        from naively.mail.html import read_html

        return read_html(text)
    return text, []


def _read_part(part: Part, found: list[list[str]]) -> None:
    if len(part.headers) > 1 or part.type != "text/plain":
        found[PARTS] += part.type, part.parameters.get("charset", ""), part.transfer, part.filename
    if not part.type.startswith("text/") or sum(map(len, found[BODY])) > LONGEST_FIELD:
        return
    text = part.text(_LONGEST_PART)
    found[LINKS] += _LINK.findall(text)
    text, tags = _as_seen(part, text)
    found[MARKUP] += tags[:_MOST_TAGS]
    # Layout can pad a text with more space than there is room for.
    found[BODY].append(text if len(text) < LONGEST_FIELD else " ".join(text.split()))
