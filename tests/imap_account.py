"""A real Dovecot on loopback, and an account on it."""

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
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import imapclient
from mailbag import message

from naively.mail.scoring.engine import Engine
from naively.mail.scoring.labels import LABELS
from naively.mail.store.database import Store
from naively.mail.store.learning import label_of, lessons_of

PASSWORD = "s3cret pass"
_users = count()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def dovecot(program, capability=None, more=""):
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
        {more}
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


class Mailbox:
    """An account, as its owner's mail program sees it."""

    def __init__(self, server, run, ham=15, spam=15):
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
        self.connect()
        for folder, label, total in (("INBOX", "ham", ham), ("Rubbish", "spam", spam)):
            for number in range(total):
                self.add(folder, label, number)

    def connect(self):
        context = ssl.create_default_context(cafile=self.server.folder / "cert")
        self.client = imapclient.IMAPClient("127.0.0.1", self.server.port, ssl_context=context)
        self.client.login(self.user, PASSWORD)

    def renumber(self):
        """Give every folder a new UIDVALIDITY."""
        self.client.logout()
        for index in (self.server.folder / f"mail-{self.user}").rglob("dovecot*"):
            if "uidvalidity" not in index.name and "keywords" not in index.name:
                index.unlink(missing_ok=True)
        self.connect()

    def add(self, folder, label, number, flags=(), days_ago=0, headers=b""):
        if not self.client.folder_exists(folder):
            self.client.create_folder(folder)
        self.client.append(folder, headers + message(label, number), flags, datetime.now() - timedelta(days_ago))

    def mark(self, folder, label, number, *flags):
        self.client.add_flags(self.find(folder, label, number), flags)

    def flags(self, folder, label, number):
        (flags,) = self.client.get_flags(self.find(folder, label, number)).values()
        return set(flags) - {rb"\Recent"}

    def label(self, label, number):
        """What the store has learned a message as."""
        with Store() as store:
            found = label_of(store, lessons_of(Engine(), store, [message(label, number)]))
        return None if found is None else LABELS[found]

    def find(self, folder, label, number):
        self.client.select_folder(folder)
        return self.client.search(["HEADER", "Message-ID", f"<{label[0]}{number}@"])

    def move(self, source, target, label, number):
        if not self.client.folder_exists(target):
            self.client.create_folder(target)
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


class Killed(BaseException):
    pass


def fused(monkeypatch):
    """Set the list's number, and the filter dies at that command or commit."""
    fuse = [-1]

    def burning(step):
        def burn(*arguments, **options):
            fuse[0] -= 1
            if fuse[0] == 0:
                raise Killed
            return step(*arguments, **options)

        return burn

    monkeypatch.setattr(Store, "write", burning(Store.write))
    for command in ("select_folder", "search", "fetch", "add_flags", "move", "copy", "uid_expunge"):
        monkeypatch.setattr(imapclient.IMAPClient, command, burning(getattr(imapclient.IMAPClient, command)))
    return fuse
