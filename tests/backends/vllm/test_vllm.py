"""Against a real vLLM server, which speaks OpenAI's and Anthropic's protocols as well."""

import json
import os
import shutil
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import ROOT, chat_templates
from huggingface_hub import snapshot_download

from promptbench_sg import InputError, evaluate, run_experiment
from promptbench_sg.backends import local
from promptbench_sg.backends.vllm import scoring
from promptbench_sg.backends.vllm.server import Server

pytestmark = pytest.mark.vllm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARGUMENTS = (
    "--dtype float32 --max-model-len 2048 --enforce-eager --enable-prompt-tokens-details "
    '--trust-request-chat-template --override-generation-config {"repetition_penalty":1.3}'
)


def downloaded():
    """The server is given a folder, since vLLM's own download fails on some mirrors of the Hub."""
    return snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "*.safetensors"])


@pytest.fixture(scope="module")
def url():
    if running := os.environ.get("PBSG_TEST_VLLM_URL"):
        yield running
        return
    if not os.environ.get("PBSG_VLLM_PYTHON"):
        pytest.skip("needs a real vLLM server: set PBSG_VLLM_PYTHON (see CONTRIBUTING.md)")
    server = Server(
        MODEL, ["--model", downloaded(), "--served-model-name", MODEL, *ARGUMENTS.split()]
    )
    try:
        address = server.start()
        Server._running = None  # it stands for the user's own, which an hf: model does not stop
        yield address
    finally:
        Server._running = server
        server.stop()


@contextmanager
def relay(url, without=(), template=None, change=lambda answer: None):
    """Passes calls on and lists them. Dropping a field imitates a server that ignores it.

    `template` replaces the model's chat template, and `change` may edit each answer.
    """
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            data = None
            if size := int(self.headers.get("Content-Length", 0)):
                body = json.loads(self.rfile.read(size))
                bodies.append(dict(body))
                if "echo" in without and "echo" in body:
                    body["max_tokens"] = 1
                body = {name: value for name, value in body.items() if name not in without}
                if template and "messages" in body:
                    body["chat_template"] = template
                data = json.dumps(body).encode()
            onward = urllib.request.Request(
                url.removesuffix("/v1") + self.path, data, {"Content-Type": "application/json"}
            )
            with urllib.request.urlopen(onward) as reply:
                answer = json.load(reply)
            change(answer)
            content = json.dumps(answer).encode()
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
    completions = [body for body in bodies if "max_tokens" in body and "logit_bias" not in body]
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
        relay(url, without=[field, "allowed_token_ids"]) as (address, _),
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


def test_constrain_works_where_a_reasoning_parser_holds_the_constraint_back(url, sample):
    options = {"data": sample, "scoring": "generate", "constrain": True, "limit": 1}
    with relay(url, without=["structured_outputs"]) as (address, bodies):
        served = evaluate(f"vllm:{MODEL}", "copa", base_url=address, template="cloze", **options)
    assert any("allowed_token_ids" in body for body in bodies)
    local = evaluate(f"hf:{MODEL}", "copa", template="cloze", **options)
    assert served.items()[0]["prediction"] == local.items()[0]["prediction"] is not None


def test_a_start_token_and_a_closed_thought_agree_with_hf(url, sample):
    options = {"data": sample, "form": ["text", "chat"], "limit": 1}
    copy = Path("model")
    shutil.copytree(downloaded(), copy, copy_function=os.symlink)
    (copy / "chat_template.jinja").write_text(chat_templates.ALWAYS_OPEN)
    with relay(url, template=chat_templates.ALWAYS_OPEN) as (address, bodies):
        served = evaluate(f"vllm:{MODEL},bos=<|endoftext|>", "copa", base_url=address, **options)
    assert next(body["prompt"] for body in bodies if "logprobs" in body)[0][0] == 0
    assert_agree(served, evaluate("hf:model,bos=<|endoftext|>", "copa", **options))


def test_a_constrained_choice_follows_the_thought(url, sample):
    def think(answer):
        for choice in answer.get("choices", ()):
            if (
                choice["finish_reason"] == "length"
                and not thoughts
                and len(bodies[-1]["prompt"]) > 9
            ):
                thoughts.append(choice["text"] + "\n</think>")
                choice["text"] = thoughts[0] + " Who knows?"

    thoughts, model = [], f"vllm:{MODEL},effort=low,max_tokens=6"
    with relay(url, template=chat_templates.SWITCHED_AND_OPEN, change=think) as (address, bodies):
        run = evaluate(model, "boolq", data=sample, limit=1, constrain=True, base_url=address)
    assert run.items()[0]["status"] == "ok"
    assert run.items()[0]["reply"] in [f"<think>\n{thoughts[0]}\n\n{x}" for x in ("yes", "no")]
    assert any(body.get("chat_template_kwargs", {}).get("reasoning_effort") for body in bodies)


