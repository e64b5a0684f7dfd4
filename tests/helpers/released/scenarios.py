"""What users do. Each scenario gets a Recorder, and a folder and cache of its own.

A command that says `--out` leaves a run folder, which is later opened and replayed.
"""

import shutil
from pathlib import Path

import promptbench_sg as api

GPT, CLAUDE = "-m openai:gpt-6-luna", "-m anthropic:claude-haiku-5-5"
DATA = "--data ../data"
PRICE = "--price 1,4"  # so that a new price list changes nothing
OWN = "-t " + ",".join(
    f"../own/{name}.toml" for name in ("tickets", "groups", "quiz", "scored", "listed", "stars")
)


def _run(pbsg, out, options, command="run"):
    pbsg(f"{command} {options} --out {out} --json")


def suites(pbsg):
    both = "--scoring logit,generate"
    _run(pbsg, "super", f"-m hash:a -t superglue,axb,axg {DATA} {both} --shots 0,2")
    _run(pbsg, "glue", f"-m hash:a -t glue,ax {DATA} {both} --shots 1")
    pbsg("leaderboard super glue --json")
    pbsg("report super --format csv -o super.csv")
    for suite in ("superglue", "glue"):
        _run(pbsg, f"one-{suite}", f"-m hash:a -t {suite} {DATA} --scoring logit")
        pbsg(f"submit one-{suite} -o {suite}.zip --allow-partial")
        _run(pbsg, f"scored-{suite}", f"{suite}.zip {DATA}", "score")
    _run(pbsg, "unlabelled", f"-m hash:a -t rte --split test {DATA}")


def templates(pbsg):
    names = "classic,cloze,instruct,lettered,question,reasoning"
    _run(pbsg, "super", f"-m hash:a -t superglue {DATA} --template {names} --shots 1 --limit 1")
    names = "classic,instruct,question"
    _run(pbsg, "glue", f"-m hash:a -t glue {DATA} --template {names} --shots 1 --limit 1")
    _run(pbsg, "dir", f"-m hash:a -t rte {DATA} --template-dir ../own/templates --template careful")
    for model in ("", GPT, CLAUDE, "-m hash:a --scoring generate --form chat"):
        pbsg(f"prompt -t rte,copa,stsb {DATA} --shots 2 {model} --json")
    pbsg(f"prompt -t copa {DATA} --template lettered --item 3 --vary order:2 --json")


def axes(pbsg):
    rte = f"-m hash:a -t rte {DATA}"
    for name, options in {
        "samplers": "--shots 0,2 --seeds 0,1 --sampler random,balanced,first,similar",
        "per-item": "--shots 2 --seeds 0,5 --per-item-shots",
        "shot-ids": "--shot-ids 3,0",
        "forms": "--form text,chat --scoring logit,generate --shots 1",
        "vary": "--template lettered --shots 2 --vary format:2,order:2",
        "repeats": "--repeats 3 --cache-tag second",
        "calibrate": "--scoring logit --calibrate none,contextual,batch,pmi --shots 1",
        "constrain": "--constrain",
        "sample": "--limit 3 --sample-seed 7",
        "train": "--split train --shots 2",
    }.items():
        _run(pbsg, name, f"{rte} {options}")
    _run(pbsg, "normalize", f"-m hash:a -t copa {DATA} --scoring logit --normalize none,token,char")
    _run(pbsg, "settings", "-m hash:a,label=mine,max_tokens=9,temperature=0.5,param.x=1 -t parity")


def own_files(pbsg):
    _run(pbsg, "kinds", f"-m hash:a {OWN} --scoring logit,generate --shots 0,2")
    _run(pbsg, "csv", "-m hash:a -t ../own/tickets.csv --label team --template ../own/topic.jinja")
    for encoding in ("cp1252", "utf-16", "utf-8-sig"):
        _run(pbsg, encoding, f"-m hash:a -t ../own/{encoding}.csv")
    _run(pbsg, "experiment", "../own/experiment.toml")
    _run(pbsg, "overridden", "../own/experiment.toml --shots 1 --seeds 3 -m hash:b")


