"""Generation against a local server: at its latency limit, from the cache, and rate-limited."""

import time
import zlib
from pathlib import Path
from typing import Any

from bench import Bench, report_lead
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
        ours, variables = [*OURS, "--data", data], server.environ()

        bench.one_item("openai:local", variables)
        timing, run = bench.median(
            lambda: bench.run(*ours, *bench.empty_cache(), environment=variables)
        )
        limit = len(load_run(run).items()) * LATENCY_SECONDS / IN_FLIGHT
        print(
            f"B. An API at 200 ms: {timing.seconds / limit:.2f}x its latency limit of {limit:.1f} s"
        )
        theirs, answers = bench.peer(*peer, environment=variables)
        _check_replies(run, answers)
        report_lead("B", timing, theirs)

        bench.run(*ours, environment=variables)  # fills the cache
        server.calls.clear()
        timing, run = bench.median(lambda: bench.run(*ours, environment=variables))
        for name, flags in (("C", []), ("C without lm-eval's start-up index", ["--no-index"])):
            theirs, answers = bench.peer(*peer, *flags, environment=variables)
            _check_replies(run, answers)
            report_lead(name, timing, theirs)
        if server.calls:
            raise SystemExit(f"The cached runs made {len(server.calls)} calls.")


def _check_replies(run: Path, theirs: dict[str, Any]) -> None:
    replies = [item["reply"] for item in load_run(run).items()]
    if replies != [item["answers"][0] for item in theirs["boolq"]]:
        raise SystemExit("The two tools got different replies.")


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
            bench.run(*OURS, *tag, "--data", data, environment=server.environ())
            seconds = server.calls[-1].arrived - server.calls[0].arrived
        share = (len(server.calls) - BURST) / seconds / RATE
        wait = headers.get("retry-after", "absent")
        print(f"Rate limit, Retry-After {wait}: {share:.0%} of the limit (target: 85%)", flush=True)
