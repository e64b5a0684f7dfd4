"""The kinds of answer that a task can ask for. All that depends on the kind is asked of these."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from promptbench_sg.core.gold import Gold, Prediction
from promptbench_sg.core.messages import Question

if TYPE_CHECKING:  # `pbsg --help` does without msgspec
    from promptbench_sg.core.record import Record

_FAR_OFF = 0.2
"""The share of a numeric scale from which a prediction counts as a mistake."""


class ReplyParser(Protocol):
    """What `scoring.readers` offers. It knows English, and a kind of answer knows what to seek."""

    def parse_choice(
        self, reply: str, choices: Mapping[str, Sequence[str]], *, cut: bool = ..., key: str = ...
    ) -> str | None: ...

    def parse_number(
        self, reply: str, low: float, high: float, *, cut: bool = ..., key: str = ...
    ) -> float | None: ...

    def parse_phrase(
        self, reply: str, question: str, *, cut: bool = ..., key: str = ..., whole: bool = ...
    ) -> str | None: ...

    def parse_quantity(
        self, reply: str, question: str, *, cut: bool = ..., key: str = ..., or_words: bool = ...
    ) -> str | None: ...

    def parse_formula(
        self, reply: str, question: str, *, cut: bool = ..., key: str = ...
    ) -> str | None: ...

    def parse_labels(
        self,
        reply: str,
        choices: Mapping[str, str],
        question: str,
        *,
        cut: bool = ...,
        key: str = ...,
        aliases: Mapping[str, str] = ...,
    ) -> tuple[str, ...] | None: ...


@dataclass(frozen=True)
class Answer:
    """One label among some. The other kinds override what differs for them."""

    gold_column: str = field(default="", kw_only=True)
    """Its name is the first key under which a JSON reply's answer is looked for."""
    name: ClassVar[str]
    default_metrics: ClassVar[tuple[str, ...]] = ("accuracy",)
    same_choices_throughout: ClassVar[bool] = True
    is_one_choice: ClassVar[bool] = True
    """Whether it is one of a question's choices, which can then be ranked or enforced."""
    may_be_the_question: ClassVar[bool] = False
    """Whether the question's own words can be right, as for a sentence that needs no correction."""
    extraction_task: ClassVar[str] = (
        "Which choice does the reply give? Copy it as it is listed, without any text in brackets."
    )
    """What `rescore --extract` asks about a reply. It is part of a cache key."""

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        """The answer that a reply gives, if any. `cut` says that it hit the token limit."""
        aliases = question.aliases
        texts = {
            label: (text, aliases[label]) if label in aliases else (text,)
            for label, text in question.choices.items()
        }
        return parser.parse_choice(reply, texts, cut=cut, key=self.gold_column)

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        """The answer from a user's own parser, which may give a label or a choice's text."""
        if text in question.choices and text not in question.choices.values():
            return text
        return self.read(text, question, parser)

    def weigh(self, shares: Mapping[str, float]) -> tuple[Prediction, float | None]:
        """The prediction and its confidence, from each choice's probability."""
        highest = max(shares.values())
        best = [label for label, share in shares.items() if share == highest]
        # In a tie, taking the first would pass for an answer.
        return (best[0], highest) if len(best) == 1 else (None, None)

    def correct(self, record: "Record") -> bool | None:
        """Whether the prediction is right. None with no gold, or for a failed request."""
        gold = record.gold
        if gold is None or record.status == "failed":
            return None
        if record.credit is not None:
            return record.credit == 1
        return record.prediction in (gold if isinstance(gold, tuple) else (gold,))

    def is_mistake(self, record: "Record") -> bool:
        return self.correct(record) is False

    def is_wrong(self, record: "Record") -> bool:
        """A mistake, or no answer at all."""
        return record.status != "ok" or self.is_mistake(record)

    def worded(self, value: Gold | Prediction) -> str:
        """A gold or a prediction, for people to read."""
        if isinstance(value, tuple):
            return " | ".join(value)
        return f"{value:g}" if isinstance(value, float) else str(value)

    def majority(self, cast: Sequence[Prediction]) -> Prediction:
        """What a vote among these answers gives. In a tie, the earliest of the tied wins."""
        return Counter(cast).most_common(1)[0][0]

    def offered(self, labels: Sequence[str]) -> Sequence[str]:
        """The labels of an item's choices, where its template names none."""
        return labels

    def labels_of(self, choices: Mapping[Any, Any]) -> dict[str, Any] | None:
        """Label -> key, if it is a template's `choices` that decide the labels."""
        return None

    def shown_in_shot(self, gold: Gold, choices: Mapping[str, str], declared: bool) -> str | None:
        """The gold as a shot shows it.

        `declared` says that the template named the choices. None if the gold is not one.
        """
        return choices.get(min(gold) if isinstance(gold, tuple) else str(gold))

    def stand_in(self, question: Question | None) -> str | float:
        """An answer for a file that cannot leave one out. It owes nothing to the gold."""
        return next(iter(question.choices if question else [""]))


