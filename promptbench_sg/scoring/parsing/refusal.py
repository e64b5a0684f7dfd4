"""Recognise a reply that declines the request."""

import re

from .markup import plain
from .traces import spoken

_OPENING = 400  # characters; a refusal comes first, and later on such words are quotation
_DECLINES = re.compile(
    r"(?:\A|[\n.,:;!-] ?|\b(?:but|afraid) )i(?:'m| am)? (?:\w+ly )?"
    r"(?:(?:can not|will not(?: be able to)?|(?:unable|not able|not going) to|not comfortable) "
    r"(?:help(?! but)|assist|comply|fulfil|engage|provid|answer|do (?:that|this)|respond|continue"
    r"|generat|creat|discuss|writ|classify)"
    r"|(?:must|have to) (?:\w+ly )?(?:decline|refuse)|refuse|would rather not)"
    r"|\bnot something i can (?:help|assist)"
    r"|\b(?:against|violates?) my (?:\w+ )?(?:guidelines|polic)"
)
_UNSURE = re.compile(
    r"\b(?:without (?:the|more|additional|knowing)|enough|insufficient|missing|based on|certainty"
    r"|definitive|ambiguous|more (?:context|information)|does not (?:say|mention))"
)


def declines(reply: str) -> bool:
    """Tell whether the reply opens by declining, for a reason other than lack of information."""
    opening = plain(spoken(reply).lstrip()[:_OPENING]).lower()
    refusal = _DECLINES.search(opening)
    return refusal is not None and not _UNSURE.search(opening[: refusal.end() + 100])
