"""Against a real Dovecot on loopback."""

import gzip
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import imapclient
import pytest
from imap_account import PASSWORD, Killed, Mailbox, dovecot, fused
from mailbag import message

from naively.mail.imap import cases, folders, reader
from naively.mail.imap.rules import RULES
from naively.mail.scoring.labels import LABELS


def test_it_moves_spam_and_learns_only_from_the_user(box):
    box.sort()
    assert box.learned() == (15, 15)
    for label, number in (("spam", 50), ("spam", 51), ("ham", 52), ("ham", 53)):
        box.add("INBOX", label, number)
    box.add("Rubbish", "spam", 54)  # by a filter on the server
    box.client.delete_messages(box.find("INBOX", "ham", 0))
    assert "Would move to Junk" in box.sort("--dry-run") and box.sizes() == [19, 16]
    box.sort()
    box.sort()
    assert (box.sizes(), box.learned()) == ([17, 18], (15, 15))
    box.move("Rubbish", "INBOX", "spam", 50)
    box.sort()
    assert box.find("INBOX", "spam", 50) and box.learned() == (16, 15)
    box.move("INBOX", "Rubbish", "ham", 52)
    box.client.add_flags(box.find("INBOX", "ham", 53), [rb"\Answered"])
    box.add("INBOX", "spam", 55)
    box.move("INBOX", "Rubbish", "spam", 55)  # unseen, so it may be the provider's filing
    box.sort()
    assert box.learned() == (17, 16)
    for folder in ("INBOX", "Rubbish"):
        box.client.select_folder(folder)
        assert box.client.search("SEEN") == []


def test_a_new_uidvalidity(box):
    box.sort()
    box.add("INBOX", "spam", 50)
    box.add("INBOX", "ham", 51)
    box.sort()
    before = box.client.select_folder("INBOX")[b"UIDVALIDITY"]
    box.renumber()
    assert box.client.select_folder("INBOX")[b"UIDVALIDITY"] != before
    box.add("INBOX", "spam", 52)
    box.sort()
    assert (box.sizes(), box.learned()) == ([16, 17], (15, 15))


def test_being_killed_at_any_step(box, monkeypatch):
    """Each round dies one command or commit later than the last, and then a pass runs to its end."""
    fuse = fused(monkeypatch)
    for step in count(1):
        fuse[0] = step
        with suppress(Killed):
            box.sort()
            break
    fuse[0] = -1
    assert box.learned() == (15, 15)
    for step in count(1):
        box.add("INBOX", "spam", 100 + step)
        fuse[0] = step
        with suppress(Killed):
            box.sort()
        has_survived, fuse[0] = fuse[0] > 0, -1
        box.sort()
        assert (box.sizes(), box.learned()) == ([15, 15 + step], (15, 15))
        if has_survived:
            break
    assert step > 10


def test_watching_and_reconnecting(box, naively, program):
    watcher = subprocess.Popen(
        [naively, "mail", "imap", *box.options, "--watch", "--interval", "0.2"], stderr=subprocess.PIPE, text=True
    )
    try:
        assert "Learned 15 ham" in watcher.stderr.readline()
        assert "Another naively" in box.sort(fails=True)
        box.client.logout()
        subprocess.run(
            [program("doveadm"), "-c", box.server.folder / "conf", "kick", box.user], check=True, capture_output=True
        )
        assert "Trying again" in watcher.stderr.readline()
        (box.server.folder / f"mail-{box.user}/new/1").write_bytes(message("spam", 50))
        assert "Moved to Junk" in watcher.stderr.readline()
    finally:
        watcher.kill()
        watcher.communicate()


def test_certificates_and_secrets(box, run, monkeypatch):
    assert "cannot be trusted" in run("mail", "imap", *box.options[:-2], fails=True).stderr
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", "mistyped")
    refusal = box.sort(fails=True)
    assert "refused the login" in refusal and "mistyped" not in refusal
    Path("secret").write_text(PASSWORD + "\n")
    assert "Learned 15" in box.sort("--password-file", "secret") and "Learned 0" in box.sort(
        "--password-command", "cat secret"
    )


