"""From some runs to their standings, effects and conclusion."""

import math
from collections.abc import Sequence

from promptbench_sg.analysis.gap import LEVEL, Judged, judge
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.text import listed
from promptbench_sg.runs.conclusion import Findings, conclusion
from promptbench_sg.runs.levels import RUN, Level, Source, in_common, levels_of, pairs_of
from promptbench_sg.runs.measuring import Measured, Measurer
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.verdict import Effect, Outcome, Standing, Stopped, Verdict

MAX_LEVELS = 100
_MOST_PAIRS_IN_DETAIL = 66
"""With more, there are no rows for single tasks, and no swap tests."""


def verdict_of(
    sources: Sequence[Source], by: str, margin: float | None = None, first: str | None = None
) -> Verdict | None:
    """None where there are not two levels with something in common.

    `first` is a level's name, or the id of one of its cells. Only it is set against the others.
    """
    levels = levels_of(sources, by)
    if len(levels) > MAX_LEVELS and not first:
        raise InputError(f"{by} has {len(levels):,} levels. Above {MAX_LEVELS}, name a --baseline.")
    levels.sort(key=lambda level: first not in (level.name, *(cell.id for cell in level.cells)))
    pairs = [(a, b) for a, b in pairs_of(levels) if not first or a == 0]
    warnings = _unscored(sources, levels, by)
    if any(source.stopped_by_itself for source in sources):
        warnings.append(
            "--until-clear stopped when its answer looked known. These tests do not allow for "
            "that, and overstate the gaps that it stopped for."
        )
    if not pairs or not (common := in_common(levels, by, warnings)):
        return None
    measurer = Measurer(levels, common)
    in_detail = len(pairs) <= _MOST_PAIRS_IN_DETAIL
    headlines = [measurer.measure(a, b, exact=in_detail) for a, b in pairs]
    tasks = [name for name in common if name != measurer.headline] if in_detail else []
    details = [measurer.measure(a, b, task) for a, b in pairs for task in tasks]
    standings = [measurer.standing(level) for level in range(len(levels))]
    return concluded(by, measurer, standings, headlines, details, margin).changed(
        warnings=tuple(dict.fromkeys(warnings + _unlike_methods(levels, by)))
    )


def pooled(results: Sequence[Result]) -> Standing | None:
    """The score of any cells together, on their suite or else the mean of their tasks."""
    level = Level("")
    for result in results:
        if result.scored:
            level.results[result.task.name][result.cell] = result
    common = in_common([level], "", [])
    return Measurer([level], common).standing(0) if common else None


def concluded(
    by: str,
    measurer: Measurer,
    standings: Sequence[Standing],
    headlines: Sequence[Measured],
    details: Sequence[Measured],
    margin: float | None,
    stopped: Stopped | None = None,
) -> Verdict:
    """The headline rows are corrected among themselves, and so are the tasks' rows."""
    judged = judge([row.gap for row in headlines])
    effects = [_effect(by, row, each, margin) for row, each in zip(headlines, judged, strict=True)]
    dropped = stopped.dropped if stopped else {}
    ranked = sorted(
        (_ranked(standing, effects) for standing in standings),
        key=lambda s: (s.level in dropped, math.inf if s.score is None else -s.score),
    )
    rows = zip(details, judge([row.gap for row in details]), strict=True)
    of_tasks = [_effect(by, row, each, margin) for row, each in rows]
    levels = {(e.a, e.b): each.level for e, each in zip(effects, judged, strict=True) if each}
    findings = Findings(by, ranked, effects, of_tasks, margin, stopped, measurer, levels)
    return Verdict(tuple(ranked), (*effects, *of_tasks), tuple(conclusion(findings)))


def restated(source: Source, found: Verdict, stopped: Stopped, margin: float | None) -> Verdict:
    """The verdict of a run that stopped by itself, under another margin. Its intervals stand."""
    by = found.effects[0].by
    levels = [level for level in levels_of([source], by) if level.name not in stopped.dropped]
    measurer = Measurer(levels, in_common(levels, by, []))
    effects = [each.changed(outcome=_outcome(each.ci95, margin)) for each in found.effects]
    headlines = [each for each in effects if each.task == found.standings[0].task]
    strictest = {(each.a, each.b): LEVEL / len(headlines) for each in headlines}
    findings = Findings(
        by,
        found.standings,
        headlines,
        effects[len(headlines) :],
        margin,
        stopped,
        measurer,
        strictest,
    )
    return Verdict(found.standings, tuple(effects), tuple(conclusion(findings)))


def _effect(by: str, row: Measured, judged: Judged | None, margin: float | None) -> Effect:
    prompts, b_leads_on = row.contrast.prompts()
    return Effect(
        by,
        row.a,
        row.b,
        row.task,
        difference=row.gap.value if judged else None,
        ci95=judged.interval if judged else None,
        p_value=judged.p_value if judged else None,
        prompts=prompts,
        b_leads_on=b_leads_on,
        outcome=_outcome(judged.interval if judged else None, margin),
        over_prompts=row.contrast.over_prompts,
        n=row.items,
        partial=row.partial,
    )


def _outcome(interval: Interval | None, margin: float | None) -> Outcome:
    low, high = interval or (-math.inf, math.inf)
    if margin is not None and -margin <= low and high <= margin:
        return "equivalent"
    return "better" if low > 0 else "worse" if high < 0 else "unclear"


def _ranked(standing: Standing, effects: Sequence[Effect]) -> Standing:
    own = [effect for effect in effects if standing.level in (effect.a, effect.b)]
    leads = [lead for effect in own if (lead := effect.lead_of(standing.level))]
    best, worst = standing.ranks
    behind, ahead = sum(high < 0 for _, high in leads), sum(low > 0 for low, _ in leads)
    return standing.changed(ranks=(best + behind, worst - ahead))


def _unscored(sources: Sequence[Source], levels: Sequence[Level], by: str) -> list[str]:
    models = dict.fromkeys(result.cell.model for source in sources for result in source.results)
    ranked = {cell.model for level in levels for cell in level.cells}
    if not (absent := [model for model in models if model not in ranked]):
        return []
    reason = "not in both runs" if by == RUN else "with no score"
    return [f"Left out of the standings, {reason}: {listed(absent)}."]


def _unlike_methods(levels: Sequence[Level], by: str) -> list[str]:
    methods = {frozenset(cell.scoring for cell in level.cells) for level in levels}
    if len(methods) == 1 or by == "scoring":
        return []
    used = sorted({scoring or "imported" for each in methods for scoring in each})
    return [f"The sides differ in scoring method ({listed(used)}), which alone can move a score."]