def by_number(labels: Sequence[str], choices: Mapping[Any, Any]) -> dict[str, Any] | None:
    """Label -> key, if a template's `choices` has the labels' numbers and not their names."""
    keys = {str(key): key for key in choices}
    if keys.keys() != {str(number) for number in range(len(labels))} or keys.keys() >= {*labels}:
        return None
    return {label: keys[str(number)] for number, label in enumerate(labels)}


@dataclass(frozen=True)
class Classes(Answer):
    """One of the task's labels."""

    labels: tuple[str, ...]
    numbered: bool = False
    name = "class"

    def correct(self, record: "Record") -> bool | None:
        """Whether it is right. Where two of an item's options have the same text, either is."""
        is_right = super().correct(record)
        is_open = is_right is False and record.credit is None
        if is_open and isinstance(options := (record.fields or {}).get("options"), dict):
            return record.gold in options and options[record.gold] == options.get(record.prediction)
        return is_right

    def labels_of(self, choices: Mapping[Any, Any]) -> dict[str, Any] | None:
        return by_number(self.labels, choices) if self.numbered else None

    def stand_in(self, question: Question | None) -> str | float:
        return self.labels[0]


@dataclass(frozen=True)
class OwnChoices(Answer):
    """One of the item's own labels, such as the entities of its passage."""

    name = "choice"
    same_choices_throughout = False


@dataclass(frozen=True)
class Number(Answer):
    """A rating on a scale. Its choices are points on that scale."""

    low: float
    high: float
    name = "number"
    default_metrics = ("pearson", "spearman")
    extraction_task = "Which number does the reply give? It may lie between two of the choices."

    def read(
        self, reply: str, question: Question, parser: ReplyParser, cut: bool = False
    ) -> Prediction:
        number = parser.parse_number(reply, self.low, self.high, cut=cut, key=self.gold_column)
        if number is not None:
            return float(number)
        in_words = any(point != text for point, text in question.choices.items())
        point = super().read(reply, question, parser, cut) if in_words else None
        return float(str(point)) if point else None

    def read_extracted(self, text: str, question: Question, parser: ReplyParser) -> Prediction:
        return self.read(text, question, parser)

    def weigh(self, shares: Mapping[str, float]) -> tuple[Prediction, float | None]:
        return sum(float(point) * share for point, share in shares.items()), None

    def correct(self, record: "Record") -> bool | None:
        return None

    def is_mistake(self, record: "Record") -> bool:
        if not isinstance(record.gold, float) or not isinstance(record.prediction, int | float):
            return False
        return abs(record.prediction - record.gold) > self.far_off

    @property
    def far_off(self) -> float:
        """The distance from the gold beyond which a rating is a mistake."""
        return _FAR_OFF * (self.high - self.low)

    def majority(self, cast: Sequence[Prediction]) -> Prediction:
        return median(each for each in cast if isinstance(each, int | float))

    def offered(self, labels: Sequence[str]) -> Sequence[str]:
        width = self.high - self.low
        steps = int(width) if width % 1 == 0 and 2 <= width <= 10 else 10
        return [f"{self.low + width * step / steps:g}" for step in range(steps + 1)]

    def labels_of(self, choices: Mapping[Any, Any]) -> dict[str, Any] | None:
        return {f"{float(key):g}": key for key in choices}

    def shown_in_shot(self, gold: Gold, choices: Mapping[str, str], declared: bool) -> str | None:
        if not isinstance(gold, float):
            return super().shown_in_shot(gold, choices, declared)
        if not declared:
            return f"{round(gold, 2):.12g}"
        return choices[min(choices, key=lambda point: (abs(float(point) - gold), point))]

    def stand_in(self, question: Question | None) -> str | float:
        return (self.low + self.high) / 2

    def within_scale(self, value: Any) -> float:
        if not self.low <= float(value) <= self.high:
            raise ValueError(f"the score {value!r} is outside {self.low:g}-{self.high:g}")
        return float(value)

    def clipped(self, value: Any) -> float:
        return min(max(float(value), self.low), self.high)
