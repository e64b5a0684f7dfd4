"""Studies whose every figure and sentence is pinned, and the stored files of release 0.2.0."""

from pathlib import Path

DATA = "--data ../data"
DEAR = "-m openai:strong,like=gpt-6-luna,price_in=5,price_out=20"
CHEAP = "-m openai:strong-mini,like=gpt-6-luna,price_in=1,price_out=4"
THREE = "-m hash:weak -m hash:strong -m hash:strong2"
WORDINGS = ("The number {{ n }} is", "Is number {{ n }} even?", "Take number {{ n }}. Parity:")


def write_numbers(name, rows, first=0):
    lines = (f"{n},{'odd' if n % 2 else 'even'}\n" for n in range(first, first + rows))
    Path(f"{name}.csv").write_text("n,label\n" + "".join(lines))
    return f"{name}.csv"


def write_templates(count):
    for n in range(count):
        Path(f"t{n}.jinja").write_text(f"{'Well. ' * (n // 3)}{WORDINGS[n % 3]}")
    return "--template " + ",".join(f"t{n}.jinja" for n in range(count))


def verdicts(pbsg):
    def run(out, options, command="run"):
        pbsg(f"{command} {options} --out {out} --json")

    def compare(options):
        pbsg(f"compare {options} --json")

    many, few = f"-t {write_numbers('many', 600)}", write_numbers("few", 80, 5000)
    six, one = write_templates(6), write_templates(1)
    run("three", f"{THREE} {many},{few} {one}")
    for options in ("", "--margin 5", "--baseline hash:weak", "--details --by model"):
        compare(f"three {options}")
    run("prompts", f"{THREE} {many} {six} --limit 150 --margin 3")
    compare("prompts")
    compare("prompts --by template")
    run("priced", f"{DEAR} {CHEAP} {many} {one} --limit 300")
    for margin in (0.5, 12):
        compare(f"priced --margin {margin}")
    run("shots", f"-m hash:weak {many} {six} --shots 0,2 --seeds 0,1,2 --limit 100")
    compare("shots --by seeds")
    run("grid", f"-m hash:weak -m hash:strong {many} {one} --shots 0,2 --limit 200")
    for options in ("", "--by shots", "--by model"):
        compare(f"grid {options}")
    run("votes", f"-m hash:weak {many} {one} --repeats 3 --vote repeat --limit 200")
    run("suite", f"-m hash:a -m hash:b -t superglue,axb {DATA}")
    run("glue", f"-m hash:a -m hash:b -t glue {DATA} --scoring logit")
    compare("suite")
    compare("glue")
    run("edited", f"{THREE} {many},{few} --template t1.jinja")
    run("shorter", f"-m hash:other {many} {one} --limit 100")
    run("alone", f"-m hash:strong {many} {one}")
    run("again", f"-m hash:strong {many} --template t2.jinja")
    for gate in ("", "--fail-on worse", "--fail-on unproven --margin 2"):
        compare(f"three edited {gate}")
        compare(f"alone again {gate}")
    compare("alone shorter")
    for name, options in {
        "clear": f"-m hash:weak -m hash:strong {many},{few}",
        "dropped": f"{THREE} {many}",
        "close": f"{DEAR} {CHEAP} {many} --margin 12",
    }.items():
        run(name, f"{options} {one} --until-clear")
        compare(f"{name} --by model")
    compare("close --by model --margin 20")
    run("tuned", f"-m hash:weak {many} {six} --shots 0,2 --holdout 100", "tune")


def stored(pbsg):
    """One of each kind of file that a user may have kept."""
    task = f"-t {write_numbers('numbers', 240)}"
    three, one = write_templates(3), write_templates(1)
    for command in (
        f"run -m hash:weak -m hash:strong {task} {three} --shots 1 --limit 12 --out grid",
        f"run {CHEAP} {task} {one} --limit 8 --batch --out batch",
        f"run -m hash:weak -m hash:strong {task} {one} --until-clear --margin 25 --out stopped",
        f"tune -m hash:strong {task} {write_templates(6)} --holdout 60 --limit 10 --out tuned",
        "rescore grid --regex (odd|even) --out regex",
        "rescore regex --vote template --out voted",
        f"run -m hash:a -t rte,copa {DATA} --scoring logit --calibrate contextual --out logit",
        *(f"pack {name} -o {name}.zip --with-data" for name in ("voted", "stopped", "tuned")),
        "prompt tuned -o prompt.json",
        "prompt tuned -o prompt.jinja",
        "cache export bundle.jsonl.gz",
    ):
        assert pbsg(command)["status"] == 0, command
