"""Calling a user's function, plain or `async`, on many arguments and some at a time."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from queue import SimpleQueue
from typing import Any

Function = Callable[[Any], Any]
Outcomes = Iterator[tuple[int, Any]]
"""An argument's position, and what the function returned or the exception that it raised."""


def outcomes_of(function: Function, arguments: Iterable[Any], at_once: int) -> Outcomes:
    """Each call's outcome, as it comes.

    A plain function that goes one at a time stays in the caller's thread.
    """
    if inspect.iscoroutinefunction(function):
        yield from _as_they_end(lambda x: _on_the_loop(function, x), arguments, at_once)
    elif at_once == 1:
        yield from enumerate(_outcome(function, each) for each in arguments)
    else:
        pool = ThreadPoolExecutor(at_once, "pbsg-function")
        try:
            yield from _as_they_end(
                lambda x: pool.submit(_outcome, function, x), arguments, at_once
            )
        finally:
            pool.shutdown(wait=False)


def _as_they_end(
    start: Callable[[Any], "Future[Any]"], arguments: Iterable[Any], at_once: int
) -> Outcomes:
    """Each call's outcome as it ends. Until one succeeds, failures wait for the calls beside them.

    A function that fails on its first few items is stopped, and failing is often the quicker way.
    """
    waiting, running = enumerate(arguments), dict["Future[Any]", int]()
    ended: SimpleQueue[Future[Any]] = SimpleQueue()
    has_succeeded, failures = False, list[tuple[int, Any]]()
    try:
        while True:
            for position, argument in islice(waiting, 0 if failures else at_once - len(running)):
                running[call := start(argument)] = position
                call.add_done_callback(ended.put)
            if not running:
                return
            call = ended.get()
            position, outcome = running.pop(call), _result_of(call)
            if isinstance(outcome, Exception):
                failures.append((position, outcome))
            else:
                has_succeeded = True
                yield position, outcome
            if has_succeeded or not running:
                yield from failures
                failures.clear()
    finally:
        for call in running:
            call.cancel()


def _outcome(function: Function, argument: Any) -> Any:
    try:
        returned = function(argument)
    except Exception as error:
        return error
    is_later = inspect.isawaitable(returned)  # as from a lambda round an `async` function
    return _result_of(_on_the_loop(lambda given: given, returned)) if is_later else returned


def _result_of(call: "Future[Any]") -> Any:
    try:
        return call.result()
    except Exception as error:
        return error


def _on_the_loop(function: Callable[[Any], Awaitable[Any]], argument: Any) -> "Future[Any]":
    async def call() -> Any:
        try:
            return await function(argument)
        except (SystemExit, KeyboardInterrupt) as error:  # these would end the loop itself
            return RuntimeError(repr(error))

    return asyncio.run_coroutine_threadsafe(call(), _event_loop())


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, since a function's client stays bound to the loop it first met.

    It has a thread of its own, as a notebook has a loop running already.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="pbsg-async", daemon=True).start()
    return loop
