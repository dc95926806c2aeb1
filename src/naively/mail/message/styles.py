"""Finding the text of a page that its reader cannot see."""

import re
from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

# The parser copies these elements without limit: the HTML standard's formatting elements into each later paragraph,
# and options into their <select>. On a large page they get the prefix "x-", which makes them ordinary elements.
RENAMED = ("a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u", "select")

Style = dict[str, str]

_UNDISPLAYED = '[hidden], [style*="display:none" i], [style*="display: none" i]'
_ROOTS = ("html", "head", "body")
_NEVER_SHOWN = ("noembed", "noframes", "iframe", "datalist")
# Quick tests, in lower case, that whatever can hide text passes. Each starts with a word, which is quick to find.
_SIGNS_OF_HIDING = [
    re.compile(sign)
    for sign in (
        r"display[^a-z]*+none",
        r"hidden(?<!type=.hidden)(?<!type=hidden)",
        r"visibility",
        r"opacity",
        r"font(?:-size)?\s*:(?:\s*+[a-z]++|\s*+\d00\b){0,4}\s*+(?:[0-2](?!\d)|\.|\d\d?%)",
        r":\s*(?:-\d\d|/\*|&#)",
        r"<(?:noembed|noframes|iframe|datalist)",
    )
]
_TEXT_COLOUR = re.compile(r"""color(?<!bgcolor)(?<!-color)\s*[:=][\s"']*+([#\w]{1,20})""")
_GROUND_COLOUR = re.compile(r"""b(?:gcolor|ackground(?:-color)?)\s*[:=][\s"']*+([#\w]{1,20})""")
_COMMENT = r"(?s)/\*.*?(?:\*/|$)|<!--|-->"
_TYPE_SELECTOR = r"(?<![\w.#-])\w"
_LENGTH = r"(-?\d{0,9}\.?\d{1,9})\s*([a-z%]*)"
_PIXELS = {"": 1.0, "px": 1.0, "pt": 4 / 3, "mm": 3.8, "cm": 38.0, "in": 96.0, "rem": 16.0}
_RELATIVE = {"em": 1.0, "ex": 0.5, "%": 0.01}
_USUAL_FONT, _LEGIBLE_FONT, _OFF_SCREEN, _FAINTEST = 16.0, 3.0, -500.0, 0.1
# Colours that differ by less in red, in green and in blue look the same.
_LEAST_CONTRAST = 16
_NAMED = {"white": "#ffffff", "snow": "#fffafa", "ivory": "#fffff0", "whitesmoke": "#f5f5f5", "black": "#000000"}
_ATTRIBUTES = {"color": "color", "text": "color", "bgcolor": "background", "background": "background-image"}
_SIZES = {"height", "max-height", "width", "max-width"}
_SHIFTS = {"left", "top", "text-indent", "margin-left", "margin-top"}
_PROPERTIES = {"display", "visibility", "opacity", "overflow", "font-size", *_ATTRIBUTES.values(), *_SIZES, *_SHIFTS}
_STYLING = {"style", "hidden", "href", "size", *_ATTRIBUTES}
_WITHOUT_TEXT = {"br", "img", "script", "style", "title", "-comment"}
_MOST_COLOUR_PAIRS = 100
_LONGEST_STYLE, _LONGEST_SHEETS = 2000, 50_000
# Matching a selector takes at most about the page's tags to the power of the selector's parts.
_STEPS_A_TAG = 2000
_MATCHES_A_TAG = 5


def remove_undisplayed(tree: LexborHTMLParser, source: str) -> str:
    if "none" in source or "hidden" in source or "NONE" in source:
        for node in reversed(tree.css(_UNDISPLAYED)):
            if node.tag not in _ROOTS:
                node.decompose(recursive=False)
    return ""


@lru_cache(1024)
def _declarations(block: str) -> Style:
    """Those that are important have "!" before their name."""
    style = {}
    for declaration in re.sub(_COMMENT, "", block.lower()).split(";"):
        name, _, value = declaration.partition(":")
        value, is_important, _ = value.partition("!")
        name = name.strip().replace("background-color", "background")
        name = "font-size" if name == "font" else name
        if name in _PROPERTIES:
            style[is_important + name] = value.strip()
    return style


