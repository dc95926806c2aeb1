"""Every block of docs/mail-servers.md, as printed, with the real programs on Debian's own configuration."""

import base64
import email
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from mail_host import NAMESPACES, throwaway_host, wait_for
from mailbag import message, write_mbox

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/mail-servers.md").read_text("utf-8")
# Debian will not install Postfix beside Exim, so .ci/run unpacks it here.
POSTFIX = ROOT / ".ci/postfix"
UNIT = "/etc/systemd/system/naively.service"
PASSWORD = "s3cret"

# Enough for plain spam to score well above 15.
N_LEARNED = 200
SPAM, HAM = message("spam", N_LEARNED), message("ham", N_LEARNED)
MILD_SPAM = b"From: new@outside.example\nSubject: hello\n\nwinner prize cheap pills offer click unsubscribe casino\n"
FORGED_HAM = b"X-Spam-Flag: NO\nX-Spam-Status: No, score=-99.0\nX-Spam-Score: -99.0\nX-Naively-Verdict: ham\n" * 2
FORGED_SPAM = b"X-Spam-Flag: YES\nX-Naively-Verdict: spam\n" * 2


def with_attachment(raw):
    """560 KB in all, which is more than spamc sends unless it is told to."""
    head, body = raw.split(b"\n\n")
    data = base64.encodebytes(random.Random(0).randbytes(415_000))
    return (
        b"%b\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n%b--b\n"
        b"Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n%b--b--\n"
    ) % (head, body, data)


# The blocks that some test runs, each as its heading and its file, or "console".
followed = set()


def blocks_of(page):
    heading = None
    for found in re.finditer(r"(?m)^#+ (.*)|^(?:(.*)\n\n)?```(.*)\n((?s:.*?))^```", page):
        heading = found[1] or heading
        if not found[1]:
            lead = found[2] or ""
            named = re.search(r"`([~/]\S+)`:$", lead)
            yield (heading, named[1] if named else found[3]), found[4], "a" if "At the end of" in lead else "w"


BLOCKS = list(blocks_of(PAGE))


def section(heading, *places):
    return [(heading, place) for place in places]


OWN_STORE = section("Your own mail", "console")
SERVER = section("The server", "console", UNIT)
FILING = section("Filing tagged mail", "/etc/procmailrc")
DOVECOT = section(
    "Corrections through Dovecot",
    "/etc/dovecot/conf.d/95-naively.conf",
    "/etc/dovecot/naively/moved.sieve",
    "/etc/dovecot/naively/teach",
    "console",
)
AGENTS = {
    "procmail": section("procmail", "~/.procmailrc"),
    "maildrop": section("maildrop", "~/.mailfilter", "console"),
}
TAGGING = {
    "exim": section("Exim", "/etc/exim4/exim4.conf.localmacros", "/etc/exim4/naively.acl", "console"),
    "postfix": section("Postfix", "/etc/default/spamass-milter", "/etc/postfix/verdicts", "console"),
}
REFUSING = {
    "exim": section("Refusing in Exim", "/etc/exim4/naively.acl"),
    "postfix": section("Refusing in Postfix", "/etc/default/spamass-milter"),
}


def following(recipes):
    """Runs a test once for each program, with the blocks to follow for it."""
    followed.update(*recipes.values())
    return pytest.mark.parametrize(("name", "recipe"), recipes.items(), ids=list(recipes))


def follow(host, recipe):
    for wanted in recipe:
        ((text, mode),) = [(text, mode) for key, text, mode in BLOCKS if key == wanted]
        _, place = wanted
        if place == "console":
            for line in text.splitlines():
                host.run(line[2:], user={"#": "root", "$": "ann"}[line[0]])
        elif place.startswith("~"):
            host.run(f"cat > {place}", user="ann", stdin=text.encode())
        else:
            host.write(place, text, mode)


def test_the_page_has_no_block_that_is_not_run():
    assert sorted(key for key, _, _ in BLOCKS) == sorted(followed)
    assert len(re.findall(r"```|~~~", PAGE)) == 2 * len(followed)


@pytest.fixture
def host(tmp_path, program, lacking):
    for name in ("unshare", "nsenter", "ip", "pgrep", "curl"):
        program(name)
    if not Path("/etc/debian_version").exists() or os.geteuid():
        lacking("the recipes need root on Debian")
    if subprocess.run(["unshare", *NAMESPACES, "true"]).returncode:
        lacking("namespaces are not allowed here")
    with throwaway_host(tmp_path) as host:
        host.run("useradd --create-home ann; useradd --create-home bo")
        for label in ("ham", "spam"):
            write_mbox(host.path(f"/root/{label}.mbox"), label, range(N_LEARNED))
        yield host


