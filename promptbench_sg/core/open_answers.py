"""The kinds of answer that are not one of a question's choices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from promptbench_sg.core.answers import Answer, ReplyParser, by_number
from promptbench_sg.core.gold import Gold, Prediction
from promptbench_sg.core.messages import Question
from promptbench_sg.core.short_answers import same_answer, token_f1

if TYPE_CHECKING:  # `pbsg --help` does without msgspec
    from promptbench_sg.core.record import Record

NO_LABELS = "none"
"""How a prompt asks for the empty set, and a shot shows it."""


@dataclass(frozen=True)
class Text(Answer):
    """A short free answer. The gold may list several that are acceptable."""

    name = "text"
    default_metrics = ("em", "f1")
    same_choices_throughout = False
    is_one_choice = False
    may_be_the_question = True
    extraction_task = (
        "What is the reply's final answer? Copy only that, in as few words as you can."
    )

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_phrase(reply, question.text, cut=cut)

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        return text.strip() or None

    def correct(self, record: "Record") -> bool | None:
        if record.gold is None or record.status == "failed":
            return None
        if record.prediction is None:
            return False
        # A reply that is just the gold is right, even if the gold reads like a sentence.
        whole, golds = (record.reply or "").strip(), _accepted(record.gold)
        return whole in golds or any(same_answer(str(record.prediction), gold) for gold in golds)

    def majority(self, cast: Sequence[Prediction]) -> Prediction:
        return max(cast, key=lambda one: sum(same_answer(str(each), str(one)) for each in cast))

    def overlap(self, record: "Record") -> float:
        """Token F1 with the nearest gold."""
        if record.prediction is None or self.correct(record):
            return float(record.prediction is not None)
        return max(token_f1(str(record.prediction), gold) for gold in _accepted(record.gold))

    def shown_in_shot(self, gold: Gold, choices: Mapping[str, str], declared: bool) -> str | None:
        return _accepted(gold)[0]


@dataclass(frozen=True)
class ExactNumber(Text):
    """A free answer where every gold is a number, so that a reply is searched for one."""

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        return parser.parse_quantity(reply, question.text, cut=cut)

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        return self.read(text, question, parser)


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
        return parser.parse_labels(reply, question.choices, question.text, cut=cut)

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        found = self.read(text, question, parser)
        names = {label: label for label in question.choices}
        return parser.parse_labels(text, names, question.text) if found is None else found

    def correct(self, record: "Record") -> bool | None:
        if not isinstance(record.gold, tuple) or record.status == "failed":
            return None
        return isinstance(record.prediction, tuple) and {*record.prediction} == {*record.gold}

    def majority(self, cast: Sequence[Prediction]) -> Prediction:
        """Each label is a vote of its own, and the earliest answer settles a tie."""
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
