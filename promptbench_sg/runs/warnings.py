"""Signs that a score says less about the model than it seems to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptbench_sg.core.cell import AXES
from promptbench_sg.core.record import Record
from promptbench_sg.runs.result import Result

_ENOUGH_ITEMS = 20
_NEARLY_ALL = 0.95
_MANY = 0.1
_EXAMPLES = 3
_ADVICE = {
    "unparsed": "Try another template, --constrain, or pbsg rescore --extract MODEL",
    "truncated": "Raise the limit with max_tokens=N after the model's name",
    "refused": "They count as wrong",
    "too_long": "They count as wrong. A longer context would cure that",
}


def not_about_replies(warnings: Sequence[str], results: Sequence[Result]) -> list[str]:
    """The warnings that still hold when the replies are read again, such as those on the data."""
    openings = tuple({_opening(result) for result in results})
    return [text for text in warnings if not text.startswith(openings)]


def _opening(result: Result) -> str:
    return f"{result.cell.model} on {result.task.name} ("


def _shows_too_few(record: Record, calibration: str | None) -> bool:
    """Confidence needs a rival, and calibration can favour any of the choices."""
    logprobs = list((record.logprobs or {}).values())
    if calibration:
        return None in (*logprobs, *(record.prior or {}).values())
    return None in logprobs and len(logprobs) - logprobs.count(None) < 2


def warnings_for(result: Result) -> Iterator[str]:
    cell, records = result.cell, result.records
    seed = f", seed {cell.seed}" if cell.seed and cell.shots else ""
    named = (AXES[name] for name in ("calibration", "system", "vote", "input"))
    others = "".join(f", {axis.describe(level)}" for axis in named if (level := cell.level(axis)))
    setting = ", ".join(filter(None, [cell.template, cell.shots_in_words])) + seed + others
    where = f"{_opening(result)}{setting})"
    answered = [record for record in records if record.status != "failed"]

    if len(answered) >= _ENOUGH_ITEMS:
        label, count = Counter(record.prediction for record in answered).most_common(1)[0]
        deserved = sum(record.gold == label for record in answered) >= _NEARLY_ALL * len(answered)
        if label is not None and count >= _NEARLY_ALL * len(answered) and not deserved:
            against = [
                r.id for r in answered if r.prediction == label and result.task.answer.is_mistake(r)
            ]
            shown = result.task.answer.worded(label) if isinstance(label, tuple) else label
            example = f" (wrongly for items {', '.join(against[:_EXAMPLES])})" if against else ""
            yield (
                f"{where} gives the same label, {shown!r}, to {count} of {len(answered)} "
                f"items{example}. The score reflects that bias."
            )

    unread = [record for record in answered if record.status != "ok"]
    if unread and len(unread) >= _MANY * len(answered):
        kinds = Counter(record.status for record in unread).most_common()
        replies = dict.fromkeys(r.error or repr((r.reply or "")[:60]) for r in unread)
        advice = _ADVICE[kinds[0][0]] if cell.scoring else "They count as wrong"
        if not result.task.answer.is_one_choice:
            advice = advice.replace(", --constrain,", "")
        yield (
            f"{where}: {len(unread)} of {len(answered)} replies have no readable answer "
            f"({', '.join(f'{count} {kind}' for kind, count in kinds)}), such as "
            f"{', '.join(list(replies)[:_EXAMPLES])}. {advice}."
        )

    ranked = [record for record in answered if record.logprobs and record.finish != "refusal"]
    unseen = [record for record in ranked if _shows_too_few(record, cell.calibration)]
    if unseen and len(unseen) >= _MANY * len(ranked):
        meaning = "calibration" if cell.calibration else "their confidence"
        yield (
            f"{where}: for {len(unseen)} of {len(ranked)} items the model showed too few of the "
            f"choices among its top tokens for {meaning} to mean anything."
        )

    if extracted := [record for record in answered if record.extracted_by]:
        by_rules = [
            r.changed(prediction=None, status="unparsed") if r.extracted_by else r for r in records
        ]
        score = replace(result, records=by_rules).estimate.score
        without = "" if score is None else f" Without them, the score is {score:.1f}."
        yield (
            f"{where}: {len(extracted)} of {len(answered)} answers were extracted from their "
            f"replies by {extracted[0].extracted_by}, as the parser could not read them.{without}"
        )

    trimmed = [
        record.shots_used
        for record in answered
        if record.prefix
        and record.shots_used is not None
        and record.shots_used < len(record.prefix.shots)
    ]
    if trimmed:
        yield (
            f"{where}: {len(trimmed)} of {len(answered)} prompts were too long and lost shots "
            f"(as few as {min(trimmed)} were kept)."
        )