@lru_cache(1024)
def _pixels(value: str | None, font: float = _USUAL_FONT) -> float:
    """A length that is absent, or cannot be read, is taken to be an ordinary one."""
    if not value or not (length := re.search(_LENGTH, re.sub(r"^(?:[a-z]+ |[1-9]00 )+", "", value))):
        return _USUAL_FONT
    return float(length[1]) * (font * _RELATIVE[length[2]] if length[2] in _RELATIVE else _PIXELS.get(length[2], font))


@lru_cache(1024)
def _channels(colour: str) -> tuple[float, ...]:
    """Red, green, blue and opacity; or nothing, for a colour that is not known."""
    colour = _NAMED.get(colour, colour)
    if digits := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", colour):
        return *bytes.fromhex(digits[1] if len(digits[1]) == 6 else re.sub(".", r"\g<0>\g<0>", digits[1])), 1.0
    if colour.startswith("rgb") and len(numbers := re.findall(r"\d{0,9}\.?\d{1,9}", colour)) >= 3:
        return (*map(float, numbers), 1.0)[:4]
    return (0.0, 0.0, 0.0, 0.0) if colour == "transparent" else ()


@lru_cache(1024)
def _is_clear(colour: str) -> bool:
    return colour in ("", "none", "inherit") or any(alpha < _FAINTEST for alpha in _channels(colour)[3:])


def _is_gone(style: Style) -> bool:
    """Whether an element is hidden with all that it holds."""
    if style.get("display") == "none" or ("opacity" in style and _pixels(style["opacity"], 1.0) < _FAINTEST):
        return True
    if style.get("overflow") == "hidden" and any(_pixels(style.get(name)) < _LEGIBLE_FONT for name in _SIZES):
        return True
    return not _SHIFTS.isdisjoint(style) and any(_pixels(style.get(name)) < _OFF_SCREEN for name in _SHIFTS)


@lru_cache(1024)
def _looks_alike(colour: str, other: str) -> bool:
    first, second = _channels(colour), _channels(other)
    if not first or not second:
        return colour == other
    return all(abs(one - two) < _LEAST_CONTRAST for one, two in zip(first, second, strict=True))


class _Look:
    """What an element passes on to those within it. They can undo all of it, unless it is gone."""

    is_gone = hides = False
    visibility = "visible"
    font = _USUAL_FONT
    colour, background = "black", "white"

    def within(self, style: Style) -> "_Look":
        if self.is_gone or not style:
            return self
        look = _Look()
        look.is_gone = _is_gone(style)
        look.visibility = style.get("visibility", self.visibility)
        look.font = _pixels(style["font-size"], self.font) if "font-size" in style else self.font
        look.colour = colour if (colour := style.get("color")) and colour not in ("inherit", "none") else self.colour
        background = style.get("background-image") or style.get("background", "")
        look.background = self.background if _is_clear(background) else background
        is_illegible = look.font < _LEGIBLE_FONT or _is_clear(look.colour) or _looks_alike(look.colour, look.background)
        look.hides = look.is_gone or look.visibility in ("hidden", "collapse") or is_illegible
        return look


def _rules(sheets: str) -> Iterator[tuple[str, Style]]:
    """Each selector with its declarations. Rules for print, or for some screens only, are left out."""
    is_conditional: list[bool] = []
    for text, brace in re.findall(r"([^{}]*+)([{}]|$)", re.sub(_COMMENT, "", sheets)):
        if brace == "{":
            prelude = text.rpartition(";")[2].strip()
            is_for_some = prelude.startswith("@") and not re.fullmatch(r"@media\s+(only\s+)?(screen|all)", prelude)
            is_conditional.append(is_for_some or is_conditional[-1:] == [True])
        elif is_conditional and not is_conditional.pop() and text.strip():
            yield from ((selector.strip(), _declarations(text[:_LONGEST_STYLE])) for selector in prelude.split(","))


