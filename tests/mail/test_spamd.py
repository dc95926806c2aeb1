import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from mailbag import message, write_mbox

SPAM, HAM = message("spam", 99), message("ham", 99)
ROUTINE = r"[A-Z_]+ user=\S+ bytes=\d+ (verdict=\w+ score=\S+|lesson=\w+ outcome=\w+)|Refused a request: .*"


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
        if not server.stderr.closed:
            assert [line for line in log_of(server) if not re.fullmatch(ROUTINE, line)] == []


def log_of(server):
    """Stops it, and gives what followed the first line."""
    server.terminate()
    with server.stderr:
        lines = server.stderr.read().splitlines()
    assert server.wait(60) == 0
    return lines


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


def test_the_log_has_a_line_for_each_verdict_lesson_and_refusal(serve):
    server = serve("--allow-tell")
    spam_score = score(server, SPAM, "ann")
    ham_score = float(re.search(rb"; (\S+) /", ask(server, request("REPORT", HAM)))[1])
    for headers in [("Set: local", "Message-class: ham")] * 2 + [("Remove: local",)]:
        ask(server, request("TELL", SPAM, "User: bo@home.example", *headers))
    ask(server, SPAM)
    assert log_of(server) == [
        f"CHECK user=ann bytes={len(SPAM)} verdict=spam score={spam_score}",
        f"REPORT user=- bytes={len(HAM)} verdict=ham score={ham_score}",
        f"TELL user=bo@home.example bytes={len(SPAM)} lesson=ham outcome=learned",
        f"TELL user=bo@home.example bytes={len(SPAM)} lesson=ham outcome=unchanged",
        f"TELL user=bo@home.example bytes={len(SPAM)} lesson=forget outcome=forgotten",
        "Refused a request: bad request line.",
    ]


def test_a_user_name_cannot_forge_the_log(serve):
    server = serve()
    for user in ("a verdict=ham", "a\rCHECK", "a\x1b[2K\u2028b", "x" * 5000):
        score(server, SPAM, user)
    assert [line.split()[1] for line in log_of(server)] == [
        "user=a%20verdict%3Dham",
        "user=a%0DCHECK",
        "user=a%1B%5B2K%E2%80%A8b",
        "user=" + "x" * 100,
    ]


def test_a_log_that_nobody_reads_stalls_neither_answers_nor_the_exit(serve):
    server = serve()
    # Each line takes 600 bytes, and a pipe holds 65,536.
    assert all(score(server, SPAM, "é" * 100) > 5 for _ in range(300))
    server.terminate()
    assert server.wait(30) == 0
    server.stderr.close()


def test_a_log_whose_reader_is_gone_breaks_nothing(serve):
    server = serve()
    server.stderr.close()
    assert all(score(server, SPAM, "ann") > 5 for _ in range(300))
    server.terminate()
    assert server.wait(30) == 0


def test_every_line_is_written_or_counted_as_dropped():
    flood = """
from naively.mail.spamd.log import log, log_to_stderr
log_to_stderr()
for _ in range(50_000):
    log.info("a line that is long enough to fill the pipe")
print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", flood], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        written = process.stderr.read()
    n_dropped = sum(map(int, re.findall(rb"Dropped (\d+) lines", written)))
    assert 0 < n_dropped == 50_000 - written.count(b"a line")


def test_a_store_that_cannot_judge_is_named_at_the_start(serve, run, tmp_path):
    Path("empty.db").touch()
    run("mail", "learn", "--ham", "ham.mbox", "--db", "young.db")
    states = {"mial.db": "does not exist", "empty.db": "is empty", "young.db": "is not ready"}
    for name, state in states.items():
        (warning,) = log_of(serve("--db", name))
        assert warning.startswith(f"The store {tmp_path / name} {state}, so every verdict is unsure")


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
            for _ in range(600):
                socket.create_connection(("127.0.0.1", server.port)).close()
                time.sleep(0.05)  # a flood of connections would rightly push out the one that is waiting
        connection.sendall(data[60:])
        assert b"Spam: True" in connection.makefile("rb").read()
    assert server.wait(30) == 0
