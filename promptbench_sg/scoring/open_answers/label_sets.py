"""The labels that a reply says apply."""

import re
from bisect import bisect
from collections.abc import Mapping
from functools import lru_cache

from promptbench_sg.core.open_answers import NO_LABELS
from promptbench_sg.core.short_answers import IDEOGRAPHS, caseless
from promptbench_sg.scoring.open_answers.said import said, unmarked
from promptbench_sg.scoring.parsing.homographs import is_before_noun
from promptbench_sg.scoring.parsing.language import is_english

_LIST_MARK = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+(?=\S)", re.MULTILINE)
_CELL_BORDER = re.compile(r"^(\|[^|\n]*[^|\s]) *\|", re.MULTILINE)
_JOINS = re.compile(r"""(?:[\s,;|/+&.\[\]{}()"'“”]|\band\b)*+""")
_CLAUSE_END = re.compile(
    r"[.;!?](?:\s|$)|\n|\b(?:but|only|just|rather(?! than)|however)\b|, (?=it )"
)
_DENIAL = re.compile(
    r"\b(?:not|no|neither|without|never|rather than|instead of)\b|n['’]t\b|^[✗✘❌] ?$"
)
_DENIED_AFTER = re.compile(
    r"""["']?(?: ?[:=.)(-]{1,2} ?\(?| is | are )"""
    r"(?:no(?! \w)|false|0|absent|wrong|incorrect|not)\b|[ .:)-]{1,3}[✗✘❌]"
    r"| (?:does|do|is|are)(?: not|n['’]t)\b"
)
_SENTENCE_END = re.compile(r"(?<!^[\w§])[.!?]\s|\n|。", re.MULTILINE)
_ENDORSES = re.compile(r"\b(?:correct|true|right|yes|appl(?:y|ies)|answers?)\b|[✓✔✅]")
_HEDGE = re.compile(r"\b(?:maybe|perhaps|possibly|either|might)\b")
_NOTHING = re.compile(rf"\b(?:{NO_LABELS}|no labels?|nothing|neither)\b|^\[\s*\]$")


def parse_labels(
    reply: str,
    choices: Mapping[str, str],
    aliases: Mapping[str, str],
    question: str,
    cut: bool,
    key: str,
) -> tuple[str, ...] | None:
    """The labels that a reply names, in the order of `choices`.

    It is empty if the reply says that none applies, and None if it cannot be read.
    """
    finder, by_name = _finder(tuple(choices.items()))

    def plain(text: str) -> str:
        text = _CELL_BORDER.sub(r"\1:", _LIST_MARK.sub("", unmarked(text)))  # "| joy: no |"
        return _folded(_as_letters(text, choices, aliases))

    def is_list(text: str) -> bool:
        return bool(finder.search(text) and _JOINS.fullmatch(finder.sub("", text)))

    parts = said(reply, question, cut, key, lambda value: is_list(plain(value)))
    whole = plain(parts.text or _flags(reply))
    lines = list(filter(str.strip, whole.split("\n")))
    listed = list(map(is_list, lines))
    start = listed.index(True) if True in listed else len(lines)
    end = listed.index(False, start) if False in listed[start:] else len(lines)
    declared = plain(parts.declared if parts.is_field else parts.declared.partition("\n")[0])
    if parts.unfinished and (declared or end == len(lines)):
        return None
    if start < end and (not declared or declared in lines[start:end]):
        text = "\n".join(lines[start:end])  # what stands around a bare list is its explanation
    elif finder.search(declared) or _NOTHING.match(declared):
        text = re.split(r"(?<!\b\w)\. |,? (?:because|since) ", declared)[0]
    else:
        text = whole
    mentions = [each for each in finder.finditer(text) if not _is_article(each, finder)]
    affirmed = [each for each in mentions if not _is_denied(each, finder)]
    if all(len(name) == 1 for name in by_name) and not all(map(is_list, text.split("\n"))):
        affirmed = _put_forward(affirmed)
    if affirmed and not _is_plain_claim(finder.sub("§", text)):
        return None
    named = {by_name[each[0]] for each in affirmed}
    if named or _NOTHING.search(text):
        return tuple(label for label in choices if label in named)
    return None


