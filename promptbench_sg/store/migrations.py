"""How what earlier releases stored is read today. Nothing is rewritten, and no key changes.

Each list is in the order in which its steps were added, and they are applied in that order.
"""

from collections.abc import Callable, Sequence

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.caveats import (
    LOW_COUNT,
    has_low_count,
    ignores_the_schema,
    with_caveat,
)
from promptbench_sg.core.messages import Request, Response

ReplyMigration = Callable[[Backend, Request, Response], Response | None]
"""A cached reply as today's code would have stored it. None if it would not have been kept."""


def _mark_low_count(backend: Backend, request: Request, response: Response) -> Response:
    """Release 0.1.0 did not look for prompts that the server had cut."""
    sent = request.with_shots(response.shots_used) if response.shots_used is not None else request
    unmarked = response.stop_reason is None and has_low_count(sent, response)
    return with_caveat(response, LOW_COUNT) if unmarked else response


def _drop_if_unconstrained(
    backend: Backend, request: Request, response: Response
) -> Response | None:
    """Up to release 0.2.0, a reply was kept although the server had ignored `--constrain`."""
    return None if ignores_the_schema(request, response) else response


_HOSTED_REPLIES: Sequence[ReplyMigration] = (_mark_low_count, _drop_if_unconstrained)


def migrated_reply(backend: Backend, request: Request, response: Response) -> Response | None:
    if not backend.usable(request, response):
        return None
    capabilities = backend.capabilities
    if capabilities.transport == "http" and capabilities.takes_messages:
        for step in _HOSTED_REPLIES:
            if not (migrated := step(backend, request, response)):
                return None
            response = migrated
    return response
