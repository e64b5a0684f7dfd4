"""All the ways to read a reply. Each kind of answer picks its own."""

from collections.abc import Mapping

from promptbench_sg.scoring.parsing import parse_choice, parse_number

__all__ = [
    "parse_choice",
    "parse_formula",
    "parse_labels",
    "parse_number",
    "parse_phrase",
    "parse_quantity",
]

# These are imported on first need, so that other runs do not pay for their patterns.


def parse_phrase(
    reply: str, question: str, *, cut: bool = False, key: str = "", whole: bool = False
) -> str | None:
    """What the answering sentence adds to the question or, with `whole`, all of that sentence."""
    from promptbench_sg.scoring.open_answers import phrases

    return (phrases.parse_sentence if whole else phrases.parse_phrase)(reply, question, cut, key)


def parse_quantity(
    reply: str, question: str, *, cut: bool = False, key: str = "", or_words: bool = False
) -> str | None:
    """The number that a reply gives. With `or_words`, an answer in words gives its phrase."""
    from promptbench_sg.scoring.open_answers import phrases, quantities

    parse = phrases.parse_quantity_or_phrase if or_words else quantities.parse_quantity
    return parse(reply, question, cut, key)


def parse_formula(reply: str, question: str, *, cut: bool = False, key: str = "") -> str | None:
    from promptbench_sg.scoring.open_answers import formulas

    return formulas.parse_formula(reply, question, cut, key)


def parse_labels(
    reply: str,
    choices: Mapping[str, str],
    question: str,
    *,
    cut: bool = False,
    key: str = "",
    aliases: Mapping[str, str] | None = None,
) -> tuple[str, ...] | None:
    from promptbench_sg.scoring.open_answers import label_sets

    return label_sets.parse_labels(reply, choices, aliases or {}, question, cut, key)
