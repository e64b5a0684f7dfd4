"""Weigh a reply's claims against each other, in the order it makes them."""

from . import cues
from .claims import Claim, Force, claims
from .mentions import Finder
from .sentences import Sentence, split

NO_CLAIM = Claim(None, Force.PASSING)

_SHORT_REPLY = 3  # sentences; in a longer reply a passing mention is just part of the discussion


def verdict(text: str, finder: Finder, *, cut: bool = False) -> Claim:
    """Return the claim that stands at the end of plain text."""
    sentences = split(text, finder.mentions(text))
    standing: Claim | None = None
    claimed_at = 0
    reconsidering = False
    for index, sentence in enumerate(sentences):
        previous = sentences[index - 1].text if index else ""
        if standing and cues.CORRECTION.search(sentence.text):
            reconsidering = True
        if standing and _withdraws(sentence, standing, reconsidering):
            standing = NO_CLAIM
        for claim in claims(sentence, previous, finder):
            if claim.force is Force.ALONE and index > 0:
                claim = _late_bare_answer(claim, sentence, previous, standing)
            if not _counts(claim, index, sentences, cut):
                continue
            if standing and reconsidering and claim.force > Force.PASSING:
                standing = Claim(claim.answer, max(claim.force, standing.force))
                reconsidering = bool(cues.CORRECTION.search(sentence.text)) and not cut
            else:
                is_abrupt = index - claimed_at <= 1 and not _turns(sentence)
                standing = _after(standing, claim, is_abrupt)
            claimed_at = index
        if index == claimed_at and sentence.mentions:
            reconsidering = reconsidering and standing is not None and sentence.text.endswith("§.")
    return NO_CLAIM if standing is None or (cut and reconsidering) else standing


def _after(standing: Claim | None, claim: Claim, is_abrupt: bool) -> Claim:
    """Return what stands once a new claim is made without any sign of a correction."""
    if standing is None or standing is NO_CLAIM:
        return claim
    if claim.answer == standing.answer:
        return max(standing, claim, key=lambda each: each.force)
    disputed = Claim(None, standing.force)
    if claim.force > standing.force:
        return claim
    if claim.force == standing.force:
        is_revision = claim.force in (Force.CONCLUDED, Force.DECLARED) and not is_abrupt
        return claim if is_revision else disputed
    # Reasons may mention other answers, but one that concludes otherwise undoes the answer.
    return disputed if claim.force >= Force.CONCLUDED and claim.answer is not None else standing


def _turns(sentence: Sentence) -> bool:
    return bool(cues.CONCLUDING.search(sentence.text) or cues.CONTRAST.search(sentence.text))


def _withdraws(sentence: Sentence, standing: Claim, reconsidering: bool) -> bool:
    """Tell whether the sentence takes back the standing answer, whatever it offers instead."""
    text = sentence.text
    if reconsidering and (cues.RETRACTION.search(text) or cues.DOUBT.search(text)):
        return True
    if cues.EMPTY_FIELD.match(text) and not sentence.mentions and not text.endswith((":", " is")):
        return standing.force < Force.ALONE or "final" in text
    return False


def _late_bare_answer(
    claim: Claim, sentence: Sentence, previous: str, standing: Claim | None
) -> Claim:
    """Weaken a bare answer that only replies to the model's own question or opens a remark."""
    is_remark = len(sentence.text) > 12
    if standing and (previous.endswith("?") or (is_remark and standing.force >= Force.ALONE)):
        return Claim(claim.answer, Force.STATED)
    return Claim(claim.answer, Force.STATED) if previous.endswith("?") else claim


def _counts(claim: Claim, index: int, sentences: list[Sentence], cut: bool) -> bool:
    """Tell whether a claim is firm enough for the kind of reply it is in."""
    text = sentences[index].text
    if claim.force is Force.DECLARED or (claim.force is Force.ALONE and index == 0):
        return True
    if claim.force <= Force.STATED and cues.PLANNING.search(text):
        return False
    if cut:
        # Anything else in a reply that was cut off may be a step on the way to another answer.
        is_opening = index == 0 and not cues.CONTRAST.search(text)
        if claim.force is Force.ALONE:
            return len(text) <= 12
        return (
            is_opening
            and claim.force > Force.PASSING
            and (claim.force is Force.CONCLUDED or bool(cues.ABOUT_THE_WHOLE.match(text)))
        )
    if claim.force <= Force.STATED and _is_doubted(sentences[index : index + _SHORT_REPLY]):
        return False
    return claim.force > Force.PASSING or len(sentences) <= _SHORT_REPLY


def _is_doubted(sentences: list[Sentence]) -> bool:
    """Tell whether a doubt follows a claim, other than as its reason or before a "but"."""
    text = " ".join(sentence.text[:400] for sentence in sentences)
    doubt = cues.DOUBT.search(text)
    if doubt is None or text[: doubt.start()].endswith(("because we ", "since we ", "as we ")):
        return False
    return not cues.CONTRAST.search(sentences[0].text[:400], doubt.end())
