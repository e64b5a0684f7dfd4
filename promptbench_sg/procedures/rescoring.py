"""Deciding a finished run's items again, without asking its models again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from promptbench_sg.compare.findings import with_verdict
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import (
    Execution,
    Experiment,
)
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.core.patterns import pattern_parser
from promptbench_sg.core.text import listed
from promptbench_sg.procedures.base import Account, Settings
from promptbench_sg.runs.manifest import Rescoring
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.summary import ChangedPrediction
from promptbench_sg.runs.usage import Usage
from promptbench_sg.runs.votes import check_votes, with_votes
from promptbench_sg.runs.warnings import not_about_replies
from promptbench_sg.scoring.decide import Parser, decide, is_judged_otherwise
from promptbench_sg.scoring.parsing import PARSER_VERSION

_NO_GAINS = "The gain is left out, since the starting prompt's replies were not read again."


def apply_steps(run: Run, steps: Sequence[Rescoring], execution: Execution) -> Run | Quote:
    """The run after the steps that followed it before, all under its one budget."""
    for step in steps:
        usage, budget = run.figures.usage, execution.budget
        if budget is not None:
            spent = (usage.dollars() or 0.0) + (usage.dollars("possibly_billed_usd") or 0.0)
            budget = max(budget - spent, 0.0)
        model = parse_model(step.extract) if step.extract else None
        again = rescore_once(run, step, None, model, replace(execution, budget=budget))
        if isinstance(again, Quote):
            return again
        run = again.amended(
            usage=Usage(usage.models + again.figures.usage.models),
            errors=run.figures.errors + again.figures.errors,
            complete=run.complete and again.complete,
        )
    return run


def rescore_once(
    run: Run, how: Rescoring, parser: Parser | None, model: ModelSpec | None, execution: Execution
) -> Run | Quote:
    parser = pattern_parser(how.regex) if how.regex else parser
    methods = {result.cell.scoring for result in run.results}
    if (parser or model) and "generate" not in methods:
        reader = "A parser" if parser else "--extract"
        raise InputError(f"{reader} reads generated replies, and this run has none.")
    if how.normalize and "logit" not in methods:
        raise InputError("Normalisation applies to logit scoring, and this run has none.")
    manifest = run.manifest.after(how)
    # Before a first extraction the built-in parser has another look, which may spare some calls.
    is_built_in = not run.manifest.reading.has_own_parser and not any(
        x.extract for x in run.manifest.rescored
    )
    keeps_reading = not (how.reads_anew or (model and is_built_in))
    if "generate" in methods and not keeps_reading:
        manifest = manifest.changed(versions=manifest.versions | {"parser": str(PARSER_VERSION)})
    theirs = [old for old in run.results if is_judged_otherwise(old.records, old.task, old.cell)]
    left = listed(list(dict.fromkeys(old.task.name for old in theirs)))
    about_theirs = (
        f"{left}: the log's scores rest on more than a match with the gold, so they stay."
    )
    if len(theirs) == len(run.results):
        raise InputError(about_theirs)
    # Cells that differed in normalisation alone become one.
    before: dict[tuple[Cell, str], Result] = {}
    for old in run.every_result:
        if not old.cell.vote:
            before.setdefault((old.cell if old in theirs else _cell(old, how), old.task.name), old)
    check_votes(before, how.vote)
    votes = list(dict.fromkeys([*(r.cell.vote for r in run.results if r.cell.vote), *how.vote]))
    results = [
        replace(old, cell=cell)
        if old in theirs or (keeps_reading and cell.scoring == "generate")
        else replace(old, cell=cell, records=decide(old.records, old.task, cell, parser))
        for (cell, _), old in before.items()
    ]

    def finish(results: Sequence[Result], account: Account | None = None) -> Run:
        changes = tuple(_changes(before.values(), results))
        notes = not_about_replies(run.figures.warnings, run.results)
        notes += [about_theirs] if theirs else []
        gains = None if changes else run.figures.gains
        if run.figures.gains and changes:
            notes.append(_NO_GAINS)
        whole, usage, errors = manifest, None, list[str]()
        if account:
            whole = manifest.changed(models=account.manifest.models | manifest.models)
            usage, errors, notes = account.usage, list(account.errors), [*notes, *account.notes]
        figures: dict[str, Any] = {"tuning": run.figures.tuning, "changes": changes, "gains": gains}
        new = with_verdict(
            summarise(with_votes(results, votes), whole, usage, notes, errors, **figures)
        )
        return new.amended(complete=False) if errors else new

    if model is None:
        return finish(results)
    from promptbench_sg.procedures.extract import Extraction
    from promptbench_sg.procedures.session import carry_out

    settings = Settings(Experiment(), replace(execution, out=None))
    return carry_out(settings, partial(Extraction, model=model, results=results, finish=finish))


def _changes(before: Iterable[Result], after: Sequence[Result]) -> Iterator[ChangedPrediction]:
    for old, new in zip(before, after, strict=True):
        cell, task = new.cell, new.task.name
        for a, b in zip(old.records, new.records, strict=True):
            if a.prediction != b.prediction:
                yield ChangedPrediction(
                    cell.id, cell.model, task, b.id, b.gold, a.prediction, b.prediction
                )


def _cell(result: Result, how: Rescoring) -> Cell:
    cell = result.cell
    if cell.scoring == "generate" and how.has_own_parser:
        cell = replace(cell, details=digest(cell.details, how.parser, how.regex, length=8))
    if cell.scoring == "generate" and how.extract:
        reader = parse_model(how.extract).identity()
        cell = replace(cell, details=digest(cell.details, reader, length=8))
    if cell.scoring != "logit" or not how.normalize:
        return cell
    uncounted = [r for r in result.records if r.logprobs and not r.token_counts]
    if how.normalize == "token" and uncounted and not uncounted[0].keys:
        raise InputError(f"The log of {cell.model} counts no tokens. Use --normalize char.")
    if how.normalize != "none" and uncounted and uncounted[0].keys:
        raise InputError(
            f"{cell.model} scored only the start of each choice: it cannot be normalised."
        )
    return replace(cell, normalization=None if how.normalize == "none" else how.normalize)
