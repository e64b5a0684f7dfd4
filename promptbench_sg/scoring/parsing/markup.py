"""Reduce markdown, LaTeX, HTML and typography to plain text, one paragraph or item a line."""

import html
import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    {"’": "'", "‘": "'", "−": "-", "‐": "-", "–": "-", "—": " - ", "。": ". ", "、": ", "}
    | {"⁄": "/", "\r": "\n", "\t": " ", "→": " -> ", "⇒": " -> ", "【": "(", "】": ")"}
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufe0f\ufeff\u20e3“”„«»「」『』")
)
_ENTITY = re.compile(r"&#?\w{2,8};")
_BOX = re.compile(r"(\[[ xX✓✔]?\]|\([ xX•]\)|[☐☑☒])")
_EMPTY_BOXES = ("[ ]", "[]", "( )", "☐")
_REWRITES = tuple(
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"~~[^~\n]{1,200}~~", ""),  # struck out, so taken back
        (r"\[[x✓✔]\] (?=[\w*])", ""),
        (r"```(?:[a-z]{1,12}$(?!\n```\s{0,4}\Z))?", "\n"),
        (r"</?(?:b|i|u|em|strong|code|span)>", ""),
        (r"</[\w-]{1,24}>|<br ?/?>|<(?:p|li|div)>|<([\w-]{1,24})>(?=[^<]{0,2000}+</)", "\n"),
        (r"\\[dt]?frac\{([\d.]{1,8})\}\{([\d.]{1,8})\}", r"\1/\2"),
        (r"\\(?:text|math)[a-z]{0,4}|\\(?:boxed|fbox|displaystyle)|\\[()\[\]]|\$(?!\d{2})", ""),
        (r"\\[ ,;!]|\\quad|\\n\b", " "),
        (r"(?<=\d)[*](?=\d)", " x "),
        (r"""[*`"{}\\]|(?<!\w)'|'(?!\w)""", ""),
        (r"(?<=\w) ?\| ?(?=\w)", ": "),  # the cells of a table row
        (r"[_|]", " "),
        (r"[^\S\n]+", " "),
        (r"^ ?(?:(?:#{1,6}|>|[-+•](?= )|[-=]{3,}+$) ?){0,4}| $", ""),
        (r"\n{2,}", "\n"),
        (r"\b([Cc])an(?:'t|not)\b", r"\1an not"),
        (r"\b([Ww])on't\b", r"\1ill not"),
        (r"n't\b", " not"),
    )
)


def plain(text: str) -> str:
    """Return the words and punctuation that a reader of the rendered text would see."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.replace("½", ".5"))
    text = text.translate(_TYPOGRAPHY)
    if any(box in text for box in _EMPTY_BOXES):
        text = "\n".join(map(_ticked_only, text.split("\n")))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def _ticked_only(line: str) -> str:
    """Drop the options whose box is empty, whether the boxes come before or after them."""
    parts = _BOX.split(line)
    texts, boxes = parts[::2], parts[1::2]
    outside = texts.pop(0 if texts[-1].strip(" .|*") else -1)
    ticked = [text for box, text in zip(boxes, texts, strict=True) if box not in _EMPTY_BOXES]
    return outside + " and ".join(ticked)
