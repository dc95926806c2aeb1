"""A throwaway Debian host, with loopback as its only network, on which recipes can use their real paths and ports."""

import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import naively

PACKAGE = Path(naively.__file__).parent
NAMESPACES = ["--mount", "--net", "--pid", "--uts"]
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
# A server whose loops are not yet compiled is slow to start.
SECONDS_OF_PATIENCE = 120


def wait_for(find):
    deadline = time.monotonic() + SECONDS_OF_PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Host:
    def __init__(self, pid):
        self._pid = pid

    def path(self, inside):
        return Path(f"/proc/{self._pid}/root{inside}")

    def write(self, inside, text, mode="w"):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        with self.path(inside).open(mode) as file:
            file.write(text)

    def run(self, command, user="root", stdin=b"", check=True):
        if user != "root":
            command = f"runuser -u {user} -- sh -c {shlex.quote(f'cd && {command}')}"
        enter = ["nsenter", f"--target={self._pid}", *NAMESPACES, "--root", "--wd"]
        done = subprocess.run(
            [*enter, "sh", "-ec", f"cd; {command}"],
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=ENVIRONMENT,
            umask=0o022,
            timeout=SECONDS_OF_PATIENCE,
        )
        assert not (check and done.returncode), f"{command}: {done.returncode}: {done.stdout.decode()}"
        return done.stdout.decode()

    def start(self, command, port):
        """A daemon, which ends with the host."""
        log = f"/tmp/{port}.log"
        self.run(f"{command} >{log} 2>&1 </dev/null || {{ cat {log}; false; }}")
        wait_for(lambda: self.run(f"ss -Hltn sport = {port}"))


@contextmanager
def throwaway_host(folder):
    script = Path(__file__).with_suffix(".sh")
    (folder / "host").mkdir()
    with subprocess.Popen(
        ["unshare", *NAMESPACES, "--fork", "sh", script, folder / "host", sys.base_prefix, sys.prefix],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=ENVIRONMENT,
        umask=0o022,
    ) as keeper:
        assert keeper.stdout.readline() == b"ready\n"
        host = Host(subprocess.check_output(["pgrep", "-P", str(keeper.pid)], text=True).strip())
        host.run(f"mkdir -p /opt/naively; ln -s {shlex.quote(sys.prefix)} /opt/naively/.venv")
        if not PACKAGE.is_relative_to(sys.prefix):
            shutil.copytree(PACKAGE, host.path(PACKAGE), dirs_exist_ok=True)
            # Numba ignores a cache that it cannot write to, and would compile for every test.
            host.run(f"chmod -R a+rwX {shlex.quote(str(PACKAGE))}")
        yield host
