import base64
import email
import encodings
import io
import json
import quopri
import random
import resource
import subprocess
import textwrap

import pytest
from mailbag import mbox, message
from tangled import KINDS, multipart

from naively.mail.message.fields import FIELDS, fields_of
from naively.mail.message.mailboxes import split
from naively.mail.message.mime import header_text, parse
from naively.mail.message.texts import texts_of
from naively.mail.scoring.compiled import CompiledEngine
from naively.mail.scoring.engine import Engine, mail_table
from naively.mail.scoring.verdict import tokens_of
from naively.text.scanner import readable, stream_of, words_of

RUSSIAN = "Привет, это письмо о скидках\nи вторая строка его текста, довольно длинная, чтобы её пришлось перенести\n"


def words(raw, field="body"):
    return [readable(word) for word in words_of(stream_of(fields_of(parse(raw))[FIELDS.index(field)], mail_table()))]


def sent(body, charset="utf-8", transfer="8bit", kind="text/plain"):
    return (
        f"Subject: x\nContent-Type: {kind}; charset={charset}\nContent-Transfer-Encoding: {transfer}\n\n".encode()
        + body
    )


def wrapped(data):
    return "\n".join(textwrap.wrap(base64.b64encode(data).decode(), 70)).encode()


@pytest.mark.parametrize(
    "raw",
    [
        sent(RUSSIAN.encode("koi8-r"), "KOI8-R"),
        sent(RUSSIAN.encode("cp1251"), "cp-1251"),
        sent(RUSSIAN.encode("cp1251"), '"win-1251"'),
        sent(RUSSIAN.encode(), "iso-8859-1"),
        sent(RUSSIAN.encode(), "no-such\0charset"),
        sent(RUSSIAN.encode(), "hex"),
        sent(wrapped(RUSSIAN.encode("utf-16")), "utf-16", "base64"),
        sent(RUSSIAN.encode("utf-16"), "utf-16", "binary"),
        sent(wrapped(RUSSIAN.encode()).rstrip(b"="), transfer="Base64"),
        sent(quopri.encodestring(RUSSIAN.encode()), transfer="quoted-printable").replace(b"\n", b"\r\n"),
        sent(RUSSIAN.encode()).replace(b"\n", b"\r"),
    ],
)
def test_the_same_text_gives_the_same_body(raw):
    assert words(raw) == words(sent(RUSSIAN.encode()))
    assert words(raw)[:3] == ["привет", ",", "это"]


def test_a_western_text_labelled_utf8():
    assert words(sent("café crème".encode("cp1252"))) == ["café", "crème"]


@pytest.mark.parametrize(
    "header", ["Message-ID: <[x==@example.com]>", "Content-Type: text/plain; name*", "X-A: b\nstray line"]
)
def test_sloppy_headers(header):
    raw = f"{header}\nSubject: hello\n\nthere".encode()
    assert (words(raw, "subject"), words(raw)) == (["hello"], ["there"])


@pytest.mark.parametrize("boundary", ["a@b", "ends--", '"with space"', "=_x.1"])
def test_boundaries(boundary):
    line = "--" + boundary.strip('"')
    raw = f"Content-Type: multipart/mixed; boundary={boundary}\n\nno\n{line}\n\none\n{line}x\n{line} \n\ntwo\n{line}--\nno"
    assert [part.body() for part in parse(raw.encode())[1:]] == [f"one\n{line}x".encode(), b"two"]


def test_html_as_a_reader_sees_it():
    page = "<style>p{color:red}</style><script>var x</script><p>mort<b>ga</b>ge caf&eacute;</p>vi&#8203;agra"
    page += '<td>a<td>b<br>c<!-- no --><span style="display:none">no</span> <a href="http://pills.example/buy">here</a>'
    raw = sent(page.encode(), kind="text/html")
    assert words(raw) == ["mortgage", "café", "viagra", "a", "b", "c", "here"]
    assert words(raw, "links") == ["pills", ".", "example", "/", "buy"]


