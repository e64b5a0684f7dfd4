"""Weigh a reply's claims against each other, in the order it makes them."""

import re

from . import cues
from .claims import Claim, Force, claims
from .mentions import Finder
from .sentences import PLACEHOLDER, Sentence, split

NO_CLAIM = Claim(None, Force.PASSING)

_SHORT_REPLY = 3  # sentences; in a longer reply a passing mention is just part of the discussion
_BARE_SENTENCE = re.compile(r"\W*(?:\w+ \W?)?§\W*")  # a mention, and a word such as "option"


def verdict(text: str, finder: Finder, *, cut: bool = False) -> Claim:
    """Return the claim that stands at the end of plain text."""
    if not (mentions := finder.mentions(text)):
        return NO_CLAIM
    sentences = split(text, mentions)
    standing, claimed_at, reconsidering = NO_CLAIM, -1, False
    for index, sentence in enumerate(sentences):
        if standing is NO_CLAIM and not sentence.mentions:
            continue  # nothing to claim, and nothing to take back
        previous = sentences[index - 1].text if index else ""
        following = sentences[index + 1].text if index + 1 < len(sentences) else ""
        corrects = bool(cues.CORRECTION.search(sentence.text))
        reconsidering = reconsidering or corrects
        if _withdraws(sentence, standing, reconsidering):
            standing = NO_CLAIM
        # While the model thinks it over, a mere statement is not yet its new answer.
        revision = Force.STATED if corrects or index == len(sentences) - 1 else Force.CONCLUDED
        for claim in claims(sentence, previous, following, finder):
            if claim.force is Force.ALONE and index > 0:
                claim = _late_bare_answer(claim, sentence, previous, standing)
            if not _counts(claim, index, sentences, cut):
                continue
            if reconsidering and claim.force >= revision:
                standing = Claim(claim.answer, max(claim.force, standing.force))
            else:
                standing = _after(standing, claim, _is_abrupt(sentence, index - claimed_at))
            claimed_at = index
        if claimed_at == index:
            # "Wait, no." may be an answer, or only the start of one.
            reconsidering = corrects and (cut or sentence.text.endswith("wait, §."))
    return NO_CLAIM if (cut and reconsidering) or standing.is_incidental else standing


def _after(standing: Claim, claim: Claim, is_abrupt: bool) -> Claim:
    """Return what stands once a new claim is made without any sign of a correction."""
    if standing is NO_CLAIM or claim.force > standing.force:
        return claim
    if claim.answer == standing.answer:
        return claim if standing.is_incidental else standing
    is_revision = claim.force in (Force.CONCLUDED, Force.DECLARED) and not is_abrupt
    is_undecided = standing.answer is None and standing.force < Force.DECLARED
    if is_revision and (claim.force == standing.force or is_undecided):
        return claim
    # Reasons may mention other answers, but one that concludes otherwise undoes the answer.
    concludes_otherwise = claim.force >= Force.CONCLUDED and claim.answer is not None
    if claim.force == standing.force or concludes_otherwise:
        return Claim(None, standing.force)
    return standing


def _is_abrupt(sentence: Sentence, sentences_since_claim: int) -> bool:
    """Tell whether a claim follows the last one with nothing to explain a change of mind."""
    lead_up = sentence.text.rpartition(PLACEHOLDER)[0]
    if sentences_since_claim > 1 or cues.CONTRAST.search(lead_up):
        return False
    return sentences_since_claim == 0 or not cues.CONCLUDING.search(sentence.text)


def _withdraws(sentence: Sentence, standing: Claim, reconsidering: bool) -> bool:
    """Tell whether the sentence takes back the standing answer, whatever it offers instead."""
    text = sentence.text
    if reconsidering and (cues.RETRACTION.search(text) or cues.DOUBT.search(text)):
        return True
    if cues.EMPTY_FIELD.match(text) and not sentence.mentions and not text.endswith((":", " is")):
        return standing.force < Force.ALONE or "final" in text
    return False


def _late_bare_answer(claim: Claim, sentence: Sentence, previous: str, standing: Claim) -> Claim:
    """Weaken a bare answer that only replies to the model's own question or opens a remark."""
    is_remark = standing.force >= Force.ALONE and not _BARE_SENTENCE.fullmatch(sentence.text)
    if is_remark and cues.CONCLUDING.search(sentence.text.partition(PLACEHOLDER)[0]):
        return claim._replace(force=Force.CONCLUDED)
    return claim._replace(force=Force.STATED) if is_remark or previous.endswith("?") else claim


def _counts(claim: Claim, index: int, sentences: list[Sentence], cut: bool) -> bool:
    """Tell whether a claim is firm enough for the kind of reply it is in."""
    if claim.force <= Force.STATED and cues.PLANNING.search(sentences[index].text):
        return False
    if (
        claim.by_alias
        and claim.force <= Force.STATED
        and _SHORT_REPLY <= index < len(sentences) - 1
    ):
        return False
    if cut:
        return _survives_cut(claim, index, sentences)
    if claim.force <= Force.STATED and _is_doubted(sentences[index : index + _SHORT_REPLY]):
        return False
    return claim.force > Force.PASSING or len(sentences) <= _SHORT_REPLY


def _survives_cut(claim: Claim, index: int, sentences: list[Sentence]) -> bool:
    """Tell an answer from what may have been a step on the way to another one."""
    text = sentences[index].text
    if claim.force is Force.DECLARED:
        return True
    if claim.force is Force.ALONE and index == 0:
        return not cues.DEFINITION.match(text)
    if claim.force is Force.ALONE:
        is_finished = index < len(sentences) - 1 or text.endswith(".")
        return is_finished and bool(_BARE_SENTENCE.fullmatch(text))
    if (
        claim.force is Force.CONCLUDED
        and index < len(sentences) - 1
        and cues.NAMES_OPTION.search(text)
    ):
        return True
    if index > 0 or claim.force is Force.PASSING or cues.CONTRAST.search(text):
        return False
    return claim.force is Force.CONCLUDED or bool(cues.ABOUT_THE_WHOLE.match(text))


def _is_doubted(sentences: list[Sentence]) -> bool:
    """Tell whether a doubt follows a claim, other than as its reason or before a "but"."""
    text = " ".join(sentence.text[:400] for sentence in sentences)
    doubt = cues.DOUBT.search(text)
    if doubt is None or text[: doubt.start()].endswith(("because we ", "since we ", "as we ")):
        return False
    return not cues.CONTRAST.search(sentences[0].text[:400], doubt.end())
