"""Axes and cells."""

import pytest

from promptbench_sg import InputError, evaluate
from promptbench_sg.core import cell
from promptbench_sg.core.cell import Axis, Cell, cell_names


def test_a_new_axis_leaves_ids_and_columns_alone(monkeypatch):
    before = Cell("m", "t", 3)
    old_id, old_axes = before.id, before.axes()
    warmth = Axis("setting", "warmth", wording="warmth {}", name="warmth", default=1)
    monkeypatch.setitem(cell.AXES, "warmth", warmth)
    monkeypatch.setattr(Cell, "warmth", 1, raising=False)
    usual, cold = Cell("m", "t", 3), Cell("m", "t", 3)
    vars(cold)["warmth"] = 0
    assert (usual.id, usual.axes()) == (old_id, old_axes)
    assert (cold.id != old_id, cold.axes()) == (True, {**old_axes, "warmth": 0})
    assert cell_names([usual, cold]) == ["warmth 1", "warmth 0"]


@pytest.mark.parametrize(
    "more", [{"vary": "format:1"}, {"form": "text,chat"}, {"scoring": "logit,generate"}]
)
def test_the_limit_on_cells_counts_every_axis(answers, more):
    with pytest.raises(InputError, match="more than 100,000 settings"):
        evaluate("fake:m", "parity", seeds=range(100), repeats=1000, dry_run=True, **more)
