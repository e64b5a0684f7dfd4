"""`--dry-run`: the price of a plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.messages import Response
from promptbench_sg.core.text import counted
from promptbench_sg.execution.accounting import past_mixed_versions
from promptbench_sg.execution.batch.journal import submissions
from promptbench_sg.execution.money.pricing import check_priced, tier_asked_for
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.runs.quote import COSTS, COUNTS, BudgetFit, Price, Quote

_SAFETY_MARGIN = 1.25


def quote(models: Sequence[ModelWork], how: Execution, notes: Sequence[str]) -> Quote:
    """The price of the jobs that are queued."""
    for model in filter(ModelWork.pending, models):
        model.backend.check_settings()
        if how.budget is not None:
            check_priced(model.backend, model.bill.tariff)
    rows: list[Price] = []
    by_rank: dict[int, list[tuple[float, float]]] = defaultdict(list)
    submitted, paid_for = _rows_of_open_jobs(models), 0
    for model in models:
        by_task: dict[str, Counter[str]] = defaultdict(Counter)
        for job in model.jobs.values():
            by_task[job.task]["cache_hits"] += job.cached
        for job, usage in _expected_usage(model):
            sums: Any = Counter(
                requests=1, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens
            )
            if model.bill.tariff:
                for batch in (False, True):
                    cost = model.bill.tariff.cost(usage, batch)
                    worst = model.bill.tariff.worst_case(model.backend, job.request, batch)
                    sums["batch_cost_usd" if batch else "cost_usd"] = cost
                    sums["batch_max_cost_usd" if batch else "max_cost_usd"] = worst
                    if batch == (how.batch or job.key in submitted):
                        by_rank[job.place[0]].append((cost, worst))
            if job.key in submitted:  # it counts against a cap, but is no new spending
                paid_for += 1
            else:
                by_task[job.task].update(sums)
        for task, sums in by_task.items():
            known = not sums["requests"] or model.bill.tariff
            figures: dict[str, Any] = {name: sums[name] for name in COUNTS}
            figures |= {name: float(sums[name]) if known else None for name in COSTS}
            rows.append(Price(model.title, task, **figures))
    warnings, fit = list(notes), None
    mixed = [model for model in models if model.versions.others]
    for model in mixed:
        advice = past_mixed_versions(model, among_others=len(models) > 1)
        warnings.append(f"{model.title} would stop, and is not priced. {advice}")
    if paid_for:
        warnings.append(
            f"The price leaves out {counted(paid_for, 'request')} in open batch jobs, which are "
            "billed whether or not a run collects them."
        )
    if how.budget is not None:
        fit = _fit(by_rank, how.budget, len(models))
        if any(model.pending() and not model.backend.capabilities.limit_holds for model in models):
            fit = fit.changed(safe_limit=0)  # with no worst case, nothing is sure to fit
    complete = not (mixed or any(model.pending() for model in models))
    return Quote(complete, tuple(warnings), tuple(rows), fit, how.batch)


def _rows_of_open_jobs(models: Sequence[ModelWork]) -> set[str]:
    """By their cache keys. The rows of a cancelled job may never have been run."""
    jobs = submissions(models[0].cache) if models else []
    return {key for job in jobs if job.job_ids and not job.cancelled for key in job.rows}


def _expected_usage(model: ModelWork) -> Iterator[tuple[Job, Response]]:
    backend, jobs = model.backend, model.pending()
    density = backend.tokens_per_byte
    uses = Counter(job.request.prefix for job in jobs)
    written = set()
    for job in jobs:
        prefix = job.request.prefix
        cached = uses[prefix] > 1 and backend.caches_prefix(job.request)
        shared = round(prefix.size * density) if cached else 0
        yield (
            job,
            Response(
                input_tokens=job.request.expected_tokens(density),
                output_tokens=backend.expected_output(job.request),
                cache_read_tokens=shared if prefix in written else 0,
                cache_write_tokens=0 if prefix in written else shared,
                tier=tier_asked_for(backend),
            ),
        )
        written.add(prefix)


def _fit(by_rank: dict[int, list[tuple[float, float]]], budget: float, models: int) -> BudgetFit:
    limits: dict[str, int | None] = {}
    expected = worst = 0.0
    for rank in sorted(by_rank):
        expected += _SAFETY_MARGIN * sum(cost for cost, _ in by_rank[rank])
        worst += sum(most for _, most in by_rank[rank])
        # The last requests must still find room for their worst case.
        needed = min(expected + max(most for _, most in by_rank[rank]) * models, worst)
        for name, amount in (("limit", needed), ("safe_limit", worst)):
            if amount > budget:
                limits.setdefault(name, rank)
    return BudgetFit(budget, limits.get("limit"), limits.get("safe_limit"))
