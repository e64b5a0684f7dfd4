"""The commands and their flags. Each one's module is imported only when it runs."""

from functools import partial
from pathlib import Path

from promptbench_sg.cli.parser import Parser
from promptbench_sg.core.experiment import (
    CALL_OPTIONS,
    COMPARING_OPTIONS,
    GROUPS,
    OPTIONS,
    PREDICTING_OPTIONS,
    TUNING_OPTIONS,
)
from promptbench_sg.core.files import user_path
from promptbench_sg.core.version import __version__

REPORT_FORMATS = ("html", "md", "latex", "methods", "csv", "pdf", "svg", "png")
PURPOSES = {
    "to choose a model": ("demo", "run", "compare", "show", "report", "predict"),
    "to work on a prompt": ("init", "prompt", "runs", "tune", "rescore", "templates"),
    "for research": ("tasks", "score", "leaderboard", "submit", "pack"),
    "upkeep": ("check", "cache", "batch", "completion"),
}
_USUAL_OPTIONS = (
    *("models", "tasks", "label", "template", "shots", "limit"),
    *("dry_run", "budget", "out", "json"),
)
_EPILOG = """start with:
  pbsg demo
  pbsg run -m openai:gpt-6-luna -t superglue --shots 0,3 --budget 5 --dry-run

exit status: 0 complete, 1 --fail-on failed, 2 bad input or set-up, 3 incomplete,
  70 crashed, 130 interrupted"""


def build() -> Parser:
    root = Parser(prog="pbsg", usage="pbsg COMMAND [--help] ...", epilog=_EPILOG)
    root.add_argument("--version", action="version", version=f"promptbench-sg {__version__}")
    for declare in (_running, _prompts, _results, _show, _predict, _elsewhere, _upkeep):
        declare(root)
    root.commands = {name: root.commands[name] for names in PURPOSES.values() for name in names}
    lines = ["Evaluate language models on SuperGLUE, GLUE and your own tasks by prompting."]
    for purpose, names in PURPOSES.items():
        lines += ["", f"{purpose}:", *(f"  {x:<12} {root.commands[x].description}" for x in names)]
    root.list_commands_as("\n".join(lines))
    return root


def _output(parser: Parser, metavar: str = "FILE", **more: object) -> None:
    parser.add("-o", "--output", type=user_path, metavar=metavar, **more)
    parser.options("force")


def _running(root: Parser) -> None:
    root.command("demo", "a first run, with no key or data", "cache", "out", "json")
    run = root.command("run", "evaluate models on tasks")
    tune = root.command("tune", "find a model's best template and shots", *TUNING_OPTIONS)
    for parser in (run, tune):
        parser.usage = "%(prog)s [FILE] [-m MODEL]... [-t TASKS] [options] [-- VLLM ARGUMENTS]"
        what = "an experiment, a run or a pack"
        parser.add("file", nargs="?", type=user_path, metavar="FILE", help=what)
        parser.options(*_USUAL_OPTIONS, group=parser.add_argument_group("to start with"))
        for title in GROUPS:
            grouped = (name for name, option in OPTIONS.items() if option.group == title)
            names = (name for name in grouped if name not in _USUAL_OPTIONS)
            parser.options(*names, group=parser.add_argument_group(title))


def _prompts(root: Parser) -> None:
    data = [
        "tasks",
        "template",
        "template_dir",
        "data",
        "split",
        "label",
        "answer",
        "hide",
        "show",
        "limit",
        "json",
    ]
    shots = [
        "shots",
        "seeds",
        "sampler",
        "per_item_shots",
        "shot_ids",
        "sample_seed",
        "vary",
        "system",
    ]
    method = ["rationales", "models", "form", "scoring", "constrain", "cache"]
    prompt = root.command("prompt", "show exactly what is sent", *data, *shots, *method)
    prompt.add("run", nargs="?", metavar="RUN", help="show what this run sent")
    prompt.add("--cell", metavar="SETTING", help="which setting: its id, model or template")
    _output(prompt, help="write it as .jinja or .json")
    prompt.add("--item", metavar="ID", help="the item to show (default: the first)")

    templates = root.command("templates", "list or check templates", *data)
    actions = ("list", "check")
    templates.add(
        "action", nargs="?", choices=actions, default="list", help="check: render them all"
    )
    templates.add("files", nargs="*", metavar="TEMPLATE", help="as --template")

    init = root.command("init", "write a starter experiment, task and template")
    init.add("folder", nargs="?", type=user_path, default=Path(), metavar="DIR")
    root.command("tasks", "list the tasks", "json")


def _results(root: Parser) -> None:
    compare = root.command("compare", "say which is best, and by how much", "json")
    compare.add("runs", metavar="RUN", nargs="+")
    compare.options(*COMPARING_OPTIONS)

    report = root.command("report", "write a page, tables, charts or methods")
    report.add("runs", metavar="RUN", nargs="+")
    report.add("--format", choices=REPORT_FORMATS, help="default: by FILE, else html")
    _output(report)
    report.add(
        "--chart", metavar="NAME", help="one chart, such as scores or cost; each: a file for each"
    )
    report.options(*COMPARING_OPTIONS, group=report.add_argument_group("as for compare"))

    rescore = root.command("rescore", "read a run's replies again", "out", "json", "details")
    rescore.add("run", metavar="RUN")
    rescore.add("--regex", help="its first group is the answer")
    rescore.add("--parser", dest="function", metavar="FILE.py:FUNCTION", help="or MODULE:FUNCTION")
    rescore.add("--normalize", choices=("none", "token", "char"))
    rescore.add("--extract", metavar="MODEL", help="it reads what the parser cannot")
    rescore.options("vote")
    calls = (name for name in CALL_OPTIONS if OPTIONS[name].group)
    rescore.options(*calls, group=rescore.add_argument_group("the calls of --extract"))

    runs = root.command("runs", "list past runs", "json")
    runs.add("folder", nargs="?", type=user_path, metavar="DIR", help="default: runs/ and .")


