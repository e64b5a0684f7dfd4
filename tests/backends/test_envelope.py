"""Later requests reuse the headers that the SDK built for the first, where that is the same."""

import httpx2
import pytest
from helpers.hosted import evaluate, on_both

from promptbench_sg.backends.hosted.envelope import Envelope


@on_both
def test_every_request_has_the_headers_of_the_first(provider, model):
    assert evaluate(model, 12, concurrency=1).complete
    first, *later = ({**each, "content-length": ""} for each in provider.headers)
    assert later == [first] * 11


@pytest.mark.parametrize(
    ("headers", "sent", "is_reused"),
    [
        ({"authorization": "Bearer our-key"}, b"{}", True),
        ({"x-api-key": "our-key"}, b"{}", True),
        ({"authorization": "Bearer a-token-that-expires"}, b"{}", False),
        ({"authorization": "AWS4-HMAC-SHA256 Credential=x, Signature=y"}, b"{}", False),
        ({"authorization": "Bearer our-key"}, b'{"version": 1}', False),
    ],
)
def test_a_signed_or_rewritten_request_is_not_reused(headers, sent, is_reused):
    request = httpx2.Request("POST", "http://127.0.0.1/v1", headers=headers, content=sent)
    reply = httpx2.Response(200, request=request)
    assert bool(Envelope.of(reply, b"{}", "our-key")) == is_reused
