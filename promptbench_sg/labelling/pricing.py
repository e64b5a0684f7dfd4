"""What labelling the rows would cost, worked out a portion at a time."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from promptbench_sg.core.text import dollars
from promptbench_sg.execution.accounting import forget_jobs
from promptbench_sg.execution.quoting import about_thinking, quote
from promptbench_sg.labelling.method import Method
from promptbench_sg.labelling.rows import NewRows
from promptbench_sg.procedures.account import notes_of
from promptbench_sg.procedures.base import Settings
from promptbench_sg.procedures.session import opened
from promptbench_sg.runs.quote import Price, Quote, sum_of

_EXTRACTION = "The extraction is not priced, since it depends on replies that are yet to come."


def price_of(method: Method, rows: NewRows, settings: Settings) -> Quote:
    how = replace(settings.execution, dry_run=True)
    prices: list[Price] = []
    warnings, complete = [*rows.warnings, *[_EXTRACTION] * bool(method.extractors)], True
    # A database with no name is a temporary file.
    with opened(replace(settings, execution=how)) as session, closing(sqlite3.connect("")) as seen:
        [model] = session.models
        seen.execute("CREATE TABLE keys (key TEXT PRIMARY KEY) WITHOUT ROWID")

        def is_new(key: str) -> bool:
            return bool(seen.execute("INSERT OR IGNORE INTO keys VALUES (?)", [key]).rowcount)

        for examples in rows.portions(method.rows_at_once(in_batch_jobs=False)):
            session.queue(method.round_for(examples, model.backend))
            model.jobs = {key: job for key, job in model.jobs.items() if is_new(key)}
            found = quote([model], how, notes_of(settings, [], [model]), is_whole=False)
            prices += found.estimates
            warnings += found.warnings
            complete &= found.complete
            forget_jobs(model)
    whole = sum_of(prices).changed(model=model.title, task=method.result.task.name)
    warnings += about_thinking(model, [whole], how.batch)
    cost = whole.batch_cost_usd if how.batch else whole.cost_usd
    if how.budget is not None and cost and cost > how.budget:
        warnings.append(
            f"{dollars(how.budget)} should cover about {how.budget / cost:.0%} of the rows that "
            "the cache lacks. They are bought in the file's order."
        )
    return Quote(complete, tuple(dict.fromkeys(warnings)), (whole,), None, how.batch)
