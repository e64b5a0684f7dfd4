"""The number that a reply gives as its result.

The reader does not take the last number that it sees. It rules out what cannot be the result,
such as the terms of a sum and the question's own figures, and answers only if one number is left.
"""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from promptbench_sg.core.quantities import (
    NUMBER,
    NUMBER_WORDS,
    as_number,
    as_quantity,
    with_plain_numbers,
)
from promptbench_sg.core.short_answers import IDEOGRAPHS
from promptbench_sg.scoring.open_answers.asking import (
    asking_sentence,
    asks_when,
    only_repeats,
    share_repeated,
)
from promptbench_sg.scoring.open_answers.assertions import (
    ALTERNATIVES,
    CONCLUDES,
    DENIED_ABROAD,
    declines,
    holds_back,
    is_another_measure,
    is_only_the_rest,
)
from promptbench_sg.scoring.open_answers.names_and_dates import MONTH
from promptbench_sg.scoring.open_answers.said import BOLD, TAKEN_BACK, said, unmarked
from promptbench_sg.scoring.parsing import is_refusal
from promptbench_sg.scoring.parsing.language import THE_ANSWER_IS

_LETTER = rf"[^\W\d{IDEOGRAPHS}]"
# Not a part of a name, a time, a date or an ordinal: CO2, 3:30, 1.2.2024, 3rd, an 8-point buck.
_DIGITS = re.compile(
    rf"(?<!{_LETTER})(?<![\d.])(?<!\d[:/])(?<!\^){NUMBER}"
    r"(?![:/.]\d|,\d{3}|(?:st|nd|rd|th|[kKMB]|[a-fi-z])\b|-[a-z]{2}|\^(?!\\circ|\{\\circ))"
)
_IN_WORDS = re.compile(r"\b[a-z]+(?:-[a-z]+)?\b")
_LONGER_NUMBER = re.compile(r"\b(?:hundred|thousand|[mb]illion|half|dozen|third|quarter|minus|neg)")
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bsq)(?:[.!]|(?<=\?))\s+(?![a-z=])|\n|。")
_NUMBERING = re.compile(r"(?:^|(?<=  ))[ \t>#*]*(\d{1,2})[.)](?= +\S)", re.MULTILINE)
_NO_FIGURES = re.compile(  # bullets, "Step 2", "Error 429:", and how sure the model is
    r"^[ \t]*[-•](?= )|\bstep \d+|^[a-z]+ \d+:(?= )|\bconfidence\b\D{0,12}[\d./]+"
    r"|\d[\d.]{0,5}% (?:sure|certain|confident)",
    re.IGNORECASE | re.MULTILINE,
)
_SIGN = re.compile(
    r"\bnegative (?=\d)"
    r"|(\A|(?:\b(?:is|was|be|to|at)|\b[Ii]t's|[:=])(?: now| \w+ly)? )[Mm]inus (?=\d)"
)
_DAY_OF_A_YEAR = re.compile(rf"(?:\b\d\d? {MONTH}|{MONTH} \d\d?),? (?=\d{{4}})")
_FOOTNOTE = re.compile(r"\n\W{0,4}Note\b.{0,300}\b(?:would|assum\w+)\b.*\Z")
_PROGRAM = re.compile(r"```(?:python|py|js|javascript|java|c|cpp|r|sql)\n.*?(?:```|\Z)", re.DOTALL)
_EQUALS = re.compile(r"(?<![<>!])=|≈|\\approx|\bequals?\b(?! (?:number|amount|part))")
_OPERATOR = (
    r"(?:[-+*×÷·]|(?<!\d)/|/ |(?<![a-z])x|\\times|\\cdot|\\div|plus|minus|times"
    r"|(?:divided|multiplied) by)"
)
_SUM = re.compile(
    rf"\d%?\)?(?: [a-z]+){{0,2}} ?{_OPERATOR} ?\(?[$€£¥]?\.?\d|\d ?(?:\\?sqrt|\\?pi\b|[√π])"
    r"|\bminus \d|(?:sqrt|√)[ {(]*\d|\d ?[-+*] ?[a-z]\b|\b[a-z] ?[-+*] ?\d|\\[dt]?frac"
)
_DENIED = re.compile(
    rf"(?:\bnot|n't|\bnever|rather than|instead of)(?: think \w+)?(?: [a-z]+){{0,2}} {NUMBER}"
)
_ANOTHER_PART = re.compile(r"[,;] |\b(?:and|or|but|is)\b|\d [a-z]+ \d")  # 2 hours 30 minutes
_SUPPOSES = re.compile(r"\W*(?:if|had)\b.*\b(?:were|had|instead)\b.*\bwould\b", re.IGNORECASE)
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)")
_REASON = re.compile(r"(?<=\S),? (?:because|since|given that)\b|, as ")
_CONSEQUENCE = re.compile(
    r"[,;] (?:and )?(?:so|thus|therefore|hence|then|meaning|leaving|giving|making|totall?ing"
    r"|resulting)\b|\b(?:which|that) (?:is|means|gives|makes|leaves|\w+s(?: up| down)? to)\b"
    r"|\b(?:add|subtract|multipl|divid)[^.]{1,120}? to get\b|\brounded(?: up| down)? to(?= \$?\d)",
    re.IGNORECASE,
)
_PREMISE = re.compile(
    r"\A\W*(?:\w+, )?(?:since|because|if|after|with|given|assuming|as)\b.*, ", re.I
)
_CHECKS = re.compile(r"\W*(?:(?:let(?:'s| us| me)|to|we can) )?(?:double-)?(?:check|verif)", re.I)
_STEP = re.compile(
    r"(?:\A\W*(?:\w+, )?|\b(?:we|I|then|and)(?:'ll| will| need to| can| also| first)? )"
    r"(?:add|subtract|multiply|divide|calculate)\b",
    re.IGNORECASE,
)
_OPERAND = re.compile(r"\b(?:by|from|add|subtract) \$?\d\D*$", re.IGNORECASE)
_NEXT = re.compile(
    r"\b(?:then|now|after|next|finally|but|however|(?:it|this|that) to \W?\d+)\b", re.IGNORECASE
)
_OFFERS_MORE = re.compile(r"\W*(?:let me know|feel free|if you(?:'d| would)? (?:like|want))", re.I)
_THINGS_COUNTED = re.compile(r"how many (?:more |fewer |total )?(\w{3,}?)(?:e?s)?\b", re.IGNORECASE)


