"""The name that answers "who", and the date that answers "when", in a sentence that says more."""

import re

from promptbench_sg.scoring.open_answers.asking import asks_for_a_year, asks_when, stems

MONTH = r"(?:January|February|March|April|May|June|July|August|September|October|November|December)"
ROLE = r"[Tt]he(?: [A-Z][a-z]+)?(?: (?!of|in|at|to|from|by|for|and|not)[a-z]+){1,3} "
"""What can stand before a name, as in "the Dutch artist Ida Lund"."""
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:[Ii]n|[Oo]n) (?P<date>(?:(?:{_DAY} )?{MONTH}(?: {_DAY})?,? )?(?P<year>\d{{4}}))"
    r"(?=[,.]?$|, | (?!and|to|through)[a-z])"
)
_CAPITALISED = r"[A-ZÀ-Þ][\w.'’-]{0,30}"
_NAME = rf"{_CAPITALISED}(?: (?:(?:of the|of|and|&|de|van|von) )?{_CAPITALISED}){{0,8}}"
_SUBJECT = re.compile(rf"({_NAME}) ([a-z]+) ")
_AGENT = re.compile(rf"\b([a-z]+) by (?:{ROLE})?({_NAME})(?=$|, an? | (?:in|on) )")
_WHO_DID = re.compile(r"\b(?:who|which \w+) (?!(?:is|are|was|were|do|does|did|has)\b)(\w+)", re.I)
_UNSETTLED = re.compile(r"\b(?:[Nn]ot|never|or|but|while|instead|with|may|might)\b|n['’]t\b")
_RELATIVE = re.compile(r"\b(?:before|after|since|until)\b", re.IGNORECASE)


def name_or_date(sentence: str, asking: str) -> str | None:
    """The one that the question asks for, if the sentence plainly gives one alone."""
    if _UNSETTLED.search(sentence):
        return None
    if asks_when(asking):
        return _date(sentence, asking)
    deed = _WHO_DID.search(asking)
    return _doer(sentence, deed[1], stems(asking)) if deed else None


def _date(sentence: str, asking: str) -> str | None:
    years = [year for year in re.findall(r"\d{4}", sentence) if year not in asking]
    dates = [date for date in _DATE.finditer(sentence) if [date["year"]] == years]
    if not dates or _RELATIVE.search(sentence, 0, dates[0].start()):
        return None
    return dates[0]["year" if asks_for_a_year(asking) else "date"]


def _doer(sentence: str, verb: str, asked: set[str]) -> str | None:
    """The subject of the question's verb, or else the only name after "by"."""
    subject = _SUBJECT.match(sentence)
    if subject and stems(subject[2]) == stems(verb) and " by " not in sentence:
        rest = stems(sentence[subject.end() :])
        names = [subject[1]] if rest & asked and not rest & stems(verb) else []
    else:
        names = [name for done, name in _AGENT.findall(sentence) if _root(done) == _root(verb)]
        names = names if sentence.count(" by ") == 1 else []
    return names[0] if names and not stems(names[0]) <= asked else None


def _root(verb: str) -> str:
    """The first consonants, which "wrote" shares with "written", and "sang" with "sung"."""
    return re.sub("[aeiou]", "", verb.lower())[:3]