def hosted(pbsg):
    both = f"{GPT} {CLAUDE} {DATA} {PRICE}"
    pbsg(f"run {both} -t rte,copa --shots 0,2 --dry-run --json")
    _run(pbsg, "direct", f"{both} -t rte,copa,stsb --shots 0,2")
    _run(pbsg, "cached", f"{both} -t rte,copa --shots 2")
    _run(pbsg, "batch", f"{both} -t cb --shots 1 --batch")
    _run(pbsg, "constrain", f"{both} -t cb,copa --constrain --limit 3")
    _run(pbsg, "long", f"{both} -t rte --template ../own/long.jinja --shots 1")
    _run(pbsg, "logit", f"{GPT} {DATA} {PRICE} -t rte --scoring logit --calibrate none,contextual")
    models = (
        "openai:gpt-6-luna,effort=low,max_tokens=300",
        "openai:gpt-4.1,temperature=0.7,top_p=0.9,seed=1,param.user=me",
        "openai:gpt-6-astra",
        "openai:mine,like=gpt-6-luna,price_in=2,price_out=3",
        "openai:unheard-of",
        "anthropic:claude-haiku-5-5,effort=high",
    )
    _run(pbsg, "settings", f"-m {' -m '.join(models)} -t rte {DATA} {PRICE} --limit 2 --repeats 2")


def faults(pbsg):
    parity = f"-t parity --limit 20 {PRICE} --concurrency 1"
    _run(pbsg, "stopped", f"{GPT} {CLAUDE} {parity} --budget 0.0026")
    _run(pbsg, "resumed", f"{GPT} {CLAUDE} {parity} --budget 1")
    _run(pbsg, "flaky", f"-m openai:flaky,like=gpt-6-luna {parity} --attempts 1")
    _run(pbsg, "one-stops", f"-m openai:broke -m hash:a {parity}")
    _run(pbsg, "plugin", f"-m hash:flaky -m hash:halted -t rte,cb {DATA}")
    _run(pbsg, "miss", f"{GPT} -t parity --limit 25 {PRICE} --offline")


def analysis(pbsg):
    grid = "-t parity --template plain,../own/parity.jinja --shots 0,2 --seeds 0,1"
    _run(pbsg, "grid", f"-m hash:strong -m hash:weak {grid} --limit 30")
    for model in ("weak", "strong"):
        _run(pbsg, model, f"-m hash:{model} -t parity,multirc,stsb {DATA}")
    pbsg("compare weak strong --json")
    _run(pbsg, "pair", "-m hash:weak -m hash:strong -t parity")
    pbsg("compare pair --baseline hash:strong --json")
    _run(pbsg, "tuned", f"-m hash:strong {grid} --holdout 60 --limit 20", "tune")
    _run(pbsg, "regex", r"pair --regex '(?i)^\W*(\w+)'", "rescore")
    _run(pbsg, "parser", "pair --parser ../own/parser.py:parse", "rescore")
    _run(pbsg, "logit", f"-m hash:a -t copa {DATA} --scoring logit")
    _run(pbsg, "by-char", "logit --normalize char", "rescore")
    _run(pbsg, "repeated", "regex")


def python(pbsg):
    def evaluate(models, tasks="parity", **options):
        return api.evaluate(models, tasks, progress=False, **options)

    a = pbsg.python("evaluate", lambda: evaluate("hash:weak", shots=[0, 1], limit=20))
    b = pbsg.python("lists", lambda: evaluate(["hash:strong"], ["parity"], shots=1, out="saved"))
    table = {"model": "openai:gpt-6-luna", "effort": "low"}
    pbsg.python("table", lambda: evaluate([table], "cb", data=Path("../data"), price=(1, 4)))
    pbsg.python("dry run", lambda: evaluate([table], dry_run=True, price="1,4"))
    pbsg.python("incomplete", lambda: evaluate("hash:flaky", limit=10))
    pbsg.python("save", lambda: a.save("later"))
    pbsg.python("load_run", lambda: api.load_run("later/summary.json"))
    pbsg.python("run_experiment", lambda: api.run_experiment("saved", limit=5, progress=False))
    pbsg.python("compare", lambda: api.compare(a, "saved"))
    pbsg.python("rescore", lambda: api.rescore(b, parser=lambda reply, choices: "odd"))
    pbsg.python("tune", lambda: api.tune("hash:a", "parity", holdout=40, shots=[0, 1], limit=9))
    pbsg.python("unknown option", lambda: evaluate("hash:a", shot=1))
    pbsg.python("no run", lambda: api.load_run("nowhere"))