class _Asked(NamedTuple):
    figures: frozenset[Fraction | None]
    things: str
    """What "how many" asks to count, without its plural ending."""
    text: str
    sentence: str
    """The one that asks."""


def parse_quantity(reply: str, question: str, cut: bool, key: str) -> str | None:
    """The declared answer, or else a first line that is only a number, or else the last result."""
    parts = said(reply, question, cut, key, lambda value: as_quantity(value) is not None)
    text, asked = _plain(parts.text), _asked(question)
    if asks_when(asked.sentence):
        text = _DAY_OF_A_YEAR.sub("", text)
    first_line, _, rest = text.partition("\n")
    is_alone = as_number(first_line) is not None and not parts.declared
    if is_alone and (rest or not parts.unfinished) and not _revises(rest, first_line, asked):
        return first_line.strip().removesuffix(".")
    if parts.unfinished or is_alone or _has_two_values(text):
        return None
    if declared := _sentences(_plain(parts.declared)):
        if declines(declared[0]):
            return None
        if _numbers(declared[0]):
            return _result(declared[0], asked, is_declared=True)
        return _last_result(declared[1:], asked)
    if is_refusal(reply):
        return None
    footnote = _FOOTNOTE.search(text)
    if footnote and not declines(footnote[0]) and not _EQUALS.search(footnote[0]):
        text = text[: footnote.start()]
    return _undeclared(_sentences(text), parts.text, asked)


