"""Finding the rows in a file of JSON: a value a line, a list, a list within an object, or an object of columns."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

from naively.columns.table import fold_name
from naively.errors import InputError, listing, suggest
from naively.readers.json_text import RUN_CHARACTERS, JsonText, TooLong
from naively.readers.lines import MOST_COLUMNS, TextOpener
from naively.readers.request import Request, in_pieces
from naively.readers.typed_in import ROWS_A_PIECE, as_cell

# Some rows at a time, each an object or a list.
Runs = Iterator[list[Any]]

# An object of columns has to be held whole, since its first row ends only in its last column.
_MOST_CELLS_HELD = 2_000_000
_MOST_CHARACTERS_HELD = 100 << 20
# An object with more members, or deeper ones, is the table itself and no wrapping around one.
_MEMBERS_TO_JUDGE = 4 * MOST_COLUMNS
_DEEPEST_WRAPPING = 4
_HEADER_KEYS = ("columns", "fields", "header", "headers")


@dataclass(frozen=True)
class Shape:
    # Each call reads the file afresh.
    runs: Callable[[], Runs]
    # The names of the columns, where the rows are lists and the file has them elsewhere.
    header: list[Any] | None = None


@dataclass(frozen=True)
class Member:
    """A value within the outermost object. A list is known by its length and by what its first item is like."""

    path: tuple[str, ...]
    start: int
    length: int | None = None
    holds: type | None = None
    n_wanted: int = 0

    @property
    def name(self) -> str:
        return ".".join(self.path)


def find_shape(open_text: TextOpener, request: Request) -> Shape:
    with open_text() as file:
        text = JsonText(file)
        if text.peek() == "[":
            runs = text.runs()
            if all(isinstance(item, dict | list) for item in next(runs, [])[:1]):
                return Shape(partial(_lists, open_text))
            deque(runs, maxlen=0)
            if not text.peek():
                raise InputError('it is a list of single values, not of objects. Write each as {"name": value}.')
            return Shape(partial(_values, open_text))
        with suppress(TooLong):  # then it is no row, and may hold them all
            text.value()
            if text.peek():
                return Shape(partial(_values, open_text))
    return _shape_of_object(open_text, request)


def _shape_of_object(open_text: TextOpener, request: Request) -> Shape:
    """The columns that the command wants show which keys are the columns."""
    wanted = set(map(fold_name, request.wanted))

    def n_wanted(names: Iterable[Any]) -> int:
        return len(wanted.intersection(fold_name(name) for name in names if isinstance(name, str)))

    with open_text() as file:
        members = list(islice(_members(JsonText(file), n_wanted), _MEMBERS_TO_JUDGE))
    outer = {member.path[0] for member in members}
    inner = {member.path[1] for member in members if len(member.path) > 1}
    is_keyed = bool(members) and all(len(member.path) > 1 for member in members)
    lists = [member for member in members if member.holds in (dict, list)]
    headers = {member.path[:-1]: member for member in members if member.path[-1] in _HEADER_KEYS}

    def header_of(rows: Member) -> list[Any] | None:
        header = headers.get(rows.path[:-1])
        if header is None or rows.holds is not list or header.holds not in (str, bytes):
            return None
        return list(islice(chain.from_iterable(_list_at(open_text, header.start)), MOST_COLUMNS + 1))

    def fit(rows: Member) -> tuple[int, int]:
        header = headers.get(rows.path[:-1], rows) if rows.holds is list else rows
        return header.n_wanted, rows.length or 0

    named = {member.name: member for member in lists}
    if lists and request.sheet is not None:
        if request.sheet not in named:
            raise InputError(f'it has no list "{request.sheet}". {suggest(request.sheet, named)}')
        return Shape(partial(_list_at, open_text, named[request.sheet].start), header_of(named[request.sheet]))
    best = max(lists, key=fit, default=None)
    if best and fit(best)[0] >= max(n_wanted(outer), is_keyed * n_wanted(inner)):
        if others := [f"{member.name} ({member.length:,})" for member in lists if member is not best]:
            request.tell(f'has other lists than "{best.name}", which was read: {listing(others)}. Choose with --sheet.')
        return Shape(partial(_list_at, open_text, best.start), header_of(best))
    # Failing the wanted names, it is the keys of rows that are numbers.
    if is_keyed and (n_wanted(inner), _are_numbers(outer)) > (n_wanted(outer), _are_numbers(inner)):
        return Shape(partial(_keyed_rows, open_text))
    if members and all(len(member.path) > 1 or member.length is not None for member in members):
        return _columns(open_text, request)
    return Shape(partial(_values, open_text))


def _are_numbers(keys: Iterable[str]) -> bool:
    return all(map(str.isdecimal, keys))


def _members(text: JsonText, n_wanted: Callable[[Any], int], path: tuple[str, ...] = ()) -> Iterator[Member]:
    for key in text.each_key():
        sign, start = text.peek(), text.position
        if sign == "{" and len(path) < _DEEPEST_WRAPPING:
            yield from _members(text, n_wanted, (*path, key))
        elif sign == "[":
            runs = text.runs()
            run = next(runs, [])
            holds = type(run[0]) if run else None
            names = run[0] if holds in (dict, list) else run if key in _HEADER_KEYS else []
            yield Member((*path, key), start, len(run) + sum(map(len, runs)), holds, n_wanted(names))
        else:
            text.value()
            yield Member((*path, key), start)
    if not path:
        _check_end(text)


def _check_end(text: JsonText) -> None:
    if text.peek():
        raise text.fault("More follows an object that is too long to be a row")


def _values(open_text: TextOpener) -> Runs:
    with open_text() as file:
        yield from JsonText(file).runs(is_list=False)


def _lists(open_text: TextOpener) -> Runs:
    """Joining files end to end leaves one list after another."""
    with open_text() as file:
        text = JsonText(file)
        while text.peek():
            yield from text.runs()


def _list_at(open_text: TextOpener, start: int) -> Runs:
    with open_text() as file:
        yield from JsonText(file, start).runs()


def _keyed_rows(open_text: TextOpener) -> Runs:
    with open_text() as file:
        text = JsonText(file)
        run: list[Any] = []
        start = 0
        for _ in text.each_key():
            run.append(text.value())
            if text.position - start > RUN_CHARACTERS:
                yield run
                run, start = [], text.position
        _check_end(text)
        yield run


def _columns(open_text: TextOpener, request: Request) -> Shape:
    """Each is a list, or an object whose keys name the rows."""
    places: dict[str, int] = {}
    columns: dict[str, list[Any]] = {}
    longest = n_labels = 0
    list_lengths = set()
    with open_text() as file:
        text = JsonText(file)
        for name in text.each_key():
            column = columns[name] = []
            is_list = text.peek() == "["
            for place, value in enumerate(chain.from_iterable(text.runs())) if is_list else _placed(text, places):
                column += [None] * (place + 1 - len(column))
                # Nested values take far less room as text, but labels must stay apart.
                if isinstance(value, list) and request.is_target(name):
                    column[place] = list(map(as_cell, value))
                    n_labels += len(value)
                else:
                    column[place] = as_cell(value) if isinstance(value, list | dict) else value
                longest = max(longest, len(column))
                if longest * len(columns) + n_labels > _MOST_CELLS_HELD or text.position > _MOST_CHARACTERS_HELD:
                    raise InputError(
                        f"it is an object of columns, beyond the limit of {_MOST_CELLS_HELD:,} cells or "
                        f'{_MOST_CHARACTERS_HELD >> 20} MB. Save it by rows, as with to_json(orient="records").'
                    )
            list_lengths |= {len(column)} if is_list else set()
        _check_end(text)
    if not longest:
        raise InputError("it is empty.")
    if list_lengths - {longest}:
        raise InputError("its columns have different lengths. Fill the gaps with null, or put a single row in a list.")

    def runs() -> Runs:
        return in_pieces(map(list, zip_longest(*columns.values())), ROWS_A_PIECE)

    return Shape(runs, list(columns))


def _placed(text: JsonText, places: dict[str, int]) -> Iterator[tuple[int, Any]]:
    for key in text.each_key():
        yield places.setdefault(key, len(places)), text.value()