def bad_input(pbsg):
    for options in (
        "-t rte",
        "-m hash:a",
        "-m gpt -t parity",
        "-m hsh:a -t parity",
        "-m hash:a,effort=low -t parity",
        "-m hash:a -t prity",
        "-m hash:a -t rte --data nowhere",
        "-m hash:a -t ../own/tickets.csv",
        "-m hash:a -t ../own/ragged.csv",
        "-m hash:a -t ../own/empty.csv",
        "../own/misspelt.toml",
        "nowhere.toml",
        f"{CLAUDE} -t parity --scoring logit",
        f"{GPT},effort=huge -t parity",
        f"{GPT},api_key_env=NO_SUCH_KEY -t parity",
        "-m openai:missing -t parity --limit 1",
        "-m openai:unheard-of -t parity --budget 1",
    ):
        pbsg(f"run {options} --json")
    for options in (
        "--shot 1",
        "--shots -1",
        "--shots two",
        "--shots 500",
        "--limit 0",
        "--repeats 0",
        "--budget -1",
        "--price 1",
        "--sampler best",
        "--split nothing",
        "--vary colour:2",
        "--shot-ids 7",
        "--template nothing",
        "--template ../own/undefined.jinja",
        "--template ../own/broken.jinja",
        "--scoring generate --calibrate pmi",
        "--out ../own",
    ):
        pbsg(f"run -m hash:a -t parity {options} --json")
    for command in ("show", "compare", "rescore", "report", "score", "cache import"):
        pbsg(f"{command} nowhere")
    pbsg("tune -m hash:a -m hash:b -t parity")
    pbsg("cache prune")


def prices(pbsg):
    both = f"{GPT} {CLAUDE} -t superglue {DATA} --shots 0,2"
    for options in ("", "--batch", "--budget 5", "--budget 0.001", "--budget 0.001 --batch"):
        pbsg(f"run {both} --dry-run {options}")
        pbsg(f"run {both} --dry-run {options} --json")
    _run(pbsg, "listed", f"{GPT} {CLAUDE} -t rte {DATA} --shots 0,2")
    _run(pbsg, "half", f"{GPT} {CLAUDE} -m hash:a -t wic {DATA} --batch --budget 1")
    _run(pbsg, "tight", f"{GPT} -t parity --limit 6 --batch --budget 0.002 {PRICE}")
    pbsg.server.deployments["flaky"] = "gpt-6-luna"
    _run(pbsg, "flaky", "-m openai:flaky,like=gpt-6-luna -t parity --limit 8 --batch --attempts 1")
    _run(pbsg, "unpriced", f"-m openai:unheard-of -m remote:a -t rte {DATA}")
    race = f"{GPT} -t parity --shots 0,1,2 --holdout 40 --limit 10"
    for command in (
        f"run {both}",
        f"run {GPT} -t rte {DATA}",
        "run -m openai:unheard-of -m hash:a -t parity --budget 1",
        f"tune {race}",
        f"tune {race} --budget 0.0001",
    ):
        pbsg(f"{command} --dry-run")
        pbsg(f"{command} --dry-run --json")
    _run(pbsg, "race-stopped", f"{race} --budget 0.0004 --concurrency 1", "tune")
    _run(pbsg, "race", race, "tune")
    pbsg.server.version = "2027-01-01"
    _run(pbsg, "new-version", f"{GPT} -t parity --shots 0,1,2 --limit 12")
    pbsg.server.context_tokens = 110
    _run(pbsg, "too-long", f"{GPT} {CLAUDE} -t boolq {DATA} --shots 2")


def reports(pbsg):
    grid = f"-t superglue {DATA} --template classic,instruct --shots 0,1 --limit 3"
    pbsg(f"run -m hash:a -m hash:b {grid} --out grid")
    pbsg(f"run {GPT} -t superglue,axb,axg {DATA} --out one")
    pbsg(f"run -m hash:flaky {OWN} --scoring logit,generate --out own")
    pbsg(f"run -m hash:a -t rte {DATA} --shots 2 --seeds 0,1,2 --vary format:2 --out seeds")
    pbsg(f"tune -m hash:a -t parity --shots 0,1,2 --holdout 60 {DATA} --out tuned")
    pbsg("rescore one --regex yes|no --out rescored")
    for runs in ("grid", "one", "own", "seeds", "tuned", "one rescored"):
        for suffix in ("csv", "md", "tex", "html"):
            pbsg(f"report {runs} -o {runs.replace(' ', '+')}.{suffix}")
    pbsg("report seeds -o chart.png")
    for runs in ("seeds", "own", "one rescored", "seeds one", "tuned"):
        pbsg(f"compare {runs}")
        pbsg(f"compare {runs} --json")
    pbsg("compare grid --json")
    for options in (
        "one",
        "one -t copa --only all --prompt",
        "own --only failed",
        "grid --cell hash:b",
    ):
        pbsg(f"show {options}")
    for options in ("", "--kind prompting", "one grid"):
        pbsg(f"leaderboard {options}")
        pbsg(f"leaderboard {options} --json")
    pbsg("submit one -o refused.zip")
    pbsg("submit grid -o refused.zip --allow-partial")
    pbsg("submit one -o one.zip --allow-partial")
    pbsg(f"score one.zip {DATA} -t rte --name theirs --out scored")