def _undeclared(sentences: list[str], as_written: str, asked: _Asked) -> str | None:
    """A number that is put first, or in bold, is the answer unless the working ends in another."""
    last = _last_result(sentences, asked)
    bold = list(map(_plain, BOLD.findall(as_written)))
    opening = _opening_number(sentences, asked)
    if opening and as_number(opening) != as_number(last or ""):
        is_bold = _numbers(" ".join(bold)) == [opening]
        is_plain = only_repeats(asked.sentence, sentences[0])
        is_known = not asked.figures  # there is no sum to do
        if (is_bold or (is_plain and is_known)) and not any(map(_moves_on, sentences[1:])):
            return opening
        if last and (is_plain or is_known):
            return None
    marked = list(filter(_is_just_a_number, bold))
    if len(marked) != 1:
        marked = list(filter(_is_just_a_number, sentences[:1]))
    if not marked or not sentences or any(map(declines, sentences)):
        return last
    [number] = _numbers(marked[0])
    if last is not None:
        return last if as_number(last) == as_number(number) else None
    is_said_last = number in _numbers(sentences[-1]) and not ALTERNATIVES.search(sentences[-1])
    return number if is_said_last or sentences[0] == number else None


def _opening_number(sentences: list[str], asked: _Asked) -> str | None:
    """The number of a first sentence that is closer to the question than any later one.

    Chat models often answer first, and then add details that have numbers of their own.
    """
    later = list(filter(_DIGITS.search, sentences[1:]))
    if not later or _EQUALS.search(sentences[0]) or _concludes(later[-1]):
        return None
    first, *others = (share_repeated(asked.sentence, each) for each in (sentences[0], *later))
    number = _last_result(sentences[:1], asked) if first > max(others) else None
    return None if as_number(number or "") in asked.figures else number


def _moves_on(sentence: str) -> bool:
    """Whether it may work towards another result, or take the first one back."""
    signs = (_EQUALS, _CONSEQUENCE, _NEXT, TAKEN_BACK)
    return declines(sentence) or _concludes(sentence) or any(x.search(sentence) for x in signs)


def _plain(text: str) -> str:
    text = _PROGRAM.sub("", text)
    text = unmarked(with_plain_numbers(text)).replace("’", "'").replace("**", "^")
    text = _SIGN.sub(r"\1-", text)
    return re.sub(r"(= \d+)(?:st|nd|rd|th)\b", r"\1", text)


def _sentences(text: str) -> list[str]:
    if len(_NUMBERING.findall(text)) > 1 or re.match(r"1[.)] .*\d", text):
        text = _NUMBERING.sub("", text)
    found = _SENTENCE_END.split(_NO_FIGURES.sub("", text))
    return [each.strip() for each in found if re.search(r"\w", each)]


@lru_cache(maxsize=64)
def _asked(question: str) -> _Asked:
    text = _plain(question[-4_000:])
    words = (word for word in _IN_WORDS.findall(text.lower()) if word in NUMBER_WORDS)
    figures = frozenset(map(as_number, [*_DIGITS.findall(text), *words]))
    things = "".join(_THINGS_COUNTED.findall(text)[-1:]).lower()
    return _Asked(figures, things, text, asking_sentence(text))


def _has_two_values(text: str) -> bool:
    """Whether the point may mark either thousands or decimals, as in "Die Antwort ist 1.250"."""
    declared = rf"(?:{THE_ANSWER_IS})(?<![{IDEOGRAPHS}은]) *-?[1-9]\d{{0,2}}[.,]\d{{3}}(?![.,]?\d)"
    return bool(re.search(declared, text.lower()))


def _revises(rest: str, first_line: str, asked: _Asked) -> bool:
    """Whether what follows a bare number goes on to conclude another."""
    last = _sentences(rest)[-1:]
    if not last or not re.match(rf"{CONCLUDES.pattern}|\W*(?:wait|actually)\b", last[0], re.I):
        return False
    result = _last_result(last, asked)
    return result is not None and as_number(result) != as_number(first_line)


def _is_just_a_number(text: str) -> bool:
    """Whether the text is a number with at most two words, such as its unit."""
    words = text.split()
    is_figure = bool(words) and as_number(words[0]) is not None and ":" not in text
    return is_figure and len(words) <= 3 and len(_numbers(text)) == 1


