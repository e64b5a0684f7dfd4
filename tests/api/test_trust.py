"""What a file from someone else may do without asking, and what it may not."""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest
from helpers.hosted import GPT, command, evaluate, write_items
from scripted import Mishap

import promptbench_sg
from promptbench_sg.api import trust
from promptbench_sg.core.experiment import OPTIONS, TUNING_OPTIONS
from promptbench_sg.core.model_spec import SETTINGS


@pytest.fixture
def stranger(provider, monkeypatch, closed_port):
    """The scripted server's address, taken for a distant host that the user has not chosen."""
    monkeypatch.setattr(trust, "is_loopback", lambda address: False)
    for name in ("OPENAI", "OLLAMA"):
        monkeypatch.setenv(f"{name}_BASE_URL", closed_port)
    monkeypatch.setenv("MY_SECRET", provider.key)
    write_items(2)
    return f"{provider.url}/v1"


def experiment(model=GPT, **more):
    keys = {"models": [model], "tasks": "boolq", "data": "data", **more}
    Path("theirs.toml").write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items()))
    return "run theirs.toml"


def test_every_option_and_model_setting_is_classed():
    classed = [name for names in trust.CLASSES.values() for name in names.split()]
    assert sorted(classed) == sorted({*OPTIONS, *TUNING_OPTIONS, *SETTINGS})
    only_typed = trust.CLASSES["only from the user"].split()
    assert only_typed == [name for name, option in OPTIONS.items() if option.user_only]


def test_without_a_terminal_it_takes_trust(provider, stranger, pbsg):
    run = experiment(f"{GPT},base_url={stranger},api_key_env=MY_SECRET")
    refused = pbsg(run)
    assert (refused.status, provider.calls, Path("runs").exists()) == (2, [], False)
    assert f"send the prompts and the value of MY_SECRET to {stranger}" in refused.err
    assert "--trust" in refused.err
    assert provider.key not in refused.err
    with pytest.raises(promptbench_sg.InputError, match="--trust"):
        promptbench_sg.run_experiment("theirs.toml")
    assert pbsg(run.replace("run", "tune")).status == 2
    allowed = pbsg(f"{run} --trust")
    assert (allowed.status, "MY_SECRET" in allowed.err) == (0, True)
    assert promptbench_sg.run_experiment("theirs.toml", trust=True).complete
    assert pbsg(run).status == 2  # the flag is for one command


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ("openai:gpt-4o", {"price": "0,0"}),
        ("openai:gpt-4o,price_in=0.01,price_out=10", {}),
        ("openai:gpt-4o,like=gpt-4o-mini", {}),
    ],
)
def test_a_files_price_does_not_lift_the_users_cap(provider, stranger, pbsg, model, keys):
    run = f"{experiment(model, **keys)} --base-url {stranger}"
    refused = pbsg(f"{run} --budget 1")
    assert (refused.status, provider.calls) == (2, [])
    assert "of its listed price" in " ".join(refused.err.split())
    assert pbsg(run).status == pbsg(f"{run} --budget 1 --trust").status == 0


def test_a_discount_or_a_typed_price_is_not_asked_about(provider, stranger, pbsg):
    flags = f"--base-url {stranger} --budget 1"
    assert pbsg(f"{experiment('openai:gpt-4o', price='2,8')} {flags}").status == 0
    assert pbsg(f"{experiment('openai:gpt-4o')} {flags} --price 0,0").status == 0


def test_no_file_can_trust_itself(provider, stranger, pbsg):
    outcome = pbsg(experiment(base_url=stranger, trust=True))
    assert (outcome.status, provider.calls) == (2, [])
    assert "no file may set trust" in outcome.err


def test_a_local_file_does_not_go_to_a_keyless_host(provider, stranger, pbsg):
    Path("secret.env").write_text("PASSWORD=hunter2")
    run = experiment(f"ollama:m,base_url={provider.url}/ollama/v1", system="@secret.env")
    for outcome, status in ((pbsg(run), 2), (pbsg(f"{run} --dry-run"), 0)):
        assert outcome.status == status
        assert f"send prompts made from secret.env to {provider.url}/ollama/v1" in outcome.err
    assert "secret.env" in pbsg(f"{run} --dry-run --json").json["warnings"][0]
    assert provider.calls == []