def upkeep(pbsg):
    for command in ("tasks", "templates -t rte", f"templates check -t rte,stsb {DATA}", "batch"):
        pbsg(command)
        pbsg(f"{command} --json")
    pbsg(f"prompt -t boolq {DATA} --shots 1 {GPT}")
    pbsg("init starter")
    pbsg("run starter/experiment.toml -m hash:a --out first")
    pbsg("run starter/experiment.toml -m hash:a --out first")
    pbsg("run starter/experiment.toml -m hash:b --out first")
    pbsg(f"run {GPT} -t parity --limit 4")
    shutil.rmtree("runs")  # named by the time
    pbsg("cache stats")
    pbsg("cache stats --json")
    pbsg("cache export first.jsonl.gz --run first")
    pbsg("cache import first.jsonl.gz --cache theirs")
    pbsg("cache import first.jsonl.gz --cache theirs")
    pbsg("run first --cache theirs --offline --shots 1 --out missed")
    pbsg("cache prune --older-than 90")
    pbsg("cache prune --keep-run first --yes")
    pbsg("--help")
    for command in ("run", "tune", "prompt", "templates", "compare", "rescore", "score", "report"):
        pbsg(f"{command} --help")


def corrected(pbsg):
    """The release is wrong in these, so a difference is no fault in itself."""
    _run(pbsg, "both", f"-m hash:a -t copa {DATA} --scoring logit,generate --shots 1")
    _run(pbsg, "first", r"both --regex '\d'", "rescore")
    _run(pbsg, "second", "first --normalize char", "rescore")
    _run(pbsg, "tuned", "-m hash:a -t parity --shots 0,1 --holdout 40 --limit 5", "tune")
    _run(pbsg, "tuned-again", "tuned --regex odd", "rescore")
    _run(pbsg, "priced", f"-m hash:metered -t parity --limit 5 {PRICE}")
    _run(pbsg, "capped", "-m hash:costly -t parity --limit 5 --budget 0.01")


def metered_plugin(pbsg):
    _run(pbsg, "run", "-m hash:metered -m hash:costly -t parity --limit 5")
    _run(pbsg, "free", f"-m hash:a -t parity --limit 5 --budget 0.01 {PRICE}")


def real_data(pbsg):
    """Needs `real` beside the inputs."""
    data = "--data ../real --limit 12"
    _run(pbsg, "super", f"-m hash:a -t superglue,axb,axg {data} --scoring logit,generate --shots 2")
    _run(pbsg, "glue", f"-m hash:a -t glue,ax {data} --scoring logit,generate")
    _run(pbsg, "shots", f"{GPT} -t cb,wsc,mrpc {data} --shots 4 --sampler balanced,similar")
    _run(pbsg, "whole", "-m hash:a -m hash:b -t cb,copa,wsc,wnli --data ../real --scoring logit")
    _run(pbsg, "tuned", f"-m hash:a -t copa,rte {data} --shots 0,2 --holdout 40", "tune")
    _run(pbsg, "test", "-m hash:a -t cb --split test --data ../real --scoring logit")
    pbsg("submit test -o test.zip --allow-partial")
    pbsg("compare whole --json")
    pbsg("report whole -o whole.md")


def local_model(pbsg):
    """Needs the `local` extra."""
    model = f"-m hf:distilbert/distilgpt2,max_tokens=4 -t copa,rte {DATA} --limit 3"
    _run(pbsg, "run", f"{model} --shots 0,1 --scoring logit,generate")
    _run(pbsg, "calibrated", f"{model} --calibrate contextual")
    pbsg(f"run {model} --shots 2 --dry-run --json")


LASTING = (suites, templates, axes, own_files, hosted, faults, analysis, python, bad_input)
"""tests/fixtures/released holds what the release gave for these, so they must stay as they are."""
ALL = (*LASTING, prices, reports, upkeep, metered_plugin, corrected)
