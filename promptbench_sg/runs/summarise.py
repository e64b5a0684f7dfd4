"""From results to the run that sums them up."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from promptbench_sg.analysis.intervals import interval, mean_draws
from promptbench_sg.core.suites import SUITES, suite_score, suite_tasks
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result, by_cell
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summary import ChangedPrediction, Gain, Race, SuiteRow, Summary, TunedSuite
from promptbench_sg.runs.usage import Usage
from promptbench_sg.runs.warnings import warnings_for


def summarise(
    results: Sequence[Result],
    manifest: Manifest,
    usage: Usage | None = None,
    notes: Sequence[str] = (),
    errors: Sequence[str] = (),
    *,
    tuning: tuple[Race, ...] | None = None,
    changes: tuple[ChangedPrediction, ...] | None = None,
    gains: tuple[Gain, ...] | None = None,
) -> Run:
    """The run that these results make, with its figures and warnings.

    `notes` are the warnings that do not follow from the results.
    """
    every, results = results, [each for each in results if not each.cell.input]
    rows = tuple(result.row() for result in results)
    perturbed = tuple(result.row() for result in every if result.cell.input)
    suites = tuple(
        SuiteRow(cell=cell, **_suite_figures(suite, members))
        for cell, by_task in by_cell(results).items()
        for suite, members in whole_suites(by_task)
    )
    tuned_suites = None
    if tuning is not None:
        winners = {result.task.name: result for result in results}
        tuned_suites = tuple(TunedSuite(**_suite_figures(*each)) for each in whole_suites(winners))
    all_answered = not any(row.counts["failed"] for row in (*rows, *perturbed))
    warnings = [*notes, *(text for result in every for text in warnings_for(result))]
    summary = Summary(
        complete=all_answered and all(race.cell for race in tuning or ()),
        results=rows,
        suites=suites,
        usage=usage or Usage(),
        warnings=tuple(dict.fromkeys(warnings)),
        errors=tuple(errors),
        tuning=tuning,
        tuned_suites=tuned_suites,
        changes=changes,
        gains=gains,
        stopped=manifest.looks.stopped if manifest.looks else None,
        perturbed=perturbed,
    )
    return Run(summary, every, manifest)


def whole_suites(by_task: Mapping[str, Result]) -> Iterator[tuple[str, dict[str, Result]]]:
    """The suites that have every one of their tasks here, with no failed request."""
    for suite in SUITES:
        members = {name: by_task[name] for name in suite_tasks(suite) if name in by_task}
        usable = [r.task.suite == suite and not r.counts["failed"] for r in members.values()]
        if sum(usable) == len(suite_tasks(suite)):
            yield suite, members


def _suite_figures(suite: str, members: Mapping[str, Result]) -> dict[str, Any]:
    scores = {name: result.estimate.score for name, result in members.items()}
    score = None if None in scores.values() else suite_score(suite, scores)
    weights = [suite_score(suite, {x: float(x == name) for x in members}) for name in members]
    draws = mean_draws([result.estimate for result in members.values()], weights)
    return {
        "suite": suite,
        "split": next(iter(members.values())).split,
        "partial": any(result.partial for result in members.values()),
        "score": score,
        "ci95": interval(score, draws),
    }
