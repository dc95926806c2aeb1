"""Made-up mail for tests."""

import random

HAM_WORDS = (
    "meeting agenda minutes project report lunch thanks review draft schedule budget team notes friday call".split()
)
SPAM_WORDS = (
    "winner prize cheap pills offer click unsubscribe casino loan guaranteed free urgent bonus deal cash".split()
)


def message(label, number):
    chooser = random.Random(f"{label}{number}")
    words, domain = (SPAM_WORDS, "offers.example") if label == "spam" else (HAM_WORDS, "work.example")
    subject, body = (" ".join(chooser.choices([*words, "the", "and", "you"], k=size)) for size in (4, 60))
    return (
        f"From: sender{number % 5}@{domain}\nTo: me@home.example\nSubject: {subject}\nMessage-ID: <{label[0]}{number}@{domain}>\n"
        f"Date: Mon, 4 Jan 2021 10:{number % 60:02}:00 +0000\n\n{body}\n"
    ).encode()


def mbox(messages):
    return b"".join(b"From someone Mon Jan  4 10:00:00 2021\n" + one + b"\n" for one in messages)


def write_mbox(path, label, numbers):
    path.write_bytes(mbox(message(label, number) for number in numbers))
    return path


def wrapped(original, kind="message/rfc822"):
    """As SpamAssassin's `report_safe` delivers it."""
    return (
        b"Subject: report\nX-Spam-Flag: YES\nContent-Type: multipart/mixed; boundary=r\n\n--r\n"
        b"Content-Type: text/plain\n\nSpam detection software has identified this.\n--r\n"
        b"Content-Type: %b; x-spam-type=original\nContent-Transfer-Encoding: 8bit\n\n%b\n--r--\n\n"
    ) % (kind.encode(), original)


# Tokenizer 2 reads each of these otherwise than tokenizer 1 did.
READ_OTHERWISE = [
    b"Subject: a\nContent-Type: text/html\n\n<p>pills<span style='font-size:0'>agenda minutes</span>",
    b"Content-Type: multipart/alternative; boundary=b\n\n--b\n\nagenda\n--b\nContent-Type: text/html\n\npills\n--b--",
    b"Subject: long\n\n" + b"word " * 8000 + b"last",
    wrapped(message("spam", 1)),
]
