"""What the scanner does to many bytes at once. The compiler puts a few instructions in the place of each."""

from __future__ import annotations

from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.text.scanner import Buffer

BLOCK, PIECE = 64, 16
CAPITALS = ord("A"), ord("Z")


@cache
def _digits(low: int, high: int) -> bytes:
    return (b"0" * low + b"1" * (high + 1 - low)).ljust(256, b"0")


@cache
def _shifted(shift: int) -> bytes:
    return bytes(byte + shift * (CAPITALS[0] <= byte <= CAPITALS[1]) for byte in range(256))


def bits_between(text: Buffer, at: int, low: int, high: int) -> int:
    """A bit for each byte of the block at `at`, set if it is from `low` to `high`."""
    return int(bytes(text[at : at + BLOCK]).translate(_digits(low, high))[::-1], 2)


def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set, or BLOCK if none is."""
    return (bits & -bits).bit_length() - 1 if bits else BLOCK


def count_bits(bits: int) -> int:
    return bits.bit_count()


def load_seven(text: Buffer, at: int, most: int) -> int:
    """Up to seven bytes as a number, the first lowest. The text must go on for eight."""
    return int.from_bytes(text[at : at + min(most, 7)], "little")


def copy_block(source: Buffer, at: int, target: Buffer, to: int, shift: int) -> None:
    """Copy a block, adding `shift` to each ASCII capital."""
    target[to : to + BLOCK] = bytes(source[at : at + BLOCK]).translate(_shifted(shift))


def copy_piece(source: Buffer, at: int, target: Buffer, to: int) -> None:
    target[to : to + PIECE] = source[at : at + PIECE]


def prefetch(array: Buffer, at: int) -> None:
    """A hint that an item will soon be read, which only compiled code can use."""