def _sheet_styles(tree: LexborHTMLParser, tags: int) -> dict[int, Style]:
    """What the style sheets say of each element, as far as a bounded amount of matching gets."""
    sheets = "".join(node.text() for node in tree.css("style"))[:_LONGEST_SHEETS]
    rules = [rule for rule in _rules(sheets) if rule[1] and re.fullmatch(r"[\w\s.#>*-]{1,200}", rule[0])]
    # The more specific come later, and so win.
    rules.sort(key=lambda rule: (rule[0].count("#"), rule[0].count("."), len(re.findall(_TYPE_SELECTOR, rule[0]))))
    styles: dict[int, Style] = {}
    steps, matches = _STEPS_A_TAG * tags, _MATCHES_A_TAG * tags
    for selector, style in rules:
        cost = tags ** len(selector.replace(">", " ").split()) + _STEPS_A_TAG // 10
        if cost > steps or matches < 0:
            continue
        steps -= cost
        renamed = re.sub(rf"(?i)(?<![\w.#-])(?=(?:{'|'.join(RENAMED)})(?![\w-]))", "x-", selector)
        try:
            nodes = tree.css(selector if renamed == selector else f"{selector}, {renamed}")
        except SelectolaxError:
            continue
        matches -= len(nodes)
        for node in nodes:
            styles[node.mem_id] = styles.get(node.mem_id, {}) | style
    return styles


def _style_of(tag: str | None, attributes: dict[str, str | None], from_sheets: Style | None) -> Style:
    style = {
        _ATTRIBUTES[name]: (value or "")[:_LONGEST_STYLE].lower()
        for name, value in attributes.items()
        if name in _ATTRIBUTES
    }
    if "hidden" in attributes or tag in _NEVER_SHOWN:
        style["display"] = "none"
    if "href" in attributes and tag in ("a", "x-a"):
        style["color"] = "blue"
    if "size" in attributes and tag in ("font", "x-font"):
        style["font-size"] = "medium"
    if from_sheets or "style" in attributes:
        style |= from_sheets or {}
        style |= _declarations((attributes.get("style") or "")[:_LONGEST_STYLE])
        style |= {name[1:]: value for name, value in style.items() if name[0] == "!"}
    # Mail programs put the message within a page of their own, and drop its outermost elements.
    return style | {"display": "", "opacity": ""} if tag in _ROOTS else style


def _may_hide(source: str) -> bool:
    if any(sign.search(source) for sign in _SIGNS_OF_HIDING):
        return True
    colours = set(_TEXT_COLOUR.findall(source))
    grounds = {"white", *_GROUND_COLOUR.findall(source)} if colours else set()
    if len(colours) * len(grounds) > _MOST_COLOUR_PAIRS or not colours.isdisjoint(("rgb", "rgba", "transparent")):
        return True
    return any(_looks_alike(colour, ground) for colour in colours for ground in grounds)


def remove_hidden(tree: LexborHTMLParser, source: str, tags: int) -> str:
    """Take out and return the text that is undisplayed, too small, off the screen or in the colour of its ground."""
    if not tree.body or not _may_hide(source.lower()):
        return ""
    from_sheets, hidden = _sheet_styles(tree, tags), []
    waiting = [(tree.body, tree.body.tag, _Look())]
    # A page repeats a few styles many times.
    known: dict[tuple[object, ...], _Look] = {}
    while waiting:
        node, tag, look = waiting.pop()
        attributes = node.attributes
        if from_sheets and (sheet := from_sheets.get(node.mem_id)):
            look = look.within(_style_of(tag, attributes, sheet))
        elif not _STYLING.isdisjoint(attributes) or tag in _NEVER_SHOWN:
            if (key := (look, tag, *attributes.items())) not in known:
                known[key] = look.within(_style_of(tag, attributes, None))
            look = known[key]
        for child in node.iter(look.hides):
            if (tag := child.tag) == "-text":
                hidden.append(child)
            elif tag not in _WITHOUT_TEXT:
                waiting.append((child, tag, look))
    text = " ".join(node.text() for node in hidden)
    for node in hidden:
        node.decompose(recursive=False)
    return text
