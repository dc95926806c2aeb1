import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from mailbag import message, write_mbox

SPAM, HAM = message("spam", 99), message("ham", 99)


@pytest.fixture
def serve(naively, trained):
    servers = []

    def start(*options):
        servers.append(
            subprocess.Popen(
                [naively, "mail", "serve", "--port", "0", *map(str, options)], stderr=subprocess.PIPE, text=True
            )
        )
        servers[-1].port = int(found[1]) if (found := re.search(r":(\d+),", servers[-1].stderr.readline())) else None
        return servers[-1]

    yield start
    for server in servers:
        server.terminate()
        assert (server.communicate(timeout=60)[1], server.returncode) == ("", 0)


def request(verb, body=b"", *headers):
    return "\r\n".join([f"{verb} SPAMC/1.5", f"Content-length: {len(body)}", *headers, "", ""]).encode() + body


def ask(server, data):
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def test_every_verb_of_the_real_spamc(serve, program):
    server = serve("--allow-tell")

    def spamc(raw, *flags):
        done = subprocess.run(
            [program("spamc"), "-x", "-d", "127.0.0.1", "-p", str(server.port), *flags], input=raw, capture_output=True
        )
        return done.returncode, done.stdout

    assert spamc(b"", "-K")[0] == 0
    assert (spamc(SPAM, "-c")[0], spamc(HAM, "-c")[0]) == (1, 0)
    # Debian's spamc is built without compression.
    assert b"Spam: True" in ask(server, request("CHECK", zlib.compress(SPAM), "Compress: zlib"))
    assert float(spamc(SPAM, "-c")[1].split(b"/")[0]) > 5 > float(spamc(HAM, "-c")[1].split(b"/")[0])
    assert spamc(SPAM, "-y")[1].strip() == b"NAIVELY_SPAM"
    assert (
        b"subject" in spamc(HAM, "-R")[1]
        and b"subject" in spamc(SPAM, "-r")[1]
        and b"subject" not in spamc(HAM, "-r")[1]
    )
    for flags in ([], ["--headers"]):
        stamped = spamc(b"X-Spam-Status: No\n" + SPAM, *flags)[1]
        assert re.fullmatch(
            rb"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=\S+ required=5.0 .*\n(X-.*\n)+" + re.escape(SPAM), stamped
        )
    assert [b"successfully" in spamc(SPAM, "-L", what)[1] for what in ("spam", "spam", "ham", "forget", "forget")] == [
        1,
        0,
        1,
        1,
        0,
    ]


def test_a_unix_socket(serve, program):
    with tempfile.TemporaryDirectory() as folder:
        serve("--socket", f"{folder}/spamd")
        assert subprocess.run([program("spamc"), "-x", "-c", "-U", f"{folder}/spamd"], input=SPAM).returncode == 1


def test_exim(serve, program):
    server, folder = serve(), Path(tempfile.mkdtemp())
    folder.chmod(0o777)
    (folder / "conf").write_text(
        f"keep_environment =\nspool_directory = {folder}\nlog_file_path = {folder}/%slog\nspamd_address = 127.0.0.1 {server.port}\n"
        "primary_hostname = home.example\nacl_smtp_rcpt = accept\nacl_smtp_data = check\nbegin acl\n"
        "check:\n deny spam = nobody\n message = scored $spam_score\n accept\n"
    )
    replies = []
    for raw in (SPAM, HAM):
        talk = b"HELO a.example\nMAIL FROM:<a@a.example>\nRCPT TO:<me@home.example>\nDATA\n" + raw + b".\nQUIT\n"
        done = subprocess.run(
            [program("exim4"), "-C", folder / "conf", "-bh", "127.0.0.1"],
            input=talk.replace(b"\n", b"\r\n"),
            capture_output=True,
        )
        replies.append(done.stdout.decode())
    shutil.rmtree(folder)
    assert re.search(r"550 scored \d+\.\d", replies[0]) and "250 OK id=" in replies[1]


def test_refusals(serve):
    server = serve("--max-size", 10_000)
    asked = {
        b"GET / HTTP/1.1\r\n\r\n": 76,
        b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n": 76,
        b"CHECK SPAMC/1.5\r\n" + b"x" * 100_000: 76,
        request("CHECK", SPAM)[:-5]: 76,
        request("CHECK", SPAM, "Compress: zlib"): 76,
        request("CHECK", b"x" * 500_000): 65,
        request("CHECK", zlib.compress(b"x" * 5_000_000), "Compress: zlib"): 65,
        request("TELL", SPAM, "Set: local", "Message-class: spam"): 77,
    }
    assert [int(ask(server, data).split()[1]) for data in asked] == list(asked.values())