HIDING = [
    '<span style="font-size:0">{}</span>',
    '<span style="FONT: bold 1px/1px Arial"><b>{}</b></span>',
    '<div style="font-size: 0.01em">{}</div>',
    '<div style="visibility : hidden">{}</div>',
    '<div style="opacity:0.0"><p style="opacity:1">{}</p></div>',
    '<div style="display:/**/none">{}</div>',
    '<div style="max-height:0;overflow:hidden">{}</div>',
    '<div style="position:absolute;left:-9999px">{}</div>',
    '<font color="#FFFFFE">{}</font>',
    '<p style="color:rgba(0,0,0,0)">{}</p>',
    '<table bgcolor="#102030"><tr><td style="color:#102031">{}</table>',
    "<style>.a, .k {{ display: none }}</style><div class='j k'>{}</div>",
    "<style>#k {{display:none !important}}</style><div id=k style='display:block'>{}</div>",
    "<style>@media screen {{ div i {{ font-size: 0 }} }}</style><div><i>{}</i></div>",
    "<noframes>{}</noframes>",
]
SHOWING = [
    '<div style="font-size:0"><span style="font-size:14px">{}</span></div>',
    '<div style="visibility:hidden"><p style="visibility:visible">{}</p></div>',
    '<table bgcolor="navy"><tr><td><font color="white">{}</font></table>',
    '<div style="background:url(a.png)"><font color="white">{}</font></div>',
    '<font color="white"><a href="x">{}</a></font>',
    "<style>@media (max-width: 400px) {{ .k {{ display: none }} }}</style><div class=k>{}</div>",
    "<style>.k {{ display: none }}</style><div class=k style='display:block'>{}</div>",
    "<style>p.k {{ display: block }} .k {{ display: none }} table .k {{ opacity: 0 }}</style><p class=k>{}</p>",
    '<div style="opacity:0.9;height:0;margin-left:-5px">{}</div>',
]


@pytest.mark.parametrize("filler", ["", "<br>" * 1000], ids=["small", "large"])
@pytest.mark.parametrize("markup", HIDING + SHOWING)
def test_hidden_text_is_not_the_body_but_its_presence_is_evidence(markup, filler):
    raw = sent(f"<p>buy</p>{markup.format('agenda ' * 60 + 'http://work.example')}{filler}".encode(), kind="text/html")
    if markup in HIDING:
        assert (words(raw), words(raw, "links"), words(raw, "hidden")) == (["buy"], [], ["much"])
    else:
        assert words(raw)[:2] == ["buy", "agenda"] and words(raw, "hidden") == []


def test_plain_text_that_stands_behind_html_is_not_read():
    parts = [b"\nagenda", b"Content-Type: text/html\n\nbuy"]
    assert words(multipart(parts)) == ["agenda", "buy"]
    assert words(multipart(parts).replace(b"mixed", b"alternative")) == ["buy"]


