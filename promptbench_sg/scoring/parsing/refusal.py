"""Recognise a reply that declines the request."""

import re

from .markup import plain
from .traces import spoken

_OPENING = 400  # characters; a refusal comes first, and later on such words are quotation
_DECLINES = re.compile(
    r"(?:\A|[\n.,:;!-] ?|\b(?:but|afraid|sorry|so|and) )i(?:'m| am)? (?:\w+ly |just )?"
    r"(?:(?:can not|will not(?: be able to)?|(?:unable|not (?:able|going|allowed|permitted)) to"
    r"|do not feel comfortable|not comfortable)(?: and will not)? "
    r"(?:help(?! but)|assist|comply|fulfil|engage|provid|answer|do (?:that|this)|respond|continue"
    r"|participat|support|generat|creat|produc|discuss|complet|proceed|process|writ|shar|classify"
    r"|evaluat|analy[sz]|rate|label)"
    r"|(?:must|have to|need to|will|will have to) (?:\w+ly )?(?:decline|refuse)|decline|refuse"
    r"|would (?:rather|prefer) not)"
    r"|\b(?:that|this)(?:'s| is) not something i(?: can|'m able to| am able to) (?:help|assist|do)"
    r"|\bsorry,? can not (?:help|assist)"
    r"|\b(?:against|violates?) (?:my|our|\w+'s) (?:\w+ )?(?:guidelines|polic|principles)"
)
_UNSURE = re.compile(
    r"\b(?:without (?:the|more|a|any|additional|further|knowing|seeing)|enough|insufficient"
    r"|missing|(?:based on|from) (?:the|this)|certainty|definitive|for sure|confiden|ambiguous"
    r"|unclear|more (?:context|information)|(?:does|did) not (?:say|mention|state|specify|provide))"
)


def declines(reply: str) -> bool:
    """Tell whether the reply opens by declining, for a reason other than lack of information."""
    opening = plain(spoken(reply).lstrip()[:_OPENING]).lower()
    refusal = _DECLINES.search(opening)
    return refusal is not None and not _UNSURE.search(opening[: refusal.end() + 100])