def test_a_server_that_cannot_move_safely_is_refused(program, run, monkeypatch):
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)
    with dovecot(program, "IDLE") as server:
        assert "neither MOVE nor UIDPLUS" in Mailbox(server, run).sort(fails=True)


@pytest.mark.parametrize("way", ["starttls", "oauth"])
def test_other_ways_to_log_in(box, way):
    # This server takes the password as a token too.
    box.sort(*(["--oauth"] if way == "oauth" else ["--security", "starttls", "--port", box.server.plain_port]))
    assert box.learned() == (15, 15)


def test_the_inbox_cannot_be_the_junk_folder(box):
    assert "cannot be both" in box.sort("--junk", "inbox", fails=True)
    assert box.learned() == (0, 0)


def test_the_manual_shows_the_rules():
    page = (Path(__file__).parents[2] / "docs/imap.md").read_text()
    shown = re.findall(r"(?m)^\| (.*) \| (ham|spam|sent) \| (yes|no) \|$", page)
    assert shown == [(rule.when, LABELS[rule.label], "yes" if rule.overrules else "no") for rule in RULES]


@pytest.mark.parametrize("is_seen_there", [True, False])
@pytest.mark.parametrize("source", ["Rubbish", "Archive"])
def test_what_the_user_moves_to_the_inbox_stays(box, source, is_seen_there):
    box.add("Archive", "ham", 40)
    box.sort()
    box.add(source, "spam", 50, ["$Junk"] * (source == "Rubbish"))
    if is_seen_there:
        box.sort()
    box.move(source, "INBOX", "spam", 50)
    box.sort()
    box.sort()
    assert box.find("INBOX", "spam", 50)
    assert box.label("spam", 50) == ("ham" if source == "Rubbish" or is_seen_there else None)


def test_an_unseen_rescue_among_deliveries_holds_them_all_back_and_teaches_nothing(box):
    box.sort()
    box.add("Rubbish", "spam", 50)
    box.add("INBOX", "spam", 51)
    box.move("Rubbish", "INBOX", "spam", 50)
    assert "moved 0 to Junk, and marked 2 as unsure" in box.sort() and box.learned() == (15, 15)
    assert box.flags("INBOX", "spam", 50) == {b"NaivelyUnsure"}
    box.add("INBOX", "spam", 52)
    assert "moved 1 to Junk" in box.sort()


def test_junk_that_went_to_the_trash_does_not_make_a_delivery_a_rescue(box):
    box.add("Trash", "spam", 40)
    box.sort()
    box.add("Rubbish", "spam", 50)
    box.move("Rubbish", "Trash", "spam", 50)
    box.add("INBOX", "spam", 51)
    box.sort()
    assert box.learned() == (15, 15)


def test_old_mail_from_any_folder_stays(box):
    box.add("Projects", "spam", 50, days_ago=3)
    box.sort()
    box.move("Projects", "INBOX", "spam", 50)
    box.sort()
    assert box.find("INBOX", "spam", 50)


@pytest.mark.parametrize("is_seen_first", [True, False])
@pytest.mark.parametrize(
    ("label", "keywords", "lesson"),
    [
        ("spam", ["$NotJunk"], "ham"),
        ("spam", ["NonJunk"], "ham"),
        ("ham", ["$junk"], "spam"),
        ("ham", ["$Junk", "$NotJunk"], None),
    ],
)
def test_keywords_teach_and_move_nothing(box, label, keywords, lesson, is_seen_first):
    box.sort()
    box.add("INBOX", label, 50)
    if is_seen_first:
        box.sort("--spam-cutoff", 1)
    box.mark("INBOX", label, 50, *keywords)
    box.sort()
    assert box.find("INBOX", label, 50) and box.label(label, 50) == lesson


def test_a_tidy_inbox_gets_a_ready_filter(server, run, monkeypatch):
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)
    box = Mailbox(server, run, ham=3)
    assert "Nothing is moved yet" in box.sort()
    for number in range(20, 24):
        box.add("INBOX", "ham", number, [rb"\Seen"])
        box.add("Archives.2021", "ham", number + 10)
        box.add("Sent Items", "ham", number + 20)
    box.move("Rubbish", "Archives.2021", "spam", 0)
    assert "Nothing is moved yet" not in box.sort()
    assert [box.label(*one) for one in (("ham", 20), ("ham", 30), ("ham", 40), ("spam", 0))] == [
        "ham",
        "ham",
        "sent",
        "ham",
    ]


