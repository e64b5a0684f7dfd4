"""All the ways to read a reply. Each kind of answer picks its own."""

from collections.abc import Mapping

from promptbench_sg.scoring.parsing import parse_choice, parse_number

__all__ = ["parse_choice", "parse_labels", "parse_number", "parse_phrase", "parse_quantity"]

# These three are imported on first need, so that other runs do not pay for their patterns.


def parse_phrase(reply: str, question: str, *, cut: bool = False) -> str | None:
    from promptbench_sg.scoring.open_answers import phrases

    return phrases.parse_phrase(reply, question, cut=cut)


def parse_quantity(reply: str, question: str, *, cut: bool = False) -> str | None:
    from promptbench_sg.scoring.open_answers import quantities

    return quantities.parse_quantity(reply, question, cut=cut)


def parse_labels(
    reply: str, choices: Mapping[str, str], question: str, *, cut: bool = False
) -> tuple[str, ...] | None:
    from promptbench_sg.scoring.open_answers import label_sets

    return label_sets.parse_labels(reply, choices, question, cut=cut)
