"""Against a real vLLM server, which speaks OpenAI's and Anthropic's protocols as well."""

import json
import os
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import ROOT

from promptbench_sg import InputError, evaluate, run_experiment
from promptbench_sg.backends.vllm import scoring
from promptbench_sg.backends.vllm.server import Server

pytestmark = pytest.mark.vllm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARGUMENTS = "--dtype float32 --max-model-len 2048 --enforce-eager --enable-prompt-tokens-details"


@pytest.fixture(scope="module")
def url():
    if running := os.environ.get("PBSG_TEST_VLLM_URL"):
        yield running
        return
    if not os.environ.get("PBSG_VLLM_PYTHON"):
        pytest.skip("needs a real vLLM server: set PBSG_VLLM_PYTHON (see CONTRIBUTING.md)")
    server = Server(MODEL, ARGUMENTS.split())
    try:
        yield server.start()
    finally:
        server.stop()


@contextmanager
def relay(url, without=None):
    """Passes calls on and lists them. Dropping a field imitates a server that ignores it."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            data = None
            if size := int(self.headers.get("Content-Length", 0)):
                body = json.loads(self.rfile.read(size))
                bodies.append(dict(body))
                if body.pop(without, None) and without == "echo":
                    body["max_tokens"] = 1
                data = json.dumps(body).encode()
            onward = urllib.request.Request(
                url.removesuffix("/v1") + self.path, data, {"Content-Type": "application/json"}
            )
            with urllib.request.urlopen(onward) as reply:
                content = reply.read()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", bodies
        server.shutdown()


def assert_agree(first, second):
    assert first.complete, first.summary["errors"]
    for a, b in zip(first.items(), second.items(), strict=True):
        assert a["logprobs"] == pytest.approx(b["logprobs"], abs=1e-3)
        assert a["token_counts"] == b["token_counts"]


def test_the_suite_agrees_with_hf_and_replays_without_the_server(url, sample, closed_port):
    options = {"data": sample, "shots": [0, 1], "limit": 2}
    with relay(url) as (address, bodies):
        served = evaluate(f"vllm:{MODEL}", "superglue", base_url=address, **options)
    assert any("echo" in body for body in bodies)
    assert any("logprob_token_ids" in body for body in bodies)
    assert_agree(served, evaluate(f"hf:{MODEL}", "superglue", **options))
    for offline in (True, False):
        replay = evaluate(f"vllm:{MODEL}", "superglue", offline=offline, **options)
        assert replay.summary["suites"] == served.summary["suites"]
        assert replay.summary["usage"]["requests"] == 0


@pytest.mark.parametrize("cost_of_a_node", [0, 10**6], ids=["tree", "echo"])
def test_both_ways_of_scoring_long_choices_are_exact_in_chat_form(
    url, sample, monkeypatch, cost_of_a_node
):
    monkeypatch.setattr(scoring, "_COST_OF_A_NODE", cost_of_a_node)
    monkeypatch.setattr(scoring, "_MAX_IDS", 2)
    options = {"data": sample, "form": "chat", "template": "instruct", "limit": 1}
    served = evaluate(f"vllm:{MODEL}", "cb,record", base_url=url, **options)
    assert_agree(served, evaluate(f"hf:{MODEL}", "cb,record", **options))


def test_one_token_labels_take_one_request_that_reads_the_prefix_cache(url, real_data):
    with relay(url) as (address, bodies):
        run = evaluate(f"vllm:{MODEL}", "boolq", data=real_data, shots=3, limit=5, base_url=address)
    completions = [body for body in bodies if "max_tokens" in body]
    assert len(completions) == 5
    assert all(len(body["logprob_token_ids"]) == 2 for body in completions)
    assert run.summary["usage"]["cache_read_tokens"] > 0.35 * run.summary["usage"]["input_tokens"]


def test_generation_agrees_with_hf_and_can_be_constrained(url, sample):
    options = {"data": sample, "scoring": "generate", "limit": 3}
    served = evaluate(f"vllm:{MODEL},max_tokens=5", "boolq", base_url=url, **options)
    local = evaluate(f"hf:{MODEL},max_tokens=5", "boolq", **options)
    assert served.summary["results"][0]["form"] == "chat"
    assert [item["reply"] for item in served.items()] == [item["reply"] for item in local.items()]
    forced = evaluate(f"vllm:{MODEL}", "cb", base_url=url, constrain=True, **options)
    assert all(item["reply"] == item["prediction"] for item in forced.items())


def test_too_many_shots_are_dropped_whole(url, real_data):
    run = evaluate(f"vllm:{MODEL}", "boolq", data=real_data, shots=20, limit=1, base_url=url)
    assert run.complete
    assert 5 < run.items()[0]["shots_used"] < 20


@pytest.mark.parametrize(
    ("field", "task", "options"),
    [
        ("logprob_token_ids", "boolq", {}),
        ("echo", "copa", {}),
        ("structured_outputs", "record", {"scoring": "generate", "constrain": True}),
    ],
)
def test_a_server_that_ignores_a_field_is_found_out(url, sample, field, task, options):
    with (
        relay(url, without=field) as (address, _),
        pytest.raises(InputError, match=f"ignores `?{field}"),
    ):
        evaluate(
            f"vllm:{MODEL},max_tokens=12",
            task,
            data=sample,
            limit=1,
            base_url=address,
            template="cloze",
            **options,
        )


def test_the_example_runs(url, sample):
    example = ROOT / "examples/vllm/experiment.toml"
    options = {"models": f"vllm:{MODEL},base_url={url}", "data": sample, "shots": 0, "limit": 1}
    assert run_experiment(example, **options).summary["suites"][0]["score"] is not None


def test_an_unknown_model_is_named(url, sample):
    with pytest.raises(InputError, match="nobody/nothing"):
        evaluate("vllm:nobody/nothing", "boolq", data=sample, base_url=url)


def test_both_hosted_backends_work_with_a_compatible_server(url, sample, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    options = {"data": sample, "limit": 2, "base_url": url}
    models = [f"{provider}:{MODEL},max_tokens=6" for provider in ("openai", "anthropic")]
    run = evaluate(models, "boolq", shots=[0, 2], **options)
    assert run.complete, run.summary["errors"]
    assert all(item["reply"] for item in run.items())
    assert [row["versions"] for row in run.summary["usage"]["models"]] == [[MODEL], [MODEL]]

    forced = evaluate(f"openai:{MODEL},max_tokens=40", "cb", constrain=True, **options)
    assert all(json.loads(item["reply"])["answer"] == item["prediction"] for item in forced.items())

    ranked = evaluate(
        f"openai:{MODEL},max_tokens=1", "boolq", scoring="logit", template="instruct", **options
    )
    assert all(
        item["status"] == "ok" and item["logprobs"][item["prediction"]] < 0
        for item in ranked.items()
    )


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_model_with_no_limit_set_fits_a_small_context(url, sample, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "unused")
    run = evaluate(f"{provider}:{MODEL}", "boolq", data=sample, limit=1, shots=2, base_url=url)
    assert run.complete, run.summary["errors"]
    assert run.items()[0]["shots_used"] == 2