def delivered(host, user):
    """Each file of a Maildir, by the name that stays when its flags change."""
    maildir = host.path(f"/home/{user}/Maildir")
    files = [*maildir.glob("**/new/*"), *maildir.glob("**/cur/*")]
    return {path.name.partition(":")[0]: path for path in files}


def receive(host, user, deliver):
    """The folder that one message reaches, and the message as it lies there."""
    before = delivered(host, user)
    deliver()
    (path,) = wait_for(lambda: [path for name, path in delivered(host, user).items() if name not in before])
    return path.parents[1].name.replace("Maildir", "INBOX").lstrip("."), path.read_bytes()


@following({name: OWN_STORE + recipe for name, recipe in AGENTS.items()})
def test_a_delivery_agent_files_spam_and_keeps_ham_in_the_maildir(host, program, name, recipe):
    program(name)
    for label, folder in (("ham", "Maildir"), ("spam", "Maildir/.Junk")):
        host.run(f"mkdir -p {folder}/cur {folder}/new {folder}/tmp", user="ann")
        for number in range(20):
            host.path(f"/home/ann/{folder}/cur/{label}{number}").write_bytes(message(label, number))
    follow(host, recipe)

    def deliver(raw):
        folder, kept = receive(host, "ann", lambda: host.run(f"{name} -d ann", stdin=raw))
        assert raw.partition(b"\n\n")[2] in kept
        return folder, email.message_from_bytes(kept).get_all("X-Naively-Verdict")

    assert deliver(FORGED_SPAM + HAM + b"X-Naively-Verdict: spam\n") == ("INBOX", ["ham"])
    assert deliver(FORGED_HAM + with_attachment(SPAM)) == ("Junk", ["spam"])
    host.run("rm -r .local/share/naively", user="ann")
    assert deliver(SPAM) == ("INBOX", ["unsure"])


def start_server(host):
    unit = host.path(UNIT).read_text().replace("\\\n", " ")
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit))
    user = settings["User"]
    as_user = f"setpriv --reuid {user} --regid {user} --init-groups --reset-env --no-new-privs"
    host.start(f"(cd /; {as_user} {settings['ExecStart']} & echo $! >/run/naively.pid)", 7830)


def stop_server(host):
    host.run("kill $(cat /run/naively.pid)")
    wait_for(lambda: not host.run("ss -Hltn sport = 7830"))


@following({"systemd-analyze": SERVER})
def test_systemd_has_no_complaint_about_the_unit(host, program, name, recipe):
    program(name)
    follow(host, recipe)
    assert host.run(f"systemd-analyze verify {UNIT}") == ""


def install_postfix(host):
    """What the package's own script would do for a site that delivers locally."""
    host.run("adduser --quiet --system --group --no-create-home postfix; addgroup --quiet --system postdrop")
    host.run("tar -x -C /", stdin=subprocess.check_output(["tar", "-c", "-C", POSTFIX, "etc", "usr", "var"]))
    host.run(
        """cd /usr/share/postfix
        cp main.cf.debian /etc/postfix/main.cf
        cp master.cf.dist /etc/postfix/master.cf
        cp dynamicmaps.cf /etc/postfix
        chown postfix /var/lib/postfix
        postconf -e myhostname=home.example inet_interfaces=127.0.0.1 inet_protocols=ipv4 alias_maps= maillog_file=/var/log/postfix.log
        """
    )


@pytest.fixture
def site(host, program, lacking, name, recipe):
    """The host, with the recipe followed and the filter and the mail server running."""
    for needed in ("procmail", "exim4" if name == "exim" else "spamass-milter"):
        program(needed)
    if name == "exim":
        answers = "dc_other_hostnames='home.example'\ndc_local_interfaces='127.0.0.1'\n"
        host.write("/etc/exim4/update-exim4.conf.conf", answers, "a")
    elif POSTFIX.exists():
        install_postfix(host)
    else:
        lacking(f"Postfix is not unpacked in {POSTFIX}")
    if set(DOVECOT) <= set(recipe):
        program("sievec")
    follow(host, recipe)
    start_server(host)
    host.start("exim4 -bd" if name == "exim" else "(/etc/init.d/spamass-milter start && postfix start)", 25)
    return host


