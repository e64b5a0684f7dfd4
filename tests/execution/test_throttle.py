"""The pace against a token bucket, in simulated time."""

import asyncio
import heapq
import math

import pytest

from promptbench_sg.backends.hosted.limits import Allowance
from promptbench_sg.execution.waiting import clock
from promptbench_sg.execution.waiting.throttle import Throttle

RATE, BURST, LATENCY = 50, 10, 0.2


class Simulation:
    """One sender, whose replies reach the throttle while it sleeps."""

    def __init__(self, monkeypatch, stated_rate):
        self.now, self.tokens, self.filled_at = 0.0, BURST, 0.0
        self.stated_rate, self.replies, self.accepted = stated_rate, [], 0
        monkeypatch.setattr(clock, "now", lambda: self.now)
        monkeypatch.setattr(clock, "sleep", self.sleep)
        self.throttle = Throttle()

    async def sleep(self, seconds, unless=None):
        end = self.now + seconds + 1e-9
        while self.replies and self.replies[0][0] <= end:
            self.now, _, arrive = heapq.heappop(self.replies)
            arrive()
        self.now = end

    def serve(self, epoch):
        self.tokens = min(self.tokens + (self.now - self.filled_at) * RATE, BURST)
        self.filled_at = self.now
        allowed = self.tokens >= 1
        self.tokens -= allowed
        self.accepted += allowed
        headers = {}
        if self.stated_rate:
            reset = round((BURST - self.tokens) / self.stated_rate, 3)
            headers["requests"] = Allowance(BURST, math.floor(self.tokens), reset)
        if allowed:
            reply = LATENCY, lambda: self.throttle.learn(headers)
        else:
            reply = 0.01, lambda: self.throttle.refused(epoch, 2, headers)
        heapq.heappush(self.replies, (self.now + reply[0], self.now, reply[1]))

    def share_of_the_limit(self, items):
        async def send():
            self.throttle.begin_round()
            while self.accepted < goal:
                self.serve(await self.throttle.wait(asyncio.Event()))
                await self.sleep(0.002)

        start, goal = self.now, self.accepted + items
        asyncio.run(send())
        return (items - BURST) / (self.now - start) / RATE


@pytest.mark.parametrize(
    ("stated_rate", "least"),
    [(RATE, 0.9), (None, 0.7), (3 * RATE, 0.65)],
    ids=["headers", "no headers", "headers that overstate"],
)
def test_the_pace_nears_the_limit_when_every_refusal_costs_two_seconds(
    monkeypatch, stated_rate, least
):
    assert least < Simulation(monkeypatch, stated_rate).share_of_the_limit(1500) <= 1


def test_a_later_round_starts_at_the_pace_that_was_found(monkeypatch):
    simulation = Simulation(monkeypatch, RATE)
    simulation.share_of_the_limit(300)
    simulation.now += 30
    assert simulation.share_of_the_limit(100) > 0.85
