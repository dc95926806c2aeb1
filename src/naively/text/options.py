"""How text is cut into tokens."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from naively.errors import InputError, suggest

LONGEST_GRAM = 10
_SPLITS = ("words", "marks", "whitespace", "characters")


@dataclass(frozen=True, kw_only=True, repr=False)
class TextOptions:
    """
    split: "words" keeps runs of letters and digits; "marks" also keeps each punctuation mark and symbol;
        "whitespace" cuts at spaces alone; "characters" makes each character a token.
    ngrams: the longest run of tokens to count, or a (shortest, longest) pair.
    lowercase: whether to fold case.
    stop_words: a language, or the words themselves, to leave out.
    stem, lemmatize: a language in which to reduce each word to its stem or its dictionary form.
    """

    split: Literal["words", "marks", "whitespace", "characters"] = "words"
    ngrams: int | tuple[int, int] = 1
    lowercase: bool = True
    stop_words: str | Iterable[str] | None = None
    stem: str | None = None
    lemmatize: str | None = None

    def __post_init__(self) -> None:
        if self.split not in _SPLITS:
            raise InputError(f'There is no way to split text called "{self.split}". {suggest(self.split, _SPLITS)}')
        if isinstance(self.ngrams, list):
            object.__setattr__(self, "ngrams", tuple(self.ngrams))
        lengths: Any = self.lengths
        is_pair = isinstance(lengths, tuple) and len(lengths) == 2 and all(isinstance(n, int) for n in lengths)
        if not is_pair or not 1 <= lengths[0] <= lengths[1] <= LONGEST_GRAM:
            raise InputError(
                f"ngrams is {self.ngrams!r}. Give a length from 1 to {LONGEST_GRAM}, or a pair like (2, 4)."
            )
        if not isinstance(self.stop_words, str | None):
            object.__setattr__(self, "stop_words", word_list("stop_words", self.stop_words))
        if not isinstance(self.stem, str | None) or not isinstance(self.lemmatize, str | None):
            raise InputError('stem and lemmatize take a language, such as "english" or "en".')
        if self.split == "characters" and self.rewrites_words:
            raise InputError('Stop words, stems and lemmas apply to words. Leave them out with split="characters".')

    @property
    def lengths(self) -> tuple[int, int]:
        return (1, self.ngrams) if isinstance(self.ngrams, int) else self.ngrams

    @property
    def rewrites_words(self) -> bool:
        return bool(self.stop_words or self.stem or self.lemmatize)


def word_list(option: str, words: Any) -> tuple[str, ...]:
    listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [None]
    if not all(isinstance(word, str) for word in listed):
        raise InputError(f"{option} must be a list of strings.")
    return tuple(sorted(set(listed)))  # type: ignore[arg-type]