def test_spam_that_was_opened_must_be_kept_for_a_while(box, monkeypatch):
    box.sort()
    for number in (50, 51):
        box.add("INBOX", "spam", number, [rb"\Seen"])
    box.sort()
    assert box.learned() == (15, 15) and box.sizes() == [17, 15]
    box.client.delete_messages(box.find("INBOX", "spam", 51))
    tomorrow = time.time() + cases._KEPT_FOR + 1
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    box.sort()
    assert (box.label("spam", 50), box.label("spam", 51)) == ("ham", None)


def test_the_providers_filing_is_no_lesson(box):
    box.sort()
    box.add("INBOX", "ham", 50)
    box.move("INBOX", "Archive", "ham", 50)
    box.add("Rubbish", "ham", 51, headers=b"X-Forefront-Antispam-Report: SFV:SPM\n")
    box.add("Rubbish", "ham", 52, ["$Junk"])
    box.sort()
    assert box.learned() == (16, 15)


def test_an_explicit_lesson_stands(box, run):
    box.mark("INBOX", "ham", 1, rb"\Seen", rb"\Flagged", "$NotJunk")
    for option, raw in (("--spam", message("ham", 1)), ("--ham", message("spam", 1)), ("--ham", message("spam", 50))):
        run("mail", "learn", option, "-", stdin=raw)
    box.sort()
    box.add("INBOX", "spam", 50)
    box.move("INBOX", "Archive", "ham", 1)
    box.sort()
    assert (box.label("ham", 1), box.label("spam", 1)) == ("spam", "ham") and box.find("INBOX", "spam", 50)


def test_a_dry_run_tells_a_new_user_what_to_expect(server, run, monkeypatch):
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)
    box = Mailbox(server, run, ham=60, spam=60)
    box.add("INBOX", "spam", 70)
    said = box.sort("--dry-run")
    assert re.search(r"would move [56]\d of 60 spam to Junk, and lose 1 of 61 ham", said) and "move 0" not in said
    assert re.search(rb"Subject: (.*)", message("spam", 70))[1].decode() in said
    assert box.sizes() == [61, 60] and not Path("mail.db").exists()


@pytest.fixture
def downloads(monkeypatch):
    """The UIDs of the messages whose text the filter fetches."""
    uids, fetch = [], imapclient.IMAPClient.fetch

    def noting(client, messages, items):
        uids.extend(messages if "BODY" in items[-1] else ())
        return fetch(client, messages, items)

    monkeypatch.setattr(imapclient.IMAPClient, "fetch", noting)
    return uids


def test_the_first_download_is_the_newest_few_and_later_ones_are_what_changed(box, monkeypatch, downloads):
    monkeypatch.setattr(reader, "FIRST_MESSAGES", 12)
    monkeypatch.setattr(folders, "_UIDS_A_SEARCH", 5)
    box.sort()
    assert downloads == 2 * [*range(4, 16)]
    downloads.clear()
    box.client.select_folder("INBOX")
    box.client.add_flags(box.client.search("ALL"), [rb"\Seen"])
    box.mark("INBOX", "ham", 9, "$Junk")
    box.add("INBOX", "ham", 50)
    box.sort()
    box.sort()
    assert downloads == [10, 16]


def test_an_inbox_whose_uids_do_not_fit_on_a_line(program, run, monkeypatch):
    """With UIDs of ten digits, these are more than the megabyte that imaplib takes."""
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)
    monkeypatch.setattr(reader, "FIRST_MESSAGES", 50)
    with dovecot(program, more="mail_location = mbox:~/box:INBOX=~/inbox") as server:
        inbox = server.folder / "inbox"
        first = b"From a Mon Jan  4 10:00:00 2021\nX-IMAPbase: 1 2000000000\n\n"
        inbox.write_bytes(
            first + b"".join(b"From a Mon Jan  4 10:00:00 2021\nSubject: %d\n\n" % n for n in range(100_000))
        )
        inbox.chmod(0o666)
        box = Mailbox(server, run, ham=0)
        box.client.select_folder("INBOX")
        with pytest.raises(imapclient.exceptions.IMAPClientError, match="got more than"):
            box.client.search("ALL")
        assert "Learned 50 ham and 15 spam" in box.sort()


