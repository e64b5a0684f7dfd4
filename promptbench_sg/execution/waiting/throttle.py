"""Finding a provider's rate limit, and staying at it."""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from promptbench_sg.backends.hosted.limits import Allowance
from promptbench_sg.execution.waiting import clock

_EPOCH_SECONDS = 1.0
_EPOCHS_REMEMBERED = 4
_PROBE_EVERY = 6
_CRUISE, _PROBE = 1.05, 1.5
# Where a refusal stops every request for seconds, it pays to stay just under the limit.
_BACK_OFF, _CREEP, _CAREFUL_EPOCHS = 0.88, 1.005, 30
_CATCH_UP_SECONDS = 0.05
_PAUSE_ALL_ABOVE_SECONDS = 1.0
# The pace as a share of the stated rate, by how much of the allowance is left.
_WHEN_EMPTY, _WHEN_FULL = 0.93, 1.13
_SHORTEST_RESET_SECONDS = 0.05  # a shorter one is mostly rounding
# A longer wait is for a quota that comes back all at once, which has no rate to follow.
_LONGEST_WAIT_FOR_A_REFILL = 10.0


@dataclass
class Epoch:
    """One second of sending, after which the pace is set anew."""

    start: float
    sent: int = 0
    refused: int = 0
    paused: bool = False


class Throttle:
    """Paces requests just above the best rate that the server accepted lately.

    It steers by what got through rather than by the refusals, so that a few stray 429s do not
    slow a run. Now and then it probes higher, and keeps climbing while that pays. Where the
    headers tell how fast the allowance refills, it keeps to that for as long as it proves right.
    """

    def __init__(self) -> None:
        self._pace: float | None = None
        self._accepted: deque[int] = deque(maxlen=_EPOCHS_REMEMBERED)
        self._epoch: Epoch | None = None
        self._epochs = self._careful_until = 0
        self._next_send = 0.0
        self._stated_rate = 0.0
        self._following_since: float | None = None
        self._headers_misled = False
        self.begin_round()

    @property
    def _follows_headers(self) -> bool:
        return self._following_since is not None and not self._headers_misled

    def begin_round(self) -> None:
        """Starts a new epoch, on the round's own event loop. The pace that was found is kept."""
        self._turn = asyncio.Lock()
        self._epoch = None

    async def wait(self, unless: asyncio.Event) -> Epoch:
        async with self._turn:
            while (delay := self._next_send - clock.now()) > 0 and not unless.is_set():
                await clock.sleep(delay, unless)
            now = clock.now()
            if self._epoch is None or now >= self._epoch.start + _EPOCH_SECONDS:
                if self._epoch:
                    self._steer(self._epoch)
                self._epoch = Epoch(now)
            if self._pace:
                self._next_send = max(self._next_send, now - _CATCH_UP_SECONDS) + 1 / self._pace
            self._epoch.sent += 1
            return self._epoch

    def learn(self, allowances: Mapping[str, Allowance]) -> None:
        """Reads the rate from a reply's headers: what is used up comes back by the reset."""
        stated = allowances.get("requests")
        if not (stated and stated.limit):
            return
        if (reset := stated.reset_seconds or 0) >= _SHORTEST_RESET_SECONDS:
            rate = (stated.limit - stated.remaining - 1) / reset  # `remaining` is rounded down
            self._stated_rate = max(self._stated_rate, rate)
        if self._follows_headers:
            left = min(stated.remaining / stated.limit, 1)
            self._pace = self._stated_rate * (_WHEN_EMPTY + left * (_WHEN_FULL - _WHEN_EMPTY))

    def refused(
        self, epoch: Epoch, retry_after: float | None, allowances: Mapping[str, Allowance]
    ) -> None:
        """Notes a refusal. A short wait holds back that request alone, a longer one all."""
        epoch.refused += 1
        if retry_after and retry_after > _PAUSE_ALL_ABOVE_SECONDS:
            self._next_send = max(self._next_send, clock.now() + retry_after)
            epoch.paused = True
        self.learn(allowances)
        if self._following_since is not None:
            if self._follows_headers and epoch.start > self._following_since:
                self._headers_misled, self._pace = True, None  # others may share the allowance
        elif (
            self._stated_rate
            and allowances["requests"].remaining < 1
            and (retry_after or 0) < _LONGEST_WAIT_FOR_A_REFILL
        ):
            self._following_since, self._pace = clock.now(), self._stated_rate

    def _steer(self, last: Epoch) -> None:
        accepted = last.sent - last.refused
        climbing = bool(self._accepted) and accepted > _CRUISE * max(self._accepted)
        self._accepted.append(accepted)
        self._epochs += 1
        if self._follows_headers:
            return
        if last.paused and self._pace and accepted:
            self._pace = _BACK_OFF * max(self._accepted) / _EPOCH_SECONDS
            self._careful_until = self._epochs + _CAREFUL_EPOCHS
        elif last.refused:
            gain = _PROBE if climbing or self._epochs % _PROBE_EVERY == 0 else _CRUISE
            self._pace = gain * max(self._accepted) / _EPOCH_SECONDS or None
        elif self._pace:
            still_binding = self._pace < 4 * accepted / _EPOCH_SECONDS
            gain = _CREEP if self._epochs < self._careful_until else _PROBE
            self._pace = self._pace * gain if still_binding else None
