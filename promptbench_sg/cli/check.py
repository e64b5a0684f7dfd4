"""`pbsg check`."""

from argparse import Namespace

from promptbench_sg.api.settings import filled, models_of
from promptbench_sg.cli import BAD_INPUT
from promptbench_sg.cli.common import options_of, print_json, tell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import ModelDefaults, read_options
from promptbench_sg.core.text import printable_line
from promptbench_sg.procedures.check import check as check_model
from promptbench_sg.runs.checked import Checked

_METHODS = {"generate": "generation", "logit": "logit scoring"}


def check(args: Namespace) -> int:
    values = read_options(options_of(args))
    if not values.get("models"):
        raise InputError("Name the model to check, for example -m openai:gpt-6-luna.")
    found = []
    for spec in models_of(values["models"], filled(ModelDefaults, values)):
        try:
            found.append(check_model(spec))
        except InputError as error:  # such as a missing key, which says nothing of the others
            found.append(Checked(spec.title, str(error), None, {}, None, None, 0, 0, 0, 0.0, ()))
        if not args.json:
            _print(found[-1])
        tell("warning", found[-1].warnings)
    if args.json:
        print_json([each.view() for each in found])
    return BAD_INPUT if any(each.error for each in found) else 0


def _print(found: Checked) -> None:
    if error := found.error:
        tell("error", [error if error.startswith(found.model) else f"{found.model}: {error}"])
        return
    thinking = f" ({found.reasoning_tokens:,} thinking)" if found.reasoning_tokens else ""
    price = "unknown" if found.cost_usd is None else f"${found.cost_usd:.6f}"
    rows = {
        "address": found.address,
        "version": found.version,
        "reply": found.reply and repr(found.reply[:60]),
        **{_METHODS[name]: f"no: {why}" if why else "works" for name, why in found.scoring.items()},
        "cost": f"{price}, for {found.input_tokens:,} tokens in and "
        f"{found.output_tokens:,} out{thinking}",
    }
    print(f"{printable_line(found.model)} works.")
    for name, value in rows.items():
        if value:
            print(f"  {name:<14} {printable_line(value)}")
