"""The sentences of a paper's methods that say how intervals were made and differences tested."""

from collections.abc import Iterator, Sequence

from promptbench_sg.analysis.intervals import RATINGS_TO_RESAMPLE, RESAMPLES
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.findings import compare_runs
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run


def statistics_used(runs: Sequence[Run], how: Comparing) -> Iterator[str]:
    """A sentence for each method that `pbsg compare` uses on these runs, and for no other."""
    found = compare_runs(runs, how, "none")
    comparison, verdict, how = found.comparison, found.verdict, found.closer.how
    has_means = any(run.figures.spread for run in runs)
    yield from _intervals([result for run in runs for result in run.results])
    if has_means:
        yield "Where a setting has several templates, seeds or repeats, its score is their mean."
    if comparison:
        yield from _tests(comparison, has_means)
        if how.margin is not None:
            yield f"A difference that is shown to be within {how.margin:g} points counts as none."
        if any(run.manifest.looks and not run.manifest.looks.was_single for run in runs):
            yield "Intervals of differences allow for early looks, by O'Brien and Fleming's rule."
    if any(each.effects for each in verdict.slices):
        yield "The tests on slices are corrected together, as one family."
    if any(each.beyond_others for each in verdict.robustness):
        yield "A model's change of score is tested against the mean change of the other models."
    if verdict.thresholds or verdict.cascade:
        yield "Thresholds of confidence are chosen by Learn-then-Test, at the 5% level."


def _intervals(results: Sequence[Result]) -> Iterator[str]:
    together = ", which keep related items together, such as the questions on one passage"
    few = [x for x in results if x.task.scale and len(x.scored) < RATINGS_TO_RESAMPLE]
    yield "Intervals are at 95%."
    if len(few) < len(results):
        yield (
            f"That of a single setting comes from {RESAMPLES:,} bootstrap "
            f"resamples{together if any(map(_has_clusters, results)) else ''}."
        )
    if few:
        yield f"A correlation of under {RATINGS_TO_RESAMPLE} ratings has Fisher's interval."


def _has_clusters(result: Result) -> bool:
    return len({record.cluster for record in result.scored}) < len(result.scored)


def _tests(found: Comparison, has_means: bool) -> Iterator[str]:
    """Means, very many pairs and runs that stopped early have no permutation test."""
    are_exact = {pair.gap.exact_p is not None for pair in found.headlines if pair.is_tested}
    permutation = "a permutation test, or by McNemar's test where that is the same"
    t_test = "a t test, whose variance comes from a jackknife over items"
    if has_means:
        t_test += " and, given five templates or three seeds or variants, from their spread too"
    yield "Differences are paired on the items that both sides have."
    if len(are_exact) > 1:
        yield f"Two single settings are compared by {permutation}."
        yield f"The others are compared by {t_test}."
    elif are_exact:
        yield f"They are tested by {permutation if True in are_exact else t_test}."
    yield "Tests are at the 5% level, with Holm's correction."
    if found.is_a_contest and not found.how.fail_on and len(found.sides) > 2:
        yield (
            "To be called best, the leader must beat every rival, so those tests are not corrected "
            "for the number of rivals."
        )
