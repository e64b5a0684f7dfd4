"""All that `pbsg compare` finds."""

import math
from collections.abc import Iterator, Sequence

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.text import listed
from promptbench_sg.runs.cell_comparison import Comparison, compare_cells, side_named
from promptbench_sg.runs.conclusion import in_points, level_title
from promptbench_sg.runs.differences import Difference, differences
from promptbench_sg.runs.levels import Source, default_factor, factor_named, levels_of
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.sides import sides_of, sources_of
from promptbench_sg.runs.standings import MAX_LEVELS, restated, verdict_of
from promptbench_sg.runs.verdict import Effect, Standing, Verdict


class Gate(Frozen, frozen=True):
    fail_on: str
    margin: float
    passed: bool
    reasons: tuple[str, ...]
    incomplete: bool
    """Nothing is shown to be worse, but a run lacks replies, and so it cannot pass."""


class Compared(Frozen, frozen=True):
    """What `pbsg compare --json` prints."""

    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]
    effects: tuple[Effect, ...]
    standings: tuple[Standing, ...]
    conclusion: tuple[str, ...]
    differences: tuple[Difference, ...]
    gate: Gate | None = None


def compare_runs(
    runs: Sequence[Run],
    baseline: str | None = None,
    *,
    by: str | None = None,
    margin: float | None = None,
    fail_on: str | None = None,
    cells: bool = True,
) -> Compared:
    """`cells` asks for `comparisons`, of which a large grid has thousands."""
    sides = sides_of(runs)
    sources = sources_of(runs)
    factor = factor_named(by) if by else default_factor(sources, gating=bool(fail_on))
    if margin is None and len(runs) == 1:
        margin = runs[0].manifest.option("margin")
    names = [level.name for level in levels_of(sources, factor)] if factor else []
    if len(names) > MAX_LEVELS and not (by or baseline):
        factor = None
    first = side_named(baseline, sides, names) if baseline else None
    warnings: list[str] = []
    verdict = None if baseline else _as_it_stopped(runs, sources[0], factor, margin)
    if any(source.stopped_by_itself for source in sources) and verdict and cells:
        warnings.append("The tests of single cells do not allow for --until-clear's many looks.")
    if factor and not verdict:
        verdict = verdict_of(
            sources, factor, margin, baseline if baseline in names or not first else first.cell.id
        )
    if by and not verdict:
        raise InputError(
            f"There is nothing to compare: it takes two levels of {factor}, with items in common."
        )
    comparisons = compare_cells(sides, first, warnings) if cells or not verdict else ()
    verdict = verdict or Verdict((), (), ())
    incomplete = [each.name for each, run in zip(sources, runs, strict=True) if not run.complete]
    if fail_on:
        warnings += _same_replies(runs, [each.name for each in sources])
    return Compared(
        comparisons,
        tuple(dict.fromkeys([*warnings, *verdict.warnings])),
        verdict.effects,
        verdict.standings,
        verdict.conclusion,
        tuple(differences(levels_of(sources, factor), factor))
        if factor and verdict.effects
        else (),
        _gate(verdict, fail_on, margin or 0.0, incomplete) if fail_on else None,
    )


def _as_it_stopped(
    runs: Sequence[Run], source: Source, by: str | None, margin: float | None
) -> Verdict | None:
    """The verdict of a run that stopped by itself, which alone allows for its many looks."""
    run, figures = runs[0], runs[0].figures
    if len(runs) > 1 or not (figures.stopped and figures.effects) or figures.effects[0].by != by:
        return None
    found = Verdict(figures.standings, figures.effects, figures.conclusion)
    if margin == run.manifest.option("margin"):
        return found
    return restated(source, found, figures.stopped, margin)


def _same_replies(runs: Sequence[Run], names: Sequence[str]) -> Iterator[str]:
    """A rerun that the cache answered cannot show whether the provider changed its model."""
    for run, name in zip(runs[1:], names[1:], strict=True):
        alike = run.manifest.rescored == runs[0].manifest.rescored
        if (
            alike
            and not run.figures.usage.count("requests")
            and run.cache_keys()
            and run.cache_keys() <= runs[0].cache_keys()
        ):
            yield (
                f"{name} has the very replies of {names[0]}, from the cache. To ask the model "
                "again, run it with a new --cache-tag."
            )


def _gate(verdict: Verdict, fail_on: str, margin: float, incomplete: Sequence[str]) -> Gate:
    """Each later level against the first, on the headline score."""
    if not verdict.effects:
        raise InputError("--fail-on needs two runs or levels with items in common.")
    headlines = [effect for effect in verdict.effects if effect.task == verdict.standings[0].task]
    later = {effect.b for effect in headlines}
    reasons = []
    for effect in (each for each in headlines if each.a not in later):
        a, b = level_title(effect.by, effect.a), level_title(effect.by, effect.b)
        low, high = effect.ci95 or (-math.inf, math.inf)
        if high < -margin:
            beyond = f" by more than {in_points(margin)}" if margin else ""
            reasons.append(f"{b} is clearly worse than {a}{beyond}.")
        elif fail_on == "unproven" and low < -margin:
            by = f" by up to {-low:.1f} points" if effect.ci95 else ""
            reasons.append(f"{b} could be worse than {a}{by}.")
    undecided = bool(incomplete) and not reasons
    if undecided:
        reasons.append(f"Some requests of {listed(incomplete)} were not answered.")
    return Gate(fail_on, margin, not reasons, tuple(reasons), undecided)
