"""A run's prompt, from Python."""

from promptbench_sg.core.files import user_path
from promptbench_sg.core.options import PathLike
from promptbench_sg.export.prompt import Prompt, read_recipe
from promptbench_sg.export.recipe import one_result, recipe_of
from promptbench_sg.runs.run import Run, as_run
from promptbench_sg.scoring.decide import Parser
from promptbench_sg.store.folder import MANIFEST, SUMMARY


def load_prompt(
    source: Run | PathLike,
    *,
    task: str | None = None,
    cell: str | None = None,
    parser: Parser | None = None,
) -> Prompt:
    """The prompt of a run, of a tuned run's winner, or in a file that `Prompt.save` wrote.

    `task` and `cell` choose, where a run has several. `parser` is the function that a run was
    rescored by, if any.
    """
    if not isinstance(source, Run):
        path = user_path(source)
        if path.suffix == ".json" and path.name not in (MANIFEST, SUMMARY):
            return Prompt(read_recipe(path), parser)
    run = as_run(source)
    return Prompt(recipe_of(run.manifest, one_result(run, task, cell)), parser)
