"""The kinds of answer that are not one of a question's choices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from promptbench_sg.core.answers import Answer, ReplyParser, by_number
from promptbench_sg.core.gold import Gold, Prediction
from promptbench_sg.core.messages import Question
from promptbench_sg.core.quantities import with_decimal_comma
from promptbench_sg.core.short_answers import is_cut_from, same_answer, token_f1

if TYPE_CHECKING:  # `pbsg --help` does without msgspec
    from promptbench_sg.core.record import Record

NO_LABELS = "none"
"""How a prompt asks for the empty set, and a shot shows it."""


@dataclass(frozen=True)
class Text(Answer):
    """A short free answer. The gold may list several that are acceptable."""

    name = "text"
    default_metrics: ClassVar[tuple[str, ...]] = ("em", "f1")
    same_choices_throughout = False
    is_one_choice = False
    may_be_the_question = True
    extraction_task = (
        "What is the reply's final answer? Copy only that, in as few words as you can."
    )

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_phrase(reply, question.text, cut=cut, key=self.gold_column)

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        return text.strip() or None

    def correct(self, record: "Record") -> bool | None:
        if record.gold is None or record.status == "failed" or record.credit is not None:
            return super().correct(record)
        if record.prediction is None:
            return False
        given, reply = str(record.prediction), record.reply or ""
        return any(self.is_said(gold, given, reply) for gold in _accepted(record.gold))

    def is_said(self, gold: str, given: str, reply: str) -> bool:
        """The reader never sees the gold, so it may keep only a part of one that is said whole."""
        return self.same(given, gold) or reply.strip() == gold or is_cut_from(gold, given, reply)

    def same(self, given: str, gold: str) -> bool:
        return same_answer(given, gold)

    def majority(self, cast: Sequence[Prediction]) -> Prediction:
        return max(cast, key=lambda one: sum(self.same(str(each), str(one)) for each in cast))

    def overlap(self, record: "Record") -> float:
        """Token F1 with the nearest gold."""
        if record.prediction is None or self.correct(record):
            return float(record.prediction is not None)
        return max(token_f1(str(record.prediction), gold) for gold in _accepted(record.gold))

    def shown_in_shot(self, gold: Gold, choices: Mapping[str, str], declared: bool) -> str | None:
        return _accepted(gold)[0]


@dataclass(frozen=True)
class Sentence(Text):
    """A free answer where the golds are sentences, so that a reply's sentence is kept whole."""

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_phrase(reply, question.text, cut=cut, key=self.gold_column, whole=True)


@dataclass(frozen=True)
class MostlyNumber(Text):
    """A free answer where a few golds are words, and the others numbers."""

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_quantity(
            reply, question.text, cut=cut, key=self.gold_column, or_words=True
        )


@dataclass(frozen=True)
class _Value(Text):
    """A free answer of which a part is worth nothing."""

    def is_said(self, gold: str, given: str, reply: str) -> bool:
        return self.same(given, gold)

    def overlap(self, record: "Record") -> float:
        return float(bool(self.correct(record)))


@dataclass(frozen=True)
class ExactNumber(_Value):
    """A free answer where every gold is a number, so that a reply is searched for one."""

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_quantity(reply, question.text, cut=cut, key=self.gold_column)

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        return self.read(text, question, parser)


@dataclass(frozen=True)
class CommaNumber(ExactNumber):
    """A number whose golds have decimal commas. A model may follow them, or write as in English."""

    def same(self, given: str, gold: str) -> bool:
        value = with_decimal_comma(gold)
        return same_answer(given, value) or same_answer(with_decimal_comma(given), value)


@dataclass(frozen=True)
class Formula(_Value):
    """A mathematical answer, which is right in any form that equals the gold."""

    name = "math"
    default_metrics = ("accuracy",)
    extraction_task = "What is the reply's final answer? Copy only that, in LaTeX."

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_formula(reply, question.text, cut=cut, key=self.gold_column)

    def same(self, given: str, gold: str) -> bool:
        from promptbench_sg.core.formulas import same_formula

        return same_formula(given, gold)


@dataclass(frozen=True)
class LabelSet(Answer):
    """All of the task's labels that apply, which may be none."""

    labels: tuple[str, ...]
    numbered: bool = False
    name = "labels"
    default_metrics = ("micro_f1", "macro_f1", "em")
    is_one_choice = False
    extraction_task = "Which of the choices does the reply give? List them, with commas between."

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_labels(
            reply,
            question.choices,
            question.text,
            cut=cut,
            key=self.gold_column,
            aliases=question.aliases,
        )

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        found = self.read(text, question, parser)
        names = {label: label for label in question.choices}
        return parser.parse_labels(text, names, question.text) if found is None else found

    def correct(self, record: "Record") -> bool | None:
        if not isinstance(record.gold, tuple) or record.status == "failed":
            return None
        return isinstance(record.prediction, tuple) and {*record.prediction} == {*record.gold}

    def majority(self, cast: Sequence[Prediction]) -> Prediction:
        """The labels that most answers name. The earliest answer settles a tie."""
        sets = [each for each in cast if isinstance(each, tuple)]
        lead = {label: 2 * sum(label in each for each in sets) - len(sets) for label in self.labels}
        return tuple(x for x in self.labels if lead[x] > 0 or (lead[x] == 0 and x in sets[0]))

    def worded(self, value: Gold | Prediction) -> str:
        return f"{{{', '.join(value)}}}" if isinstance(value, tuple) else super().worded(value)

    def labels_of(self, choices: Mapping[Any, Any]) -> dict[str, Any] | None:
        return by_number(self.labels, choices) if self.numbered else None

    def shown_in_shot(self, gold: Gold, choices: Mapping[str, str], declared: bool) -> str | None:
        if not choices.keys() >= {*_accepted(gold)}:
            return None
        return ", ".join(choices[label] for label in _accepted(gold)) or NO_LABELS


def _accepted(gold: Gold) -> tuple[str, ...]:
    return gold if isinstance(gold, tuple) else (str(gold),)
