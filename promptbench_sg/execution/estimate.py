"""`--dry-run`: the price of a plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from promptbench_sg.backends.hosted import HostedBackend
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.figures import total
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.pricing import prompt_bytes
from promptbench_sg.execution.work import Job, ModelWork

_TOKENS_PER_BYTE = 0.25
_TOKENS_PER_MESSAGE = 4
_ANSWER_TOKENS = 6
_THINKING_TOKENS = {"low": 150, "high": 1500, "xhigh": 3000, "max": 3000}
_USUAL_THINKING_TOKENS = 500
_SHORTEST_CACHED_PREFIX = 1024
_SAFETY_MARGIN = 1.25
_COUNTS = ("requests", "cache_hits", "input_tokens", "output_tokens")
_COSTS = ("cost_usd", "max_cost_usd", "batch_cost_usd", "batch_max_cost_usd")


def estimate(models: Sequence[ModelWork], how: Execution) -> dict[str, Any]:
    """The `usage` and `estimates` of a dry run's summary, and the limits that fit a budget."""
    rows: list[dict[str, Any]] = []
    by_rank: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for model in models:
        by_task: dict[str, Counter[str]] = defaultdict(Counter)
        for job in model.jobs.values():
            by_task[job.task]["cache_hits"] += job.cached
        for job, usage in _expected_usage(model):
            sums: Any = by_task[job.task]
            sums.update(
                requests=1, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens
            )
            if model.tariff:
                for batch in (False, True):
                    cost = model.tariff.cost(usage, batch)
                    worst = model.tariff.worst_case(model.backend, job.request, batch)
                    sums["batch_cost_usd" if batch else "cost_usd"] += cost
                    sums["batch_max_cost_usd" if batch else "max_cost_usd"] += worst
                    if batch == how.batch:
                        by_rank[job.place[0]].append((cost, worst))
        for task, sums in by_task.items():
            known = not sums["requests"] or model.tariff
            costs = {name: float(sums[name]) if known else None for name in _COSTS}
            rows.append(
                {"model": model.title, "task": task, **{n: sums[n] for n in _COUNTS}, **costs}
            )
    sums = {name: sum(row[name] for row in rows) for name in _COUNTS}
    sums |= {name: total([row[name] for row in rows]) for name in _COSTS}
    usage_row = dict(sums)
    if how.batch:
        usage_row |= {
            "cost_usd": sums["batch_cost_usd"],
            "max_cost_usd": sums["batch_max_cost_usd"],
        }
    found = {"usage": usage_row, "estimates": rows}
    if how.budget is not None and sums["cost_usd"] is not None:
        found["budget"] = {"usd": how.budget, **_limits(by_rank, how.budget, len(models))}
    return found


def _expected_usage(model: ModelWork) -> Iterator[tuple[Job, Response]]:
    backend, jobs = model.backend, model.pending()
    hosted = backend if isinstance(backend, HostedBackend) else None
    density = hosted.tokens_per_byte if hosted else _TOKENS_PER_BYTE
    uses = Counter(job.request.prefix for job in jobs)
    written = set()
    for job in jobs:
        prefix = job.request.prefix
        messages = (
            2 * len(prefix.shots) + 1 + bool(prefix.instruction) if prefix.form == "chat" else 1
        )
        shared = round(prefix.size * density)
        if not (hosted and hosted.known and uses[prefix] > 1 and shared >= _SHORTEST_CACHED_PREFIX):
            shared = 0
        yield (
            job,
            Response(
                input_tokens=round(prompt_bytes(job.request) * density)
                + _TOKENS_PER_MESSAGE * messages,
                output_tokens=_expected_output(hosted, job.request),
                cache_read_tokens=shared if prefix in written else 0,
                cache_write_tokens=0 if prefix in written else shared,
            ),
        )
        written.add(prefix)


def _expected_output(hosted: HostedBackend | None, request: Request) -> int:
    answer = max((request.max_tokens or 0) // 3, _ANSWER_TOKENS)
    if hosted is None:
        return 0 if request.scoring == "logit" else answer
    if hosted.thinks:
        answer += _THINKING_TOKENS.get(hosted.spec.effort or "", _USUAL_THINKING_TOKENS)
    return min(answer, hosted.token_limit(request))


def _limits(
    by_rank: dict[int, list[tuple[float, float]]], budget: float, models: int
) -> dict[str, int | None]:
    """The largest `--limit` that should fit, and that is sure to. None: the whole run does."""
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
    return {name: limits.get(name) for name in ("limit", "safe_limit")}
