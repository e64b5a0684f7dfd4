"""`--serve` always stops its server. A stand-in is used, as it must fail and hang on demand."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

STAND_IN = """#!{python}
import json, os, sys, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

with open("starts", "a") as log:
    print(os.getpid(), *sys.argv[1:], file=log)
if "--crash" in sys.argv:
    sys.exit("no GPU was found")

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({{}})
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            return self.reply({{"tokens": [1, 2, 3], "max_model_len": 100}})
        if "--hang" in sys.argv:
            open("asked", "w").close()
            time.sleep(120)
        choice = {{"text": "yes", "finish_reason": "stop"}}
        self.reply({{"model": body["model"], "choices": [choice]}})
    def reply(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

port = int(sys.argv[sys.argv.index("--port") + 1])
ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""
COMMAND = "run -m vllm:org/small -t boolq --scoring generate --limit 2 --serve --data"


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    script = tmp_path / "python"
    script.write_text(STAND_IN.format(python=sys.executable))
    script.chmod(0o755)
    monkeypatch.setenv("PBSG_VLLM_PYTHON", str(script))


def starts():
    return [line.split() for line in Path("starts").read_text().splitlines()]


def alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_starts_once_with_the_arguments_and_not_at_all_when_cached(pbsg, sample):
    assert pbsg(COMMAND, sample, "--", "--tensor-parallel-size", "2").status == 0
    [[pid, *arguments]] = starts()
    assert arguments[-2:] == ["--tensor-parallel-size", "2"]
    assert not alive(pid)
    assert pbsg(COMMAND, sample, "--", "--tensor-parallel-size", "4").status == 0
    assert len(starts()) == 1
    assert (
        pbsg(COMMAND, sample, "--json", "--", "--quantization=fp8").json["usage"]["requests"] == 2
    )


def test_models_take_turns(pbsg, sample):
    assert pbsg(COMMAND, sample, "-m", "vllm:org/large", "--form", "text").status == 0
    assert [start[start.index("--model") + 1] for start in starts()] == ["org/small", "org/large"]
    assert not any(alive(start[0]) for start in starts())


def test_a_server_that_dies_is_quoted(pbsg, sample):
    outcome = pbsg(COMMAND, sample, "--", "--crash")
    assert outcome.status == 2
    assert "no GPU was found" in outcome.err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_server_goes_when_we_do(sample, how):
    command = [sys.executable, "-m", "promptbench_sg", *COMMAND.split(), sample, "--", "--hang"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(Path("asked").exists)
        finally:
            process.send_signal(how)
    assert process.returncode == (-how if how == signal.SIGKILL else 130)
    wait_until(lambda: not alive(starts()[0][0]))