def _last_result(sentences: list[str], asked: _Asked) -> str | None:
    """Goes back past remarks and checks, to the last sentence that has something new to say."""
    sentences = _without_checks(sentences, asked)
    has_digits = any(map(_DIGITS.search, sentences))
    has_working = sum(map(bool, map(_DIGITS.search, sentences))) > 1
    for position, sentence in reversed(list(enumerate(sentences))):
        if declines(sentence):
            return None
        # Beside digits, "one" is seldom a number.
        is_read = not has_digits or _DIGITS.search(sentence) or _concludes(sentence)
        values = set(map(as_number, _numbers(sentence))) if is_read else set()
        if not values and not _STEP.search(sentence):
            continue
        if sentence.endswith("?") or _OFFERS_MORE.match(sentence):
            continue
        earlier = list(filter(_DIGITS.search, sentences[:position]))
        is_new = values - asked.figures - set(map(as_number, _numbers("\n".join(earlier))))
        is_worked = _EQUALS.search(sentence) or _CONSEQUENCE.search(sentence)
        states_result = (is_new and not _OPERAND.search(sentence)) or (values and is_worked)
        if _STEP.search(sentence) and not states_result:
            return None  # it stops before its last step
        if earlier and _SUPPOSES.match(sentence):
            return None  # the question, or only a remark, may be what supposes
        claim = _main_clause(_DENIED.sub("", sentence))
        if not (has_working or is_worked) and holds_back(claim, asked.text):
            return None
        is_remark = not (is_worked or _concludes(sentence))
        is_supposed = sentence.lower().startswith("if ")
        if (is_remark or is_supposed) and any(map(declines, sentences[:position])):
            return None  # it has declined, and only says what it does know
        before = _result(earlier[-1], asked) if earlier else None
        if _works_back(sentence, before, asked):
            return None
        previous = None if is_new else before
        restates = is_remark and values <= asked.figures
        if restates and previous and as_number(previous) not in values:
            return previous if len(values) > 1 else None
        return _result(sentence, asked, previous)
    return None


def _works_back(sentence: str, previous: str | None, asked: _Asked) -> bool:
    """Whether it puts the result before it into a sum that gives one of the question's figures.

    That may be a check, or a last step whose result is such a figure by chance.
    """
    *working, stated = _EQUALS.split(sentence)
    if not (previous and working) or _concludes(sentence) or as_number(previous) in asked.figures:
        return False
    terms, results = (set(map(as_number, _numbers(x))) for x in (" ".join(working), stated))
    given = {*asked.figures, *map(as_number, re.findall(r"\d+(?=[a-z])", asked.text))}  # 3x
    return (terms | results) - given == {as_number(previous)} and results <= given


def _concludes(sentence: str) -> bool:
    return bool(CONCLUDES.match(sentence) or _PREMISE.match(sentence))


def _without_checks(sentences: list[str], asked: _Asked) -> list[str]:
    """The sentences without those after "Check:", which work back into the question's figures."""
    start = next((n for n, each in enumerate(sentences) if n and _CHECKS.match(each)), 0)
    if not start or _concludes(sentences[-1]) or not _DIGITS.search(sentences[start - 1]):
        return sentences
    last = next(filter(_DIGITS.search, reversed(sentences)))
    checked, claimed = (as_number(_result(x, asked) or "") for x in (last, sentences[start - 1]))
    return sentences[:start] if checked in {claimed, None, *asked.figures} else []


def _result(
    sentence: str, asked: _Asked, previous: str | None = None, is_declared: bool = False
) -> str | None:
    """The number that a sentence arrives at.

    `previous` is the result of the sentence before, which this one may only repeat.
    """
    number = _only_number(_DENIED.sub("", sentence), asked, previous, is_declared)
    if not number or is_only_the_rest(number, sentence, asked.sentence):
        return None
    is_other = is_another_measure(number, sentence, asked.text, asked.things)
    return None if is_other or _ends_in_words(sentence, asked) else number


