"""Messages within the size limit that are made to cost a reader as much as they can."""

import base64
import itertools
import random

SIZE = 15_000_000


def html(source):
    return f"Subject: x\nContent-Type: text/html; charset=utf-8\n\n{source}".encode()


def multipart(parts, boundary=b"b"):
    return b"Content-Type: multipart/mixed; boundary=%b\n\n" % boundary + b"".join(
        b"--%b\n%b\n" % (boundary, part) for part in parts
    )


def nested(inner, wrap):
    for depth in range(28):
        inner = wrap(inner, depth)
    return inner


def in_every_field(text, first_parts=()):
    headers = "".join(f"{name}: {text[:9000]}\n" for name in ("Subject", "From", "To", "Received"))
    headers += "".join(f"X-{number}: {text[number * 999 :][:999]}\n" for number in range(20))
    page = "".join(
        f'<a title="{text[at : at + 900]}" href="http://{text[at : at + 300]}">' for at in range(0, 50_000, 900)
    )
    named = [f'Content-Type: a/b; name="{text[at : at + 999]}"\n\n'.encode() for at in range(0, 20_000, 999)]
    return headers.encode() + multipart([*first_parts, html(page + text), *named])


def drawn(alphabet, count=60_000):
    return "".join(random.Random(0).choices(alphabet, k=count))


def attributes(count):
    return " ".join(f"a{number:x}" for number in range(count))


KINDS = {
    "unclosed formatting": lambda: html("".join(f"<b x={n}>" for n in range(2000)) + "<p>x" * 4000),
    "a little unclosed formatting, in many parts": lambda: multipart(
        [html("<p>" + "".join(f"<b {n}>" for n in range(150)) + "<p>x" * 150)] * 1000
    ),
    "a large attribute that is copied": lambda: html(f"<p><b x={'y' * 200_000}>" + "<p>x" * 9000),
    "stray closing tags, in 100 parts": lambda: multipart([html("<q>" * 10_000 + "</z>" * 9990)] * 100),
    "deep blocks": lambda: html("<div style='opacity:1'>x" * 300_000),
    "deep tables": lambda: html("<table><td hidden>" * 100_000),
    "attributes": lambda: multipart([html(f"<p q='>' {attributes(65_000)}>")] * 30),
    "attributes, in short parts": lambda: multipart([html(f"<p {attributes(1200)}>")] * 1000),
    "attributes of the body": lambda: html("".join(f"<body a{n} b{n} c{n} d{n}>" for n in range(20_000))),
    "tags that never close": lambda: html(("<a " * 90 + "b='" + "c" * 3000 + "'>") * 200),
    "options": lambda: html("<select><button><selectedcontent></button>" + "<option selected>x" * 19_000),
    "selectors": lambda: html(
        "<style>" + "".join(f"{'* ' * (n % 6)}*,.c{n}{{opacity:0}}" for n in range(9000)) + "</style>" + "<q>x" * 9000
    ),
    "style sheets, in many parts": lambda: multipart([html("<style>" + "p,q,*{opacity:0}" * 40 + "</style><p>")] * 1000),
    "styles": lambda: html("".join(f"<q style='color:rgb({n},1,1);font:{n}px;left:-{n}px'>x" for n in range(20_000))),
    "deep MIME": lambda: nested(b"\n" + b"x" * SIZE, lambda inner, depth: multipart([inner], b"b%d." % depth)),
    "deep forwarding": lambda: nested(b"\n" + b"x\r\n" * (SIZE // 3), lambda inner, _: b"Content-Type: message/rfc822\n\n" + inner),
    "deep encoded forwarding": lambda: nested(
        b"\n" + b"x" * SIZE,
        lambda inner, _: b"Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n" + inner,
    ),
    "false boundaries": lambda: nested(b"\n--bbbbbbbbbbbbbbbbbbbbbbbbbbbbbx" * (SIZE // 33), lambda inner, depth: multipart([inner], b"b" * (depth + 1))),
    "near boundaries": lambda: nested(b"\n--" * (SIZE // 3), lambda inner, depth: multipart([inner], b"%d." % depth)),
    "headers in every part": lambda: multipart([b"a:\n" * 5000] * 1000),
    "nothing but headers": lambda: b"".join(b"x%d: y\n" % n for n in range(SIZE // 12)),
    "verdict headers": lambda: b"X-Naively-A:\n" * (SIZE // 13),
    "encoded words": lambda: "".join(
        "X: " + "".join(f"=?c{n}{m}?q??=x" for m in range(600)) + "\n" for n in range(100)
    ).encode(),
    "unfinished encoded words": lambda: (f"Subject: =?{'a' * 9990}\n" * 100).encode(),
    "addresses": lambda: (f"From: {'a ' * 99_000}\nReferences: {'(' * 9999}\nList-Id: {'a.' * 9999}\n").encode(),
    "scraps of base64": lambda: multipart([b"Content-Transfer-Encoding: base64\n\n" + b"a=" * 7000] * 1000),
    "large base64": lambda: b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(b"word " * (SIZE // 7)),
    "punctuation in every field": lambda: in_every_field(drawn("!#$%*+,-./:=?@[]^`{|}~abcdefghijklmnopqrstuvwxyz" + "!#$%*+,-./" * 5)),
    "short words in every field": lambda: in_every_field(
        ".".join(map("".join, itertools.product("abcdefghijklmnopqrstuvwxyz0123456789", repeat=3)))
    ),
    "Chinese in every field": lambda: in_every_field(drawn([chr(code) for code in range(0x4E00, 0x9FFF)])),
    "ligatures in every field": lambda: in_every_field("ﷺ" * 60_000),
    "combining marks in every field": lambda: in_every_field("a" + "\u0345\u0301\u0316" * 20_000),
}  # fmt: skip
KINDS["several at once"] = lambda: KINDS["encoded words"]()[:100_000].rpartition(b"\n")[0] + b"\n" + in_every_field(
    drawn("!#$%*+,-./abcdefgh"),
    [b"Content-Transfer-Encoding: base64\n\n" + b"a=" * 7000] * 10 + [html("<div>" * 9000)] + [b"a:\n" * 5000] * 30,
)  # fmt: skip
