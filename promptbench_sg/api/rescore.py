"""Deciding a finished run's items again, without asking its models again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from promptbench_sg.api.settings import filled, with_defaults
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import (
    CALL_OPTIONS,
    OPTIONS,
    Execution,
    Experiment,
    ModelDefaults,
    read_options,
)
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.core.options import PathLike, flag_of, read_values
from promptbench_sg.core.patterns import UserPattern
from promptbench_sg.procedures.base import Account, Settings
from promptbench_sg.runs.manifest import Manifest, Rescoring
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run, as_run, public_run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.summary import Change
from promptbench_sg.runs.usage import Usage
from promptbench_sg.runs.votes import check_votes, with_votes
from promptbench_sg.runs.warnings import not_about_replies
from promptbench_sg.scoring.decide import Parser, decide
from promptbench_sg.scoring.parsing import PARSER_VERSION
from promptbench_sg.store import folder


def rescore(
    run: Run | PathLike,
    *,
    parser: Parser | None = None,
    regex: str | None = None,
    normalize: str | None = None,
    extract: str | Mapping[str, Any] | None = None,
    vote: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> Run:
    """A new run from the stored replies. `summary["changes"]` lists the items that changed.

    `parser(reply, choices)` gives a choice's text, a label, a number or None. `regex` picks the
    answer out of a reply: its first match's first group that matched, or else the whole match.
    With none of these, the built-in parser is applied anew. `extract` is a model, which reads the
    replies that are still unread. Only that makes calls, and the other options, such as `budget`
    and `dry_run`, are for those. `vote` adds the majority over that axis, and by itself leaves the
    replies read as they were.
    """
    options |= {"out": out, "vote": vote}
    return public_run(rescored(run, parser, regex, normalize, extract, options))


def rescored(
    run: Run | PathLike,
    parser: Parser | None,
    regex: str | None,
    normalize: str | None,
    extract: str | Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> Run | Quote:
    run = as_run(run)
    if not (parser is None or callable(parser)) or not isinstance(regex or "", str):
        raise InputError("parser takes a function, and regex a pattern's text.")
    if parser and regex:
        raise InputError("Give either a parser or a regular expression.")
    values = read_values({name: OPTIONS[name] for name in ("out", "vote", *CALL_OPTIONS)}, options)
    if extract is None and (needless := sorted(values.keys() - {"out", "vote"})):
        raise InputError(f"{flag_of(needless[0])} applies to --extract, which alone makes calls.")
    model = (
        None
        if extract is None
        else with_defaults(parse_model(extract), filled(ModelDefaults, values))
    )
    how = Rescoring(
        parser=getattr(parser, "__qualname__", "custom") if parser else None,
        regex=regex or None,
        normalize=read_options({"normalize": normalize})["normalize"][0] if normalize else None,
        extract=model.to_table() if model else None,
        vote=values.get("vote", ()),
    )
    execution = filled(Execution, values)
    if execution.out and not execution.dry_run:
        folder.check_target(execution.out, _with_step(run.manifest, how).view())
    outcome = _step(run, how, parser, model, execution)
    if isinstance(outcome, Run) and execution.out:
        outcome.save(execution.out)
    return outcome


def apply_steps(run: Run, steps: Sequence[Rescoring], execution: Execution) -> Run | Quote:
    """The run after the steps that followed it before, all under its one budget."""
    for step in steps:
        usage, budget = run.figures.usage, execution.budget
        if budget is not None:
            spent = (usage.dollars() or 0.0) + (usage.dollars("possibly_billed_usd") or 0.0)
            budget = max(budget - spent, 0.0)
        model = parse_model(step.extract) if step.extract else None
        again = _step(run, step, None, model, replace(execution, budget=budget))
        if isinstance(again, Quote):
            return again
        run = again.amended(
            usage=Usage(usage.models + again.figures.usage.models),
            errors=run.figures.errors + again.figures.errors,
            complete=run.complete and again.complete,
        )
    return run


def _step(
    run: Run, how: Rescoring, parser: Parser | None, model: ModelSpec | None, execution: Execution
) -> Run | Quote:
    parser = from_regex(how.regex) if how.regex else parser
    methods = {result.cell.scoring for result in run.results}
    if (parser or model) and "generate" not in methods:
        reader = "A parser" if parser else "--extract"
        raise InputError(f"{reader} reads generated replies, and this run has none.")
    if how.normalize and "logit" not in methods:
        raise InputError("Normalisation applies to logit scoring, and this run has none.")
    manifest = _with_step(run.manifest, how)
    # Normalising says nothing about replies, and extraction only adds to a user's own reading.
    was_read_otherwise = any(step.has_own_parser or step.extract for step in run.manifest.rescored)
    keeps_reading = not parser and (
        was_read_otherwise if model else bool(how.normalize or how.vote)
    )
    if "generate" in methods and not keeps_reading:
        manifest = manifest.changed(versions=manifest.versions | {"parser": str(PARSER_VERSION)})
    # Cells that differed in normalisation alone become one.
    before: dict[tuple[Cell, str], Result] = {}
    for old in run.results:
        if not old.cell.vote:
            before.setdefault((_cell(old, how), old.task.name), old)
    check_votes(before, how.vote)
    votes = list(dict.fromkeys([*(r.cell.vote for r in run.results if r.cell.vote), *how.vote]))
    results = [
        replace(old, cell=cell)
        if keeps_reading and cell.scoring == "generate"
        else replace(old, cell=cell, records=decide(old.records, old.task, cell, parser))
        for (cell, _), old in before.items()
    ]

    def finish(results: Sequence[Result], account: Account | None = None) -> Run:
        notes = not_about_replies(run.figures.warnings, run.results)
        figures: dict[str, Any] = {
            "tuning": run.figures.tuning,
            "changes": tuple(_changes(before.values(), results)),
        }
        results = with_votes(results, votes)
        if account is None:
            return summarise(results, manifest, notes=notes, **figures)
        used = manifest.changed(models=account.manifest.models | manifest.models)
        new = summarise(
            results, used, account.usage, [*notes, *account.notes], account.errors, **figures
        )
        return new.amended(complete=False) if account.errors else new

    if model is None:
        return finish(results)
    from promptbench_sg.procedures.extract import Extraction
    from promptbench_sg.procedures.session import carry_out

    settings = Settings(Experiment(), replace(execution, out=None))
    return carry_out(settings, partial(Extraction, model=model, results=results, finish=finish))


def _with_step(manifest: Manifest, how: Rescoring) -> Manifest:
    return manifest.changed(rescored=(*manifest.rescored, how))


def _changes(before: Iterable[Result], after: Sequence[Result]) -> Iterator[Change]:
    for old, new in zip(before, after, strict=True):
        cell, task = new.cell, new.task.name
        for a, b in zip(old.records, new.records, strict=True):
            if a.prediction != b.prediction:
                yield Change(cell.id, cell.model, task, b.id, b.gold, a.prediction, b.prediction)


def _cell(result: Result, how: Rescoring) -> Cell:
    cell = result.cell
    if cell.scoring == "generate" and how.has_own_parser:
        cell = replace(cell, details=digest(cell.details, how.parser, how.regex, length=8))
    if cell.scoring == "generate" and how.extract:
        reader = parse_model(how.extract).identity()
        cell = replace(cell, details=digest(cell.details, reader, length=8))
    if cell.scoring != "logit" or not how.normalize:
        return cell
    if how.normalize != "none" and any(r.logprobs and not r.token_counts for r in result.records):
        raise InputError(
            f"{cell.model} scored only the start of each choice: it cannot be normalised."
        )
    return replace(cell, normalization=None if how.normalize == "none" else how.normalize)


def from_regex(regex: str) -> Parser:
    pattern = UserPattern(regex)

    def parse(reply: str, choices: Mapping[str, str]) -> str | None:
        match = pattern.first(reply)
        if match is None:
            return None
        return next((group for group in match.groups() if group is not None), match[0])

    return parse
