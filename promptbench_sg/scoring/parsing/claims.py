"""Judge how firmly a sentence puts forward each answer it mentions."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from . import cues
from .language import THE_THING_IS, is_english
from .mentions import Answer, Finder, Mention
from .sentences import PLACEHOLDER, Sentence

_CONTEXT = 160  # characters read on each side of a mention, which keeps the work linear


class Force(IntEnum):
    PASSING = 1  # "It uses the word in a different way."
    STATED = 2  # "The review is positive."
    CONCLUDED = 3  # "So the review is positive."
    ALONE = 4  # "Positive."
    DECLARED = 5  # "Answer: positive"


class Claim(NamedTuple):
    answer: Answer | None
    force: Force
    by_alias: bool = False
    is_incidental: bool = False
    """It casts doubt on another passing mention, but is no answer itself."""


def claims(sentence: Sentence, previous: str, following: str, finder: Finder) -> Iterator[Claim]:
    """Yield what the sentence claims, given the texts of the sentences on each side of it."""
    text, position = sentence.text, -1
    heading = previous[-_CONTEXT:] + "\n" if cues.HEADING.search(previous[-20:]) else ""
    for index, mention in enumerate(sentence.mentions):
        position = text.index(PLACEHOLDER, position + 1)
        before = text[max(0, position - _CONTEXT) : position]
        after = text[position + 1 : position + 1 + _CONTEXT]
        if mention.affirms and text in ("§", "§:", "§?") and cues.SAYS_NO.match(following):
            after = ": no"  # a heading, answered on the next line
        if sentence.is_item and index == 0:
            if cues.ENDORSED.match(after) or before.endswith(("✅ ", "✓ ", "✔ ")):
                yield Claim(mention.answer, Force.CONCLUDED)
        elif not _is_only_entertained(before, after):
            after = after if previous else _with_known_noun(before, after, following)
            if claim := _claim(mention, heading, before, after, finder):
                yield claim


def _with_known_noun(before: str, after: str, following: str) -> str:
    """The word in "Billing issue." is no foreign denial if the reply goes on in English."""
    is_heading = not before and after.isascii() and cues.ONE_NOUN.fullmatch(after)
    return " category." if is_heading and following and is_english(following) else after


def _is_only_entertained(before: str, after: str) -> bool:
    """Tell whether the mention is asked about, supposed, hedged or conceded."""
    if after.endswith("?") and not (cues.CLAUSE_BREAK.search(after) and not before):
        return True
    return bool(
        cues.SUPPOSED.search(before)
        or cues.SUPPOSED_AFTER.match(after)
        or cues.CONCEDED.search(before)
        or cues.HEDGED.search(_clause(before))
        or (cues.DISMISSED.match(after) and not cues.REJECTED.match(after))
    )


def _claim(mention: Mention, heading: str, before: str, after: str, finder: Finder) -> Claim | None:
    clause = _clause(before)
    negators = list(cues.NEGATOR.finditer(clause))
    is_struck_out = bool(cues.STRUCK_OUT.match(after))
    if is_struck_out and not mention.affirms:
        return None  # the "no" of "Contradiction: no" may deny the label or repeat it
    unsupported = cues.UNSUPPORTED.match(after) if mention.affirms else None
    if unsupported and unsupported["flatly"] is None and not is_struck_out:
        return None  # "Positive (not true to the book)" denies something else
    is_rejected = is_struck_out or unsupported or cues.REJECTED.match(after)
    if negators or is_rejected:
        if negators and (
            is_rejected or not cues.PLAIN_NEGATION.fullmatch(clause, negators[0].start())
        ):
            return None
        other = finder.opposite(mention.answer)
        return None if other is None else Claim(other, _force_in_prose(before, after))

    if mention.answer is None and cues.REPORTED.search(before):
        return None  # somebody else's doubt
    force = _force(mention, heading, before, after)
    if mention.is_list:
        # Listing the options is an echo, unless the list is given as the answer.
        if force < Force.STATED or after.startswith(":"):
            return None
        return Claim(None, min(force, Force.CONCLUDED))
    if force is Force.PASSING and mention.needs_cue:
        return None
    if not _is_understood(mention, force, before, after):
        return Claim(mention.answer, Force.PASSING, is_incidental=True)
    is_incidental = _is_incidental(mention, force, before, after)
    return Claim(mention.answer, force, mention.by_alias, is_incidental)


def _is_understood(mention: Mention, force: Force, before: str, after: str) -> bool:
    """Tell whether the mention is free of words that may, for all we know, deny it."""
    if after in ("", ".", "!") and THE_THING_IS.fullmatch(before):
        return True
    if force < Force.ALONE:
        return _is_set_apart(mention, before, after) or is_english(f"{before} {after}")
    # Many languages put the denial last, as in "Cevap: olumlu değil" and "Positiv: nein".
    if mention.needs_cue or cues.ENDORSED.match(after) or not cues.ONE_MORE_WORD.fullmatch(after):
        return True
    is_heading = not before and ":" in after
    return is_english(after) or not (is_heading or cues.DECLARED_ABROAD.search(before))


def _is_incidental(mention: Mention, force: Force, before: str, after: str) -> bool:
    """Tell whether the sentence makes its point elsewhere, in words that no list could cover."""
    if force > Force.STATED or cues.PREDICATED.search(before):
        return False
    if mention.is_word and cues.GOVERNED.search(before) and not cues.AN_INSTANCE.search(before):
        return True
    closes = cues.CLOSES.match(after) or cues.NAMED_AS_LABEL.search(f"{before}§{after}")
    goes_on = cues.CONTRAST.search(after) or (mention.is_word and not closes)
    return force is Force.PASSING and bool(goes_on)


def _is_set_apart(mention: Mention, before: str, after: str) -> bool:
    """Tell whether words that we know lead up to the mention, or follow it."""
    if mention.self_evident or cues.ENDORSED.match(after) or cues.CORRECTION.search(before):
        return True
    if mention.in_full and not before:
        return True
    opens = cues.NOTHING_BEFORE.fullmatch(_clause(before)) or cues.INTRODUCED.search(before)
    return bool(opens and cues.NOTHING_AFTER.match(after))


def _force(mention: Mention, heading: str, before: str, after: str) -> Force:
    ends_phrase = cues.NOTHING_AFTER.match(after)
    if cues.DECLARED.search(heading + before) and not after.startswith("'s"):
        return Force.DECLARED
    is_discussed = before.endswith("option (") and cues.VERB_FOLLOWS.match(after)
    if ends_phrase and not is_discussed and cues.NOTHING_BEFORE.fullmatch(before):
        return Force.ALONE
    is_stance = cues.STANCE.search(before) and not cues.OWN_MOOD.search(f"{before}§{after}")
    if is_stance and not (mention.needs_cue or mention.by_alias):
        # "I agree that" may only grant a point.
        return _force_in_prose(before, after) if after.startswith(" that ") else Force.ALONE
    if cues.ENDORSED.match(after) or (ends_phrase and cues.NAMES_OPTION.search(before[-30:] + "§")):
        return Force.CONCLUDED
    if after.startswith(" that ") and not cues.CONCLUDING.search(before):
        return Force.PASSING  # "It is true that" grants a point more often than it answers
    if ends_phrase and cues.ONLY_CONCLUDING.search(before):
        return Force.CONCLUDED
    clause = _clause(before)
    stands_apart = cues.NOTHING_BEFORE.fullmatch(clause) and len(after) < 2
    is_corrected = ends_phrase and cues.CORRECTION.search(before)
    is_main_verb = not mention.needs_cue and cues.ABOUT_THE_WHOLE.match(clause)
    is_main_verb = is_main_verb or (mention.is_predicate and ends_phrase)
    if stands_apart or is_corrected or is_main_verb or mention.self_evident:
        return _force_in_prose(before, after)
    if cues.PREDICATED.search(before):
        return _force_in_prose(before, after)
    if not mention.needs_cue and cues.CONCLUDING.search(before):
        return Force.STATED
    return Force.PASSING


def _force_in_prose(before: str, after: str) -> Force:
    if cues.OVERALL_AFTER.match(after) or (after == "." and cues.SUMMING_UP.match(before)):
        return Force.CONCLUDED
    contrast = cues.CONTRAST.search(after)
    if contrast and PLACEHOLDER in after[contrast.end() :]:
        return Force.PASSING  # what follows "but" outweighs it
    return Force.CONCLUDED if cues.CONCLUDING.search(before) else Force.STATED


def _clause(before: str) -> str:
    """Return the part of the mention's own clause that comes before it."""
    before = cues.LESS_THAN.sub("more ", cues.REVERSED.sub("not ", before))
    clause = cues.CLAUSE_BREAK.split(before.removesuffix("("))[-1]
    return cues.SUBJECT_CLAUSE.sub("it", clause)
