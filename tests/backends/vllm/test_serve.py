"""`--serve` always stops its server. A stand-in is used, as it must fail and hang on demand."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from promptbench_sg import InputError

STAND_IN = """#!{python}
import json, os, sys, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

if sys.argv[1] == "-c":  # asked for the version of the package named vllm
    sys.exit(os.path.exists("repackaged"))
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
        if self.path == "/detokenize":
            return self.reply({{"prompt": "?"}})
        if "--hang" in sys.argv and "logit_bias" not in body:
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
    # Each is started to be examined, the first time that it is used, and then for its turn.
    assert [start[4] for start in starts()] == ["org/small", "org/large"] * 2
    assert not any(alive(start[0]) for start in starts())


@pytest.mark.parametrize("repackaged", [False, True])
def test_vllm_serve_is_used_where_it_works(pbsg, sample, repackaged):
    if repackaged:
        Path("repackaged").touch()
    assert pbsg(COMMAND, sample).status == 0
    expected = "openai.api_server --model" if repackaged else "cli.main serve"
    assert " ".join(starts()[0][1:5]) == f"-m vllm.entrypoints.{expected} org/small"


def test_a_served_adapter_is_known_by_its_files_and_its_base(pbsg, sample):
    def requests(base):
        lora = ["--model", base, "--enable-lora", "--lora-modules", "org/small=lora"]
        return pbsg(COMMAND, sample, "--json", "--", *lora).json["usage"]["requests"]

    Path("lora").mkdir()
    Path("lora/adapter_config.json").write_text("{}")
    assert [requests("org/base"), requests("org/base"), requests("org/other")] == [2, 0, 2]
    assert starts()[0][3:5] == ["serve", "org/base"]
    assert "--model" not in starts()[0]
    Path("lora/adapter_model.safetensors").write_text("trained")
    assert requests("org/base") == 2


def test_a_server_is_gone_before_a_model_loads_in_process(pbsg, sample, monkeypatch):
    def load(*_):
        raise InputError("alive" if alive(starts()[-1][0]) else "the hardware is free")

    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    monkeypatch.setattr("promptbench_sg.backends.hf.loading.load_tokenizer", load)
    outcome = pbsg(COMMAND.replace("-m", "-m hf:model -m"), sample, "--json")
    assert "the hardware is free" in outcome.json["errors"][0]


def test_a_local_server_is_examined_past_a_proxy(pbsg, sample, monkeypatch, closed_port):
    monkeypatch.setenv("http_proxy", closed_port)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert pbsg(COMMAND, sample, "--json").json["results"][0]["form"] == "chat"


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
            time.sleep(0.3)
            process.send_signal(how)  # the first only waits for the request in flight
    assert process.returncode == (-how if how == signal.SIGKILL else 130)
    wait_until(lambda: not alive(starts()[0][0]))
