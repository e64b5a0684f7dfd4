"""Finding a provider's rate limit, and staying at it."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass

_EPOCH_SECONDS = 1.0
_EPOCHS_REMEMBERED = 4
_PROBE_EVERY = 6
_CRUISE, _PROBE = 1.05, 1.5
# Where a refusal stops every request for seconds, it pays to stay just under the limit.
_BACK_OFF, _CREEP, _CAREFUL_EPOCHS = 0.88, 1.005, 30
_CATCH_UP_SECONDS = 0.05
_PAUSE_ALL_ABOVE_SECONDS = 1.0


@dataclass
class Epoch:
    start: float
    sent: int = 0
    refused: int = 0
    paused: bool = False


class Throttle:
    """Paces requests just above the best rate that the server accepted lately.

    It steers by what got through rather than by the refusals, so that a few stray 429s do not
    slow a run. Now and then it probes higher, and keeps climbing while that pays.
    """

    def __init__(self) -> None:
        self._pace: float | None = None
        self._accepted: deque[int] = deque(maxlen=_EPOCHS_REMEMBERED)
        self._epoch: Epoch | None = None
        self._epochs = self._careful_until = 0
        self._next_send = 0.0
        self._turn = asyncio.Lock()

    async def wait(self) -> Epoch:
        async with self._turn:
            while (delay := self._next_send - time.monotonic()) > 0:
                await asyncio.sleep(delay)
            now = time.monotonic()
            if self._epoch is None or now >= self._epoch.start + _EPOCH_SECONDS:
                if self._epoch:
                    self._steer(self._epoch)
                self._epoch = Epoch(now)
            if self._pace:
                self._next_send = max(self._next_send, now - _CATCH_UP_SECONDS) + 1 / self._pace
            self._epoch.sent += 1
            return self._epoch

    def refused(self, epoch: Epoch, retry_after: float | None) -> None:
        """A short wait holds back that request alone, a longer one all of them."""
        epoch.refused += 1
        if retry_after and retry_after > _PAUSE_ALL_ABOVE_SECONDS:
            self._next_send = max(self._next_send, time.monotonic() + retry_after)
            epoch.paused = True

    def _steer(self, last: Epoch) -> None:
        accepted = last.sent - last.refused
        climbing = bool(self._accepted) and accepted > _CRUISE * max(self._accepted)
        self._accepted.append(accepted)
        self._epochs += 1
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