def test_thinking_that_our_own_limit_cut_gets_more_room(url, sample, monkeypatch):
    def think(answer):
        for choice in answer.get("choices", ()):
            if (limit := bodies[-1]["max_tokens"]) in (36, 40):
                answer["usage"]["completion_tokens"] = limit
                ends = {"text": "Hm.\n</think>\n\nyes", "finish_reason": "stop"}
                choice |= ends if limit == 40 else {"text": "No, or", "finish_reason": "length"}

    monkeypatch.setitem(local._THINKING_TOKENS, "low", 4)
    monkeypatch.setattr(local, "more_room_than", lambda usual: usual + 4)
    model, options = f"vllm:{MODEL},effort=low", {"data": sample, "limit": 1}
    with relay(url, template=chat_templates.SWITCHED_AND_OPEN, change=think) as (address, bodies):
        runs = [evaluate(model, "boolq", base_url=address, **options) for _ in range(2)]
    assert [run.items()[0]["prediction"] for run in runs] == ["true"] * 2
    assert [x["max_tokens"] for x in bodies if x.get("max_tokens", 0) > 30] == [36, 40]


def test_replies_that_lost_shots_are_made_again_when_the_context_grows(url, sample):
    def run_with(context):
        def shorten(answer):
            for each in [answer, *answer.get("data", ())]:
                each["max_model_len"] = context

        with relay(url, change=shorten) as (address, bodies):
            run = evaluate(
                f"vllm:{MODEL}", "wic", data=sample, shots=[0, 2], limit=1, base_url=address
            )
        return run.items()[1]["shots_used"], sum("logprobs" in body for body in bodies)

    assert [run_with(context) for context in (110, 110, 111, 2048)] == [
        (1, 2),
        (1, 0),
        (1, 0),
        (2, 1),
    ]


def test_an_adapter_is_known_by_its_files_and_its_base(url, sample):
    def requests(base):
        def as_an_adapter(answer):
            if "data" in answer:
                own = {"id": MODEL, "root": str(folder), "parent": "base"}
                answer["data"] = [{"id": "base", "root": base}, own]

        with relay(url, change=as_an_adapter) as (address, _):
            run = evaluate(f"vllm:{MODEL}", "copa", data=sample, limit=1, base_url=address)
        return run.summary["usage"]["requests"]

    folder = Path("lora").absolute()
    for name in (folder, "one", "other"):
        Path(name).mkdir()
    (folder / "adapter_config.json").write_text("{}")
    assert [requests("one"), requests("one"), requests("other")] == [1, 0, 1]
    (folder / "adapter_model.safetensors").write_text("trained")
    assert requests("one") == 1


@pytest.mark.parametrize(
    ("root", "keyed"), [("neutral", False), ("penalised", True), ("on/another-machine", True)]
)
def test_replies_stored_under_the_models_own_penalty_are_passed_over(url, sample, root, keyed):
    """The server has a penalty, so every agreement with hf: shows that ours overrides it."""

    def loaded_from_root(answer):
        for card in answer.get("data", ()):
            card["root"] = root

    for name, penalty in (("neutral", 1.0), ("penalised", 1.3)):
        Path(name).mkdir()
        Path(name, "generation_config.json").write_text(json.dumps({"repetition_penalty": penalty}))
    options = {"data": sample, "limit": 1, "scoring": "generate", "form": "text"}
    with relay(url, change=loaded_from_root) as (address, _):
        run = evaluate(f"vllm:{MODEL},max_tokens=1", "copa", base_url=address, **options)
    [stored] = run.manifest.models[f"vllm:{MODEL}"].requests
    assert ("repetition_penalty" in stored["parameters"]) == keyed


def test_the_example_runs(url, sample):
    example = ROOT / "examples/vllm/experiment.toml"
    options = {"models": f"vllm:{MODEL},base_url={url}", "data": sample, "shots": 0, "limit": 1}
    assert run_experiment(example, trust=True, **options).summary["suites"][0]["score"] is not None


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


def test_its_responses_api_gives_what_its_chat_does(url, sample, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def by_both(tokens, task, **options):
        models = [f"openai:{MODEL},max_tokens={tokens},api={api}" for api in ("chat", "responses")]
        run = evaluate(models, task, data=sample, limit=1, base_url=url, **options)
        chat, responses = run.summary["usage"]["models"]
        assert responses["input_tokens"] == chat["input_tokens"]
        return run.items()

    chat, responses = by_both(3, "boolq", shots=1, system="Write an essay.")
    assert (responses["reply"], responses["status"]) == (chat["reply"], chat["status"])
    _, forced = by_both(40, "cb", constrain=True)
    assert json.loads(forced["reply"])["answer"] == forced["prediction"]
    chat, responses = by_both(1, "boolq", scoring="logit", template="instruct")
    assert responses["logprobs"] == pytest.approx(chat["logprobs"], abs=1e-3)
    assert responses["status"] == "ok"
    assert {item["status"] for item in by_both(2, "boolq", system="word " * 2100)} == {"too_long"}


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_model_with_no_limit_set_fits_a_small_context(url, sample, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "unused")
    run = evaluate(f"{provider}:{MODEL}", "boolq", data=sample, limit=1, shots=2, base_url=url)
    assert run.complete, run.summary["errors"]
    assert run.items()[0]["shots_used"] == 2
