"""HTML as its reader sees it, in time and memory that no markup can inflate."""

import re

from selectolax.lexbor import LexborHTMLParser

from naively.mail.message.styles import RENAMED, remove_hidden, remove_undisplayed

# These part words on the screen. Others, as in `mort<b>ga</b>ge`, do not.
_BREAKS = re.compile(
    r"<(?=(?:p|br|t[dhr]|div|li|h[1-6r]|table|[oud]l|d[dt]|center|blockquote|pre|option|img|section|article"
    r"|/(?:p|div|h[1-6]|table|[oud]l|center|blockquote|pre|section|article))\b)",
    re.IGNORECASE | re.ASCII,
)
_TAG = re.compile(r"<([a-zA-Z][^<>]{0,2000}+)>")
# Of a long page, the first stretch or two usually have all the tags that are kept.
_TAGS_KEPT, _STRETCH = 60, 3000
_ALL_RENAMED = "|".join(RENAMED)
_OPENS_RENAMED, _CLOSES_RENAMED = (rf"(?ai){start}(?=(?:{_ALL_RENAMED})[\s/>])" for start in ("<", "</"))
# The parser compares each attribute with all the others of its element, and pools those of every <body> and <html>.
_ATTRIBUTE = r"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+"""
_CROWDED_TAG = rf"(?a)<[a-zA-Z][^\s/>]{{0,99}}+(?:{_ATTRIBUTE}){{100}}"
_ROOT_TAG = r"(?ai)<(?=(?:body|html)[\s/>])"
_MOST_ROOT_TAGS = 20
# A page whose length times its tags is below this cannot keep the parser busy, however it is tangled.
_SMALL_PAGE = 500_000
_SHORT_SOURCE, _CROWDED_SOURCE = 5000, 30_000


def _untangled(source: str, tags: int) -> str:
    if len(source) > _SHORT_SOURCE:
        *first, rest = re.split(_ROOT_TAG, source, maxsplit=_MOST_ROOT_TAGS)
        if len(first) == _MOST_ROOT_TAGS:
            source = "<".join([*first, re.sub(_ROOT_TAG, "<x-", rest)])
    if len(source) * tags > _SMALL_PAGE:
        source = re.sub(_CLOSES_RENAMED, "</x-", re.sub(_OPENS_RENAMED, "<x-", source))
    return source


def _first_tags(source: str) -> list[str]:
    tags: dict[str, None] = {}
    start = 0
    while start >= 0 and len(tags) < _TAGS_KEPT:
        stop = source.find("<", start + _STRETCH)
        tags |= dict.fromkeys(_TAG.findall(source, start, stop if stop >= 0 else len(source)))
        start = stop
    return list(tags)[:_TAGS_KEPT]


class Page:
    """The `visible` and the `hidden` text, and the first different opening `tags` with their attributes.

    Without `follows_styles`, only `display:none` on an element itself hides it, and `hidden` stays empty.
    """

    def __init__(self, source: str, most_tags: int, follows_styles: bool) -> None:
        self.n_tags = min(source.count("<"), most_tags)
        if self.n_tags == most_tags:
            source = "<".join(source.split("<", most_tags + 1)[: most_tags + 1])
        n_tags = self.n_tags
        if len(source) > _SHORT_SOURCE and (crowded := re.search(_CROWDED_TAG, source)):
            # The parser can afford this once a message.
            source, self.n_tags = source[: crowded.start() + _CROWDED_SOURCE], most_tags
        tree = LexborHTMLParser(_BREAKS.sub(" <", _untangled(source, n_tags)).encode(errors="replace"))
        self.hidden = remove_hidden(tree, source, n_tags) if follows_styles else remove_undisplayed(tree, source)
        tree.strip_tags(["script", "style", "title"])
        self.visible: str = tree.body.text() if tree.body else ""
        self.tags = _first_tags(source)
