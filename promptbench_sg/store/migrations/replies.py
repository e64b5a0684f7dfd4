"""Older cached replies, brought to today's form as they are read.

A step gives a reply as today's code would have stored it, or None if that would not have kept it,
so that it is asked for again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.hosted.backend import HostedBackend
from promptbench_sg.backends.hosted.caveats import (
    LOW_COUNT,
    has_low_count,
    ignores_the_schema,
    with_caveat,
)
from promptbench_sg.backends.hosted.schema import answer_in
from promptbench_sg.core.messages import Request, Response

Price = Callable[[Response, bool], float | None]
"""(a reply, whether in a batch job) -> what its tokens cost."""


def _drop_if_broken_off(
    backend: HostedBackend, request: Request, reply: Response
) -> Response | None:
    """Release 0.1.0 kept a reply that the provider broke off. Only its text can show that."""
    if not _is_from_0_1(reply) or reply.finish != "stop":
        return reply
    if backend.provider.name == "deepseek" and not reply.text:
        return None
    was_constrained = backend.provider.name == "anthropic" and request.choices
    return None if was_constrained and answer_in(reply.text or "") is None else reply


def _mark_low_count(backend: HostedBackend, request: Request, reply: Response) -> Response:
    """Release 0.1.0 did not look for prompts that the server had cut."""
    unmarked = _is_from_0_1(reply) and has_low_count(request.as_sent_for(reply), reply)
    return with_caveat(reply, LOW_COUNT) if unmarked else reply


def _drop_if_free_text(
    backend: HostedBackend, request: Request, reply: Response
) -> Response | None:
    """Up to release 0.2.0, a reply was kept although the server had ignored `--constrain`."""
    return None if request.choices and ignores_the_schema(request, reply) else reply


def _drop_if_it_thought_unasked(
    backend: HostedBackend, request: Request, reply: Response
) -> Response | None:
    """Up to release 0.2.0, `effort=none` went to Together in words that it ignores."""
    was_told_not_to = backend.provider.name == "together" and backend.spec.effort == "none"
    thought = reply.reasoning or reply.reasoning_tokens
    return None if was_told_not_to and thought and reply.seconds is None else reply


def _is_from_0_1(reply: Response) -> bool:
    return reply.stop_reason is None


_HOSTED_REPLIES: Sequence[Callable[[HostedBackend, Request, Response], Response | None]] = (
    _drop_if_broken_off,
    _mark_low_count,
    _drop_if_free_text,
    _drop_if_it_thought_unasked,
)


def _with_direct_price(reply: Response, by_tokens: Price) -> Response:
    """Up to release 0.2.0, only its price shows that a reply was bought in a batch job."""
    if not reply.cost_usd or reply.seconds is not None or reply.direct_cost_usd is not None:
        return reply
    if not math.isclose(reply.cost_usd, by_tokens(reply, True) or 0.0, rel_tol=0.01):
        return reply
    return replace(reply, direct_cost_usd=by_tokens(reply, False))


def migrated_reply(
    backend: Backend, request: Request, stored: Response, by_tokens: Price
) -> Response | None:
    """What a cached reply is worth today. None if it is no answer."""
    if not isinstance(backend, HostedBackend) or stored.finish == "too_long":
        return stored
    reply: Response | None = _with_direct_price(stored, by_tokens) if backend.batches else stored
    for step in _HOSTED_REPLIES:
        reply = reply and step(backend, request, reply)
    return reply