def test_each_user_has_a_store_within_the_folder(serve, run, tmp_path):
    server = serve("--allow-tell", "--user-stores", tmp_path / "users")
    for user in ("../escape", "/root", "..", "x" * 5000, "a\0b"):
        assert b"DidSet" in ask(server, request("TELL", HAM, f"User: {user}", "Set: local", "Message-class: spam"))
    assert len(list(tmp_path.rglob("*.db"))) == len(list((tmp_path / "users").glob("*.db"))) + 1 == 6
    assert b"Spam: True" in ask(server, request("CHECK", SPAM, "User: .."))
    # Another process teaches this user the opposite.
    run(
        "mail",
        "learn",
        "--ham",
        "spam.mbox",
        "--spam",
        write_mbox(Path("more"), "ham", range(30)),
        "--db",
        "users/user-...db",
    )
    assert b"Spam: False" in ask(server, request("CHECK", SPAM, "User: .."))
    assert b"Spam: True" in ask(server, request("CHECK", SPAM, "User: other"))


def score(server, raw, user):
    return float(re.search(rb"; (\S+) /", ask(server, request("CHECK", raw, f"User: {user}")))[1])


def test_a_users_lessons_add_to_the_shared_ones_from_the_first(serve, tmp_path):
    server = serve("--allow-tell", "--user-stores", tmp_path / "users")

    def tell(user, label, raw):
        assert b"DidSet" in ask(server, request("TELL", raw, f"User: {user}", "Set: local", f"Message-class: {label}"))

    before = score(server, SPAM, "ann")
    tell("ann", "ham", SPAM)
    assert score(server, SPAM, "ann") < 5 <= before == score(server, SPAM, "bo")
    for number in range(10):
        tell("bo", "ham", b"Subject: garden %d\n\nroses and tulips" % number)
        tell("bo", "spam", b"Subject: crypto %d\n\ncoins and tokens" % number)
    assert score(server, SPAM, "bo") >= 5 and score(server, HAM, "bo") < 0
    assert (
        score(server, b"Subject: crypto\n\ncoins and tokens", "bo")
        > score(server, b"Subject: crypto\n\ncoins and tokens", "cy") + 5
    )


def test_the_score_is_five_at_the_stores_cut_off(serve, run):
    (why,) = json.loads(run("mail", "explain", "-", "--json", stdin=SPAM).stdout)
    assert score(serve(), SPAM, "ann") == round(5 + why["log_odds"] - why["spam_cutoff_log_odds"], 1)


def test_stalled_and_senseless_clients_do_not_disturb_the_rest(serve):
    server = serve("--max-connections", 60, "--timeout", 20)
    stalled = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(80)]

    def client(number):
        chooser = random.Random(number)
        if number % 5 == 0:
            data = bytearray(request("PROCESS", SPAM))
            data[(at := chooser.randrange(45)) : at + 2] = chooser.randbytes(3)
            return ask(server, bytes(data)).startswith(b"SPAMD/1.1 ")
        raw = message(label := chooser.choice(["ham", "spam"]), number)
        reply = ask(server, request("PROCESS", raw))
        return reply.endswith(raw) and (b"Spam: True" in reply) == (label == "spam")

    with ThreadPoolExecutor(50) as pool:
        assert all(pool.map(client, range(100, 600)))
    for connection in stalled:
        connection.close()


def test_a_burst_of_stalled_clients_costs_a_good_one_nothing(serve):
    server = serve("--max-connections", 5)
    # While it is stopped they queue up, and are then all accepted at once.
    server.send_signal(signal.SIGSTOP)
    *stalled, good = [socket.create_connection(("127.0.0.1", server.port), 30) for _ in range(40)]
    good.sendall(request("CHECK", SPAM))
    server.send_signal(signal.SIGCONT)
    assert b"Spam: True" in good.makefile("rb").read()
    for connection in (*stalled, good):
        connection.close()


def test_a_slow_client_runs_out_of_time(serve):
    with (
        socket.create_connection(("127.0.0.1", serve("--timeout", 0.2).port), 30) as connection,
        suppress(ConnectionResetError),
    ):
        assert connection.recv(1) == b""


def test_sigterm_lets_a_request_finish(serve):
    server, data = serve(), request("CHECK", SPAM)
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(data[:60])
        assert ask(server, b"PING SPAMC/1.5\r\n\r\n") == b"SPAMD/1.5 0 PONG\r\n"
        os.kill(server.pid, signal.SIGTERM)
        with pytest.raises(OSError):
            for _ in range(10_000):
                socket.create_connection(("127.0.0.1", server.port)).close()
        connection.sendall(data[60:])
        assert b"Spam: True" in connection.makefile("rb").read()
    assert server.wait(30) == 0
