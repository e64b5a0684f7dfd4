"""Asking about the rows a portion at a time, all under one cache and one budget."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from promptbench_sg.core import terminal
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Example
from promptbench_sg.core.text import counted, listed, printable
from promptbench_sg.execution.accounting import (
    forget_jobs,
    past_mixed_versions,
    response_warnings,
    usage_of,
)
from promptbench_sg.execution.money.pricing import spending_warnings
from promptbench_sg.execution.versions import is_same
from promptbench_sg.labelling.method import Method
from promptbench_sg.labelling.outcome import Labelled
from promptbench_sg.labelling.pricing import price_of
from promptbench_sg.labelling.rows import NewRows
from promptbench_sg.procedures.account import notes_of
from promptbench_sg.procedures.base import Settings
from promptbench_sg.procedures.large_cost import LargeCost
from promptbench_sg.procedures.session import Session
from promptbench_sg.report.terminal.progress import Tally, showing_progress
from promptbench_sg.runs.manifest import ModelRequests
from promptbench_sg.store.cache import CacheError
from promptbench_sg.tasks.own.new_items import has_unseen_letters

_REASONS_KEPT, _REASONS_SHOWN = 100, 3
_NO_LONGER_HOLDS = (
    "The threshold of --precision was shown for that one alone. Evaluate the model again, with a "
    "new --cache-tag, or leave --precision out."
)

Label = tuple[Any, float | None, str, bool]
"""The values of the added columns."""


class Labeller:
    def __init__(self, method: Method, settings: Settings, session: Session) -> None:
        """`session` shows no progress of its own, since it sees one portion at a time."""
        self._method, self._settings, self._session = method, settings, session
        self._model, self._has_precision = session.models[0], method.precision is not None
        self._writes_options_out = has_unseen_letters(method.result.task)
        self._statuses: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._accepted = 0
        self._warnings: dict[str, str] = {}
        """Each by its words without their numbers, so that it is not said for every portion."""
        self._mixed_versions = ""
        evaluated = settings.repeated.models.get(self._model.title, ModelRequests((), ()))
        self._versions = () if self._model.backend.spec.any_version else evaluated.versions
        self._check_weights(evaluated)
        if self._has_precision and len(self._versions) == 1:
            self._model.versions.scored = self._versions[0]

    def _check_weights(self, evaluated: ModelRequests) -> None:
        then = {each["weights"] for each in evaluated.requests if each.get("weights")}
        if then and (now := self._model.backend.facts.weights) and now not in then:
            change = f"{self._model.title} has other weights than the model that was evaluated."
            if self._has_precision:
                raise InputError(f"{change} {_NO_LONGER_HOLDS}")
            self._warnings[change] = change

    def labels(self, rows: NewRows) -> Iterator[list[Label]]:
        """The labels of each portion.

        Once the model has stopped, they come from the cache alone.
        """
        how, session = self._settings.execution, self._session
        if not how.offline:
            large_cost = LargeCost(how, lambda: price_of(self._method, rows, self._settings))
            large_cost.confirm(session.models, only_round=False)
        for text in spending_warnings([self._model.backend], how) if how.progress else ():
            terminal.say(f"warning: {text}")
        size = self._method.rows_at_once(how.batch and self._model.backend.capabilities.batch)
        with (
            session.spending_told_if_interrupted(),
            showing_progress(lambda: [self._tally(len(rows))], how.progress),
        ):
            for examples in rows.portions(size):
                records = self._method.records_for(examples, session.setup, session.answer)
                yield list(map(self._label, records, examples))
                self._close_portion(records, is_all=len(records) == len(rows))
                del records

    def _label(self, record: Record, example: Example) -> Label:
        prediction: Any = record.prediction if record.status == "ok" else None
        confidence = record.confidence if record.status == "ok" else None
        names = example.fields["options"] if self._writes_options_out else {}
        if isinstance(prediction, tuple):
            prediction = [names.get(label, label) for label in prediction]
        elif prediction in names:
            prediction = names[prediction]
        elif isinstance(prediction, str) and self._method.result.task.kind:
            prediction = printable(prediction)  # a model's own words
        least = self._method.threshold
        accepted = confidence is not None and least is not None and confidence >= least
        self._accepted += accepted
        return prediction, confidence, record.status, accepted

    def _close_portion(self, records: Sequence[Record], is_all: bool) -> None:
        first, models = self._statuses.total() + 1, self._session.models
        where = "" if is_all else f"In rows {first:,} to {first + len(records) - 1:,}: "
        for text in notes_of(self._settings, [], models):
            self._warnings[text] = text
        for text in (text for model in models for text in response_warnings(model)):
            self._warnings.setdefault(re.sub(r"[\d,.]+", "", text), where + text)
        for record in records:
            if record.status == "failed" and (reason := record.error):
                self._reasons[reason] += 1
        self._reasons = Counter(dict(self._reasons.most_common(_REASONS_KEPT)))
        if self._model.versions.others and not self._mixed_versions:
            self._mixed_versions = self._about_versions()
        for model in models:
            forget_jobs(model)
        self._statuses.update(record.status for record in records)

    def _about_versions(self) -> str:
        model = self._model
        if not (self._has_precision and len(self._versions) == 1):
            return f"{model.title} stopped. {past_mixed_versions(model, among_others=False)}"
        return (
            f"{model.title} stopped. It now answers as {listed(sorted(model.versions.others))}, "
            f"and was evaluated as {self._versions[0]}. {_NO_LONGER_HOLDS}"
        )

    def _tally(self, rows: int) -> Tally:
        """The progress in requests, of which a row has several under a vote."""
        model, each = self._model, len(self._method.wordings)
        before, failed = self._statuses.total() * each, self._statuses["failed"] * each
        bought = model.forgotten.requests if model.forgotten else 0
        cached = max(before - failed - bought, 0) + model.cached
        spent = sum(one.bill.spent for one in self._session.models)
        counts = rows * each, cached, bought + len(model.bill.bought), failed
        return Tally(model.title, *counts, spent, model.activity)

    def outcome(self, warnings: Sequence[str]) -> Labelled:
        result, usage = self._method.result, usage_of(self._session.models)
        found = [*warnings, *self._warnings.values()]
        new = [
            x for x in usage.models[0].versions if not any(is_same(x, v) for v in self._versions)
        ]
        if new and self._versions:
            found.append(
                f"{self._model.title} answered as {listed(new)}, and was evaluated as "
                f"{listed(self._versions)}. The run's score may not hold for these labels."
            )
        return Labelled(
            complete=not self._statuses["failed"],
            model=result.cell.model,
            cell=result.cell.id,
            task=result.task.name,
            rows=self._statuses.total(),
            counts=dict(self._statuses.most_common()),
            threshold=self._method.threshold,
            accepted=self._accepted if self._has_precision else None,
            usage=usage,
            warnings=tuple(dict.fromkeys(found)),
            errors=tuple(self._errors()),
        )

    def _errors(self) -> Iterator[str]:
        if self._mixed_versions:
            yield self._mixed_versions
        for reason, count in self._reasons.most_common(_REASONS_SHOWN):
            yield f"{counted(count, 'row')} got no answer. {reason.rstrip('.')}."
        for model in self._session.models:
            is_told = str(model.stopped) in self._reasons
            if (
                model.stopped
                and not is_told
                and (self._reasons or isinstance(model.stopped, CacheError))
            ):
                yield f"{model.title} stopped. {str(model.stopped).rstrip('.')}."
