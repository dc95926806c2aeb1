"""The spamd server: a message through spamc beside one start of bogofilter, and 50,000 requests under abuse."""

import random
import re
import socket
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import bogofilter
from benchmarks.corpora import unpack
from benchmarks.mail import mail
from benchmarks.measuring import NAIVELY
from naively.mail.evaluation import read_index

CLIENTS, ROUNDS, REQUESTS = 50, 5, 10_000


def ask(port, data):
    with socket.create_connection(("127.0.0.1", port), 60) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def each_in_turn(messages, *commands):
    """Each command's mean seconds a message. They take turns, so that the machine's drift falls on all alike."""

    def timed(command, raw):
        start = time.perf_counter()
        subprocess.run(command, input=raw, capture_output=True)
        return time.perf_counter() - start

    rounds = [[[timed(command, raw) for command in commands] for raw in messages] for _ in range(5)]
    return np.median(rounds, axis=0).mean(axis=0)


def abuse(server, port, messages):
    requests = [b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw) for raw in messages]
    expected = [ask(port, request) for request in requests]

    def client(number):
        if number % 10 == 0:
            return ask(port, random.Random(number).randbytes(300)).startswith(b"SPAMD/1.1 76")
        return ask(port, requests[number % len(requests)]) == expected[number % len(requests)]

    for done in range(1, ROUNDS + 1):
        stalled, start = [socket.create_connection(("127.0.0.1", port)) for _ in range(10)], time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            wrong = REQUESTS - sum(pool.map(client, range(REQUESTS)))
        resident = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024
        print(
            f"{done * REQUESTS:,} requests: {wrong} wrong, {REQUESTS / (time.perf_counter() - start):,.0f} a second, {resident:.0f} MB"
        )
        for connection in stalled:
            connection.close()


def main():
    with tempfile.TemporaryDirectory() as folder:
        corpus = unpack("spamassassin", folder)
        train, test = (read_index(corpus / f"random-{part}.tsv") for part in ("train", "test"))
        mail("learn", "--db", f"{folder}/db", *(word for label, path in train for word in (f"--{label}", path)))
        bogofilter.learn(folder, train)
        messages = [Path(path).read_bytes() for _, path in test[::4]]
        server = subprocess.Popen(
            [NAIVELY, "mail", "serve", "--port", "0", "--db", f"{folder}/db"], stderr=subprocess.PIPE, text=True
        )
        try:
            port = re.search(r":(\d+),", server.stderr.readline())[1]
            # The log is read as a journal would read it, so that writing it is part of what is timed.
            threading.Thread(target=server.stderr.read, daemon=True).start()
            own, other = each_in_turn(
                messages, ["spamc", "-x", "-c", "-d", "127.0.0.1", "-p", port], ["bogofilter", "-C", "-d", folder]
            )
            print(f"One message: spamc {own * 1000:.2f} ms, bogofilter {other * 1000:.2f} ms, ratio {own / other:.2f}")
            abuse(server, int(port), messages)
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
