"""The sentences of a paper's methods that say how intervals were made and differences tested."""

from collections.abc import Iterator, Sequence

from promptbench_sg.analysis.intervals import RESAMPLES
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run


def statistics_used(runs: Sequence[Run], how: Comparing) -> Iterator[str]:
    """A sentence for each method that these runs and options call for, and for no other."""
    has_means = any(run.figures.spread for run in runs)
    together = ", which keep related items together, such as the questions on one passage"
    has_clusters = any(_has_clusters(result) for run in runs for result in run.results)
    yield (
        f"Intervals are at 95%. That of a single setting comes from {RESAMPLES:,} bootstrap "
        f"resamples{together if has_clusters else ''}."
    )
    if has_means:
        yield "Where a setting has several templates, seeds or repeats, its score is their mean."
    if runs[1:] or len({row.cell for row in runs[0].figures.results}) > 1:
        yield from _tests(has_means)
    margin = runs[0].manifest.options.margin if how.margin is None and not runs[1:] else how.margin
    if margin is not None:
        yield f"A difference that is shown to be within {margin:g} points counts as none."
    if any(run.manifest.looks and not run.manifest.looks.was_single for run in runs):
        yield "Intervals of differences allow for the early looks, by O'Brien and Fleming's rule."
    if how.slice:
        yield "The tests on slices are corrected together, as one family."
    if how.precision or how.cascade:
        yield "Thresholds of confidence are chosen by Learn-then-Test, at the 5% level."


def _has_clusters(result: Result) -> bool:
    return len({record.cluster for record in result.records}) < len(result.records)


def _tests(has_means: bool) -> Iterator[str]:
    yield (
        "Differences are paired on the items that both sides have. Two single settings are "
        "compared by a permutation test, or by McNemar's test where that is the same."
    )
    if has_means:
        yield (
            "Means are compared by a t test, whose variance comes from a jackknife over items and, "
            "with five or more templates, from the templates too."
        )
    yield (
        "Tests are at the 5% level, with Holm's correction. To be called best, a model must beat "
        "every rival, so those tests are not corrected for the number of rivals."
    )
