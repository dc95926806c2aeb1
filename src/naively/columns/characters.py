"""The digits, signs and spaces of any script as the ASCII ones that they stand for."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

# Unicode gives these no ASCII equivalent. The Arabic thousands mark becomes the one that cannot mark decimals.
_MARKS = {"−": "-", "’": "'", "ʼ": "'", "٫": ".", "٬": "'", "٪": "%", "،": ","}
# Marks of writing direction, spaces and dashes.
_BY_CATEGORY = {"Cf": "", "Zs": " ", "Pd": "-"}


def _plain_character(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.decomposition(character).startswith("<wide>"):
        return unicodedata.normalize("NFKC", character)
    return _BY_CATEGORY.get(unicodedata.category(character), _MARKS.get(character, character))


def plain(strings: pa.Array) -> pa.Array:
    """Letters and currency signs stay as they are."""
    if pc.all(pc.string_is_ascii(strings), min_count=0).as_py():
        return strings
    beyond_ascii = pc.unique(pc.replace_substring_regex(strings, "[[:ascii:]]+", "")).drop_null()
    for character in set("".join(beyond_ascii.to_pylist())):
        if (replacement := _plain_character(character)) != character:
            strings = pc.replace_substring(strings, character, replacement)
    return strings