def send(host, raw, *users):
    """From another address than the host's own, which both mail servers trust. Gives what the server said."""
    recipients = " ".join(f"--mail-rcpt {user}@home.example" for user in users)
    client = "curl -sv --interface 127.0.0.2 --crlf -T - --mail-from sender@outside.example"
    return host.run(f"{client} {recipients} smtp://127.0.0.1/outside.example", stdin=raw, check=False)


def post(host, raw, user="ann", *others):
    """The folder that it reaches, and its headers."""

    def deliver():
        said = send(host, raw, user, *others)
        assert re.search(r"(?s)< 354.*< 250", said), said

    folder, kept = receive(host, user, deliver)
    assert raw.partition(b"\n\n")[2] in kept
    return folder, email.message_from_bytes(kept)


def score_of(headers):
    """From the only header that gives it."""
    (line,) = headers.get_all("X-Spam-Score", []) + headers.get_all("X-Spam-Status", [])
    return float(re.search(r"-?\d+\.\d", line)[0])


@following({name: SERVER + recipe + FILING for name, recipe in TAGGING.items()})
def test_a_mail_server_tags_spam_of_any_size_and_drops_forged_verdicts(site):
    for raw in (SPAM, with_attachment(SPAM)):
        folder, headers = post(site, FORGED_HAM + raw)
        assert (folder, headers.get_all("X-Spam-Flag"), headers["X-Naively-Verdict"]) == ("Junk", ["YES"], None)
        assert score_of(headers) >= 15
    folder, headers = post(site, FORGED_SPAM + HAM)
    assert folder == "INBOX" and score_of(headers) < 0
    assert headers["X-Spam-Flag"] is None


@following({name: SERVER + TAGGING[name] + FILING + recipe for name, recipe in REFUSING.items()})
def test_a_mail_server_refuses_only_flagrant_spam_and_outlives_the_filter(site):
    assert "< 550" in send(site, SPAM, "ann")
    folder, headers = post(site, MILD_SPAM)
    assert folder == "Junk" and 5 <= score_of(headers) < 15
    assert post(site, HAM)[0] == "INBOX"
    stop_server(site)
    folder, headers = post(site, FORGED_HAM + SPAM)
    assert folder == "INBOX" and not [name for name in headers if name.startswith("X-Spam")]


@following({name: SERVER + recipe + FILING + DOVECOT for name, recipe in TAGGING.items()})
def test_a_move_in_dovecot_changes_the_mail_servers_verdict_for_that_user(site):
    site.run(f"echo ann:{PASSWORD} | chpasswd")
    site.write("/etc/dovecot/conf.d/10-ssl.conf", "ssl = no\n")
    site.write("/etc/dovecot/local.conf", "listen = 127.0.0.1\nlog_path = /var/log/dovecot.log\n")
    site.start("dovecot", 143)

    def imap(folder, command):
        site.run(f"curl -sS --user ann:{PASSWORD} imap://127.0.0.1/{folder} --request '{command}'")

    large = with_attachment(MILD_SPAM)
    assert post(site, large)[0] == "Junk"
    imap("Junk", "MOVE 1 INBOX")
    assert post(site, large)[0] == "INBOX"
    assert post(site, large, "bo")[0] == post(site, large, "ann", "bo")[0] == "Junk"
    imap("INBOX", "MOVE 1 Junk")
    assert post(site, large)[0] == "Junk"
    for trash in ("Trash", '"Deleted Messages"'):
        imap("", f"CREATE {trash}")
        imap("Junk", f"MOVE 1 {trash}")
    site.run("USER=bo@home.example /etc/dovecot/naively/teach ham", stdin=HAM)
    log = site.path("/tmp/7830.log")
    wait_for(lambda: "TELL user=bo" in log.read_text())
    assert re.findall(r"TELL user=(\S+) \S+ lesson=(\w+) outcome=(\w+)", log.read_text()) == [
        ("ann", "ham", "learned"),
        ("ann", "spam", "moved"),
        ("bo", "ham", "learned"),
    ]
    stop_server(site)
    assert post(site, SPAM)[0] == "INBOX"
    imap("INBOX", "MOVE * Junk")
    start_server(site)
    imap("Junk", "MOVE * INBOX")
    wait_for(lambda: "lesson=ham" in log.read_text())
    assert re.findall(r"lesson=(\w+) outcome=(\w+)", log.read_text()) == [("spam", "learned"), ("ham", "moved")]
    assert not list(site.path("/home/ann/.naively-lessons").iterdir())
    assert "Error" not in site.path("/var/log/dovecot.log").read_text()
