"""Tickets in a CSV, and `fake:` models whose skill on them a test decides."""

import csv
import math
import random
import re
from pathlib import Path

from promptbench_sg import evaluate
from promptbench_sg.plugin import Response

CHANNELS = ("mail", "chat", "voice", "form")


def tickets(count, name="tickets.csv", first=0):
    with open(name, "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["text", "channel", "length", "label"])
        for n in range(first, first + count):
            text = f"please handle ticket {n} before tomorrow morning"
            rows.writerow([text, CHANNELS[n // 2 % 4], n * 7 % 400, "odd" if n % 2 else "even"])
    return name


def templates(count):
    for n in range(count):
        Path(f"t{n}.jinja").write_text("{{ text }}" + "?" * n)
    return [f"t{n}.jinja" for n in range(count)]


def number(request):
    return int(re.findall(r"\d+", request.question)[-1])


def model(right, price=0.0, salt="", seconds=None):
    """`right` is a share, or a function from a request to one. A salt fixes what is hard."""

    def answer(request):
        share = right(request) if callable(right) else right
        is_right = random.Random(f"{salt}{number(request)}").random() < share
        reply = "odd" if number(request) % 2 == is_right else "even"
        return Response(reply, cost_usd=price, seconds=seconds)

    return answer


def sure(price=0.0, floor=0.5):
    """Under logit scoring it is right as often as it says."""

    def answer(request):
        chance = random.Random(f"sure{number(request)}")
        confidence = 1 - (1 - floor) * chance.random() ** 3 - 1e-9
        is_odd = number(request) % 2 == (chance.random() < confidence)
        shares = [confidence if ("odd" in x) == is_odd else 1 - confidence for x in request.choices]
        return Response(logprobs=tuple(map(math.log, shares)), cost_usd=price)

    return answer


def run(names, tasks="tickets.csv", **options):
    options = {"template": templates(1), "progress": False, **options}
    return evaluate([f"fake:{name}" for name in names.split()], tasks, **options)


def said(found):
    """The conclusion of a run or a comparison, as one text."""
    return " ".join(getattr(found, "summary", found)["conclusion"])
