"""Generation against a local server: at its latency limit, from the cache, and rate-limited."""

import time
import zlib

from bench import Bench, report
from scripted import Call, Mishap, Provider

from promptbench_sg import load_run

LATENCY_SECONDS = 0.2
IN_FLIGHT = 64
RATE, BURST, LIMITED_ITEMS = 50, 10, 1500
OURS = ("-m", "openai:local", "-t", "boolq", "--template", "classic", "--concurrency", IN_FLIGHT)


def reply(call: Call) -> str:
    """Depends on the prompt's bytes, so that agreement between the tools means something."""
    return ("yes", "no")[zlib.crc32(call.question.encode()) % 2]


def latency_and_cache(bench: Bench) -> None:
    data = bench.subset({"BoolQ": slice(None)})
    with Provider(reply) as server:
        server.delay = lambda call: LATENCY_SECONDS
        settings = (
            f"model=local,base_url={server.url}/v1/chat/completions,num_concurrent={IN_FLIGHT}"
        )
        peer = ["--model", "local-chat-completions", "--model-args", settings, "--generate"]
        peer += ["--tasks", "boolq", "--data", data, "--cache", bench.scratch / "peer-cache"]
        for cached in (False, True):
            server.calls.clear()
            ours, run = bench.ours(*OURS, "--data", data, environment=server.environ())
            theirs, answers = bench.peer(*peer, environment=server.environ())
            replies = [item["reply"] for item in load_run(run).items()]
            if replies != [item["answers"][0] for item in answers["boolq"]]:
                raise SystemExit("The two tools got different replies.")
            agreement = f"all {len(replies):,} replies agree; {len(server.calls):,} calls in all"
            if cached:
                report("C. The same, all cached", ours, theirs, "30x", agreement)
            else:
                limit = len(replies) * LATENCY_SECONDS / IN_FLIGHT
                target = f"within 1.5x of {limit:.1f} s; it is {ours.seconds / limit:.2f}x"
                report("B. BoolQ by generation", ours, theirs, target, agreement)


class TokenBucket:
    def __init__(self, headers: dict[str, str]) -> None:
        self._headers = headers
        self._tokens, self._at = float(BURST), time.monotonic()

    def __call__(self, _: str) -> Mishap | None:
        now = time.monotonic()
        self._tokens, self._at = min(self._tokens + (now - self._at) * RATE, BURST), now
        if self._tokens < 1:
            return Mishap(
                429, "Rate limit reached", code="rate_limit_exceeded", headers=self._headers
            )
        self._tokens -= 1
        return None


def rate_limit(bench: Bench) -> None:
    data = bench.subset({"BoolQ": slice(LIMITED_ITEMS)})
    for headers in ({}, {"retry-after": "1"}, {"retry-after": "2"}):
        with Provider(reply) as server:
            server.delay = lambda call: LATENCY_SECONDS
            server.on_request = TokenBucket(headers)
            tag = ("--cache-tag", str(headers))
            bench.ours(*OURS, *tag, "--data", data, environment=server.environ())
            seconds = server.calls[-1].arrived - server.calls[0].arrived
        share = (len(server.calls) - BURST) / seconds / RATE
        wait = headers.get("retry-after", "absent")
        print(f"Rate limit, Retry-After {wait}: {share:.0%} of the limit (target: 85%)", flush=True)
