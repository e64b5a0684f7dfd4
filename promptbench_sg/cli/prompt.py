"""`pbsg prompt`: what would be sent, or what a run sent."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptbench_sg.cli.common import options_of, print_json, tell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.options import flag_of
from promptbench_sg.core.text import printable

if TYPE_CHECKING:
    from promptbench_sg.runs.run import Run

_CHOICES_LISTED = 5


def prompt(args: Namespace) -> None:
    from promptbench_sg.api.preview import prompts, sent_prompts
    from promptbench_sg.runs.run import load_run

    options = options_of(args)
    if args.run is None:
        if args.output or args.cell:
            raise InputError("-o and --cell work on a finished run, as in pbsg prompt RUN -o FILE.")
        found, warnings = prompts(options, args.item)
        _print(found, args.json)
        tell("warning", warnings)
        return
    tasks = options.pop("tasks", [None])
    if options or len(tasks) > 1:
        flag = flag_of(next(iter(options))) if options else "a second -t"
        raise InputError(f"A run's prompts are settled, so {flag} does not apply. See --cell.")
    run = load_run(args.run)
    if args.output:
        _write(run, tasks[0], args)
    else:
        _print(sent_prompts(run, tasks[0], args.cell, args.item), args.json)


def _print(found: Iterable[Mapping[str, Any]], as_json: bool) -> None:
    found = list(found)
    if as_json:
        print_json(found)
        return
    for shown in found:
        heading = "{task} item {id}: {template}, {shots}-shot, {form} form, {scoring}".format(
            **shown
        )
        heading += f", {shown['model']}" if "model" in shown else ""
        heading += f" [{shown['cell']}]" if "cell" in shown else ""
        lines = [f"===== {heading} ====="]
        lines += [shown["prompt"]] if "prompt" in shown else []
        for message in shown.get("messages", ()):
            lines += [f"--- {message['role']} ---", message["content"]]
        lines.append("----- end of prompt -----")
        if "shots_used" in shown:
            lines.append(f"It was too long, and went with {shown['shots_used']} of its shots.")
        lines += _choice_lines(shown["choices"])
        lines.append(f"gold: {shown['gold']}")
        lines += [f"parameters: {json.dumps(shown['parameters'])}"] if "parameters" in shown else []
        print(printable("\n".join(lines)), end="\n\n")


def _choice_lines(choices: Mapping[str, str]) -> list[str]:
    starts = {text.removesuffix(label) for label, text in choices.items()}
    if len(choices) > _CHOICES_LISTED and starts in ({""}, {" "}):
        spaced = ", after a space" if " " in starts else ""
        return [f"The {len(choices):,} choices are the labels themselves{spaced}."]
    return [f"{label}: {text!r}" for label, text in choices.items()]


def _write(run: "Run", task: str | None, args: Namespace) -> None:
    from promptbench_sg.export.prompt import Prompt
    from promptbench_sg.export.recipe import one_result, recipe_of
    from promptbench_sg.export.template import flags_for, rescorings_for, write_template

    path: Path = args.output
    if path.suffix not in (".jinja", ".json"):
        raise InputError(f"-o takes a name that ends in .jinja or .json, not {path}.")
    result = one_result(run, task, args.cell)
    recipe = recipe_of(run.manifest, result)
    then: list[str] = []
    if path.suffix == ".json":
        files = [Prompt(recipe).save(path, args.force)]
        use = f"promptbench_sg.load_prompt({str(path)!r})"
    else:
        files = write_template(recipe, run.manifest, result, path, args.force)
        use = shlex.join(["--template", str(path), *flags_for(run.manifest, result.cell)])
        then = list(map(shlex.join, rescorings_for(run.manifest, result.cell)))
    if args.json:
        print_json({"files": list(map(str, files)), "use": use, **({"then": then} if then else {})})
        return
    lines = [f"Wrote {', '.join(map(str, files))}", f"Use it with: {use}"]
    if then:
        lines.append("A template cannot hold a parser. To read the replies as this run did:")
    print(printable("\n".join([*lines, *(f"  {command}" for command in then)])))
