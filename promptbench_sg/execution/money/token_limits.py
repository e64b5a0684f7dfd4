"""Lower token limits, which let a tight budget cover many requests at once.

A model that thinks has a worst case of many times its usual cost. A reply that ends by itself
under a lower limit is one that the full limit would have allowed, so it is kept under the same
key. One that is cut is paid for, dropped, and asked for again with more room.
"""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from promptbench_sg.backends.base import Fault
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.money.bill import Bill
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.money.charges import Attempt

_LOWEST_LIMIT = 256
_REPLIES_TO_GO_BY = 8
_FIRST_REQUESTS, _FIRST_ROWS = 4, 9
_SHARE_THAT_MUST_FIT, _MARGIN = 0.95, 1.25
_KEPT_FOR_CUT_REPLIES = 3


def was_cut_short(outcome: Response | Fault, limit: int | None) -> bool:
    """Whether the lower limit is why there is no whole reply."""
    if limit is None:
        return False
    if isinstance(outcome, Fault):
        blames_the_limit = not outcome.retryable and (outcome.param or "").startswith("max_")
        return blames_the_limit or bool(outcome.usage and was_cut_short(outcome.usage, limit))
    return outcome.finish == "length" or outcome.output_tokens >= limit


class TokenLimits:
    def __init__(
        self,
        exchanges: Mapping[Bill, Iterable[tuple[Request, Response | None]]],
        budget: Budget,
        batch: bool,
    ) -> None:
        """`exchanges` has each model's requests, with None for a response that is still to come."""
        self._budget, self._batch = budget, batch
        self._lengths: dict[Bill, list[int]] = defaultdict(list)
        self._cut_at: dict[tuple[Bill, Request | None], int] = {}
        worst = worst_in_all = 0.0
        for bill, pairs in exchanges.items() if budget.limit < math.inf else ():
            for request, response in pairs:
                if response is None:
                    worst += bill.worst_case(request, batch)
                    worst_in_all += bill.worst_in_all(request, batch)
                elif response.output_tokens:
                    self._lengths[bill].append(response.output_tokens)
            self._lengths[bill].sort()
        self._tight = worst > budget.left
        self._tight_with_more_room = worst_in_all > budget.left

    def attempt(self, bill: Bill, request: Request, at_once: int) -> Attempt:
        """The attempt with the highest limit at which the budget covers `at_once` such attempts.

        It is never so low that many replies would be cut.
        """
        full = Attempt(bill, request, self._batch)
        capabilities = bill.backend.capabilities
        may_lower = capabilities.billing == "paid" and capabilities.limit_holds
        tight = self._tight_with_more_room if request.more_room else self._tight
        if not tight or not may_lower or bill.overrun:
            return full
        most, least = bill.backend.token_limit(request), self._least(bill, request)
        if least >= most:
            return full
        dearest, cheapest = full.worst, replace(full, limit=least).worst
        if (known := len(self._lengths[bill])) < _REPLIES_TO_GO_BY:
            # A low limit for many, if it proved too low, would spend all the budget on nothing.
            at_once = min(at_once, known + (_FIRST_ROWS if self._batch else _FIRST_REQUESTS))
        if (bill, request) in self._cut_at:
            share = self._budget.left / (2 * len(self._cut_at))
        else:
            share = (self._budget.left - _KEPT_FOR_CUT_REPLIES * cheapest) / at_once
        if max(share, cheapest) >= dearest:
            return full
        more = (most - least) * max(share - cheapest, 0) / (dearest - cheapest)
        return replace(full, limit=least + int(more))

    def spare(self, attempt: Attempt) -> float:
        """What must be left over, so that a reply which is cut can be asked for again."""
        bill, request = attempt.bill, attempt.request
        if attempt.limit is None or request is None:
            return 0.0
        if request.more_room or (bill, request) in self._cut_at:
            return 0.0
        cheapest = replace(attempt, limit=self._least(bill, request)).worst
        return min(_KEPT_FOR_CUT_REPLIES * cheapest, replace(attempt, limit=None).worst)

    def answered(self, attempt: Attempt, response: Response) -> None:
        if self._cut_at:
            self._cut_at.pop((attempt.bill, attempt.request), None)
        if self._tight and response.output_tokens:
            insort(self._lengths[attempt.bill], response.output_tokens)

    def cut_short(self, attempt: Attempt) -> None:
        bill, limit = attempt.bill, attempt.limit or 0
        bill.cut_short += 1
        self._cut_at[bill, attempt.request] = limit
        insort(self._lengths[bill], 2 * limit)  # a guess: it is only known to be longer

    def _least(self, bill: Bill, request: Request) -> int:
        lengths = self._lengths[bill]
        usual = lengths[int(len(lengths) * _SHARE_THAT_MUST_FIT)] if lengths else 0
        few = len(lengths) < _REPLIES_TO_GO_BY
        return max(
            _LOWEST_LIMIT,
            round(usual * _MARGIN),
            bill.backend.expected_output(request) if few else 0,
            bill.backend.least_token_limit(request),
            2 * self._cut_at.get((bill, request), 0),
        )
