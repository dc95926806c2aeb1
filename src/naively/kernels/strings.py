"""Copying Python's strings into one buffer."""

from naively.arrays import Array
from naively.kernels.compiler import kernel
from naively.kernels.instructions import copy_memory, utf8_of


def _locate(objects: int, addresses: Array, sizes: Array) -> None:
    """Write where each of an array of objects keeps its UTF-8, and how long that is; -1 if it is not a string."""
    for at in range(len(addresses)):
        addresses[at], sizes[at] = utf8_of(objects, at)


# It calls the interpreter, so it keeps the GIL.
locate = kernel(_locate, nogil=False)


@kernel
def copy_strings(addresses: Array, offsets: Array, data: Array) -> None:
    """The strings must stay alive meanwhile."""
    for at in range(len(addresses)):
        copy_memory(data, offsets[at], addresses[at], offsets[at + 1] - offsets[at])