def _show(root: Parser) -> None:
    show = root.command("show", "browse a run's items and mistakes", "json")
    show.add("runs", metavar="RUN", nargs="+")
    show.add("-t", "--task", help="default: all")
    show.add("--cell", metavar="SETTING", help="which setting: its id, model or template")
    kinds = ("wrong", "right", "unparsed", "failed", "all", "fixed", "broken", "changed")
    show.add("--only", choices=kinds, help="default: wrong, or all that you select")
    select = partial(show.add, action="append", default=[])
    select("--id", metavar="LIST", help="the items with these ids")
    select("--gold", metavar="LABEL", help="with this gold label; repeatable")
    select("--prediction", metavar="LABEL", help="with this prediction; repeatable")
    statuses = ("ok", "unparsed", "refused", "truncated", "too_long", "failed")
    select("--status", choices=statuses, help="with this status; repeatable")
    select("--where", metavar="COLUMN=VALUE", help="or COLUMN~TEXT for a part of it; repeatable")
    show.add("--against", metavar="SETTING|RUN", help="what was fixed and broken since that")
    show.add("--against-cell", metavar="SETTING", help="which setting of that run")
    view = partial(show.add, group=show.add_mutually_exclusive_group(), action="store_true")
    view("--classes", help="each class's scores, and the confused pairs")
    view("--suspects", help="labels that every model disagrees with")
    show.add("--limit", type=int, metavar="N", help="items to show (20; in JSON, all)")
    show.add("--prompt", action="store_true", help="show the instruction and shots too")


def _predict(root: Parser) -> None:
    predict = root.command("predict", "label new rows with a run's prompt and model", "json")
    predict.add("run", metavar="RUN")
    predict.add("file", type=user_path, metavar="FILE", help="the rows, in any format of a task")
    _output(predict, "OUT", help="a .csv, .tsv, .jsonl, .json, .xlsx or .parquet file")
    predict.add("-t", "--task", help="if the run has several")
    predict.add("--cell", metavar="SETTING", help="which setting: its id, model or template")
    predict.add("--precision", metavar="PERCENT", help="mark the rows that are sure enough for it")
    predict.add("--parser", dest="function", metavar="FILE.py:FUNCTION", help="if one rescored it")
    spending = (name for name in PREDICTING_OPTIONS if OPTIONS[name].group)
    predict.options(*spending, group=predict.add_argument_group("cost and connection"))


def _elsewhere(root: Parser) -> None:
    board = root.command("leaderboard", "show published results", "json")
    board.add("runs", metavar="RUN", nargs="*")
    board.add("--kind", choices=("prompting", "trained"))

    submit = root.command("submit", "write a leaderboard's zip")
    submit.add("run", metavar="RUN")
    _output(submit, "FILE.zip", required=True)
    submit.add("--allow-partial", action="store_true")
    submit.add("--cell", metavar="SETTING", help="which setting: its id or model")
    submit.add("--suite", choices=("superglue", "glue"), help="if the run has both")

    of_the_task = ("tasks", "data", "split", "label", "answer", "hide", "show")
    score = root.command("score", "score results made elsewhere", *of_the_task, "out", "json")
    score.add(
        "predictions",
        type=user_path,
        metavar="PATH",
        help="a table of predictions, logs of lm-eval or Inspect, or a leaderboard's files",
    )
    score.add("--name", help="what to call the model (default: the file's name)")
    score.add("--metric", metavar="NAME", help="which of a log's scores, such as acc_norm")
    score.options("details")

    pack = root.command("pack", "write one file that repeats a run", "cache")
    pack.add("run", metavar="RUN")
    _output(pack, required=True, help="the pack")
    pack.add("--with-data", action="store_true", help="put your own data in too")


def _upkeep(root: Parser) -> None:
    connection = ("models", "base_url", "price", "timeout", "json")
    root.command("check", "see that a model works, with one tiny call", *connection)

    cache = root.command("cache", "inspect, hand over, repair or prune the cache")
    cache.command("stats", "what it holds", "cache", "json")
    export = cache.command("export", "write it to one file", "cache", "force")
    export.add("file", type=user_path, metavar="FILE")
    export.add("--run", action="append", metavar="RUN", help="only what this run used")
    cache.command("import", "merge an exported file", "cache").add(
        "file", type=user_path, metavar="FILE"
    )
    cache.command("repair", "save what is readable after damage", "cache")
    prune = cache.command("prune", "delete what matches every filter", "cache")
    prune.add("-m", "--model", metavar="MODEL", help="as cache stats names it")
    prune.add("--older-than", type=float, metavar="DAYS")
    prune.add("--keep-run", action="append", metavar="RUN", help="all but what it used")
    prune.add("--yes", action="store_true", help="delete, rather than just count")

    batch = root.command("batch", "list or cancel batch jobs", "cache", "trust", "json")
    batch.add("action", nargs="?", choices=("list", "cancel", "forget"), default="list")
    batch.add("jobs", nargs="*", metavar="JOB")
    batch.add("--all", action="store_true", help="cancel every open job")

    completion = root.command("completion", "print a shell's completion script")
    completion.add("shell", choices=("bash", "zsh", "tcsh"))