def _flags(reply: str) -> str:
    """A JSON object with a true or false for each label, without its other fields."""
    return ", ".join(re.findall(r"""["'][^"'\n]{1,80}["']: ?(?i:true|false|[01])\b(?!\.)""", reply))


def _as_letters(text: str, choices: Mapping[str, str], aliases: Mapping[str, str]) -> str:
    """Splits "AC" in two. An option's own words go, or stand for its letter if none is there."""
    letters = "".join(each for each in choices.values() if re.fullmatch("[A-Z]", each))
    if len(letters) < len(choices):
        return text
    for label in sorted(aliases, key=lambda label: -len(aliases[label])):
        words = rf"(?i:{re.escape(aliases[label].rstrip('.'))})(?!\w)"
        text = re.sub(rf"\b({choices[label]})[.:)( -]{{1,3}}{words}\)?", r"\1", text)

    def spaced(run: re.Match[str]) -> str:
        return ", ".join(run[0]) if list(run[0]) == sorted({*run[0]}) else run[0]

    text = re.sub(rf"(?<![A-Za-z\d])[{letters}]{{2,}}(?![A-Za-z\d])", spaced, text)
    if not re.search(rf"\b[{letters}]\b", text):
        for label in sorted(aliases, key=lambda label: -len(aliases[label])):
            text = re.sub(rf"(?i)(?<!\w){re.escape(aliases[label])}(?!\w)", choices[label], text)
    return text


def _folded(text: str) -> str:
    """A capital that stands alone keeps its case, so that the label A is not the article."""
    text = re.sub(r"\w\w+", lambda word: caseless(word[0]), text)
    return re.sub(r"(?<=[^\W\d])[_-](?=\w)|[ \t]+", " ", text)


@lru_cache(maxsize=16)
def _finder(choices: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    by_name = {_folded(text.strip().rstrip(".") or text): label for label, text in choices}
    names = "|".join(map(re.escape, sorted(by_name, key=len, reverse=True)))
    letter = rf"[^\W{IDEOGRAPHS}]"
    return re.compile(rf"(?<!{letter})(?<!\d\.)(?:{names})(?!{letter}|\.\d)"), by_name


def _is_article(mention: re.Match[str], finder: re.Pattern[str]) -> bool:
    """Whether a letter is the article in "A quick check", or the pronoun in "I think"."""
    text, end = mention.string, mention.end()
    if mention[0] not in ("A", "a", "I") or finder.match(text, end + 1):
        return False
    return is_before_noun(text, end) and not text.startswith((" applies", " only", " are"), end)


def _is_denied(mention: re.Match[str], finder: re.Pattern[str]) -> bool:
    """Whether a label is denied, by a word before it or after its list: "B and C are wrong"."""
    before = mention.string[max(0, mention.start() - 120) : mention.start()]
    clause = _CLAUSE_END.split(finder.sub("", before).replace("not only", ""))[-1]
    after = finder.sub("§", mention.string[mention.end() : mention.end() + 120])
    after = re.sub(r"\A(?:(?:,|,? and) §)+(?= (?:are|do)\b)", "", after)
    return bool(_DENIAL.search(clause) or _DENIED_AFTER.match(after))


def _put_forward(letters: list[re.Match[str]]) -> list[re.Match[str]]:
    """A reply that goes through the options names them all, and calls only some correct."""
    if not letters:
        return []
    text = letters[0].string
    edges = [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text)]
    places = [bisect(edges, letter.start()) for letter in letters]
    if len(set(places)) == 1:
        return letters
    endorsing = {at for at in set(places) if _ENDORSES.search(text, edges[at - 1], edges[at])}
    return [letter for letter, at in zip(letters, places, strict=True) if at in endorsing]


def _is_plain_claim(text: str) -> bool:
    """Whether each sentence with a label, shown as §, is unhedged and in words that we know."""
    for sentence in _SENTENCE_END.split(text):
        told = re.sub(r"\b(?:true|false|yes|no|wrong|incorrect|labels?|only)\b", "", sentence)
        if "§" in told and (_HEDGE.search(told) or re.search("§ or §", told)):
            return False
        if "§" in told and not is_english(told) and not is_english(text):
            return False
    return True
