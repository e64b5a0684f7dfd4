"""A finished run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import is_zip, user_path
from promptbench_sg.core.options import PathLike
from promptbench_sg.runs.catalogue import resolved
from promptbench_sg.runs.frames import item_rows, score_rows
from promptbench_sg.runs.manifest import Manifest, manifest_from
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.summary import Summary, summary_from
from promptbench_sg.runs.usage import Usage
from promptbench_sg.store import folder
from promptbench_sg.store.items import FIELDS, ITEMS, StoredItems


class Run:
    """A run's results, with its figures and a record of how it was made.

    `summary`, `complete`, `path`, `rows`, `items` and `save` are public.
    """

    def __init__(self, figures: Summary, results: Sequence[Result], manifest: Manifest) -> None:
        self.figures = figures
        self.results = [each for each in results if not each.cell.input]
        self.perturbed = [each for each in results if each.cell.input]
        """Those on changed items. They are kept apart, so that no score takes them in."""
        self.manifest = manifest
        self.path: Path | None = None
        self.quote: Quote | None = None
        """After a dry run, which has no results."""

    @classmethod
    def of_results(cls, results: Sequence[Result], manifest: Manifest) -> "Run":
        """A run that is still under way, and has no figures yet."""
        return cls(Summary(False, (), (), Usage(), (), ()), results, manifest)

    @property
    def every_result(self) -> list[Result]:
        return [*self.results, *self.perturbed]

    def perturbed_forms_of(self, result: Result) -> list[Result]:
        same_task = (each for each in self.perturbed if each.task.name == result.task.name)
        return [each for each in same_task if replace(each.cell, input=None) == result.cell]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints and `summary.json` holds. Our own code reads `figures`."""
        return self.figures.view()

    @property
    def complete(self) -> bool:
        """Whether every request was answered."""
        return self.figures.complete

    def rows(self, *, suites: bool = False) -> list[dict[str, Any]]:
        """A flat row for each setting and task, ready for `pandas.DataFrame`.

        `suites` adds a row for each cell on a whole suite.
        """
        return score_rows(self.figures, suites)

    def items(
        self,
        *,
        fields: bool = False,
        settings: bool = False,
        correct: bool = False,
        tokens: bool = False,
    ) -> list[dict[str, Any]]:
        """A row for each item in each setting, with its gold, prediction and reply.

        The options add the item's fields, the cell's settings, whether the prediction is right, and
        the tokens that the reply took.
        """
        return list(
            item_rows(
                self.results, fields=fields, settings=settings, correct=correct, tokens=tokens
            )
        )

    def save(self, path: PathLike) -> Path:
        """Write the run's folder, and give its path."""
        self.path = folder.write(
            user_path(path), self.summary, self.manifest.view(), self.every_result
        )
        return self.path

    def amended(self, **figures: Any) -> "Run":
        """A copy with some fields of its summary replaced."""
        run = Run(self.figures.changed(**figures), self.every_result, self.manifest)
        run.path = self.path
        return run

    def mixed_versions(self) -> dict[str, tuple[str, ...]]:
        """The models whose scores come from several versions, as in an early run or a log."""
        allowed = {spec.title for spec in self.manifest.options.models if spec.any_version}
        return {
            title: model.versions
            for title, model in self.manifest.models.items()
            if len(model.versions) > 1 and title not in allowed
        }

    def cache_keys(self) -> set[str]:
        """The cache entries that it takes to repeat the run."""
        raced = self.manifest.tuned.keys if self.manifest.tuned else ()
        scored = (key for each in self.every_result for r in each.records for key in r.keys)
        return {*raced, *self.manifest.rationale_keys, *self.manifest.rewording_keys, *scored}

    def __repr__(self) -> str:
        state = "complete" if self.complete else "incomplete"
        place = f", in {self.path}" if self.path else ""
        return f"<Run: {len(self.results)} results, {state}{place}>"

    def _repr_html_(self) -> str:
        # By name, as reports depend on runs and a notebook only asks the run itself.
        return str(import_module("promptbench_sg.report.notebook").run_html(self))


def public_run(outcome: Run | Quote) -> Run:
    """The public functions always give a Run. That of a dry run has the quote as its summary."""
    if isinstance(outcome, Run):
        return outcome
    run = Run(outcome.without_results(), (), Manifest())
    run.summary, run.quote = outcome.view(), outcome
    return run


def load_run(path: PathLike) -> Run:
    """Open a run folder. Its items are decoded when they are first needed."""
    where = resolved(user_path(path))
    if is_zip(where):
        raise InputError(f"{where} is a pack. Make its run first: pbsg run {where} --offline")
    where = where.parent if where.is_file() else where
    stored, stored_items = folder.read_figures(where), StoredItems(where)
    figures = summary_from(stored.summary, stored.cells, where / folder.SUMMARY)
    ids = {cell: cell_id for cell_id, cell in stored.cells.items()}
    results = []
    rows = (*figures.results, *figures.perturbed)
    for row in rows:
        if row.task not in stored.tasks:
            raise InputError(f"The run folder {where} is damaged: it lacks the task {row.task}.")
        records = stored_items.of(ids[row.cell], row.task, row.n)
        results.append(Result(row.cell, stored.tasks[row.task], row.split, row.partial, records))
    stored_items.check_count(ITEMS, sum(row.n for row in rows))
    if "fields" in stored.manifest and (where / FIELDS).exists():
        stored_items.check_count(FIELDS, stored.manifest["fields"])
    run = Run(figures, results, manifest_from(stored.manifest, where / folder.MANIFEST))
    run.summary, run.path = stored.summary, where  # with any fields that another release added
    return run


def as_run(run: Run | PathLike) -> Run:
    return run if isinstance(run, Run) else load_run(run)
