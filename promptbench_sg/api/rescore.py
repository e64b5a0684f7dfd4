"""Deciding a finished run's items again, with no calls."""

import re
from collections.abc import Mapping
from dataclasses import replace

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import read_options
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.options import PathLike
from promptbench_sg.runs.manifest import Rescoring
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run, as_run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.summary import Change
from promptbench_sg.runs.warnings import not_about_replies
from promptbench_sg.scoring.decide import Parser, decide
from promptbench_sg.scoring.parsing import PARSER_VERSION


def rescore(
    run: Run | PathLike,
    *,
    parser: Parser | None = None,
    regex: str | None = None,
    normalize: str | None = None,
    out: PathLike | None = None,
) -> Run:
    """A new run from the stored replies. `summary["changes"]` lists the items that changed.

    `parser(reply, choices)` gives a choice's text, a label, a number or None. `regex` picks the
    answer out of a reply: its first match's first group that matched, or else the whole match.
    With none of these, the built-in parser is applied anew.
    """
    run = as_run(run)
    if not (parser is None or callable(parser)) or not isinstance(regex or "", str):
        raise InputError("parser takes a function, and regex a pattern's text.")
    if parser and regex:
        raise InputError("Give either a parser or a regular expression.")
    how = Rescoring(
        parser=getattr(parser, "__qualname__", "custom") if parser else None,
        regex=regex or None,
        normalize=read_options({"normalize": normalize})["normalize"][0] if normalize else None,
    )
    parser = _from_regex(regex) if regex else parser
    methods = {result.cell.scoring for result in run.results}
    if parser and "generate" not in methods:
        raise InputError("A parser reads generated replies, and this run has none.")
    if normalize and "logit" not in methods:
        raise InputError("Normalisation applies to logit scoring, and this run has none.")
    results: dict[tuple[Cell, str], Result] = {}
    changes = []
    for old in run.results:
        cell = _cell(old, how)
        if (cell, old.task.name) in results:  # cells that differed in normalisation alone
            continue
        # Normalising says nothing about replies, so an earlier parser's reading of them stands.
        keeps_reading = cell.scoring == "generate" and normalize and not parser
        records = old.records if keeps_reading else decide(old.records, old.task, cell, parser)
        results[cell, old.task.name] = replace(old, cell=cell, records=records)
        changes += [
            Change(cell.id, cell.model, old.task.name, b.id, b.gold, a.prediction, b.prediction)
            for a, b in zip(old.records, records, strict=True)
            if a.prediction != b.prediction
        ]
    manifest = run.manifest.changed(rescored=(*run.manifest.rescored, how))
    if "generate" in methods and (parser or not normalize):
        manifest = manifest.changed(versions=manifest.versions | {"parser": str(PARSER_VERSION)})
    rescored = summarise(
        list(results.values()),
        manifest,
        notes=not_about_replies(run.figures.warnings, run.results),
        tuning=run.figures.tuning,
        changes=tuple(changes),
    )
    if out:
        rescored.save(out)
    return rescored


def _cell(result: Result, how: Rescoring) -> Cell:
    cell = result.cell
    if cell.scoring == "generate" and how.has_own_parser:
        return replace(cell, details=digest(cell.details, how.parser, how.regex, length=8))
    if cell.scoring != "logit" or not how.normalize:
        return cell
    if how.normalize != "none" and any(r.logprobs and not r.token_counts for r in result.records):
        raise InputError(
            f"{cell.model} scored only the start of each choice: it cannot be normalised."
        )
    return replace(cell, normalization=None if how.normalize == "none" else how.normalize)


def _from_regex(regex: str) -> Parser:
    try:
        pattern = re.compile(regex)
    except re.error as error:
        raise InputError(f"{regex!r} is not a valid regular expression: {error}.") from None

    def parse(reply: str, choices: Mapping[str, str]) -> str | None:
        match = pattern.search(reply)
        return match and next((group for group in match.groups() if group is not None), match[0])

    return parse
