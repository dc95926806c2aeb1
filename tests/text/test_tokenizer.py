import random
import re
import unicodedata

import pytest

from naively.bags.tokenizer import Tokenizer
from naively.columns.spans import Spans
from naively.text.characters import character_table
from naively.text.options import TextOptions
from naively.text.scanner import readable, stream_of, words_of

ALPHABET = "aB9_ \n\t.!'éÉßİǅﬁ½Ａ́ệَّ̣̂҃ЙёΣςक़िा한글数據カが๊กำ😀‍️\u00ad\u200b\u00a0™ﷺ\x00\x1f𠀀"


def tokens_of_each(texts, **options):
    spans = Spans.of_bytes(text if isinstance(text, bytes) else text.encode() for text in texts)
    rows = []
    for _, found, indptr in Tokenizer(TextOptions(**options)).pieces(spans):
        rows += [found[indptr[row] : indptr[row + 1]].to_bytes() for row in range(len(indptr) - 1)]
    return rows


def tokens(text, **options):
    return [readable(token) for token in tokens_of_each([text], **options)[0]]


def random_texts(alphabet, seed, count=300):
    chooser = random.Random(seed)
    return ["".join(chooser.choices(alphabet, k=chooser.randrange(40))) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("I don't, a_b 3.5!", {}, ["i", "don", "t", "a_b", "3", "5"]),
        ("STRASSE Straße ΟΔΟΣ οδος", {}, ["strasse", "strasse", "οδοσ", "οδοσ"]),
        ("ﬁne Ｗｉｄｅ 𝐛𝐨𝐥𝐝 Java™", {}, ["fine", "wide", "bold", "java"]),
        ("vi\u200bag\u00adra", {}, ["viagra"]),
        ("किताबें अच्छी हैं", {}, ["किताबें", "अच्छी", "हैं"]),
        ("한국어 단어", {}, ["한국어", "단어"]),
        ("买iPhone手机。好", {}, ["买", "iphone", "手", "手机", "机", "好"]),
        ("น้อง", {}, ["น้", "น้อ", "อ", "อง", "ง"]),
        ("Win $5!! 😀", {"split": "marks"}, ["win", "$", "5", "!", "!", "😀"]),
        ("Don't  stop,\nnow", {"split": "whitespace", "lowercase": False}, ["Don't", "stop,", "now"]),
        ("a, b c", {"ngrams": (2, 3)}, ["a b", "a b c", "b c"]),
        ("É  b", {"split": "characters", "ngrams": 2}, [" é", "é", "é ", " ", " b", "b", "b "]),
        ("the cats of 手机", {"stop_words": "en", "stem": "en", "ngrams": 2}, ["cat", "cat 手", "手", "手机", "机"]),
        (" \n", {"split": "characters", "ngrams": 3}, []),
    ],
)
def test_tokens(text, options, expected):
    assert tokens(text, **options) == expected


def test_plain_scripts_agree_with_a_regular_expression():
    texts = random_texts("abcXYZ019_ ,.-'\nжЖéÉ", 0)
    for text, found in zip(texts, tokens_of_each(texts), strict=True):
        assert [readable(token) for token in found] == re.findall(r"\w+", text.lower())


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_canonically_equal_texts_have_equal_tokens(form):
    texts = random_texts(ALPHABET, 1)
    normalised = [unicodedata.normalize(form, text) for text in texts]
    assert tokens_of_each(normalised, split="marks") == tokens_of_each(texts, split="marks")


@pytest.mark.parametrize("split", ["marks", "whitespace"])
def test_interpreted_and_compiled_agree(split):
    texts = [*random_texts(ALPHABET, 2), "ﷺ" * 500, "!" * 900]
    table = character_table(split, True)
    for text, found in zip(texts, tokens_of_each(texts, split=split), strict=True):
        assert words_of(stream_of(text, table)) == [token for token in found if b"\x1f" not in token]


@pytest.mark.parametrize("split", ["words", "marks", "whitespace"])
@pytest.mark.parametrize("lowercase", [True, False])
def test_blocks_agree_with_single_characters(split, lowercase):
    # A text that is alone and shorter than a block takes no short cut.
    chooser, table = random.Random(4), character_table(split, lowercase)
    for alphabet in (ALPHABET, "".join(map(chr, range(128))), "aB" * 20 + " ", "жЖй ,aΣ" * 3 + "\u0301", "a!"):
        short = ["".join(chooser.choices(alphabet, k=chooser.randrange(14))) for _ in range(300)]
        short += ["".join(chooser.choices(alphabet, k=60)).encode()[:60].decode(errors="ignore") for _ in range(100)]
        expected = [word for text in short for word in words_of(stream_of(text, table))]
        (compiled,) = tokens_of_each([" ".join(short)], split=split, lowercase=lowercase)
        assert [token for token in compiled if b"\x1f" not in token] == expected
        assert words_of(stream_of(" ".join(short), table)) == expected


@pytest.mark.parametrize("options", [{}, {"split": "marks", "ngrams": 3}, {"split": "characters", "ngrams": 4}])
def test_broken_utf8_stays_within_its_row(options):
    chooser = random.Random(3)
    texts = [text for _ in range(300) for text in (chooser.randbytes(chooser.randrange(30)), b"ok")]
    assert tokens_of_each(texts, **options)[1::2] == tokens_of_each([b"ok"], **options) * 300


def test_rows_survive_being_cut_into_pieces():
    texts = ["word " * 150_000, "", "é" * 400_000, "last"]
    assert [len(row) for row in tokens_of_each(texts)] == [150_000, 0, 1, 1]
