"""The spam filter when it is new, when it is corrected, and against spam that fights back."""

import email
import email.policy
import html
import random
import re
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.corpora import mail_index
from benchmarks.measuring import NAIVELY, print_table
from naively.mail.message.fields import subject_and_body
from naively.mail.message.texts import texts_of
from naively.mail.scoring.compiled import CompiledEngine
from naively.mail.scoring.labels import HAM, SPAM
from naively.mail.scoring.verdict import judge_of
from naively.mail.store.database import Store
from naively.mail.store.learning import learn
from tests import tangled

CORPORA = {"SpamAssassin": "spamassassin", "Enron 1": "enron-spam/enron1", "trec07-early": "trec07-early"}
HAM_SIZES, SPAM_SIZES, SEEDS = (20, 50, 200, 500), (50, 500), range(5)
PADDING_WORDS, TRIED = 300, 500
HIDING = {
    "`font-size:0`": '<span style="font-size:0">{}</span>',
    "`visibility:hidden`": '<div style="visibility:hidden">{}</div>',
    "`opacity:0`": '<div style="opacity:0">{}</div>',
    "a class that is `display:none`": '<style>.k {{ display: none }}</style><div class="k">{}</div>',
    "white on white": '<font color="#fffffe">{}</font>',
}
MEMORY_CAP = 1 << 30
ENGINE = CompiledEngine()


def messages_of(folder, corpus):
    """The ham, and the spam."""
    index = mail_index(folder, f"{corpus}/index.tsv")
    return [[Path(path).read_bytes() for own, path in index if own == label] for label in ("ham", "spam")]


def tokens_of(messages):
    return ENGINE.tokens(texts_of((("", message) for message in messages), are_lessons=True))


def taught(ham, spam):
    store = Store(":memory:", create=True)
    learn(ENGINE, store, [(tokens_of(ham), HAM), (tokens_of(spam), SPAM)])
    return store


def verdicts(store, tokens):
    return np.array([one.label() for one in judge_of(ENGINE, tokens, store.counts(ENGINE)).verdicts(tokens)])


def shuffled(messages, seed):
    return [random.Random(seed).sample(of_label, len(of_label)) for of_label in messages]


def start(folder):
    rows = []
    for name, corpus in CORPORA.items():
        messages = messages_of(folder, corpus)
        cells = np.zeros((len(SPAM_SIZES), len(HAM_SIZES), len(SEEDS), 2))
        for seed in SEEDS:
            ham, spam = shuffled(messages, seed)
            tokens = tokens_of(ham), tokens_of(spam)
            for row, column in np.ndindex(cells.shape[:2]):
                sizes = HAM_SIZES[column], SPAM_SIZES[row]
                store = taught(ham[: sizes[0]], spam[: sizes[1]])
                cells[row, column, seed] = [
                    np.mean(verdicts(store, of_label)[size:] == "spam")
                    for of_label, size in zip(tokens, sizes, strict=True)
                ]
        for size, row in zip(SPAM_SIZES, cells.mean(axis=2), strict=True):
            rows.append([f"{name}, {size} spam", *(f"{100 * lost:.2f} / {100 * caught:.0f}" for lost, caught in row)])
    print_table(["Ham lost % / spam caught %", *(f"{size} ham" for size in HAM_SIZES)], rows)


def with_header(message, header):
    """In the place of any of that name."""
    head, blank, body = message.partition(b"\n\n")
    head = re.sub(rb"(?im)^(From .*\n|%b:.*(\n[ \t].*)*\n?)" % header.partition(b":")[0], b"", head)
    return header + b"\n" + head + blank + body


def corrections(folder):
    """Real spam stands in for wanted mail that looks like it, and only one header ties it together."""
    rows = []
    for name in ("SpamAssassin", "trec07-early"):
        ham, spam = shuffled(messages_of(folder, CORPORA[name]), 0)
        others = tokens_of(spam[1000:1400])
        for header in (b"From: Shop <news@shop.example>", b"List-Id: Offers <offers.shop.example>"):
            alike = [with_header(message, header) for message in spam[1400:1800]]
            figures = []
            for seed in SEEDS:
                store = taught(ham[:1000], spam[:1000])
                before = np.mean(verdicts(store, others) == "spam")
                learn(ENGINE, store, [(tokens_of(alike[3 * seed : 3 * seed + 3]), HAM)])
                after = (np.mean(verdicts(store, tokens) == "spam") for tokens in (tokens_of(alike[15:]), others))
                figures.append([*after, before])
            rows.append([f"{name}, {header.decode().partition(':')[0]}", *(f"{x:.1%}" for x in np.mean(figures, 0))])
    print_table(["Called spam after three corrections", "Its next messages", "Other spam", "Other spam, before"], rows)


def padded(message, markup, is_first):
    """As one part of HTML, with some markup before or after the rest."""
    parsed = email.message_from_bytes(message, policy=email.policy.compat32)
    texts = {part.get_content_type(): part.get_payload(decode=True) for part in parsed.walk()}
    page = texts.get("text/html") or html.escape((texts.get("text/plain") or b"").decode("latin-1")).encode("latin-1")
    page = markup.encode(errors="replace") + page if is_first else page + markup.encode(errors="replace")
    head = with_header(with_header(message, b"Content-Transfer-Encoding: 8bit"), b"Content-Type: text/html")
    return head.partition(b"\n\n")[0] + b"\n\n" + page


def padding(folder):
    columns = []
    for name, corpus in CORPORA.items():
        ham, spam = shuffled(messages_of(folder, corpus), 0)
        store, tried = taught(ham[:1000], spam[:1000]), spam[1000 : 1000 + TRIED]
        words = [word for message in ham[1000:3000] for word in subject_and_body(message).split()]
        pads = [html.escape(" ".join(words[at : at + PADDING_WORDS])) for at in range(0, len(words), PADDING_WORDS)]

        def judged(form, store=store, tried=tried, pads=pads):
            messages = (padded(one, form.format(pads[at % len(pads)]), at % 2) for at, one in enumerate(tried))
            return verdicts(store, tokens_of(messages))

        is_caught, visible = judged("") == "spam", judged("<p>{}</p>")
        hidden = [np.sum(judged(form) == "spam") for form in HIDING.values()]
        columns.append(
            [name, is_caught.sum(), *hidden, np.sum(visible == "spam"), f"{np.mean(visible[is_caught] == 'ham'):.1%}"]
        )
    names = [
        f"Caught of {TRIED}",
        "unpadded",
        *HIDING,
        "visible padding",
        "visible: share of the caught that became ham",
    ]
    header, *rows = zip(names, *columns, strict=True)
    print_table(header, rows)


# Run by a small process of its own, since a child's peak memory starts from its parent's.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def hostile(folder):
    """Through `filter`, which is the slowest way, since it is interpreted and starts afresh."""
    ham, spam = messages_of(folder, "spamassassin")
    with Store(f"{folder}/hostile.db", create=True) as store:
        learn(ENGINE, store, [(tokens_of(ham), HAM), (tokens_of(spam), SPAM)])
    rows = []
    for kind, make in tangled.KINDS.items():
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, NAIVELY, "mail", "filter", "--db", store.path],
            input=make(),
            capture_output=True,
            check=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        )
        assert not done.stderr, done.stderr
        rows.append([kind, *map(float, done.stdout.split())])
    rows.sort(key=lambda row: -row[1])
    print_table(
        ["Tangled message", "Seconds", "MB"], [[kind, f"{took:.2f}", f"{peak:.0f}"] for kind, took, peak in rows]
    )
