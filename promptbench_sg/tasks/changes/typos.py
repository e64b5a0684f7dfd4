"""Seeded slips of typing. They are part of a prompt, so a change here makes users pay again."""

import re

from promptbench_sg.core.hashing import digest, permutation
from promptbench_sg.tasks.changes.texts import Text

_ONE_WORD_IN = 8
_USUAL_LENGTH = 4
"""In a shorter word a slip too often makes another word, as "not" becomes "no"."""
_WORD = re.compile(r"(?<![\w@#\\/.])[^\W\d_]{2,}(?![\w@/]|\.\w)")
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEXT_KEY = {
    key: row[n + 1] if n + 1 < len(row) else row[n - 1]
    for row in _KEYBOARD
    for n, key in enumerate(row)
}


def with_typos(given: Text, seed: int) -> str:
    """One word in eight gets a slip, and at least one. Equal texts get the same ones."""
    text = given.text
    kept = [
        found.span()
        for phrase in (*given.pointed_to, *given.answers)
        for found in re.finditer(rf"(?<!\w){re.escape(phrase)}", text, re.IGNORECASE)
    ]
    words = [
        word
        for word in _WORD.finditer(text)
        if not any(start < word.end() and word.start() < end for start, end in kept)
    ]
    words = [word for word in words if len(word[0]) >= _USUAL_LENGTH] or words
    order = list(permutation(len(words), "typos", seed, text))
    parts, end = [], 0
    for place in sorted(order[: max(round(len(words) / _ONE_WORD_IN), 1)]):
        word = words[place]
        parts += [text[end : word.start()], _slip(word[0], digest(seed, text, place, length=8))]
        end = word.end()
    return "".join([*parts, text[end:]])


def _slip(word: str, chance: str) -> str:
    """The first letter stays, as it does when people mistype."""
    number = int(chance, 16)
    at = 1 + number // 4 % (len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    slips = (
        before + after[:1] + letter + after[1:],
        before + after,
        before + _NEXT_KEY.get(letter, letter) + after,
    )
    doubled = before + 2 * letter + after
    slip = (*slips, doubled)[number % 4]
    return doubled if slip == word else slip
