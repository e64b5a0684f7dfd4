"""`--dry-run`: the price of a plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.text import counted, dollars
from promptbench_sg.execution.accounting import past_mixed_versions
from promptbench_sg.execution.batch.journal import submissions
from promptbench_sg.execution.forecast import Forecast, forecasts
from promptbench_sg.execution.money.pricing import Tariff, check_priced
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.runs.quote import COSTS, COUNTS, BudgetFit, Price, Quote, sum_of

_SAFETY_MARGIN = 1.25

_ByRank = dict[int, list[tuple[float, float, float]]]
"""An item's rank -> each request's likely cost, its worst, and what one attempt sets aside."""


def quote(
    models: Sequence[ModelWork], how: Execution, notes: Sequence[str], is_whole: bool = True
) -> Quote:
    """The price of the jobs that are queued. Where more are to come, no warning names a sum."""
    for model in filter(ModelWork.pending, models):
        model.backend.check_settings()
        if how.budget is not None:
            check_priced(model.backend, model.bill.tariff)
    by_rank: _ByRank = defaultdict(list)
    submitted = _rows_of_open_jobs(models)
    rows: list[Price] = []
    warnings, fit = list(notes), None
    for model in models:
        rows += (prices := _prices(model, how.batch, submitted, by_rank))
        warnings += about_thinking(model, prices, how.batch) if is_whole else ()
    mixed = [model for model in models if model.versions.others]
    for model in mixed:
        advice = past_mixed_versions(model, among_others=len(models) > 1)
        warnings.append(f"{model.title} would stop, and is not priced. {advice}")
    if paid_for := sum(job.key in submitted for model in models for job in model.pending()):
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


def _prices(model: ModelWork, batch: bool, submitted: set[str], by_rank: _ByRank) -> list[Price]:
    """One for each task."""
    tariff = model.bill.tariff
    by_task: dict[str, Any] = defaultdict(Counter)
    for job in model.jobs.values():
        by_task[job.task]["cache_hits"] += job.cached
    for forecast in forecasts(model):
        job, usage = forecast.job, forecast.usage
        in_a_job = batch or job.key in submitted
        costs = _costs(model, tariff, forecast, in_a_job) if tariff else {}
        if tariff:
            mode = "batch_" if in_a_job else ""
            likely = costs[f"{mode}most"] * tariff.at_most
            first = tariff.worst_case(model.backend, job.request, in_a_job)
            by_rank[job.place[0]].append((likely, costs[f"{mode}max_cost_usd"], first))
        if job.key not in submitted:  # that counts against a cap, but is no new spending
            sums = by_task[job.task]
            sums.update(costs, requests=1, ranges=bool(forecast.output_range))
            sums.update(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
            sums["replies"] = max(sums["replies"], forecast.replies)
    return [_price(model, task, sums) for task, sums in by_task.items()]


def _costs(model: ModelWork, tariff: Tariff, forecast: Forecast, batch: bool) -> dict[str, float]:
    """One request's costs, directly and in a batch job. `batch` says which is planned."""
    usage, request = forecast.usage, forecast.job.request
    costs: dict[str, float] = {}
    for in_a_job, mode in ((False, ""), (True, "batch_")):
        cost = least = most = tariff.cost(usage, in_a_job)
        if forecast.output_range:
            ends = (replace(usage, output_tokens=tokens) for tokens in forecast.output_range)
            least, most = (tariff.cost(each, in_a_job) for each in ends)
        worst = model.bill.worst_in_all(request, in_a_job)
        costs |= {f"{mode}cost_usd": cost, f"{mode}max_cost_usd": worst}
        costs |= {f"{mode}least": least, f"{mode}most": most}
    if usage.cache_read_tokens or usage.cache_write_tokens:
        uncached = replace(usage, cache_read_tokens=0, cache_write_tokens=0)
        costs["saving"] = tariff.cost(uncached, batch) - tariff.cost(usage, batch)
    return costs


def _price(model: ModelWork, task: str, sums: Any) -> Price:
    known = not sums["requests"] or model.bill.tariff
    figures: dict[str, Any] = {name: sums[name] for name in COUNTS}
    figures |= {name: float(sums[name]) if known else None for name in COSTS}
    for mode in ("", "batch_") if known and sums["ranges"] else ():
        figures[f"{mode}cost_range_usd"] = sums[f"{mode}least"], sums[f"{mode}most"]
    return Price(
        model.title,
        task,
        **figures,
        replies_measured=sums["replies"],
        prompt_cache_saving_usd=max(float(sums["saving"]), 0.0),
    )


def about_thinking(model: ModelWork, prices: Sequence[Price], batch: bool) -> Iterator[str]:
    """The warning for a model of which we cannot tell how much it thinks."""
    whole = sum_of(prices)
    spread = whole.batch_cost_range_usd if batch else whole.cost_range_usd
    if model.is_free or not whole.requests or (whole.replies_measured and not spread):
        return
    about_name = model.backend.unknown_name()
    if spread:
        why = about_name or f"{model.title} has settings for thinking that we do not read."
        yield (
            f"{why} It would cost from {dollars(spread[0])} with no thinking to "
            f"{dollars(spread[1])} with much. After a run with --limit 20, the price goes by its "
            "real replies."
        )
    elif about_name:
        yield about_name
    elif not model.bill.tariff and (suggestion := model.backend.suggestion()):
        yield f"The price of {model.title} is unknown.{suggestion}"


def _rows_of_open_jobs(models: Sequence[ModelWork]) -> set[str]:
    """The cache keys of the rows in open jobs. Those of a cancelled job may never have been run."""
    jobs = submissions(models[0].cache) if models else []
    return {key for job in jobs if job.job_ids and not job.cancelled for key in job.rows}


def _fit(by_rank: _ByRank, budget: float, models: int) -> BudgetFit:
    limits: dict[str, int | None] = {}
    expected = worst = 0.0
    for rank in sorted(by_rank):
        likely, worsts, set_aside = zip(*by_rank[rank], strict=True)
        expected += _SAFETY_MARGIN * sum(likely)
        worst += sum(worsts)
        # The last requests must still find room for their worst case.
        needed = min(expected + max(set_aside) * models, worst)
        for name, amount in (("limit", needed), ("safe_limit", worst)):
            if amount > budget:
                limits.setdefault(name, rank)
    return BudgetFit(budget, limits.get("limit"), limits.get("safe_limit"))
