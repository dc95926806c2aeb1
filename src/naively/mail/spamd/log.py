"""A log on stderr that never keeps a client waiting."""

import logging
import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress

from naively.errors import printable

log = logging.getLogger("naively.serve")

# Several seconds of verdicts at full speed, in about a megabyte.
_MOST_LINES_HELD = 10_000
# Waking the writer for every line would slow the answers.
_SECONDS_BETWEEN_WRITES = 0.05
_SECONDS_TO_FINISH = 2.0


class _BackgroundHandler(logging.Handler):
    """A thread does the writing. While nothing reads the log, lines are dropped and counted."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: deque[str] = deque()
        self._n_dropped = 0
        self._is_closing = False
        self._has_news = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._lines) >= _MOST_LINES_HELD:
            self._n_dropped += 1
            return
        self._admit_losses()
        self._lines.append(self.format(record))
        self._has_news.set()

    def close(self) -> None:
        """`logging` calls this at exit."""
        self._admit_losses()
        self._is_closing = True
        self._has_news.set()
        self._writer.join(_SECONDS_TO_FINISH)
        super().close()

    def _admit_losses(self) -> None:
        if self._n_dropped:
            self._lines.append(f"Dropped {self._n_dropped} lines, because the log was not being read.")
            self._n_dropped = 0

    def _keep_writing(self) -> None:
        while self._lines or not self._is_closing:
            self._has_news.wait()
            self._has_news.clear()
            text = "".join(f"{self._lines.popleft()}\n" for _ in range(len(self._lines)))
            data = printable(text).encode()
            # Not through sys.stderr, whose lock a blocked write would still hold at exit.
            with suppress(OSError):
                while data:
                    data = data[os.write(self._descriptor, data) :]
            time.sleep(_SECONDS_BETWEEN_WRITES)


def log_to_stderr() -> None:
    """Warnings and asyncio's complaints go the same way, since a full pipe would block them too."""
    if sys.__stderr__:  # once closed, its number may go to a client's socket
        logging.basicConfig(format="%(message)s", handlers=[_BackgroundHandler(sys.__stderr__.fileno())])
        logging.captureWarnings(True)
        log.setLevel(logging.INFO)
