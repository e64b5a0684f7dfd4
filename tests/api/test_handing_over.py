"""Packs, past runs, and adding a model to a finished run."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from helpers.hosted import CLAUDE, GPT, write_items
from helpers.stand_ins import ASKED

from promptbench_sg import evaluate, load_run, rescore, run_experiment, tune
from promptbench_sg.compare.stopping import Sequential
from promptbench_sg.store.cache import Cache


def parity(request):
    number = int("".join(filter(str.isdigit, request.question)))
    return "odd" if number % 2 or number % 7 == 0 else "even"


def figures(run):
    return [(r["task"], r["shots"], r["n"], r["score"], r["ci95"]) for r in run.summary["results"]]


def contents(path):
    import gzip

    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return b"".join(gzip.decompress(x) if n.endswith(".gz") else x for n, x in members.items())


@pytest.fixture
def elsewhere(tmp_path_factory, monkeypatch):
    """Moves to another machine, which gets only the files named."""

    def move(*files):
        here, there = Path.cwd(), tmp_path_factory.mktemp("elsewhere")
        for name in files:
            shutil.move(name, there)
        monkeypatch.chdir(there)
        shutil.rmtree(here)
        monkeypatch.setenv("PBSG_HOME", str(tmp_path_factory.mktemp("other-home")))
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
            monkeypatch.setenv(f"{provider}_BASE_URL", "http://127.0.0.1:9")

    return move


@pytest.fixture
def own(answers):
    """A task file with a training file, a hidden column and a template, under absolute paths."""
    answers["m"] = parity
    for name, numbers in (("items", range(40)), ("train", range(100, 160))):
        rows = "".join(f"number {n},{'odd' if n % 2 else 'even'},private\n" for n in numbers)
        Path(f"{name}.csv").write_text("text,label,remark\n" + rows)
    Path("mine.toml").write_text('val = "items.csv"\ntrain = "train.csv"\nhide = ["remark"]\n')
    for name in "ab":
        Path(f"{name}.jinja").write_text(f"{name}: {{{{ text }}}} is")
    return {"tasks": "mine.toml", "template": [Path("a.jinja").absolute(), "b*.jinja"]}


def test_a_pack_needs_no_key_and_no_address(provider, pbsg, elsewhere):
    write_items(12)
    secret = f"{GPT},label=gateway,base_url={provider.environ()['OPENAI_BASE_URL']}?key=hush-hush"
    options = {"shots": "0,2", "template": "instruct,reasoning", "repeats": 2}
    run = evaluate([secret, CLAUDE], "boolq", data="data", out="r", **options)
    assert pbsg("pack r -o study.pack").status == 0
    for private in (str(Path.cwd()), "hush", provider.environ()["OPENAI_API_KEY"], "word word"):
        assert private.encode() not in contents("study.pack")
    elsewhere("study.pack", "data")
    done = pbsg("run study.pack --offline --data data --out again --json")
    assert (done.status, done.json["usage"]["requests"], done.json["warnings"]) == (
        0,
        0,
        run.summary["warnings"],
    )
    assert figures(load_run("again")) == figures(run)
    assert done.json["effects"] == run.summary["effects"]
    assert sorted(path.name for path in Path().iterdir()) == ["again", "data", "study.pack"]
    assert pbsg("cache stats --json").json["responses"] == 0
    assert pbsg("cache import study.pack").out.startswith("192 added")
    assert "not the packed run's" in pbsg("run study.pack --data data --limit 3").err


def test_a_repeat_says_so_before_it_buys_again_in_another_cache(provider, pbsg):
    write_items(3)
    assert pbsg(f"run -m {GPT} -t boolq --data data --cache own --out r").status == 0
    assert "bought again" not in pbsg("run r --cache own").err
    assert "bought again" not in pbsg("run r --cache-tag new").err
    assert "bought again" in pbsg("run r").err


def test_own_data_goes_in_only_if_asked(own, pbsg, elsewhere):
    run = rescore(evaluate("fake:m", shots=2, **own), regex=r"\w+", out="r")
    assert "mine.toml" in pbsg("pack r -o bare.pack").err
    assert pbsg("pack r -o whole.pack --with-data").status == 0
    assert b"number 17" not in contents("bare.pack")
    assert b"number 17" in contents("whole.pack")
    assert b"private" not in contents("whole.pack")
    assert str(Path.cwd()).encode() not in contents("whole.pack") + contents("bare.pack")
    assert figures(run_experiment("bare.pack")) == figures(run)
    elsewhere("bare.pack", "whole.pack")
    ASKED.clear()
    assert figures(run_experiment("whole.pack", offline=True)) == figures(run)
    assert "--with-data" in pbsg("run bare.pack --offline").err
    assert not ASKED


def test_a_tuned_run_is_packed_whole(own, pbsg, elsewhere):
    run = tune("fake:m", shots="0,1", holdout=20, out="r", **own)
    assert pbsg("pack r -o p --with-data").status == 0
    elsewhere("p")
    again = run_experiment("p")
    assert (figures(again), again.summary["tuning"]) == (figures(run), run.summary["tuning"])


def test_models_from_folders_are_packed_without_their_paths(answers, pbsg, elsewhere):
    answers.update({"/home/me/a/final": parity, "/home/me/b/final": lambda request: "odd"})
    run = evaluate([f"fake:{name}" for name in answers], "parity", limit=9, out="r")
    pbsg("pack r -o p")
    assert b"/home/me" not in contents("p")
    elsewhere("p")
    again = run_experiment("p")
    assert figures(again) == figures(run)
    assert [row["model"] for row in again.rows()] == ["fake:final", "fake:final (2)"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda study: study.update(format=2), "Upgrade"),
        (lambda study: study["manifest"]["experiment"].update(out="stolen"), "unknown key 'out'"),
        (lambda study: study["manifest"]["experiment"].update(serve=True), "unknown key 'serve'"),
        (lambda study: study["manifest"]["experiment"].update(system=["@notes.txt"]), "outside"),
        (lambda study: study["manifest"]["experiment"].update(template=["/x.jinja"]), "outside"),
        (lambda study: study["manifest"].update(rescored=[{"parser": "os.system"}]), "function"),
        (lambda study: study.update(models=3), "damaged"),
        (lambda study: study.update(padding=" " * 30_000_000), "size limit"),
    ],
)
def test_a_pack_is_someone_elses_file(answers, pbsg, change, named):
    answers["m"] = parity
    evaluate("fake:m", "parity", limit=3, out="r")
    pbsg("pack r -o good")
    with zipfile.ZipFile("good") as good, zipfile.ZipFile("bad", "w", zipfile.ZIP_DEFLATED) as bad:
        change(study := json.loads(good.read("pack.json")))
        bad.writestr("pack.json", json.dumps(study))
        bad.writestr("responses.jsonl.gz", good.read("responses.jsonl.gz"))
        bad.writestr("../escaped", "x")
    done = pbsg("run bad --offline")
    assert (done.status, named in done.err) == (2, True), done.err
    assert sorted(path.name for path in Path().iterdir()) == ["bad", "good", "r"]
    Path("cut").write_bytes(Path("good").read_bytes()[:-40])
    assert "cut short" in pbsg("run cut --offline").err


def test_runs_are_listed_and_the_latest_has_a_name(answers, pbsg):
    answers.update(m=parity, other=lambda request: "odd")
    assert "no run" in pbsg("show latest").err
    pbsg("run -m fake:m -m fake:other -t parity --note", "first try")
    pbsg("run -m fake:other -t parity --limit 10 --out mine")
    Path("runs/broken").mkdir()
    Path("runs/broken/run.json").write_text("{")
    done = pbsg("runs --json")
    newest, first = done.json
    assert "broken" in done.err
    assert (newest["run"], newest["partial"], first["note"]) == ("mine", True, "first try")
    assert (first["score"], first["best"]) == (92.5, "fake:m")
    assert "-m+other-parity-" in first["run"]
    shutil.rmtree("runs/broken")
    assert "first try" in pbsg("runs").out
    assert (load_run("latest").path, str(load_run("runs/latest").path)) == (
        Path("mine"),
        first["run"],
    )
    for command in ("show latest", "pack latest -o p", "report latest", "run latest --offline"):
        assert pbsg(command).status == 0


def test_a_model_is_added_for_its_own_price(answers, pbsg):
    answers.update(m=parity, new=lambda request: "odd")
    pbsg("run -m fake:m -t parity --limit 20")
    added = pbsg("run latest --add-model fake:new --json").json
    assert [model["requests"] for model in added["usage"]["models"]] == [0, 20]
    assert len(added["standings"]) == 2
    answers["third"] = parity
    lost = pbsg("run latest --add-model fake:third --cache empty --json")
    assert (lost.status, [m["requests"] for m in lost.json["usage"]["models"]]) == (3, [0, 0, 20])
    assert "finished run" in pbsg("run -m fake:m -t parity --add-model fake:new").err


def test_bash_completes_commands_flags_and_tasks(pbsg):
    Path("completion").write_text(pbsg("completion bash").out)

    def completed(*words):
        script = (
            f"source completion; COMP_WORDS=(pbsg {' '.join(words)}); COMP_CWORD={len(words)}; "
            '_shtab_pbsg; echo "${COMPREPLY[*]}"'
        )
        return subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split()

    assert completed("compa") == ["compare"]
    assert completed("run", "--until") == ["--until-clear"]
    assert completed("run", "-t", "super") == ["superglue"]


def test_a_run_that_stopped_early_is_packed_with_its_shots(answers, pbsg):
    for name, first in (("train", 1000), ("val", 0)):
        rows = (f"number {n},{'odd' if n % 2 else 'even'}\n" for n in range(first, first + 300))
        Path(f"{name}.csv").write_text("text,label\n" + "".join(rows))
    Path("mine.toml").write_text('train = "train.csv"\nval = "val.csv"\n')
    answers["good"] = lambda request: (
        "odd" if request.question.split()[2][-1] in "13579" else "even"
    )
    answers["poor"] = lambda request: "odd"
    words = "run -m fake:good -m fake:poor -t mine.toml --shots 2 --json"
    first = pbsg(f"{words} --until-clear --out early").json
    pbsg(f"{words} --out whole")
    early, whole = (json.loads(Path(x, "run.json").read_text()) for x in ("early", "whole"))
    assert first["stopped"]["why"] == "clear"
    assert early["data"] == whole["data"]
    assert "shots" in early["data"]["mine"]
    assert pbsg("pack early -o early.zip --with-data").status == 0
    for name in ("train.csv", "val.csv", "mine.toml"):
        Path(name).unlink()
    assert pbsg("run early.zip --json").json["standings"] == first["standings"]


def test_a_pack_with_its_data_stops_where_its_run_did(answers, pbsg, monkeypatch):
    rows = "".join(f"number {n},{'odd' if n % 2 else 'even'}\n" for n in range(600))
    Path("rows.csv").write_text("text,label\n" + rows)
    Path("mine.toml").write_text('name = "not_the_files"\ndata = "rows.csv"\n')
    answers["good"], answers["poor"] = parity, lambda request: "odd"
    first = pbsg("run -m fake:good -m fake:poor -t mine.toml --until-clear --out r --json").json
    pbsg("pack r -o r.zip --with-data")
    monkeypatch.setattr(Sequential, "rounds", lambda self: pytest.fail("it chose items anew"))
    again = pbsg("run r.zip --json").json
    assert (again["results"], again["stopped"]) == (first["results"], first["stopped"])


def test_a_packs_replies_stand_as_its_run_took_them(provider, pbsg):
    write_items(4)
    provider.reply = lambda call: "yes"
    pbsg(f"run -m {GPT} -t boolq --data data --constrain --limit 3 --out r")
    with Cache() as cache:  # as they were kept when a server ignored the schema
        for key in load_run("r").cache_keys():
            entry = cache.entry(key)
            entry["response"]["text"] = "Yes, I think so."
            cache.set_entry(key, entry)
    pbsg("pack r -o r.zip")
    again = pbsg("run r.zip --data data --json")
    assert (again.status, again.json["results"]) == (0, load_run("r").summary["results"])
    more = pbsg("run r.zip --data data --limit 4")
    assert (more.status, more.err.endswith("The run is incomplete.\n")) == (3, True)


@pytest.mark.parametrize("words", ["run --perturb typos", "run --until-clear", "tune"])
def test_what_imported_items_rule_out_is_named(pbsg, answers, words):
    Path("rows.csv").write_text("text,label\none,odd\ntwo,even\n")
    Path("theirs.csv").write_text("prediction\nodd\nodd\n")
    pbsg("score theirs.csv -t rows.csv --out r")
    command, *flags = words.split()
    outcome = pbsg(f"{command} r --add-model fake:m", *flags)
    assert (outcome.status, f"error: {(flags or [command])[0]} " in outcome.err) == (2, True)
