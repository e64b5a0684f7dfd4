"""What the reader needs to know about the places where a reply names a possible answer."""

from typing import NamedTuple, Protocol

Answer = str | float


class Mention(NamedTuple):
    start: int
    end: int
    answer: Answer | None  # None for what cannot be accepted: a label not offered, a range
    needs_cue: bool = False  # too common in prose to count unless the sentence points at it
    self_evident: bool = False  # can be nothing but an answer, as "4 out of 5"
    is_list: bool = False  # several answers in a row, as "yes or no"
    by_alias: bool = False  # an option's own words, which reasoning also uses in passing
    affirms: bool = False  # so a denial undoes it: "True: not supported", unlike "False: ..."
    in_full: bool = False  # an option's letter and its text, as in "B. Water flowed"
    is_predicate: bool = False  # brings its own verb, as "contains an error"
    is_word: bool = False  # has other uses in prose, unlike a name or a long phrase


class Finder(Protocol):
    """Knows one kind of answer: labels or scores."""

    def bare(self, text: str) -> Answer | None:
        """Return the answer if the text is that and nothing else."""

    def mentions(self, text: str) -> list[Mention]:
        """Return the mentions in plain text, in order and without overlaps."""

    def opposite(self, answer: Answer | None) -> Answer | None:
        """Return what is left when this answer is ruled out, if only one thing is."""