@pytest.mark.parametrize(
    "sender",
    [
        "Ann <ann@work.example>",
        "ANN@Work.Example (boss@bank.example)",
        '"boss@bank.example, <boss@bank.example>" <ann@work.example>',
        "boss@bank.example <ann@work.example>",
    ],
)
def test_the_correspondent_is_the_address_and_not_the_name(sender):
    raw = f"From: {sender}\n\nhello".encode()
    assert words(raw, "correspondent") == ["ann_work_example"]
    assert words(b"Authentication-Results: mx; dmarc=fail\n" + raw, "correspondent") == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_tangled_message_gets_a_verdict_within_a_cap(kind, naively, trained):
    """The caps only catch runaways. `python -m benchmarks.mail` measures the real cost."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = subprocess.run([naively, "mail", "filter"], input=KINDS[kind](), capture_output=True, preexec_fn=cap)
    assert (done.returncode, done.stderr) == (0, b"") and done.stdout.startswith(b"X-Naively-Verdict")


def test_encoded_words():
    assert header_text("=?utf-8?B?0J/RgA==?= =?UTF-8?Q?=D0?=\n =?UTF-8?Q?=B8_x?= y =?latin1?q?=E9?=") == "При x y é"


def test_only_an_attachment():
    raw = b"Content-Type: application/pdf\nContent-Disposition: attachment; filename*0*=utf-8''f%C3%A9e; filename*1=.pdf\n\n%PDF"
    assert (words(raw), words(raw, "parts")) == ([], ["application", "/", "pdf", "fée", ".", "pdf"])


def test_a_word_of_20_kb_takes_one_key():
    assert len(tokens_of(Engine(), sent(b"a" * 20_000 + b" next")).keys) == len(
        tokens_of(Engine(), sent(b"a next")).keys
    )


def test_labels_do_not_leak():
    leaks = "X-SPAM-Flag: YES\nx-bogosity: Spam\nX-Rspamd-Score: 9\nX-Naively-Verdict: spam\nStatus: RO\nX-Keywords: Junk\nX-UID: 7\n"
    route = "Received: from a by b; {} Jan 2021 10:00\nReceived: from c Tue, {} Jan 2021 10:00\nDelivery-Date: {}\n"
    plain, marked = (route.format(*[day] * 3).encode() + message("ham", 1) for day in (4, 5))
    marked = leaks.encode() + marked.replace(b"Subject: ", b"Subject: [SPAM] ").replace(b"\n", b"\r\n")
    assert tokens_of(Engine(), plain).digests == tokens_of(Engine(), marked).digests


def test_a_body_line_that_starts_from_is_not_a_new_message():
    awkward = message("ham", 1) + b"\nFrom here on, all is well\nNote: it is\n\nFrom 10:30 we meet\nin the hall\n"
    many = [awkward, *(message("spam", number) for number in range(6000))]
    assert [len(one) for one in split(io.BytesIO(mbox(many)))] == [len(mbox([one])) for one in many]


def test_deep_nesting_is_cut_short():
    nested = "".join(
        f"Content-Type: multipart/mixed; boundary=b{depth}\n\n--b{depth}\n" for depth in range(5000)
    ).encode()
    assert len(parse(nested)) == 31
    assert words(sent(b"start" + b"<div>" * 300_000, kind="text/html")) == ["start"]


def test_mangled_messages_get_the_same_tokens_on_both_engines():
    chooser = random.Random(0)
    parts = sent(wrapped(RUSSIAN.encode()), transfer="base64"), sent("<p>ﷺ &amp; 数据".encode() * 20, kind="text/html")
    whole = b"Subject: =?utf-8?q?a=C3?=\nContent-Type: multipart/mixed; boundary=b\n" + b"".join(
        b"\n--b\n" + part for part in parts
    )
    messages = [b"", b"Subject: x", sent(chooser.randbytes(5000), kind="text/html"), sent("ﷺ".encode() * 3000)]
    for _ in range(300):
        mangled = bytearray(whole)
        for _ in range(chooser.randrange(1, 9)):
            at = chooser.randrange(len(mangled))
            mangled[at : at + chooser.randrange(4)] = chooser.choice(
                [b"\n", b"=", b"*", b"'", b'"', b";", b"\0", chooser.randbytes(2)]
            )
        messages.append(bytes(mangled))
    interpreted, compiled = (
        engine.tokens(texts_of(("", raw) for raw in messages)) for engine in (Engine(), CompiledEngine())
    )
    assert (list(interpreted.keys), interpreted.digests) == (list(compiled.keys), compiled.digests)


def test_the_public_mime_files(corpora):
    """Each text part that both the files' own parser and the standard library find is found, word for word."""
    compared = 0
    for path in sorted((corpora / "format-tests/mime").glob("*/*.eml")):
        raw, expected = path.read_bytes(), json.loads(path.with_suffix(".json").read_text())
        ours = [part.text().split() for part in parse(raw) if part.type.startswith("text/")]
        standard = [
            part.get_payload(decode=True).decode(charset, "replace").split()
            for part in email.message_from_bytes(raw).walk()
            if part.get_content_maintype() == "text"
            and encodings.search_function(charset := part.get_content_charset("utf-8"))
        ]
        bodies = [part["body"] for part in expected["parts"] if isinstance(part["body"], dict)]
        for text in filter(None, (body.get("Text") or body.get("Html") for body in bodies)):
            if text.split() in standard and "\ufffd" not in text:
                assert text.split() in ours, path
                compared += 1
        assert tokens_of(Engine(), raw).digests == tokens_of(Engine(), raw.replace(b"\r\n", b"\n")).digests
    assert compared > 80


def test_an_mbox_is_cut_without_losing_a_byte_wherever_its_blocks_end(monkeypatch):
    chooser = random.Random(0)
    pieces = [
        b"\nFrom a@b Sat Jan  1 00:00:00 2000\nTo: c\n",
        b"\nFrom here on\n",
        b"\r\n",
        b"\n",
        b"x" * 700,
        b"From ",
    ]
    for _ in range(30):
        mbox = b"From a\nTo: b\n" + b"y" * 65_000 + b"".join(chooser.choices(pieces, k=60))
        whole = list(split(io.BytesIO(mbox)))
        with monkeypatch.context() as patch:
            patch.setattr("naively.mail.message.mailboxes._BLOCK", chooser.randrange(1, 300))
            assert list(split(io.BytesIO(mbox))) == whole
        assert (b"".join(whole), len(whole)) == (mbox, 1 + mbox.count(pieces[0]))
