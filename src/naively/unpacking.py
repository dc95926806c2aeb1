"""Reading a compressed file as what it holds."""

from __future__ import annotations

import io
import re
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO

_MAGIC = re.compile(rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh\d1AY)|(?P<lzma>\xfd7zXZ)|(?P<zstd>\x28\xb5\x2f\xfd)")


def unpacked(file: Any) -> BinaryIO:
    """A file itself, or its content if it is gzip, bzip2, xz or Zstandard. The caller closes the file."""
    file = file if hasattr(file, "peek") else io.BufferedReader(file)
    if found := _MAGIC.match(file.peek(8)):
        if found.lastgroup == "zstd":
            return io.BufferedReader(import_module("pyarrow").CompressedInputStream(file, "zstd"))
        file = import_module(str(found.lastgroup)).open(file)
    content: BinaryIO = file
    return content


def damage(*others: type[Exception]) -> tuple[type[Exception], ...]:
    """What reading raises when compressed data is cut short or corrupt, besides OSError; and these others."""
    return *others, EOFError, import_module("lzma").LZMAError, import_module("zlib").error
