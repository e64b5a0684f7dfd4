"""How one cell of a run gets from an item to a prediction: what it asks, and how it reads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptbench_sg.backends.base import Backend
from promptbench_sg.compare.thresholds import threshold_of
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.core.patterns import pattern_parser
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Example, Split
from promptbench_sg.export.recipe import one_result
from promptbench_sg.labelling.wording import Wording
from promptbench_sg.planning.material import Item, Material
from promptbench_sg.planning.units import Unit
from promptbench_sg.procedures.base import Outcome, Round, Setup
from promptbench_sg.procedures.extract import UnreadReplies
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.selection import of_cell, of_task
from promptbench_sg.runs.votes import is_member, with_votes
from promptbench_sg.scoring.decide import Parser, decide
from promptbench_sg.scoring.ranking import Shares, batch_bias, rank_all

_REQUESTS_AT_ONCE, _REQUESTS_IN_BATCH_JOBS, _SCORES_AT_ONCE = 10_000, 100_000, 1_000_000


class _Member(NamedTuple):
    """A cell that is asked. A vote has several."""

    wording: Wording
    bias: Shares | None
    """Under batch calibration: as the run found it, so that no row depends on the others."""


class Method:
    def __init__(
        self, run: Run, result: Result, parser: Parser | None, precision: float | None
    ) -> None:
        self.result, self._manifest = result, run.manifest
        asked = [result]
        if result.cell.vote:
            on_task = (each for each in run.results if each.task.name == result.task.name)
            asked = [each for each in on_task if is_member(each.cell, result.cell)]
        self._members = [_member(run.manifest, each) for each in asked or [result]]
        self.wordings = [member.wording for member in self._members]
        generates = result.cell.scoring == "generate"
        self._parser = _parser_of(run.manifest, parser) if generates else None
        self.extractors = _extractors(run.manifest) if generates else []
        """The models that read the replies which are still unread, in turn."""
        self.precision = precision
        self.threshold = None if precision is None else threshold_of(result, precision)

    def rows_at_once(self, in_batch_jobs: bool) -> int:
        """The most rows to hold in memory. Batch jobs are slow, so they get more."""
        requests = _REQUESTS_IN_BATCH_JOBS if in_batch_jobs else _REQUESTS_AT_ONCE
        if self.result.cell.scoring == "logit":
            requests = min(requests, _SCORES_AT_ONCE // max(len(self.result.task.labels), 1))
        return max(requests // len(self._members), 1)

    def round_for(self, examples: Sequence[Example], backend: Backend) -> Round:
        task = replace(self.wordings[0].task, load=lambda split, folder: Split(examples))
        material = Material(task, self._manifest.options)
        # Ranked as they stand, so that a budget buys the first rows.
        material.items = [Item(example, rank, "") for rank, example in enumerate(examples)]
        return Round(
            [Unit(x.cell, material, backend, x.asks(examples, backend), ()) for x in self.wordings]
        )

    def records_for(
        self, examples: Sequence[Example], setup: Setup, answer: Callable[[Round], Outcome]
    ) -> Sequence[Record]:
        results = answer(self.round_for(examples, setup.backends[0])).results
        results = list(map(self._as_the_run_read, results, self._members))
        for model in self.extractors:
            results = _extracted(results, UnreadReplies(setup, model, results), answer)
        vote = self.result.cell.vote
        return with_votes(results, [vote] if vote else [])[-1].records

    def _as_the_run_read(self, result: Result, member: _Member) -> Result:
        task, cell = result.task, result.cell
        if member.bias:
            return replace(result, records=rank_all(result.records, task.answer, cell, member.bias))
        if self._parser:
            return replace(result, records=decide(result.records, task, cell, self._parser))
        return result


def result_to_repeat(run: Run, task: str | None, cell: str | None) -> Result:
    """A vote stands for its members, unless `cell` names one of them."""
    chosen = of_cell(of_task(run.results, task), cell)
    votes = {each.cell for each in chosen if each.cell.vote}
    kept = {each.cell for each in chosen if not any(is_member(each.cell, x) for x in votes)}
    return one_result(run, task, kept.pop().id if len(kept) == 1 else cell)


def _member(manifest: Manifest, result: Result) -> _Member:
    is_batch = result.cell.calibration == "batch"
    bias = batch_bias(result.records, result.cell) if is_batch else None
    return _Member(Wording(manifest, result), bias)


def _parser_of(manifest: Manifest, given: Parser | None) -> Parser | None:
    reading = manifest.reading
    if reading.parser and not given:
        raise InputError(
            f"That run's replies were read by the Python function {reading.parser}, which it does "
            "not hold. Pass it with --parser FILE.py:FUNCTION, or as parser=function."
        )
    if given and not reading.parser:
        raise InputError(
            "--parser is for a run that was rescored by one. Its score would not hold for another "
            "reading, so rescore the run first."
        )
    return pattern_parser(reading.regex) if reading.regex else given


def _extractors(manifest: Manifest) -> list[ModelSpec]:
    found: list[ModelSpec] = []
    for step in manifest.rescored:
        if step.reads_anew:
            found.clear()
        if step.extract:
            found.append(parse_model(step.extract))
    return found


def _extracted(
    results: Sequence[Result], unread: UnreadReplies, answer: Callable[[Round], Outcome]
) -> list[Result]:
    """A reply that its reader has not seen yet is missing, rather than unreadable."""
    replies = answer(Round(calls=list(unread.calls.values()))).replies
    unseen = {at for at, reply in zip(unread.calls, replies, strict=True) if not reply.response}
    problem = "The model of --extract did not answer"
    return [
        replace(
            after,
            records=[
                record.changed(status="failed", error=problem) if (before, n) in unseen else record
                for n, record in enumerate(after.records)
            ],
        )
        for before, after in zip(results, unread.results_after(replies), strict=True)
    ]
