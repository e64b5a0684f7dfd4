"""What the page opens with: the verdict, and the standings that it rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.compare.findings import Findings
from promptbench_sg.compare.standings import standing_alone
from promptbench_sg.report.html.links import Links
from promptbench_sg.report.html.targets import Targets
from promptbench_sg.report.pooled import pooled_over
from promptbench_sg.report.sheet import Sheet
from promptbench_sg.report.table import Table, figure
from promptbench_sg.report.tables.standings import standings_table
from promptbench_sg.report.tuning import race_outcome, verdicts
from promptbench_sg.runs.verdict import Verdict


@dataclass(frozen=True)
class Opening:
    sentences: Sequence[str]
    standings: Table | None = None
    targets: Targets | None = None
    notes: Sequence[str] = ()
    """On how to read the standings."""


def opening(found: Findings, folded: Sheet, links: Links) -> Opening:
    if found.comparison is None:
        alone = _unranked(folded, links)
        return replace(alone, sentences=[*alone.sentences, *found.verdict.conclusion])
    verdict, targets = found.verdict, Targets.of(found.comparison, links, ())
    pooled = (targets.settings(each.level) for each in verdict.standings)
    overs = {pooled_over(settings) if settings[1:] else "" for settings in pooled}
    notes = []
    if means := overs - {""}:
        over = "several settings" if len(means) > 1 else min(means)
        which = "Each score is a mean" if all(overs) else "Some scores are means"
        notes.append(f"{which} over {over}.")
    if any(best != worst for best, worst in (each.ranks for each in verdict.standings)):
        notes.append("A range of ranks means that the order is not clear.")
    return Opening(verdict.conclusion, standings_table(verdict), targets, notes)


def tuning(sheet: Sheet) -> Iterator[str]:
    """What the tuned runs gained over their starting prompts, and where no setting won."""
    for run in sheet.runs:
        yield from verdicts(run.figures)
        undecided = (race for race in run.figures.tuning or () if race.tied or not race.winner)
        yield from (f"{race.task}: {race_outcome(race)}" for race in undecided)


def _unranked(folded: Sheet, links: Links) -> Opening:
    """The opening for one setting, or for several that have nothing in common."""
    if any(entry.withheld for column in folded.columns for entry in column.entries.values()):
        return Opening(["Some requests have no answer, so the suite score is withheld."])
    alone = {x: found for x in folded.settings if (found := standing_alone(x.as_side()))}
    if not alone:
        return Opening(["There are no scores.", "The items' answers are listed below."])
    table = standings_table(Verdict(standings=tuple(row for row, _ in alone.values())))
    targets = Targets(links, "model", {row.level: basis for row, basis in alone.values()})
    if len(alone) > 1:
        return Opening(
            ["These settings cannot be ranked: they have no items in common."], table, targets
        )
    [(setting, (row, _))] = alone.items()
    if row.score is None:
        return Opening(
            [f"The score of {row.level} on {row.headline} is undefined."], table, targets
        )
    column = next((each for each in folded.columns if each.name == row.task), None)
    sentences = [f"{row.level} scores {figure(row.score)} on {row.headline}."]
    if setting.members:
        sentences.append(f"That is its mean over {pooled_over(setting.members)}.")
    if column and len(column.baselines) == 1:
        sentences.append(f"The majority baseline is {figure(column.baselines[0])}.")
    if column and column.human is not None:
        sentences.append(f"The human baseline is {figure(column.human)}, on the hidden test sets.")
    return Opening(sentences, table, targets)