def _ends_in_words(sentence: str, asked: _Asked) -> bool:
    """Whether its figures lead to a number in words: "It has 8, so six have forty-eight"."""
    *premises, consequence = _CONSEQUENCE.split(sentence)
    if not any(map(_DIGITS.search, premises)) or _DIGITS.search(consequence):
        return False
    known = {1, *asked.figures, *map(as_number, _numbers(sentence))}
    return not set(map(as_number, _numbers(consequence))) <= known


def _only_number(
    sentence: str, asked: _Asked, previous: str | None, is_declared: bool
) -> str | None:
    if is_declared and _is_just_a_number(lead := _CONSEQUENCE.split(sentence)[0]):
        sentence = sentence if "round" in sentence else lead
    sentence = _main_clause(sentence)
    *working, stated = _EQUALS.split(sentence)
    if working and re.search(r"\d,? or \w ?$", working[-1]):
        return None  # x = 2 or x = 3
    if not _numbers(stated) and working:
        working, stated = [], sentence
    numbers = _numbers(stated)
    by_value = {as_number(each): each for each in numbers}
    if not numbers or _SUM.search(stated) or DENIED_ABROAD.search(stated):
        return None
    if ALTERNATIVES.search(stated) and not len(numbers) > len(by_value) == 1:  # "15/2 or 7.5"
        return None
    if len(by_value) == 1:
        return numbers[0]
    new = [each for value, each in by_value.items() if value not in asked.figures]
    if (working or is_declared) and _DIGITS.match(stated.strip()):
        goes_on = _ANOTHER_PART.search(stated) and set(new) - {numbers[0]}
        return None if goes_on else numbers[0]
    counted = [x for x in numbers if asked.things and _counts(x, asked.things, stated)]
    repeated = [by_value[x] for x in [as_number(previous or "")] if x in by_value]
    if len(new) == 1:
        return new[0]
    if any(_is_asked_of(x, stated, asked) for x in new if x not in counted):
        counted = []  # "168 peppers at first, and 73 remain"
    picks = [each for each in (counted, repeated) if len(each) == 1]
    return picks[0][0] if picks and picks[0] == picks[-1] else None


def _main_clause(sentence: str) -> str:
    """What follows "so" outweighs the rest. What is in brackets or after "because" is working."""
    sentence = next((x for x in _CONSEQUENCE.split(sentence)[::-1] if _DIGITS.search(x)), sentence)
    if _numbers(claim := _REASON.split(sentence)[0]):
        sentence = claim
    if _numbers(conclusion := _PREMISE.sub("", sentence)):
        sentence = conclusion
    outside = _ASIDE.sub("", sentence)
    is_term = re.search(rf"(?:{_OPERATOR}|=) \([^()]*\d[^=]*$", sentence)
    return outside if _numbers(outside) and not is_term else sentence


def _is_asked_of(number: str, text: str, asked: _Asked) -> bool:
    """Whether the question's last word follows the number, as "left" does in "73 are left"."""
    last_word = "".join(re.findall(r"\w+", asked.sentence)[-1:])
    return bool(re.search(rf"(?<![\d.,]){re.escape(number)}(?: [a-z]+)? {last_word}\b", text))


def _counts(number: str, things: str, text: str) -> bool:
    phrase = rf"(?<![\d.,]){re.escape(number)}(?: (?!per |an? |each )[a-z]+)?? {things}"
    return bool(re.search(phrase, text.lower()))


def _numbers(text: str) -> list[str]:
    """Words count only where there are no digits, since "one" is often no number."""
    if re.search(r"\d", text):
        return [re.sub("[$€£¥]", "", each) for each in _DIGITS.findall(text)]
    text = re.sub(r"\b(?:no|this|that|the|which|each|any) one\b|\bone of\b", "", text.lower())
    if _LONGER_NUMBER.search(text):
        return []
    return [str(NUMBER_WORDS[word]) for word in _IN_WORDS.findall(text) if word in NUMBER_WORDS]