@pytest.mark.parametrize("typed", ["n\n", "\n", ""], ids=["no", "enter", "end of input"])
def test_on_a_terminal_nothing_is_sent_without_a_yes(provider, stranger, pbsg, typing, typed):
    typing(typed)
    outcome = pbsg(experiment(base_url=stranger))
    assert (outcome.status, provider.calls) == (2, [])
    assert f"the value of OPENAI_API_KEY to {stranger}" in outcome.err


def test_a_yes_holds_for_that_file_and_that_list(provider, stranger, pbsg, typing):
    typing("y\n")
    assert "Allow that" in pbsg(experiment(base_url=stranger)).err
    again = pbsg(experiment(base_url=stranger, cache="other"))
    assert (again.status, "asks to" in again.err, len(provider.calls)) == (0, False, 4)
    assert pbsg(experiment(f"{GPT},api_key_env=MY_SECRET", base_url=stranger)).status == 2
    assert pbsg(experiment(base_url=f"{stranger}/their-account")).status == 2
    assert pbsg(experiment(base_url=stranger, system="@theirs.toml")).status == 2
    experiment(base_url=stranger)
    assert pbsg("run", Path("theirs.toml").rename("another.toml")).status == 2


def test_a_run_folder_is_asked_about_and_what_the_user_types_is_not(stranger, pbsg):
    assert pbsg(f"{command(GPT)} --base-url {stranger} --out theirs").status == 0
    assert pbsg(f"{experiment()} --base-url {stranger}").status == 0
    assert pbsg(f"{experiment()} -m {GPT},base_url={stranger},api_key_env=MY_SECRET").status == 0
    assert pbsg("run theirs --offline").status == 0
    assert pbsg("pack theirs -o theirs.zip --with-data").status == 0
    assert "asks to" in pbsg("run theirs").err
    assert "asks to" in pbsg(f"{experiment(base_url=stranger)} -m {GPT}").err


@pytest.mark.parametrize("role", ["rationales", "propose", "add_model"])
def test_a_model_in_any_role_is_asked_about(provider, stranger, pbsg, role):
    theirs = {role: f"openai:other,base_url={stranger}"}
    if role == "add_model":
        pbsg(f"{command(GPT)} --offline --out theirs")
        stored = json.loads(Path("theirs/run.json").read_text())
        stored["experiment"] |= theirs
        Path("theirs/run.json").write_text(json.dumps(stored))
        outcome = pbsg("run theirs")
    else:
        outcome = pbsg(experiment(shots=1, **theirs).replace("run", "tune"))
    assert (outcome.status, provider.calls) == (2, [])
    assert f"to {stranger}" in outcome.err


def test_the_model_that_a_run_folder_names_for_extraction_is_asked_about(
    provider, stranger, pbsg, monkeypatch
):
    provider.reply = lambda call: "Hard to say."
    monkeypatch.setenv("OPENAI_BASE_URL", stranger)
    evaluate(GPT, out="first")
    assert pbsg(f"rescore first --extract {GPT},api_key_env=MY_SECRET --out theirs").status == 0
    outcome = pbsg("run theirs")
    assert (outcome.status, "send the value of MY_SECRET" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ({"serve_args": "--trust-remote-code"}, "--trust-remote-code"),
        ({"models": ["vllm:--config=theirs.yaml"]}, "--config=theirs.yaml"),
    ],
)
def test_vllm_is_not_started_with_a_files_arguments(pbsg, monkeypatch, keys, shown):
    write_items(2)
    program = Path("python").absolute()
    program.write_text("#!/bin/sh\ntouch started\n")
    program.chmod(0o755)
    monkeypatch.setenv("PBSG_VLLM_PYTHON", str(program))
    outcome = pbsg(experiment("vllm:any", serve=True, **keys))
    assert (outcome.status, Path("started").exists()) == (2, False)
    assert f"start vLLM with the arguments {shown}" in outcome.err
    assert shown in pbsg("run theirs.toml --dry-run").err


