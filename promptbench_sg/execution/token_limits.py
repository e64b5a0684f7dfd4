"""Lower token limits, which let a tight budget cover many requests at once.

A model that thinks has a worst case of many times its usual cost. A reply that ends by itself
under a lower limit is one that the full limit would have allowed, so it is kept under the same
key. One that is cut is paid for, dropped, and asked for again with more room.
"""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.backends.base import Fault
from promptbench_sg.core.messages import Response
from promptbench_sg.execution.budget import Budget
from promptbench_sg.execution.charges import Attempt
from promptbench_sg.execution.work import Job, ModelWork

_LOWEST_LIMIT = 256
_REPLIES_TO_GO_BY = 8
_FIRST_REQUESTS, _FIRST_ROWS = 4, 9
_SHARE_THAT_MUST_FIT, _MARGIN = 0.95, 1.25
_KEPT_FOR_CUT_REPLIES = 3


def was_cut(outcome: Response | Fault, limit: int | None) -> bool:
    """Whether the lower limit is why there is no whole reply."""
    if limit is None:
        return False
    if isinstance(outcome, Fault):
        blames_the_limit = not outcome.retryable and (outcome.param or "").startswith("max_")
        return blames_the_limit or bool(outcome.usage and was_cut(outcome.usage, limit))
    return outcome.finish == "length" or outcome.output_tokens >= limit


class TokenLimits:
    def __init__(self, models: Sequence[ModelWork], budget: Budget, batch: bool) -> None:
        self._budget, self._batch = budget, batch
        worst = (Attempt(m, job.request, batch).worst for m in models for job in m.pending())
        self._tight = budget.limit < math.inf and sum(worst) > budget.left
        self._lengths: dict[ModelWork, list[int]] = defaultdict(list)
        self._cut_at: dict[Job, int] = {}
        for model in models if self._tight else ():
            replies = (job.response for job in model.jobs.values() if job.response)
            self._lengths[model] = sorted(filter(None, (each.output_tokens for each in replies)))

    def attempt(self, model: ModelWork, job: Job, at_once: int) -> Attempt:
        """With the highest limit at which the budget covers `at_once` such attempts.

        It is never so low that many replies would be cut.
        """
        full = Attempt(model, job.request, self._batch)
        capabilities = model.backend.capabilities
        may_lower = capabilities.billing == "paid" and capabilities.limit_holds
        if not self._tight or not may_lower or model.overrun:
            return full
        most, least = model.backend.token_limit(job.request), self._least(model, job)
        if least >= most:
            return full
        dearest, cheapest = full.worst, replace(full, limit=least).worst
        if (known := len(self._lengths[model])) < _REPLIES_TO_GO_BY:
            # A low limit for many, if it proved too low, would spend all the budget on nothing.
            at_once = min(at_once, known + (_FIRST_ROWS if self._batch else _FIRST_REQUESTS))
        if job in self._cut_at:
            share = self._budget.left / (2 * len(self._cut_at))
        else:
            share = (self._budget.left - _KEPT_FOR_CUT_REPLIES * cheapest) / at_once
        if max(share, cheapest) >= dearest:
            return full
        more = (most - least) * max(share - cheapest, 0) / (dearest - cheapest)
        return replace(full, limit=least + int(more))

    def spare(self, job: Job, attempt: Attempt) -> float:
        """What must be left over, so that a reply which is cut can be asked for again."""
        if attempt.limit is None or job in self._cut_at:
            return 0.0
        cheapest = replace(attempt, limit=self._least(attempt.model, job)).worst
        return min(_KEPT_FOR_CUT_REPLIES * cheapest, replace(attempt, limit=None).worst)

    def answered(self, model: ModelWork, job: Job, response: Response) -> None:
        self._cut_at.pop(job, None)
        if self._tight and response.output_tokens:
            insort(self._lengths[model], response.output_tokens)

    def cut(self, model: ModelWork, job: Job, limit: int) -> None:
        model.cut += 1
        self._cut_at[job] = limit
        insort(self._lengths[model], 2 * limit)  # a guess: it is only known to be longer

    def _least(self, model: ModelWork, job: Job) -> int:
        lengths = self._lengths[model]
        usual = lengths[int(len(lengths) * _SHARE_THAT_MUST_FIT)] if lengths else 0
        few = len(lengths) < _REPLIES_TO_GO_BY
        return max(
            _LOWEST_LIMIT,
            round(usual * _MARGIN),
            model.backend.expected_output(job.request) if few else 0,
            model.backend.least_token_limit(job.request),
            2 * self._cut_at.get(job, 0),
        )