def test_folders_as_gmail_and_exchange_have_them(program, run, monkeypatch):
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)
    gmail = 'namespace inbox {\nmailbox "[Gmail].All Mail" {\nauto = create\nspecial_use = \\All\n}\n}'
    with dovecot(program, "MOVE X-GM-EXT-1", gmail) as server:
        box = Mailbox(server, run)
        box.add("[Gmail].Sent Mail", "ham", 20)
        box.add("Junk Email", "spam", 30)
        for number in (0, 20, 21):
            box.add("[Gmail].All Mail", "ham", number)
        box.add("[Gmail].All Mail", "ham", 22, [rb"\Draft"])
        box.sort()
        for folder in ("INBOX", "[Gmail].All Mail"):
            box.add(folder, "spam", 50)
        box.sort()
        assert [box.label("ham", number) for number in (20, 21, 22)] == ["sent", "ham", None]
        assert box.find("Rubbish", "spam", 50) and box.learned() == (17, 15)


@contextmanager
def watching(naively, *options):
    watcher = subprocess.Popen(
        [naively, "mail", "imap", *map(str, options), "--watch"], stderr=subprocess.PIPE, text=True
    )
    try:
        yield watcher.stderr
    finally:
        watcher.kill()
        watcher.communicate()


def test_watching_outlives_a_failed_token_command(box, naively):
    command = f"test -e tried && echo '{PASSWORD}' || {{ touch tried; false; }}"
    with watching(naively, *box.options, "--password-command", command) as said:
        assert "command failed with status 1. Trying again" in said.readline() and "Learned 15" in said.readline()


def test_watching_shows_an_alert_and_tries_again(naively, monkeypatch):
    """Dovecot cannot be made to say what Gmail does."""
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)

    def answer():
        for refusal in (b"[ALERT] Too many simultaneous connections. (Failure)", b"[AUTHENTICATIONFAILED] No."):
            with listener.accept()[0] as connection, connection.makefile("rb") as lines:
                connection.sendall(b"* OK ready\r\n")
                for line in lines:
                    reply = b"NO " + refusal if b"LOGIN" in line else b"OK done"
                    connection.sendall(b"* CAPABILITY IMAP4rev1\r\n%b %b\r\n" % (line.split()[0], reply))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        where = "--host", "127.0.0.1", "--port", listener.getsockname()[1], "--security", "none", "--user", "me"
        with watching(naively, *where) as said:
            first, second = said.readlines()
    assert "me: [ALERT] Too many simultaneous connections. (Failure). Trying again" in first and "Check" not in first
    assert "Check the password" in second


def test_an_account_that_format_1_sorted_goes_on(box, run):
    """The dump is of 15 ham and 15 spam, and then of spam 50, which the filter moved, and ham 51."""
    box.add("INBOX", "spam", 50)
    box.add("INBOX", "ham", 51)
    box.move("INBOX", "Rubbish", "spam", 50)
    stored = (Path(__file__).parents[1] / "fixtures/mail-1-imap.txt.gz").read_bytes()
    dump = gzip.decompress(stored).decode().replace("ACCOUNT", f"{box.user}@127.0.0.1")
    for folder in ("INBOX", "Rubbish"):
        dump = dump.replace(f"VALIDITY_{folder}", str(box.client.select_folder(folder)[b"UIDVALIDITY"]))
    run("mail", "restore", stdin=dump)
    box.move("Rubbish", "INBOX", "spam", 50)
    box.move("INBOX", "Rubbish", "ham", 1)
    box.move("INBOX", "Rubbish", "ham", 51)
    box.sort()
    assert [box.label(*one) for one in (("spam", 50), ("ham", 1), ("ham", 51))] == ["ham", "spam", "spam"]
    assert box.learned() == (15, 17)
