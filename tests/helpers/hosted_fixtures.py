import io
import sys

import pytest
from scripted import Provider

from helpers.forked import Command
from helpers.hosted import by_item
from promptbench_sg.core import terminal
from promptbench_sg.execution.batch import calls
from promptbench_sg.execution.waiting import clock, outage


@pytest.fixture
def provider(isolated, monkeypatch):
    monkeypatch.setattr(clock, "SHORTEST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(calls, "FIRST_POLL_SECONDS", 0.001)
    monkeypatch.setattr(outage, "MINUTE", 0.2)
    with Provider(reply=by_item) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def typing(monkeypatch):
    """Makes this a terminal, on which the user types that."""

    def type_in(text):
        monkeypatch.setattr(terminal, "can_ask", lambda: True)
        monkeypatch.setattr(sys, "stdin", io.StringIO(text))

    return type_in


@pytest.fixture
def start(provider):
    """Starts a command in a process of its own, for tests in which that is the point."""
    processes = []

    def start_process(command):
        processes.append(Command(command.split()))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.wait()
