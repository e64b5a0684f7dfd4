"""A Python function as a model: its `concurrency`, and its version."""

import asyncio
import inspect
import os
import runpy
import signal
import threading
from pathlib import Path

import pytest
from helpers.hosted import HANG_SECONDS

from promptbench_sg import InputError, evaluate
from promptbench_sg.backends.function import FunctionBackend
from promptbench_sg.core.hashing import digest

ROWS = [{"text": str(n), "label": ("even", "odd")[n % 2]} for n in range(12)]


def run(function, name="f", **options):
    return evaluate({name: function}, ROWS, template="{{ text }}", **options)


class Calls:
    """No call returns until that many are under way."""

    def __init__(self, together):
        self.barrier, self.async_barrier = threading.Barrier(together), asyncio.Barrier(together)
        self.running, self.most, self.threads = set(), 0, set()

    def _enter(self, prompt):
        self.running.add(prompt)
        self.most = max(self.most, len(self.running))
        self.threads.add(threading.current_thread())

    def _leave(self, prompt):
        self.running.remove(prompt)
        return ROWS[int(prompt)]["label"]

    def plain(self, prompt):
        self._enter(prompt)
        self.barrier.wait(HANG_SECONDS)
        return self._leave(prompt)

    async def coroutine(self, prompt):
        self._enter(prompt)
        await asyncio.wait_for(self.async_barrier.wait(), HANG_SECONDS)
        await asyncio.sleep(0)
        return self._leave(prompt)

    def wrapped(self, prompt):
        return self.coroutine(prompt)


@pytest.mark.parametrize("kind", ["plain", "coroutine", "wrapped"])
@pytest.mark.parametrize(
    ("name", "options", "together"),
    [("f", {}, 1), ("f", {"concurrency": 4}, 4), ("f,concurrency=3", {"concurrency": 4}, 3)],
)
def test_as_many_calls_run_at_once_as_are_asked_for(kind, name, options, together):
    calls = Calls(together)
    assert run(getattr(calls, kind), name, **options).rows()[0]["score"] == 100
    assert calls.most == together
    assert (calls.threads == {threading.current_thread()}) == (kind == "plain" and together == 1)


def test_async_functions_keep_one_loop_even_inside_a_running_one():
    loops = set()

    async def model(prompt):
        loops.add(asyncio.get_running_loop())
        return "odd"

    async def notebook():
        return run(model, "a", concurrency=2).complete and run(model, "b").complete

    assert (asyncio.run(notebook()), len(loops)) == (True, 1)


def test_quick_failures_do_not_stop_a_function_that_works_slowly():
    failed = threading.Semaphore(0)

    def model(prompt):
        if int(prompt) < 5:
            failed.release()
            raise ValueError("no")
        for _ in range(5 if prompt == "5" else 0):
            failed.acquire(timeout=HANG_SECONDS)
        return "odd"

    statuses = [item["status"] for item in run(model, concurrency=6).items()]
    assert statuses == ["failed"] * 5 + ["ok"] * 7


def test_a_function_that_always_fails_is_stopped():
    asked = []

    async def model(prompt):
        asked.append(prompt)
        raise ValueError("no")

    with pytest.raises(Exception, match="ValueError"):
        run(model, concurrency=4)
    assert len(asked) == 4


def test_ctrl_c_keeps_the_replies_that_are_on_their_way(monkeypatch):
    barrier, told, wind_down = threading.Barrier(4), threading.Event(), FunctionBackend.wind_down
    monkeypatch.setattr(FunctionBackend, "wind_down", lambda self: told.set() or wind_down(self))

    def model(prompt):
        barrier.wait(HANG_SECONDS)
        if prompt == "0":
            os.kill(os.getpid(), signal.SIGINT)
        else:
            told.wait(HANG_SECONDS)
        return "odd"

    with pytest.raises(KeyboardInterrupt):
        run(model, concurrency=4)
    assert run(model, offline=True).summary["usage"]["cache_hits"] == 4


def written(source):
    file = Path(f"{digest(source, length=8)}.py").absolute()
    file.write_text(source)
    return runpy.run_path(str(file))["f"]


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        (
            "def f(p):\n    return 'odd'\n",
            '\n\ndef f(p):  # a remark\n    return "odd"\n',
            "def f(p):\n    return 'even'\n",
        ),
        (
            "f = lambda p: 'odd'\n",
            "g, f = lambda p: 'even', lambda p: 'odd'\n",
            "f, g = lambda p: 'even', lambda p: 'odd'\n",
        ),
    ],
    ids=["def", "lambda"],
)
def test_only_a_change_of_its_code_keeps_a_function_from_its_cached_replies(first, same, other):
    run(written(first), limit=4)
    for limit in (4, 8):
        with pytest.raises(InputError, match="f,any_version=true"):
            run(written(other), limit=limit)
    more = run(written(same))
    assert (more.complete, more.summary["usage"]["cache_hits"]) == (True, 4)
    assert run(written(other), "f,any_version=true").summary["usage"]["cache_hits"] == 12


def test_two_lambdas_on_one_line_are_told_apart():
    first, second = written("f = [lambda p: 'odd', lambda p: 'even']\n")
    run(first)
    with pytest.raises(InputError, match="other source code"):
        run(second)
    assert run(first).summary["usage"]["requests"] == 0


def cached_by_an_earlier_release(monkeypatch, function, **options):
    """Its replies held a hash of the function's lines, and it left no note of its code."""
    version = digest(inspect.getsource(function), length=8)
    with monkeypatch.context() as earlier:
        earlier.setattr(FunctionBackend, "code", None)
        earlier.setattr(FunctionBackend, "version", version)
        run(function, **options)


def test_replies_that_an_earlier_release_cached_are_added_to(monkeypatch):
    function = written("def f(p):\n    return 'odd'\n")
    cached_by_an_earlier_release(monkeypatch, function, limit=4)
    assert run(function).summary["usage"]["requests"] == 8
    assert evaluate("function:f", ROWS, template="{{ text }}", offline=True).complete


def test_a_function_keeps_one_version_in_whatever_order_its_prompts_come(monkeypatch):
    function = written("def f(p):\n    return 'odd'\n")
    remarked = written("def f(p):  # a remark\n    return 'odd'\n")
    cached_by_an_earlier_release(monkeypatch, function)
    with pytest.raises(InputError, match="other source code"):  # nothing yet shows them the same
        run(remarked)
    run(function, shots=1)
    run(remarked, shots=2)
    for model in ({"f": function}, {"f": remarked}, "function:f"):
        whole = evaluate(model, ROWS, template="{{ text }}", shots=[0, 1, 2], offline=True)
        assert whole.complete
        assert len(whole.summary["usage"]["models"][0]["versions"]) == 1
