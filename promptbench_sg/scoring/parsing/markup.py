"""Reduce markdown, LaTeX, HTML and typography to plain text, one paragraph or item a line."""

import html
import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    {"’": "'", "‘": "'", "−": "-", "‐": "-", "–": "-", "—": " - ", "。": ". ", "、": ", "}
    | {"⁄": "/", "\r": "\n", "\t": " ", "→": " -> ", "⇒": " -> ", "【": "[", "】": "]"}
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufe0f\ufeff\u20e3“”„«»「」『』")
)
_ENTITY = re.compile(r"&#?\w{2,8};")
_BOX = re.compile(r"(\[[ xX✓✔]?\]|\([ xX•]\)|[☐☑☒])")
_EMPTY_BOXES = ("[ ]", "[]", "( )", "☐")
# (the characters without which it cannot match, pattern, replacement)
_REWRITES = tuple(
    (marks, re.compile(pattern, re.MULTILINE), replacement)
    for marks, pattern, replacement in (
        ("~", r"~~[^~\n]{1,200}~~", ""),  # struck out, so taken back
        ("[", r"\[[x✓✔]\] (?=[\w*])", ""),
        ("`", r"```(?:[a-z]{1,12}$(?!\n```\s{0,4}\Z))?", "\n"),
        ("<", r"</?(?:[biu]|em|strong)>", ""),
        ("<", r"</[\w-]{1,24}>|<br ?/?>|<[\w-]{1,24}>(?=[^<]{0,2000}+</)", "\n"),
        ("\\", r"\\[dt]?frac\{([\d.]{1,8})\}\{([\d.]{1,8})\}", r"\1/\2"),
        ("\\$", r"\\(?:(?:text|math)[a-z]{0,4}|boxed|[()\[\]])|\$(?!\d{2})", ""),
        ("\\", r"\\(?:[ ,;!]|n\b)", " "),
        ("*", r"\*(?<=\d\*)(?=\d)", " x "),
        ('*`"{}\\', r'[*`"{}\\]', ""),
        ("'", r"'(?:(?<!\w')|(?!\w))", ""),
        ("|", r"(?<=\w) ?\| ?(?=\w)", ": "),  # the cells of a table row
        ("_|", r"[_|]", " "),
        (" ", r"  +", " "),
        ("#>-+•=", r"^ ?(?:(?:#{1,6}|>|[-+•](?= )|[-=]{3,}+$) ?){1,4}", ""),
        ("\n", r" ?\n\s*", "\n"),
        ("'", r"won't\b", "will not"),
        ("'", r"n't\b(?<=[Cc]an't)", "n not"),
        ("'", r"n't\b", " not"),
        ("a", r"annot\b(?<=[Cc]annot)", "an not"),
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
    for marks, pattern, replacement in _REWRITES:
        if any(map(text.__contains__, marks)):
            text = pattern.sub(replacement, text)
    return text.strip()


def _ticked_only(line: str) -> str:
    """Drop the options whose box is empty, whether the boxes come before or after them."""
    parts = _BOX.split(line)
    texts, boxes = parts[::2], parts[1::2]
    outside = texts.pop(0 if texts[-1].strip(" .|*") else -1)
    ticked = [text for box, text in zip(boxes, texts, strict=True) if box not in _EMPTY_BOXES]
    return outside + " and ".join(ticked)
