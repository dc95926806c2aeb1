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
