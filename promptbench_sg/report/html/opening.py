"""What the page opens with: the verdict, and the standings that it rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.report.entries import Setting
from promptbench_sg.report.html.contest import Contest
from promptbench_sg.report.html.links import TASKS_IN_THE_MEAN, Links, Selection
from promptbench_sg.report.pooled import pooled_over
from promptbench_sg.report.sheet import Sheet
from promptbench_sg.report.tuning import race_outcome, verdicts
from promptbench_sg.report.wording import figure
from promptbench_sg.runs import standings
from promptbench_sg.runs.conclusion import headline_title
from promptbench_sg.runs.levels import headline
from promptbench_sg.runs.verdict import Standing


@dataclass(frozen=True)
class Row:
    standing: Standing
    name: str
    side: Selection
    link: str
    over: str
    """What its score is a mean over, if anything."""


@dataclass(frozen=True)
class Opening:
    sentences: Sequence[str]
    rows: Sequence[Row] = ()
    by: str = "model"
    is_ranked: bool = False
    warnings: Sequence[str] = ()

    @property
    def has_costs(self) -> bool:
        return any(row.standing.cost_usd is not None for row in self.rows)

    @property
    def has_open_ranks(self) -> bool:
        return any(len(set(row.standing.ranks)) > 1 for row in self.rows)


def opening(
    folded: Sheet, contest: Contest | None, warnings: Sequence[str], links: Links
) -> Opening:
    if contest is None:
        return replace(_unranked(folded, links), warnings=warnings)
    rows = [
        Row(
            each,
            contest.title(each.level),
            contest.sides[each.level],
            contest.link(each.task, each.n, each.level),
            contest.over(each.level),
        )
        for each in contest.compared.standings
    ]
    return Opening(contest.compared.conclusion, rows, contest.by, True, warnings)


def tuning(sheet: Sheet) -> Iterator[str]:
    """What the tuned runs gained over their starting prompts, and where no setting won."""
    for run in sheet.runs:
        yield from verdicts(run.figures)
        undecided = (race for race in run.figures.tuning or () if race.tied or not race.winner)
        yield from (f"{race.task}: {race_outcome(race)}" for race in undecided)


def _unranked(folded: Sheet, links: Links) -> Opening:
    """There is one setting, or there are several with nothing in common."""
    if any(entry.withheld for column in folded.columns for entry in column.entries.values()):
        return Opening(["Some requests have no answer, so the suite score is withheld."])
    rows = [row for setting in folded.settings if (row := _alone(folded, setting, links))]
    if not rows:
        return Opening(["There are no scores.", "The items' answers are listed below."])
    if len(rows) > 1:
        return Opening(["These settings cannot be ranked: they have no items in common."], rows)
    [row] = rows
    column = next((each for each in folded.columns if each.name == row.standing.task), None)
    where = headline_title(row.standing)
    if row.standing.score is None:
        return Opening([f"The score of {row.name} on {where} is undefined."], rows)
    sentences = [f"{row.name} scores {figure(row.standing.score)} on {where}."]
    if row.over:
        sentences.append(f"That is its mean over {row.over}.")
    if column and len(column.baselines) == 1:
        sentences.append(f"The majority baseline is {figure(column.baselines[0])}.")
    if column and column.human is not None:
        sentences.append(f"The human baseline is {figure(column.human)}, on the hidden test sets.")
    return Opening(sentences, rows)


def _alone(folded: Sheet, setting: Setting, links: Links) -> Row | None:
    results = [r for side in setting.sides for r in side.results.values() if r.scored]
    if not (standing := standings.pooled(results)):
        return None
    _, weights = headline(result.task for result in results)
    tasks = links.tasks(weights, TASKS_IN_THE_MEAN)
    side = links.selection(setting)
    versions = (x for each in folded.versions(setting).values() for x in each)
    standing = standing.changed(versions=tuple(versions))
    over = pooled_over(setting.members) if setting.members else ""
    return Row(standing, setting.name, side, links.to(task=tasks, a=side, scored=True), over)
