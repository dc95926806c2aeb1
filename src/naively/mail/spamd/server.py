"""Taking connections, within limits that keep one client from stalling the rest."""

import asyncio
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from naively.errors import NaivelyError
from naively.mail.spamd.log import log
from naively.mail.spamd.protocol import BAD_REQUEST, PONG, TRY_AGAIN, Refusal, SpamdRequest
from naively.mail.spamd.service import Service

_LONGEST_LINE = 8192
# A message this small is judged in less time than handing it to a thread would take.
_QUICK = 1 << 15
_MOST_BYTES_HELD = 1 << 29


@dataclass(frozen=True)
class Limits:
    size: int = 50_000_000
    connections: int = 200
    # For a client to send its request, and again for it to take the reply.
    seconds: float = 30.0


class Server:
    def __init__(self, service: Service, limits: Limits) -> None:
        self._service, self._limits = service, limits
        self._tasks: set[asyncio.Task[None]] = set()
        # The connections that we are waiting on, longest first, with the bytes held for each.
        self._waiting: dict[asyncio.StreamWriter, int] = {}
        self._n_working = 0
        # Learning can wait for a lock, so it has a thread of its own.
        self._judges, self._learner = ThreadPoolExecutor(2), ThreadPoolExecutor(1)

    async def run(self, host: str, port: int, path: str | None, mode: int) -> None:
        """Serve until SIGTERM or SIGINT, and then finish the requests under way."""
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        warning = self._service.warning()
        if path:
            server = await asyncio.start_unix_server(
                self._serve, sock=_unix_socket(path, mode), limit=_LONGEST_LINE, backlog=1024
            )
        else:
            server = await asyncio.start_server(self._serve, host, port, limit=_LONGEST_LINE, backlog=1024)
        address = path or "{}:{}".format(*server.sockets[0].getsockname())
        log.info(f"Listening on {address}, with the store {self._service.shared}.")
        if warning:
            log.warning(warning)
        await stop.wait()
        server.close()
        await asyncio.sleep(0.05)  # for connections that were accepted and have not yet begun
        while self._tasks:
            await asyncio.wait(self._tasks)
        if path:
            with suppress(OSError):
                os.unlink(path)

    def _wait_on(self, writer: asyncio.StreamWriter, size: int) -> None:
        """Past a limit, the client that has kept us waiting longest makes way."""
        if writer.is_closing():
            raise ConnectionAbortedError
        self._waiting[writer] = size
        while len(self._waiting) > self._limits.connections or (
            size > 1 << 20 and sum(self._waiting.values()) > max(_MOST_BYTES_HELD, size)
        ):
            slowest = next(iter(self._waiting))
            del self._waiting[slowest]
            slowest.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._tasks.add(task)
        try:
            try:
                reply, is_refused = await self._answer(reader, writer), False
            except Refusal as refusal:
                log.warning(f"Refused a request: {refusal}.")
                reply, is_refused = refusal.reply, True
            self._wait_on(writer, len(reply))
            async with asyncio.timeout(self._limits.seconds):
                writer.transport.set_write_buffer_limits(0)
                writer.write(reply)
                await writer.drain()
                if is_refused or reply == PONG:
                    # Closing with data unread would reset the connection before the client had read the reply.
                    writer.write_eof()
                    while await reader.read(1 << 16):
                        pass
            writer.close()
        except (OSError, RuntimeError):  # the client is gone or out of time
            writer.transport.abort()
        finally:
            self._waiting.pop(writer, None)
            self._tasks.discard(task)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
        self._wait_on(writer, 0)
        async with asyncio.timeout(self._limits.seconds):
            request, data = await self._read(reader, writer)
        self._waiting.pop(writer, None)
        if request.verb in ("PING", "SKIP"):
            return PONG if request.verb == "PING" else b""
        if request.verb != "TELL" and len(data) <= _QUICK and "compress" not in request.headers:
            return self._work(request, data)
        pool = self._learner if request.verb == "TELL" else self._judges
        if self._n_working >= self._limits.connections:
            raise Refusal(TRY_AGAIN, "too busy")
        self._n_working += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(pool, self._work, request, data)
        finally:
            self._n_working -= 1

    def _work(self, request: SpamdRequest, data: bytes) -> bytes:
        request.set_message(data, self._limits.size)
        try:
            return self._service.answer(request)
        except Refusal:
            raise
        except Exception as error:
            # The words of any other error might quote the message.
            cause = error if isinstance(error, NaivelyError | OSError) else type(error).__name__
            log.error(f"{request.summary} failed: {cause}")
            raise Refusal(TRY_AGAIN, "the filter failed") from error

    async def _read(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[SpamdRequest, bytes]:
        try:
            request = SpamdRequest.begin(await reader.readline())
            if request.verb in ("PING", "SKIP"):
                return request, b""
            while line := (await reader.readline()).strip():
                request.add_header(line)
        except ValueError:
            raise Refusal(BAD_REQUEST, "line too long") from None
        length, data = request.length(self._limits.size), bytearray()
        wanted = self._limits.size + 1 if length is None else length
        while len(data) < wanted and (block := await reader.read(wanted - len(data))):
            data += block
            self._wait_on(writer, len(data))
        if length is not None and len(data) < length:
            raise Refusal(BAD_REQUEST, "message shorter than its Content-length")
        return request, bytes(data)


def _unix_socket(path: str, mode: int) -> socket.socket:
    if os.path.exists(path):
        with socket.socket(socket.AF_UNIX) as probe:
            if not stat.S_ISSOCK(os.stat(path).st_mode) or probe.connect_ex(path) == 0:
                raise NaivelyError(f"{path} is in use, or is not a socket. Choose another path.")
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, mode)  # before it listens
    return listener