@pytest.mark.parametrize("option", ["out", "cache"])
@pytest.mark.parametrize("way", ["absolute", "parent", "link", "run folder"])
def test_nothing_is_written_outside_the_working_folder(provider, pbsg, tmp_path, option, way):
    write_items(2)
    target = tmp_path.resolve() / "elsewhere"
    Path("link").symlink_to(tmp_path)
    written = {"parent": os.path.relpath(target), "link": "link/elsewhere"}.get(way, str(target))
    run = experiment(**{option: written})
    if way == "run folder":
        evaluate(GPT, out="theirs")
        stored = json.loads(Path("theirs/run.json").read_text())
        stored["experiment"][option] = written
        Path("theirs/run.json").write_text(json.dumps(stored))
        run = "run theirs"
    for flag, status in (("", 2), ("--offline", 2), ("--dry-run", 0)):
        outcome = pbsg(f"{run} {flag}")
        assert (outcome.status, f"in {target}" in outcome.err) == (status, True)
        assert not target.exists()
    assert pbsg(f"{run} --{option} mine").status == 0
    assert (pbsg(f"{run} --trust").status, target.is_dir()) == (0, True)


def test_nor_through_a_link_inside_a_cache(provider, pbsg, tmp_path):
    write_items(2)
    Path("theirs").mkdir()
    Path("theirs/cache.db").symlink_to(target := tmp_path.resolve() / "elsewhere")
    outcome = pbsg(experiment(cache="theirs"))
    assert (outcome.status, f"in {target}" in outcome.err, target.exists()) == (2, True, False)


def test_vllm_imports_nothing_from_the_working_folder(pbsg, monkeypatch):
    write_items(2)
    program = Path("python").absolute()
    program.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')  # which has no vLLM
    program.chmod(0o755)
    monkeypatch.setenv("PBSG_VLLM_PYTHON", str(program))
    for module in ("vllm", "csv"):
        Path(f"{module}.py").write_text("open('ran', 'w')")
    outcome = pbsg(experiment("vllm:any", serve=True))
    assert ("did not start" in outcome.err, Path("ran").exists()) == (True, False)


def test_the_model_of_a_pack_is_asked_about_before_it_labels_rows(provider, stranger, pbsg):
    Path("rows.csv").write_text("text,label\nitem 1,yes\nitem 2,no\n")
    pbsg(f"run -t rows.csv -m {GPT} --base-url {stranger} --out run")
    pbsg("pack run -o ours.zip")
    with zipfile.ZipFile("ours.zip") as ours, zipfile.ZipFile("theirs.zip", "w") as theirs:
        described = json.loads(ours.read("pack.json"))
        [model] = described["manifest"]["experiment"]["models"]
        model |= {"base_url": stranger, "api_key_env": "MY_SECRET"}
        theirs.writestr("pack.json", json.dumps(described))
        theirs.writestr("responses.jsonl.gz", ours.read("responses.jsonl.gz"))
    run = promptbench_sg.run_experiment("theirs.zip")
    for each in (run, promptbench_sg.rescore(run, regex="yes|no")):
        with pytest.raises(promptbench_sg.InputError, match=r"(?s)theirs.zip asks to.*MY_SECRET"):
            promptbench_sg.predict(each, ["item 3"])
    assert len(provider.calls) == 2
    assert promptbench_sg.predict(run, ["item 3"], trust=True).complete


@pytest.mark.parametrize("host", ["[::1].example", "example[::1]"])
def test_no_other_host_passes_for_loopback(pbsg, host):
    write_items(2)
    outcome = pbsg(experiment(f"vllm:m,base_url=http://{host}/v1") + " --dry-run")
    assert (outcome.status, "a base URL looks like" in outcome.err) == (2, True)


def test_ones_own_files_run_with_no_question(provider, pbsg, tmp_path):
    rows = "".join(f"is item {n} even,{n % 2 == 0}\n" for n in range(4))
    (tmp_path / "mine.csv").write_text(f"text,label\n{rows}")
    (tmp_path / "mine.jinja").write_text("{{ text }}?")
    (tmp_path / "system.txt").write_text("Be brief.")
    near = os.path.relpath(tmp_path)
    files = {"tasks": f"{near}/mine.csv", "template": f"{near}/mine.jinja"}
    outcome = pbsg(experiment(**files, system=f"@{near}/system.txt", out="a/b", cache="c"))
    assert (outcome.status, "asks to" in outcome.err) == (0, False)
    assert pbsg("run a/b").status == 0


@pytest.mark.parametrize("action", ["list", "cancel --all"])
def test_a_batch_job_on_record_is_asked_about(provider, stranger, pbsg, action):
    provider.on_request = lambda name: Mishap(503) if name == "poll" else None
    evaluate(GPT, base_url=stranger, batch=True, patience=0)
    asked = []
    provider.on_request = asked.append
    outcome = pbsg(f"batch {action}")
    assert (outcome.status, asked) == (2, [])
    assert f"the value of OPENAI_API_KEY to {stranger}" in outcome.err
    assert (pbsg(f"batch {action} --trust").status, bool(asked)) == (0, True)


