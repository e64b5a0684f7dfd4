"""Tell English, whose denials and hedges the rules know, from other languages."""

import re

from .names import TITLES

THE_ANSWER_IS = (
    r"\b(?:(?:die|meine) (?:richtige |korrekte )?antwort (?:ist|lautet)"
    r"|(?:la|ma) (?:bonne )?réponse (?:correcte )?est|(?:la|mi) respuesta (?:correcta )?es(?: la)?"
    r"|la risposta (?:corretta )?è|a resposta (?:correta )?é|het (?:juiste )?antwoord is)\b"
    r"|\b(?:antwort|réponse|respuesta|risposta|resposta|antwoord|ответ|cevap) ?:"
    r"|答案[是为]?|答えは?|정답은"
)
"""How other languages declare an answer, in lower case. It leaves no room for a denial."""

THE_THING_IS = re.compile(
    r"(?:d(?:er|ie|as|e)|diese[rs]?|het|el|l[ae]|il|[oa]|est[ae]|ce(?:t|tte)?) \w+"
    r"(?: (?:de[rsl]?|diese[rs]|du|della|d[oa])(?: (?:la|est[ae]|ce(?:t|tte)?))? \w+)?"
    r" (?:ist|is|es|est|è|é) "
)
"""A whole sentence up to its last word, as in "Die Stimmung ist". It has no room for one either."""

# No other language that models often answer in has these as common words.
_ONLY_ENGLISH = re.compile(
    r"\b(?:the|this|that|these|it|its|they|their|there|she|you|and|but|not|with|from|than|what"
    r"|which|because|since|were|would|should|does|have|very|more|most|quite|seems?|looks?|sounds?|shows?|applies"
    r"|here|overall|therefore|thus|hence|review|meaning|answer|explanation|[a-z]{2,}[a-xz]ly"
    r"|he [a-z]+(?:s|ed))\b|\bi'(?:d|m|ll)\b"
)
_ALSO_ENGLISH = re.compile(
    r"\b(?:an?|is|are|was|be|so|i|we|he|my|in|on|of|to|as|at|by|or|for|one|sentiment|category"
    rf"|option|final|correct|former|{TITLES}|[a-z]+(?:ity|ncy|tion))\b"
)
_WORD = re.compile(r"[^\W\d_]{2}|[^\W\x00-\x7f]")


def is_english(text: str) -> bool:
    """Tell whether lower-case text has a word that only English has, or none that it lacks."""
    return bool(_ONLY_ENGLISH.search(text)) or not _WORD.search(_ALSO_ENGLISH.sub("", text))
