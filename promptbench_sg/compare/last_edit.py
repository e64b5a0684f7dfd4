"""What an edit of the prompt did, against the run before."""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.record import Record
from promptbench_sg.core.text import counted
from promptbench_sg.runs.catalogue import LATEST, PREVIOUS, figures_in, run_folders
from promptbench_sg.runs.edits import items_of
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.run import Run, load_run
from promptbench_sg.runs.summary import Summary
from promptbench_sg.runs.verdict import RUN

if TYPE_CHECKING:
    from promptbench_sg.compare.pairs import Pair


@dataclass(frozen=True)
class LastEdit:
    fixed: int
    broken: int
    pair: "Pair"
    """This run minus the one before."""
    place: Path
    """The folder in which the two are `latest` and `previous`."""

    def sentence(self) -> str:
        from promptbench_sg.compare.sentences import span

        pair = self.pair
        outcome = {"better": "a clear gain", "worse": "a clear loss"}.get(
            pair.outcome(None), "which could be chance"
        )
        gap = (
            f": {pair.gap.value:+z.1f} points {span(pair.interval)}, {outcome}"
            if pair.interval
            else ""
        )
        latest, previous = (shlex.quote(str(self.place / name)) for name in (LATEST, PREVIOUS))
        return (
            f"The edit fixed {counted(self.fixed, 'item')} and broke {self.broken:,}{gap}. "
            f"To see them: pbsg show {latest} --against {previous}"
        )


def last_edit(run: Run) -> LastEdit | None:
    """What a new prompt changed. None unless the run before had the same one model and items."""
    if not run.path:
        return None
    for place in (None, run.path.parent):
        folders = run_folders(place)
        if folders[1:] and folders[0].samefile(run.path):
            try:
                return _against(run, folders[1], place or Path())
            except InputError:  # a damaged neighbour is no fault of this run
                return None
    return None


def _against(run: Run, folder: Path, place: Path) -> LastEdit | None:
    summary, manifest = figures_in(folder)
    model = _only_model(run.figures)
    if not model or model != _only_model(summary) or items_of(manifest) != items_of(run.manifest):
        return None
    is_same = _prompted_by(summary, manifest) == _prompted_by(run.figures, run.manifest)
    return None if is_same else _edit_since(load_run(folder), run, place)


def _prompted_by(summary: Summary, manifest: Manifest) -> object:
    """Equal for a plain rerun, which then has no items to open."""
    return [row.cell for row in summary.results], manifest.templates, manifest.data


def _edit_since(earlier: Run, run: Run, place: Path) -> LastEdit | None:
    # Slow to import, and most runs follow no edit.
    from promptbench_sg.compare.items import items_against
    from promptbench_sg.compare.measuring import Measurer
    from promptbench_sg.compare.pairs import corrected
    from promptbench_sg.compare.sides import side_of

    items = [item for each in run.results for item in items_against(each, earlier.results)]
    if all(x.before and _prompt(x.record) == _prompt(x.before.record) for x in items):
        return None
    before, after = side_of(PREVIOUS, earlier.results, earlier), side_of(LATEST, run.results, run)
    [pair] = corrected([Measurer(RUN).pair(before, after)])
    changes = Counter(item.change for item in items)
    return LastEdit(changes["fixed"], changes["broken"], pair, place)


def _only_model(summary: Summary) -> str | None:
    """The model of a run that has one setting for each task."""
    rows = summary.results
    models = {row.cell.model for row in rows}
    is_single = len(models) == 1 and len({row.task for row in rows}) == len(rows)
    return models.pop() if is_single else None


def _prompt(record: Record) -> object:
    sent = record.sent()
    return sent and record.question and (sent.prefix.digest(sent.question), record.question.choices)
