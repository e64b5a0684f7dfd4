"""Rescoring a run from Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from promptbench_sg.api.settings import filled, with_defaults
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import (
    CALL_OPTIONS,
    OPTIONS,
    Execution,
    ModelDefaults,
    read_options,
)
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.core.options import PathLike, flag_of, read_values
from promptbench_sg.procedures.rescoring import rescore_once
from promptbench_sg.runs.manifest import Rescoring
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.run import Run, as_run, public_run
from promptbench_sg.scoring.decide import Parser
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
        folder.check_target(execution.out, run.manifest.after(how).view())
    outcome = rescore_once(run, how, parser, model, execution)
    if isinstance(outcome, Run) and execution.budget is not None:
        capped = outcome.manifest.changed(budget=execution.budget)
        outcome = Run(outcome.figures, outcome.every_result, capped)
    if isinstance(outcome, Run) and execution.out:
        outcome.save(execution.out)
    return outcome
