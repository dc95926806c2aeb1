"""Against a real Dovecot on loopback."""

import grp
import json
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import imapclient
import pytest
from mailbag import message

from naively.mail.store import Store

PASSWORD = "s3cret pass"
_users = count()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def dovecot(program, capability=None):
    folder, owner = (
        Path(tempfile.mkdtemp()),
        pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid()),
    )
    folder.chmod(0o777)
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *certify.split(), "-keyout", folder / "key", "-out", folder / "cert"],
        check=True,
        capture_output=True,
    )
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_server(("127.0.0.1", 0)) as other:
        port, plain_port = probe.getsockname()[1], other.getsockname()[1]
    as_user = f"default_internal_user = {owner.pw_name}\ndefault_login_user = {owner.pw_name}\ndefault_internal_group = {grp.getgrgid(owner.pw_gid).gr_name}"
    (folder / "conf").write_text(
        f"""{as_user if os.geteuid() else ""}
        {f"imap_capability = IMAP4rev1 {capability}" if capability else ""}
        protocols = imap\nlisten = 127.0.0.1\nbase_dir = {folder}/run\nstate_dir = {folder}/state\nlog_path = {folder}/log
        ssl_cert = <{folder}/cert\nssl_key = <{folder}/key\nmail_location = maildir:{folder}/mail-%u\nfirst_valid_uid = 1
        auth_mechanisms = plain xoauth2\nauth_failure_delay = 0\nmail_fsync = never
        passdb {{\ndriver = passwd-file\nargs = username_format=%d {folder}/passwd\n}}
        userdb {{\ndriver = static\nargs = uid={owner.pw_uid} gid={owner.pw_gid} home={folder}\n}}
        namespace inbox {{\ninbox = yes\nmailbox Rubbish {{\nauto = create\nspecial_use = \\Junk\n}}\n}}
        service anvil {{\nchroot =\nunix_listener anvil-auth-penalty {{\nmode = 0\n}}\n}}
        service imap-login {{\nchroot =\ninet_listener imap {{\nport = {plain_port}\n}}\ninet_listener imaps {{\nport = {port}\n}}\n}}
        """
    )
    (folder / "passwd").write_text(f"test:{{PLAIN}}{PASSWORD}\n")
    process = subprocess.Popen([program("dovecot"), "-F", "-c", folder / "conf"])
    try:
        wait_until(lambda: process.poll() is not None or (folder / "run/master.pid").exists())
        yield SimpleNamespace(port=port, plain_port=plain_port, folder=folder)
    finally:
        process.terminate()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module", params=[None, "UIDPLUS SPECIAL-USE"], ids=["with MOVE", "with UID EXPUNGE"])
def server(program, request):
    with dovecot(program, request.param) as started:
        yield started


class Mailbox:
    """An account, as its owner's mail program sees it."""

    def __init__(self, server, run):
        self.server, self.run, self.user = server, run, f"user{next(_users)}@test"
        self.options = [
            "--host",
            "127.0.0.1",
            "--port",
            str(server.port),
            "--user",
            self.user,
            "--ca-file",
            str(server.folder / "cert"),
        ]
        self.client = imapclient.IMAPClient(
            "127.0.0.1", server.port, ssl_context=ssl.create_default_context(cafile=server.folder / "cert")
        )
        self.client.login(self.user, PASSWORD)
        for number in range(15):
            self.add("INBOX", "ham", number)
            self.add("Rubbish", "spam", number)

    def add(self, folder, label, number):
        self.client.append(folder, message(label, number))

    def find(self, folder, label, number):
        self.client.select_folder(folder)
        return self.client.search(["HEADER", "Message-ID", f"<{label[0]}{number}@"])

    def move(self, source, target, label, number):
        self.client.copy(uids := self.find(source, label, number), target)
        self.client.delete_messages(uids)
        self.client.expunge()

    def sort(self, *options, **expected):
        return self.run("mail", "imap", *self.options, *options, **expected).stderr

    def sizes(self):
        return [self.client.select_folder(folder)[b"EXISTS"] for folder in ("INBOX", "Rubbish")]

    def learned(self):
        found = json.loads(self.run("mail", "stats", "--json").stdout)
        return found["ham"], found["spam"]


@pytest.fixture
def box(server, run, monkeypatch):
    monkeypatch.setenv("NAIVELY_IMAP_PASSWORD", PASSWORD)
    return Mailbox(server, run)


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
    box.move("INBOX", "Rubbish", "spam", 55)  # before the filter saw it
    box.sort()
    assert box.learned() == (17, 17)
    for folder in ("INBOX", "Rubbish"):
        box.client.select_folder(folder)
        assert box.client.search("SEEN") == []


def test_a_new_uidvalidity(box):
    box.sort()
    box.add("INBOX", "spam", 50)
    box.add("INBOX", "ham", 51)
    box.sort()
    before = box.client.select_folder("INBOX")[b"UIDVALIDITY"]
    box.client.logout()
    for index in (box.server.folder / f"mail-{box.user}").rglob("dovecot*"):
        if "uidvalidity" not in index.name:
            index.unlink(missing_ok=True)
    box.client = imapclient.IMAPClient("127.0.0.1", box.server.port, ssl_context=box.client.ssl_context)
    box.client.login(box.user, PASSWORD)
    assert box.client.select_folder("INBOX")[b"UIDVALIDITY"] != before
    box.add("INBOX", "spam", 52)
    box.sort()
    assert (box.sizes(), box.learned()) == ([16, 17], (15, 15))


class Killed(BaseException):
    pass


def test_being_killed_at_any_step(box, monkeypatch):
    """Each round dies one command or commit later than the last, and then a pass runs to its end."""
    fuse = [-1]

    def burning(step):
        def burn(*arguments, **options):
            fuse[0] -= 1
            if fuse[0] == 0:
                raise Killed
            return step(*arguments, **options)

        return burn

    monkeypatch.setattr(Store, "write", burning(Store.write))
    monkeypatch.setattr(imapclient.IMAPClient, "_command_and_check", burning(imapclient.IMAPClient._command_and_check))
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
