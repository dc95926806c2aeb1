"""The compiled scanner, and the spans of n-grams in its stream."""

from functools import partial

from numpy import uint64

from naively.arrays import Array
from naively.kernels import instructions
from naively.kernels.compiler import inline, kernel
from naively.text.characters import KIND_SHIFT, MARK
from naively.text.scanner import BLANK, DONE, GLUE, LOOPS, decode, scan

for _function in LOOPS:
    inline(_function)


@partial(kernel, takes_views=True)
def scan_rows(
    text: Array, starts: Array, stops: Array, first: int, table: Array, stream: Array, ends: Array, bounds: Array
) -> tuple[int, int]:
    """Scan the rows from `first` on. Row r gets the words that lie between `ends[bounds[r]]` and `ends[bounds[r + 1]]`.

    Returns the scanner's status and the row at which it stopped.
    """
    if first == 0:
        stream[0], ends[0], bounds[0] = BLANK, 0, 0
    words = bounds[first] + 1
    size = ends[words - 1] + 1
    for row in range(first, len(starts)):
        # Rows may lie anywhere, as when they are taken in order of class.
        coming = min(row + 1, len(starts) - 1)
        for at in range(starts[coming], min(stops[coming], starts[coming] + 512), 64):
            instructions.prefetch(text, at)
        status, size, words = scan(text, starts[row], stops[row], table, stream, size, ends, words)
        if status != DONE:
            return status, row
        bounds[row + 1] = words - 1
    return DONE, len(starts)


@kernel
def has_glue(stream: Array) -> bool:
    found = False
    for at in range(len(stream)):
        found |= stream[at] == GLUE
    return found


@kernel
def word_grams(
    stream: Array, ends: Array, bounds: Array, low: int, high: int, starts: Array, stops: Array, indptr: Array
) -> None:
    """List each row's runs of `low` to `high` words. Where single words count, so do pairs of unspaced characters."""
    spans = indptr[0] = 0
    for row in range(len(bounds) - 1):
        last = bounds[row + 1]
        for word in range(bounds[row], last):
            longest = 2 if high == 1 and stream[ends[uint64(word + 1)]] == GLUE else high
            for length in range(low, min(longest, last - word) + 1):
                starts[uint64(spans)] = ends[uint64(word)] + 1
                stops[uint64(spans)] = ends[uint64(word + length)]
                spans += 1
        indptr[row + 1] = spans


@partial(kernel, takes_views=True)
def character_starts(stream: Array, table: Array, places: Array) -> int:
    """List where each character of a stream starts, then its end. A character includes its marks."""
    found = at = 0
    while at < len(stream):
        places[found] = at
        code, at = decode(stream, at, len(stream))
        found += table[code] >> KIND_SHIFT & 7 != MARK
    places[found] = len(stream)
    return found


@kernel
def character_grams(
    places: Array, edges: Array, low: int, high: int, starts: Array, stops: Array, indptr: Array
) -> None:
    """List each row's runs of `low` to `high` characters. `edges[r]` numbers the blank before row r."""
    spans = indptr[0] = 0
    for row in range(len(edges) - 1):
        first, last = edges[row], edges[row + 1]
        for character in range(first, last + 1 if last > first else first):
            # The blanks around a text mark the ends of its words, but are not tokens themselves.
            shortest = max(low, 2) if character in (first, last) else low
            for length in range(shortest, min(high, last + 1 - character) + 1):
                starts[uint64(spans)] = places[uint64(character)]
                stops[uint64(spans)] = places[uint64(character + length)]
                spans += 1
        indptr[row + 1] = spans
