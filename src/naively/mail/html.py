"""HTML as its reader sees it."""

import re

from selectolax.lexbor import LexborHTMLParser

# Browsers stop nesting at a few hundred too, and the parser's time grows with the square of the depth.
_MOST_TAGS = 20_000
# These part words on the screen. Others, as in `mort<b>ga</b>ge`, do not.
_BREAKS = re.compile(
    r"<(?=(?:p|br|t[dhr]|div|li|h[1-6r]|table|[oud]l|d[dt]|center|blockquote|pre|option|img|section|article"
    r"|/(?:p|div|h[1-6]|table|[oud]l|center|blockquote|pre|section|article))\b)",
    re.IGNORECASE | re.ASCII,
)
_TAG = re.compile(r"<([a-zA-Z][^<>]{0,2000}+)>")
_HIDDEN = '[hidden], [style*="display:none" i], [style*="display: none" i]'


def read_html(source: str) -> tuple[str, list[str]]:
    """The visible text, and each different opening tag with its attributes."""
    if source.count("<") > _MOST_TAGS:
        source = "<".join(source.split("<", _MOST_TAGS)[:-1])
    page = LexborHTMLParser(_BREAKS.sub(" <", source).encode(errors="replace"))
    page.strip_tags(["script", "style", "title"])
    if "none" in source or "hidden" in source or "NONE" in source:
        for hidden in reversed(page.css(_HIDDEN)):
            if hidden.tag not in ("html", "head", "body"):
                hidden.decompose(recursive=False)
    return page.body.text() if page.body else "", list(dict.fromkeys(_TAG.findall(source)))
