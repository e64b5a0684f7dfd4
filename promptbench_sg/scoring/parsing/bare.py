"""The fast path: a reply that is an answer and nothing else."""

from collections.abc import Callable, Mapping, Sequence

from promptbench_sg.core.short_answers import caseless

# Strictest first, so that exact spelling decides between "US", "Us" and "US.".
_FORMS: tuple[Callable[[str], str], ...] = (
    str,
    str.strip,
    lambda text: text.strip().removesuffix("."),
    lambda text: text.strip().removesuffix(".").casefold(),
    lambda text: caseless(text.strip().removesuffix(".")),
)


def bare_labels(reply: str, choices: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the labels that have the whole reply as a text; more than one is a tie."""
    longest = max((len(text) for texts in choices.values() for text in texts), default=0)
    if len(reply.strip()) > 3 * longest + 1:  # folding its case at most triples a text
        return []
    for form in _FORMS:
        wanted = form(reply)
        if reply and not wanted:
            break  # nothing is left to compare
        labels = []
        for label, texts in choices.items():
            for text in texts:
                if form(text) == wanted:
                    labels.append(label)
                    break
        if len(labels) > 1:
            # An option's text may be another option's letter: what the prompt asked for wins.
            return [label for label in labels if form(choices[label][0]) == wanted] or labels
        if labels:
            return labels
    return []


def bare_number(reply: str) -> float | None:
    """Return the reply's value if it is an unsigned decimal number."""
    text = reply.strip().removesuffix(".")
    return float(text) if text.replace(".", "", 1).isdecimal() else None
