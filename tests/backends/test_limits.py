"""Each provider's way of saying how long to wait is understood."""

from datetime import UTC, datetime, timedelta

import pytest

from promptbench_sg.backends.hosted.faults import classify
from promptbench_sg.backends.hosted.limits import allowances_in

RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}
SPENT = {"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "1m2.5s"}
UNSPENT = {"x-ratelimit-remaining-tokens": "900", "x-ratelimit-reset-tokens": "6m0s"}


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        ([{"error": {"code": 429, "message": "Quota", "details": [RETRY_INFO]}}], {}, 34),
        ({"message": "Rate limit reached. Please try again in 120ms."}, {}, 0.12),
        ({"message": "Slow down"}, SPENT | UNSPENT, 62.5),
        ({"message": "Slow down"}, SPENT | {"retry-after": "2"}, 2),
        ({"message": "Slow down"}, UNSPENT, None),
        ({"message": "Slow down"}, {"retry-after": "soon"}, None),
    ],
)
def test_the_wait_is_read_wherever_it_is_given(body, headers, seconds):
    fault = classify(429, body, headers)
    assert (fault.kind, fault.retry_after) == ("limited", pytest.approx(seconds))


def test_anthropic_gives_its_resets_as_times():
    reset = (datetime.now(UTC) + timedelta(seconds=600)).isoformat()
    parts = {"limit": "50", "remaining": "7", "reset": reset}
    headers = {f"anthropic-ratelimit-requests-{part}": value for part, value in parts.items()}
    allowance = allowances_in(headers)["requests"]
    assert (allowance.limit, allowance.remaining) == (50, 7)
    assert 500 < allowance.reset_seconds <= 600