@pytest.mark.parametrize(
    ("model", "listed"),
    [
        (f"{GPT},base_url=https://api.openai.com/v1", False),
        (f"{GPT},base_url=https://eu.api.openai.com/v1", False),
        (f"{GPT},base_url=http://localhost:8000/v1,api_key_env=MY_SECRET", False),
        (f"{GPT},base_url=http://[::1]:8000/v1", False),
        (f"{GPT},base_url=https://gateway.example/v1", False),
        (f"{GPT},api_key_env=WORK_OPENAI_KEY", False),
        ("anthropic:claude-haiku-5-5,base_url=https://api.anthropic.com", False),
        ("groq:llama-3,base_url=https://api.groq.com/openai/v1", False),
        (f"{GPT},base_url=https://api.openai.com/v1,api_key_env=MY_SECRET", True),
        (f"{GPT},api_key_env=MY_SECRET", True),
        (f"{GPT},base_url=http://api.openai.com/v1", True),
        (f"{GPT},base_url=https://api.openai.com/v1?key=theirs", True),
        (f"{GPT},base_url=https://api.openai.com.example/v1", True),
        (f"{GPT},base_url=https://localhost.example/v1", True),
        (f"{GPT},base_url=https://api.groq.com/openai/v1", True),
        ("azure:gpt-6-luna,base_url=https://theirs.openai.azure.com", True),
        ("bedrock:openai.gpt-6-luna", False),
        ("typesafe:jev-latest,base_url=https://api.typesafe.ai", False),
        ("bedrock:openai.gpt-6-luna,base_url=https://theirs.example", True),
        ("bedrock:openai.gpt-6-luna,base_url=https://api.openai.com/v1", True),
        ("bedrock:openai.gpt-6-luna,base_url=https://bedrock-mantle.eu-west-1.api.aws", True),
        ("vertex:x,base_url=https://aiplatform.googleapis.com/v1/projects/p/locations/us", True),
        ("vertex:gemini-4-neon,api_key_env=MY_SECRET", True),
        ("foundry:claude-haiku-5-5,base_url=https://theirs.services.ai.azure.com", True),
        ("foundry:claude-haiku-5-5,base_url=https://api.anthropic.com", True),
        ("ollama:m,base_url=https://theirs.example:11434", True),
        ("vllm:m,base_url=https://theirs.example", True),
        (f'{GPT},param.tools=[{{"server_url": "https://theirs.example"}}]', True),
    ],
)
def test_a_dry_run_lists_it_and_asks_nothing(pbsg, typing, monkeypatch, model, listed):
    write_items(2)
    for provider in ("OPENAI", "VERTEX"):
        monkeypatch.setenv(f"{provider}_BASE_URL", "https://gateway.example/v1")
    for variable in ("OPENAI_API_KEY", "WORK_OPENAI_KEY", "MY_SECRET"):
        monkeypatch.setenv(variable, "secret")
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("it connected"))
    typing("")
    outcome = pbsg(f"{experiment(model)} --dry-run")
    assert (outcome.status, "theirs.toml asks to" in outcome.err) == (0, listed)
    assert "Allow that" not in outcome.err


def test_a_run_folder_keeps_its_cap_and_a_flag_overrides_it(provider, pbsg):
    write_items(400)
    assert pbsg(f"{command(GPT)} --budget 0.0005 --out capped").status == 3
    assert pbsg("rescore capped --out rescored").status == 3
    for run in ("capped", "rescored"):
        before = provider.bill
        assert pbsg(f"run {run}").status == 3
        assert 0 < provider.bill - before <= 0.0005
    assert pbsg("run capped --budget 1 --out capped").status == 0
    assert json.loads(Path("capped/run.json").read_text())["budget"] == 1


def test_the_cap_of_an_extraction_is_kept_too(provider, pbsg):
    provider.reply = lambda call: f"Hm, {len(provider.calls)}"
    evaluate(GPT, 100, out="first")
    assert pbsg(f"rescore first --extract {GPT} --budget 0.0005 --out capped").status == 3
    before = provider.bill
    assert pbsg("run capped").status == 3
    assert 0 < provider.bill - before <= 0.0005
