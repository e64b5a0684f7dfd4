"""`--vote`: cells whose answer is the majority of other cells' answers. No model is asked.

A member without a readable answer abstains. A member whose request failed leaves the item
unanswered, since its reply could still change the outcome. A tie goes to the first member: the
lowest repeat or seed, or the template whose name sorts first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from promptbench_sg.core.answers import Answer
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.figures import total
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.record import Record
from promptbench_sg.runs.costs import spent_on
from promptbench_sg.runs.result import Result

ENSEMBLE = "ensemble"
"""The template of a cell that votes over templates."""
_NEEDS = {
    "repeat": "two or more repeats, such as --repeats 5",
    "template": "two or more templates, such as --template panel",
    "seed": "shots and two or more seeds, such as --shots 4 --seeds 0,1,2",
}


def check_votes(planned: Iterable[tuple[Cell, str]], axes: Sequence[str]) -> None:
    """Refuse a vote that would have no members to choose between.

    `planned` has each cell with each of its tasks.
    """
    planned = list(planned)
    for axis in axes:
        sizes = Counter((_voted(cell, axis), task) for cell, task in planned if _votes(cell, axis))
        if max(sizes.values(), default=0) < 2:
            raise InputError(f"--vote {axis} needs a run with {_NEEDS[axis]}.")


def with_votes(results: Sequence[Result], axes: Sequence[str]) -> list[Result]:
    """The results, and after them those of the vote over each axis."""
    found = list(results)
    for axis in axes:
        groups: dict[Cell, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
        for result in sorted(results, key=lambda each: each.cell.level(AXES[axis])):
            if _votes(result.cell, axis):
                groups[_voted(result.cell, axis)][result.task.name].append(result)
        for cell, by_task in groups.items():
            details = sorted({r.cell.details for each in by_task.values() for r in each})
            shared = details[0] if len(details) == 1 else digest(details, length=8)
            voters = (members for members in by_task.values() if len(members) > 1)
            found += [_result(replace(cell, details=shared), members) for members in voters]
    return found


def is_member(cell: Cell, voted: Cell) -> bool:
    if cell.vote or not voted.vote:
        return False
    return _voted(cell, voted.vote) == _voted(voted, voted.vote)


def _votes(cell: Cell, axis: str) -> bool:
    return cell.shots > 0 or not AXES[axis].needs_shots


def _voted(cell: Cell, axis: str) -> Cell:
    """Within one run, `details` tell only users' template files apart."""
    if axis == "template":
        return replace(cell, template=ENSEMBLE, vote=axis, details="")
    return replace(cell.without([AXES[axis]]), vote=axis)


def _result(cell: Cell, members: Sequence[Result]) -> Result:
    answer = members[0].task.answer
    ballots = zip(*(member.records for member in members), strict=True)
    return replace(members[0], cell=cell, records=[_record(each, answer) for each in ballots])


def _record(members: Sequence[Record], answer: Answer) -> Record:
    """The vote on one item, with the prompt and reply of the first member that agrees with it."""
    cast = [each for each in members if each.status == "ok"]
    prediction, votes, agreeing = None, None, 0
    if failed := [each for each in members if each.status == "failed"]:
        shown = failed[0]
    elif not cast:
        usual = Counter(each.status for each in members).most_common(1)[0][0]
        shown = next(each for each in members if each.status == usual)
    else:
        prediction = answer.majority([each.prediction for each in cast])
        shown = next((each for each in cast if each.prediction == prediction), cast[0])
        votes = dict(Counter(answer.worded(each.prediction) for each in cast).most_common())
        if not isinstance(prediction, float):
            # A set of labels can win that no member gave whole. The commonest set stands for it.
            agreeing = sum(each.prediction == prediction for each in cast) or max(votes.values())
    times = [each.seconds for each in members]  # the members can be asked at once
    was_batched = any(each.direct_cost_usd is not None for each in members)
    counts = [each.tokens for each in members if each.tokens]
    return shown.changed(
        prediction=prediction,
        votes=votes,
        logprobs=None,
        token_counts=None,
        prior=None,
        confidence=agreeing / len(members) if agreeing else None,
        shots_used=None,
        extracted_by=next((each.extracted_by for each in cast if each.extracted_by), None),
        cost_usd=None if failed else spent_on(members),
        direct_cost_usd=total([each.price_usd for each in members]) if was_batched else None,
        seconds=None if None in times else max(filter(None, times), default=0.0),
        tokens=tuple(map(sum, zip(*counts, strict=True))) or None,
        keys=tuple(dict.fromkeys(key for each in members for key in each.keys)),
    )
