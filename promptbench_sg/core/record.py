"""The outcome for one item in one cell."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import msgspec

from promptbench_sg.core.gold import Gold as Gold
from promptbench_sg.core.gold import Prediction as Prediction
from promptbench_sg.core.messages import Finish, Prefix, Question, Request, Scoring

Status = Literal["ok", "unparsed", "refused", "truncated", "failed", "too_long"]
"""`failed` is no answer yet. `too_long` is an item that the model can never take, and is wrong."""
PROBLEMS: tuple[Status, ...] = ("unparsed", "refused", "truncated", "failed", "too_long")


class Record(msgspec.Struct, frozen=True, gc=False):
    """Holds all that it takes to decide the item again, so rescoring needs no cache."""

    id: str
    gold: Gold
    prediction: Prediction = None
    status: Status = "failed"
    reply: str | None = None
    finish: Finish | str = "stop"
    logprobs: Mapping[str, float | None] | None = None
    """Label -> summed log-probability; None outside a hosted API's top-k."""
    token_counts: Mapping[str, int] | None = None
    prior: Mapping[str, float | None] | None = None
    """The same scores for calibration's content-free prompt."""
    confidence: float | None = None
    """The prediction's probability, after normalisation and calibration, or its share of a vote."""
    error: str | None = None
    group: str = ""
    cluster: str = ""
    categories: tuple[str, ...] = ()
    content: str = ""
    """A hash of the item's fields and gold. Only items with equal content are paired."""
    shots_used: int | None = None
    cost_usd: float | None = None
    """What the response cost when it was bought, in this run or an earlier one."""
    direct_cost_usd: float | None = None
    """What it would have cost by a direct call, where it was bought in a batch job."""
    seconds: float | None = None
    """How long the successful attempt took. None for batch jobs and models in this process."""
    keys: tuple[str, ...] = ()
    """The cache entries used."""
    extracted_by: str | None = None
    """The model that read the reply, where the parser could not."""
    votes: Mapping[str, int] | None = None
    """In a cell that votes: each answer -> the members that gave it."""
    tokens: tuple[int, int, int] | None = None
    """Input, output and reasoning, as reported."""
    reasoning: str | None = None
    """Thinking that the provider sent apart from the reply. It is never read for an answer."""
    original: str | None = None
    """For a changed item, the id of the one that it was made from."""
    fields: Mapping[str, Any] | None = None
    """The item's own fields. None in a run folder that has no `fields.jsonl`."""
    prefix: Prefix | None = None
    question: Question | None = None
    """None, like `prefix`, for predictions made elsewhere."""
    credit: float | None = None
    """From 0 to 1, where it is another tool that judged the prediction. It overrules the gold."""

    @property
    def price_usd(self) -> float | None:
        return self.cost_usd if self.direct_cost_usd is None else self.direct_cost_usd

    def sent(self, scoring: Scoring | None = None) -> Request | None:
        """What the model was asked, without the shots that did not fit."""
        if not (self.prefix and self.question):
            return None
        request = Request(self.prefix, self.question.text, scoring or "generate")
        return request if self.shots_used is None else request.with_shots(self.shots_used)

    def changed(self, **fields: Any) -> Self:
        if self.credit is not None and "prediction" in fields:
            fields["credit"] = None  # it was given for the old one
        return msgspec.structs.replace(self, **fields)
