"""Generation against a local server: at its latency limit, from the cache, and rate-limited."""

import time
import zlib
from pathlib import Path
from typing import Any

from bench import Bench, check_same_items, report_gain, report_lead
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

        bench.one_item(bench.now, "openai:local", variables)
        (now, run), (earlier, old) = bench.in_turns(
            lambda side: side.run(*ours, *bench.empty_cache(), environment=variables)
        )
        limit = check_same_items(run, old) * LATENCY_SECONDS / IN_FLIGHT
        print(
            f"B. An API at 200 ms: {now.seconds / limit:.2f}x its latency limit of {limit:.1f} s "
            f"(the earlier version {earlier.seconds / limit:.2f}x; target: 1.15x)"
        )
        report_gain("B", now, earlier, "", "all replies agree")
        theirs, answers = bench.peer(*peer, environment=variables)
        _check_replies(run, answers)
        report_lead("B", now, earlier, theirs, "")

        for side in bench.sides:
            side.run(*ours, environment=variables)  # fills its own cache
        server.calls.clear()
        (now, run), (earlier, _) = bench.in_turns(
            lambda side: side.run(*ours, environment=variables)
        )
        report_gain("C. The same, all cached", now, earlier, "1x")
        for name, flags in (("C", []), ("C without lm-eval's start-up index", ["--no-index"])):
            theirs, answers = bench.peer(*peer, *flags, environment=variables)
            _check_replies(run, answers)
            report_lead(name, now, earlier, theirs, "")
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
            bench.now.run(*OURS, *tag, "--data", data, environment=server.environ())
            seconds = server.calls[-1].arrived - server.calls[0].arrived
        share = (len(server.calls) - BURST) / seconds / RATE
        wait = headers.get("retry-after", "absent")
        print(f"Rate limit, Retry-After {wait}: {share:.0%} of the limit (target: 85%)", flush=True)
