"""Token arithmetic that both local backends share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from promptbench_sg.backends.base import Fault
from promptbench_sg.core.messages import Request

Tokens = list[int]
_TOKENS_ROUND_A_SHOT = 64


@dataclass(frozen=True)
class Encoded:
    """The prompt followed by each choice, or the prompt alone. Scoring begins at `start`."""

    sequences: list[Tokens]
    start: int
    shots_used: int
    shared: int = 0
    """How many of the first tokens are the instruction and shots, where that has been measured."""
    unknown_share: float = 0.0

    def choice(self, number: int) -> Tokens:
        return self.sequences[number][self.start :]

    def choices(self) -> list[Tokens]:
        return list(map(self.choice, range(len(self.sequences))))

    @property
    def longest(self) -> int:
        return max(map(len, self.sequences))

    @property
    def token_counts(self) -> tuple[int, ...]:
        return tuple(len(sequence) - self.start for sequence in self.sequences)


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of their common start, by bisection, as comparing slices beats a loop."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def texts_to_encode(prompt: str, continuations: Sequence[str]) -> list[str]:
    """Whitespace at the prompt's end belongs to the choice's first token."""
    return [prompt.rstrip(), *(prompt + continuation for continuation in continuations)]


def split_choices(encodings: Sequence[Tokens], shots_used: int, opener: int | None) -> Encoded:
    """The prompt's and the choices' tokens, from the encodings of `texts_to_encode`.

    `opener` goes first if nothing else would.

    Where a choice merges with the prompt's last token, scoring starts earlier for all choices, so
    that they stay conditioned on the same tokens.
    """
    context, *sequences = encodings
    start = min(min(common_length(context, each), len(each) - 1) for each in sequences)
    if start > 0:
        return Encoded(sequences, start, shots_used)
    if opener is None:
        raise Fault("item", "The prompt is empty, so a choice has nothing to follow")
    return Encoded([[opener, *each] for each in sequences], 1, shots_used)


def with_unknown_share(encoded: Encoded, unknown: int | None, spelt_out: int) -> Encoded:
    """The encoding, with the share of its tokens that the tokenizer does not know.

    `spelt_out` counts the unknown token's own name in the prompt, which is no loss of text.
    """
    if unknown is None:
        return encoded
    choices = encoded.choices()
    tokens = encoded.sequences[0][: encoded.start] + [each for some in choices for each in some]
    lost = tokens.count(unknown) - spelt_out
    return replace(encoded, unknown_share=lost / len(tokens)) if lost > 0 else encoded


def check_told_apart(texts: Sequence[str], choices: Sequence[Tokens], unknown: int | None) -> None:
    first: dict[tuple[int, ...], str] = {}
    for text, tokens in zip(texts, choices, strict=True):
        if unknown in tokens and (other := first.setdefault(tuple(tokens), text)) != text:
            raise Fault(
                "item",
                f"The model cannot tell the choices {other!r} and {text!r} apart, as its tokenizer "
                "does not know their characters. Use another model, or other words for the labels",
            )


def not_one_token(start: str) -> Fault:
    return Fault("setup", f"bos={start} is not a token of this model")


def too_long(needed: int, limit: int) -> Fault:
    return Fault(
        "too_long", f"The question alone is too long: {needed} tokens, for a context of {limit}"
    )


def shots_to_try(request: Request, excess: int) -> int:
    """The next number of shots, after a prompt was `excess` tokens too long.

    It skips only counts that cannot fit.
    """
    count = len(request.prefix.shots)
    while count > 0 and excess > 0:
        count -= 1
        excess -= len("".join(request.prefix.shots[count]).encode()) + _TOKENS_ROUND_A_SHOT
    return count
