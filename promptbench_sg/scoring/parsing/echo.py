"""Drop the prompt from a reply that repeats it before answering."""

import re

from promptbench_sg.core.messages import Prefix

# Nothing, the opening of a decoded chat transcript, or words such as "You asked:".
_LEADS_INTO_ECHO = re.compile(r"(?:\W*|[^.<]*:\W*)\Z|<(?:s|bos|\|)|\[INST\]|(?:system|user) ")
_ROLE = re.compile(r"\A\s*assistant\b:?", re.IGNORECASE)
_ROOM = 1000  # characters that a chat template may add to a prompt
_LEAST_ECHO = 5  # words; fewer may agree with the start of the prompt by chance


def without_echo(reply: str, prefix: Prefix | None, question: str) -> str:
    """Return what follows an echo of the prompt, or all of a reply that has none.

    Spacing is ignored, since tokenizers change it.
    """
    first_shot = prefix.shots[0][0] if prefix and prefix.shots else ""
    first_part = (prefix.instruction if prefix else "") or first_shot or question
    if _first_letters(first_part) not in reply and _first_letters(question) not in reply:
        return reply  # as nearly always

    shots, question = _single_spaced(prefix.text() if prefix else ""), _single_spaced(question)
    prompt = f"{shots} {question}".lstrip()
    said = _single_spaced(reply[: 2 * len(prompt) + _ROOM])
    opening = " ".join(prompt.split(" ", _LEAST_ECHO)[:_LEAST_ECHO])
    for first in (opening, question):
        start = said.find(first)
        if first and start >= 0 and _LEADS_INTO_ECHO.match(said, 0, start):
            break
    else:
        return reply
    # A shot may hold the question's very words, so the search starts after the shots.
    asked = said.find(question, start + len(shots) if said.startswith(shots, start) else start)
    if asked >= 0:
        echo = said[: asked + len(question)]
        # A prompt of a word or two may be its own answer, or the first letters of it.
        is_too_short = len(echo.split()) < _LEAST_ECHO and question[-1:].isalnum()
        return reply if is_too_short else _ROLE.sub("", _after(reply, echo))
    is_cut_off = prompt.startswith(said[start:])
    return "" if is_cut_off or (first_shot and _single_spaced(first_shot) in said) else reply


def _first_letters(text: str) -> str:
    return text[:10].partition("\n")[0]


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _after(reply: str, echo: str) -> str:
    """Return the reply without its first words, which are `echo` apart from their spacing."""
    *whole_words, last = echo.split(" ")
    return reply.split(None, len(whole_words))[-1].removeprefix(last)
