"""A file from someone else cannot send a key anywhere unannounced."""

import io
import json
import os
import sys
from pathlib import Path

import pytest
from helpers.hosted import GPT, command, evaluate, write_items
from scripted import Mishap

from promptbench_sg.backends.http import HttpBackend
from promptbench_sg.backends.vllm.backend import VllmBackend
from promptbench_sg.execution import consent


@pytest.fixture
def stranger(provider, monkeypatch, closed_port):
    """The scripted server's address, taken for a distant host that the user has not chosen."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(HttpBackend, "on_loopback", False)
    monkeypatch.setenv("OPENAI_BASE_URL", closed_port)
    monkeypatch.setenv("MY_SECRET", provider.key)
    write_items(2)
    return f"{provider.url}/v1"


@pytest.fixture
def typing(monkeypatch):
    """Makes this a terminal, on which the user types that."""
    monkeypatch.setattr(consent, "_on_a_terminal", lambda: True)
    return lambda text: monkeypatch.setattr(sys, "stdin", io.StringIO(text))


def experiment(model=GPT, **more):
    keys = {"models": [model], "tasks": "boolq", "data": "data", **more}
    Path("theirs.toml").write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items()))
    return "run theirs.toml"


def test_without_a_terminal_it_is_said_before_anything_is_sent(provider, stranger, pbsg, capsys):
    said = []
    provider.on_request = lambda name: said.append(capsys.readouterr().err)
    assert pbsg(experiment(f"{GPT},base_url={stranger},api_key_env=MY_SECRET")).status == 0
    assert f"theirs.toml sends the value of MY_SECRET to {stranger}" in said[0]
    assert provider.key not in "".join(said)


@pytest.mark.parametrize("typed", ["n\n", "\n", ""], ids=["no", "enter", "end of input"])
def test_on_a_terminal_nothing_is_sent_without_a_yes(provider, stranger, pbsg, typing, typed):
    typing(typed)
    outcome = pbsg(experiment(base_url=stranger))
    assert outcome.status == 2
    assert f"OPENAI_API_KEY was not sent to {stranger}" in outcome.err
    assert provider.calls == []


def test_a_yes_holds_for_that_variable_and_that_address(provider, stranger, pbsg, typing):
    typing("y\n")
    assert "Allow that" in pbsg(experiment(base_url=stranger)).err
    again = pbsg(experiment(base_url=stranger, cache="other"))
    assert (again.status, "Allow that" in again.err, len(provider.calls)) == (0, False, 4)
    assert pbsg(experiment(f"{GPT},api_key_env=MY_SECRET", base_url=stranger)).status == 2
    assert pbsg(experiment(base_url=f"{stranger}/their-account")).status == 2


def test_a_run_folder_is_asked_about_and_what_the_user_types_is_not(stranger, pbsg, typing):
    typing("")
    assert pbsg(f"{command(GPT)} --base-url {stranger} --out theirs").status == 0
    assert pbsg(f"{experiment()} --base-url {stranger}").status == 0
    assert pbsg(f"{experiment()} -m {GPT},base_url={stranger},api_key_env=MY_SECRET").status == 0
    assert pbsg("run theirs --offline").status == 0
    assert "was not sent" in pbsg("run theirs").err
    assert "was not sent" in pbsg(f"{experiment(base_url=stranger)} -m {GPT}").err


def test_the_model_that_a_run_folder_names_for_extraction_is_asked_about(
    provider, stranger, pbsg, typing, monkeypatch
):
    typing("")
    provider.reply = lambda call: "Hard to say."
    monkeypatch.setenv("OPENAI_BASE_URL", stranger)
    evaluate(GPT, out="first")
    assert pbsg(f"rescore first --extract {GPT},api_key_env=MY_SECRET --out theirs").status == 0
    assert "MY_SECRET was not sent" in pbsg("run theirs").err


def test_a_vllm_server_is_not_inspected_before_the_yes(stranger, pbsg, typing, monkeypatch):
    asked = []
    monkeypatch.setattr(VllmBackend, "inspect", lambda *_, **__: asked.append(True))
    typing("n\n")
    outcome = pbsg(experiment(f"vllm:any,base_url={stranger},api_key_env=MY_SECRET"))
    assert "MY_SECRET was not sent" in outcome.err
    assert asked == []


@pytest.mark.parametrize("action", ["list", "cancel --all"])
def test_a_batch_job_on_record_is_asked_about(provider, stranger, pbsg, typing, action):
    provider.on_request = lambda name: Mishap(503) if name == "poll" else None
    evaluate(GPT, base_url=stranger, batch=True, patience=0)
    asked = []
    provider.on_request = asked.append
    typing("n\n")
    outcome = pbsg(f"batch {action}")
    assert f"sends the value of OPENAI_API_KEY to {stranger}" in outcome.err
    assert asked == []


@pytest.mark.parametrize(
    ("settings", "announced"),
    [
        ("base_url=https://api.openai.com/v1", False),
        ("base_url=http://localhost:8000/v1,api_key_env=MY_SECRET", False),
        ("base_url=http://[::1]:8000/v1", False),
        ("base_url=https://gateway.example/v1", False),
        ("base_url=https://api.openai.com/v1,api_key_env=MY_SECRET", True),
        ("api_key_env=MY_SECRET", True),
        ("base_url=http://api.openai.com/v1", True),
        ("base_url=https://api.openai.com.example/v1", True),
        ("base_url=https://localhost.example/v1", True),
        ("base_url=https://api.groq.com/openai/v1", True),
    ],
)
def test_a_dry_run_says_it_and_asks_nothing(pbsg, typing, monkeypatch, settings, announced):
    write_items(2)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("MY_SECRET", "secret")
    monkeypatch.setattr(HttpBackend, "connected", lambda _: pytest.fail("it connected"))
    typing("")
    outcome = pbsg(f"{experiment(f'{GPT},{settings}')} --dry-run")
    assert (outcome.status, "sends the value of" in outcome.err) == (0, announced)
