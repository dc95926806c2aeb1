"""The IMAP sorter on an Inbox of 200,000 messages, against Dovecot on loopback: the first run, and later passes."""

import os
import shutil
import subprocess
import sys
import tempfile

from benchmarks.mail_safety import MEASURE, messages_of
from benchmarks.measuring import NAIVELY, print_table

sys.path.append("tests")
from imap_account import PASSWORD, Mailbox, dovecot

MESSAGES = 200_000


def deliver(folder, messages, numbers):
    for number in numbers:
        _, _, message = messages[number % len(messages)].partition(b"\n")
        (folder / f"{1_000_000_000 + number}.x:2,S").write_bytes(b"X-Number: %d\n%b" % (number, message[:4000]))


def main():
    with tempfile.TemporaryDirectory() as folder, dovecot(shutil.which) as server:
        ham, spam = messages_of(folder, "spamassassin")
        box = Mailbox(server, None, ham=1, spam=1)
        maildir = server.folder / f"mail-{box.user}"
        deliver(maildir / "cur", ham, range(MESSAGES))
        deliver(maildir / ".Rubbish/cur", spam, range(1000))
        box.client.select_folder("INBOX")  # Dovecot indexes it now, and not on our clock
        command = [sys.executable, "-c", MEASURE, NAIVELY, "mail", "imap", *box.options, "--db", f"{folder}/db"]

        def measured(name):
            done = subprocess.run(
                command,
                env=os.environ | {"NAIVELY_IMAP_PASSWORD": PASSWORD},
                capture_output=True,
                text=True,
                check=True,
            )
            took, peak = map(float, done.stdout.split())
            return name, f"{took:.1f}", f"{peak:.0f}", done.stderr.splitlines()[-1]

        rows = [measured("first run"), measured("nothing has changed")]
        box.client.add_flags([5], ["$Junk"])
        for message in spam[1000:1010]:
            box.client.append("INBOX", message)
        rows.append(measured("ten deliveries, and a keyword on an old message"))
        print_table([f"{MESSAGES:,} messages", "Seconds", "MB", "It says"], rows)


if __name__ == "__main__":
    main()
