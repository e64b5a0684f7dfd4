"""From the choices' log-probabilities to a prediction: normalisation, calibration and ranking."""

import math
from collections.abc import Mapping, Sequence

from promptbench_sg.core.answers import Answer
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.record import Record, Status

Shares = dict[str, float]
"""Label -> probability among the choices. Empty where they cannot be ranked."""


def rank_all(
    records: Sequence[Record], answer: Answer, cell: Cell, bias: Shares | None = None
) -> list[Record]:
    """The records, each with the choice that its scores decide.

    `bias` is batch calibration's, where it was found on other records.
    """
    shares = deciding_shares(records, cell, bias)
    return [_choose(record, each, answer) for record, each in zip(records, shares, strict=True)]


def deciding_shares(
    records: Sequence[Record], cell: Cell, bias: Shares | None = None
) -> list[Shares]:
    """What each prediction is taken from. Batch calibration needs all of a task's records."""
    shares = [_softmax(adjusted_logprobs(record, cell)) for record in records]
    return _without(bias or _mean(shares), shares) if cell.calibration == "batch" else shares


def batch_bias(records: Sequence[Record], cell: Cell) -> Shares:
    """What batch calibration takes for the model's bias: each label's mean probability."""
    return _mean([_softmax(adjusted_logprobs(record, cell)) for record in records])


def adjusted_logprobs(record: Record, cell: Cell) -> dict[str, float]:
    """Less the prior and over the length, as the cell asks. Empty where they cannot be ranked."""
    if record.error or not record.logprobs:
        return {}
    scores = {}
    for label, logprob in record.logprobs.items():
        if logprob is None:
            continue
        if cell.calibration in ("contextual", "pmi"):
            prior = (record.prior or {}).get(label)
            if prior is None:
                return {}
            logprob -= prior
        scores[label] = logprob / _length(record, label, cell.normalization)
    return scores


def _softmax(scores: Mapping[str, float]) -> Shares:
    largest = max(scores.values(), default=0.0)
    weights = {label: math.exp(score - largest) for label, score in scores.items()}
    total = sum(weights.values())
    return {label: weight / total for label, weight in weights.items()}


def _length(record: Record, label: str, normalization: str | None) -> int:
    if normalization == "token" and record.token_counts:
        return record.token_counts[label]
    if normalization == "char" and record.question:
        return len(record.question.choices[label])
    return 1


def _mean(all_shares: Sequence[Shares]) -> Shares:
    ranked = [shares for shares in all_shares if shares]
    labels = dict.fromkeys(label for shares in ranked for label in shares)
    return {x: math.fsum(shares.get(x, 0.0) for shares in ranked) / len(ranked) for x in labels}


def _without(bias: Shares, all_shares: Sequence[Shares]) -> list[Shares]:
    def shifted(shares: Mapping[str, float]) -> Shares:
        weights = {x: shares[x] - bias.get(x, 0.0) + 1 / len(bias) for x in shares}
        total = sum(max(weight, 0.0) for weight in weights.values())
        return {x: max(weight, 0.0) / total for x, weight in weights.items()} if total else {}

    return [shifted(shares) for shares in all_shares]


def _choose(record: Record, shares: Shares, answer: Answer) -> Record:
    if record.status in ("failed", "too_long"):
        return record
    prediction, confidence = answer.weigh(shares) if shares else (None, None)
    if prediction is not None:
        return record.changed(prediction=prediction, confidence=confidence, status="ok")
    status: Status = "refused" if record.finish == "refusal" else "unparsed"
    return record.changed(prediction=None, confidence=None, status=status)
