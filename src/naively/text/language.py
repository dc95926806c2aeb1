"""Stop words, stems and lemmas, from the libraries of the "language" extra."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from naively.errors import InputError, missing_extra, suggest
from naively.text.characters import CharacterTable
from naively.text.options import TextOptions
from naively.text.scanner import readable, stream_of, words_of


def _library(name: str, feature: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise missing_extra(feature, "language") from None


def stop_words_of(language: str) -> list[str]:
    library = _library("stopwords", "A language's stop words")
    try:
        return [word for word in library.get_stopwords(language.lower()) if word]
    except library.LanguageNotAvailable:
        raise InputError(
            f'There are no stop words for "{language}". {suggest(language, library.languages())}'
        ) from None


def _stemmer(language: str) -> Callable[[str], str]:
    library, names = _library("snowballstemmer", "Stemming"), _library("stopwords", "Stemming").LANGUAGE_MAPPING
    try:
        stem: Callable[[str], str] = library.stemmer(names.get(language.lower(), language.lower())).stemWord
    except KeyError:
        raise InputError(f'There is no stemmer for "{language}". {suggest(language, library.algorithms())}') from None
    return stem


def _lemmatizer(language: str) -> Callable[[str], str]:
    library = _library("simplemma", "Lemmatization")
    codes = {name: code for code, name in _library("stopwords", "Lemmatization").LANGUAGE_MAPPING.items()}
    code = codes.get(language.lower(), language.lower())
    try:
        library.lemmatize("a", lang=code)
    except ValueError:
        raise InputError(f'There is no lemmatizer for "{language}". Give a two-letter code, such as "en".') from None
    return lambda word: str(library.lemmatize(word, lang=code))


def word_rewriter(options: TextOptions, table: CharacterTable) -> Callable[[bytes], bytes]:
    """What each scanned word becomes; a stop word becomes empty. A stemmer keeps state, so use one a thread."""
    listed = stop_words_of(options.stop_words) if isinstance(options.stop_words, str) else options.stop_words or ()
    stop_words = {word for phrase in listed for word in words_of(stream_of(phrase, table))}
    steps = [_lemmatizer(options.lemmatize)] if options.lemmatize else []
    steps += [_stemmer(options.stem)] if options.stem else []

    def rewrite(word: bytes) -> bytes:
        if word in stop_words:
            return b""
        if not steps:
            return word
        text = readable(word)
        for step in steps:
            text = step(text)
        return text.encode() if text.isascii() and text.isalpha() and text.islower() else stream_of(text, table) or word

    return rewrite
