"""An item in one cell, beside the same item in another: what was fixed, and what broke."""

from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.compare.pairing import paired
from promptbench_sg.core.cell import Cell
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.selection import Found, only_one


def items_against(result: Result, others: Sequence[Result]) -> list[Found]:
    """The scored items that it shares with its counterpart among `others`."""
    same_task = [other for other in others if other.task.name == result.task.name]
    if not same_task:
        return []
    other = _counterpart(result.cell, same_task)
    pairs = zip(*paired(result.scored, other.scored), strict=True)
    return [Found(result, now, Found(other, before)) for now, before in pairs]


def _counterpart(cell: Cell, others: Sequence[Result]) -> Result:
    """The same cell, or else one with an edited or other template, or with another model."""
    for ignored in ((), ("details",), ("details", "template"), ("details", "model")):
        own = {name: getattr(cell, name) for name in ignored}
        if alike := [each for each in others if replace(each.cell, **own) == cell]:
            return only_one(alike, "--against-cell")
    return only_one(others, "--against-cell")
