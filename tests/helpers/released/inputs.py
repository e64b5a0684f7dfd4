"""The files that the scenarios read. All are model-written or generated."""

import json
import shutil

from helpers import ROOT
from helpers.released.models import ENTRY_POINTS

_THINGS = ("kettle", "bridge", "letter", "garden", "engine", "ladder", "window", "basket")
_THREE_WAY = ("entailment", "neutral", "contradiction")
_TWO_WAY = ("entailment", "not_entailment")
_PAIR = ("sentence1", "sentence2")
_GLUE = {
    "SST-2": (("sentence",), "label", (0, 1)),
    "MRPC": (("#1 String", "#2 String"), "Quality", (0, 1)),
    "QQP": (("question1", "question2"), "is_duplicate", (0, 1)),
    "STS-B": (_PAIR, "score", (0.4, 2.5, 4.8, 3.2)),
    "MNLI": (_PAIR, "gold_label", _THREE_WAY),
    "QNLI": (("question", "sentence"), "label", _TWO_WAY),
    "RTE": (_PAIR, "label", _TWO_WAY),
    "WNLI": (_PAIR, "label", (0, 1)),
}
_TEXTS = {
    "plugins/hashed-1.dist-info/METADATA": "Name: hashed\nVersion: 1\n",
    "plugins/hashed-1.dist-info/entry_points.txt": ENTRY_POINTS,
    "own/tickets.toml": 'data = "tickets.csv"\nlabel = "team"\nlabels = ["billing", "delivery"]\n'
    'metrics = ["accuracy", "f1", "mcc"]\npositive = "billing"\n',
    "own/groups.toml": 'data = "tickets.csv"\nlabel = "team"\ngroup = "customer"\nid = "ref"\n'
    'metrics = ["accuracy", "em"]\ntemplate = "topic.jinja"\n',
    "own/quiz.toml": 'data = "quiz.csv"\ncolumns = ["question", "a", "b", "c", "answer"]\n'
    'choices = ["a", "b", "c"]\nlabel = "answer"\nlabel_is = "letter"\n',
    "own/scored.toml": 'data = "scored.json"\nchoices = "target_scores"\n',
    "own/listed.toml": 'data = "listed.jsonl"\nchoices = "options"\nfirst_index = 0\n',
    "own/stars.toml": 'data = "stars.tsv"\nlabel = "stars"\nrange = [1, 5]\n',
    "own/topic.jinja": '{% set instruction = "Is it about payment or shipping?" %}\n'
    '{% set choices = {"billing": "payment", "delivery": "shipping"} %}\n'
    "{% set max_tokens = 12 %}\nCustomer: {{ message }}\nTopic:\n",
    "own/parity.jinja": '{% set instruction = "Say even or odd." %}\nTake the number {{ n }}:\n',
    "own/undefined.jinja": "{{ nothing }}\n",
    "own/broken.jinja": "{% if %}\n",
    "own/templates/rte/careful.jinja": '{% extends "rte/instruct.jinja" %}\n'
    '{% set instruction = "Read with care. Reply with yes or no." %}\n',
    "own/long.jinja": '{% extends "rte/instruct.jinja" %}\n'
    '{% set instruction = "Read with care, and reply with yes or no. " * 120 %}\n',
    "own/parser.py": "def parse(reply, choices):\n"
    "    return next((text for text in choices.values() if text in reply.lower()), None)\n",
    "own/experiment.toml": 'tasks = ["tickets.toml"]\ntemplate = ["topic.jinja", "plain"]\n'
    'shots = [0, 2]\nseeds = [0, 1]\nbudget = 2\nprice = "1,4"\n\n'
    '[[models]]\nmodel = "openai:gpt-6-luna"\neffort = "low"\nlabel = "luna"\n\n'
    '[[models]]\nmodel = "hash:a"\nparams = { depth = 2 }\n',
    "own/misspelt.toml": 'models = ["hash:a"]\ntasks = ["parity"]\nshot = 2\n',
    "own/ragged.csv": "text,label\none,a\ntwo,b,c\n",
    "own/empty.csv": "",
}


def write_inputs(folder):
    """`data` has every benchmark task, `own` users' files, and `plugins` goes on sys.path."""
    shutil.copytree(ROOT / "promptbench_sg" / "sample", folder / "data" / "superglue")
    for name, text in {**_TEXTS, **_glue(), **_diagnostics(), **_own_data()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
    export = "text;label\r\n" + "".join(
        f"The café’s {thing} cost {n} €;{('Billing', 'delivery ', 'billing')[n % 3]}\r\n"
        for n, thing in enumerate(_THINGS)
    )
    for encoding in ("cp1252", "utf-16", "utf-8-sig"):
        (folder / "own" / f"{encoding}.csv").write_bytes(export.encode(encoding))


def _sentence(row, side=0, when="today"):
    return f"The {_THINGS[(row + 3 * side) % 8]} was {('mended', 'sold')[side]} {when}."


def _table(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def _jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def _glue():
    files = {}
    for split, when in (("train", "last year"), ("dev", "today")):
        cola = (("x", n % 2, "", _sentence(n, 0, when)) for n in range(6))
        files[f"data/glue/CoLA/{split}.tsv"] = _table(cola)
        for folder, (columns, label, values) in _GLUE.items():
            sides = range(len(columns))
            rows = [
                (n, *(_sentence(n, side, when) for side in sides), values[n % len(values)])
                for n in range(6)
            ]
            parts = ("_matched", "_mismatched") if (folder, split) == ("MNLI", "dev") else ("",)
            for part in parts:
                header = ("index", *columns, label)
                files[f"data/glue/{folder}/{split}{part}.tsv"] = _table([header, *rows])
    return files


def _diagnostics():
    logic = ("Negation", "Negation;Conditionals", "")
    pairs = [(n, _sentence(n), _sentence(n, 1), logic[n // 2]) for n in range(6)]
    return {
        "data/glue/diagnostic/diagnostic-full.tsv": _table(
            [("Logic", "Premise", "Hypothesis", "Label")]
            + [(kind, a, b, _THREE_WAY[n % 3]) for n, a, b, kind in pairs]
        ),
        "data/superglue/AX-b/AX-b.jsonl": _jsonl(
            {"idx": n, "sentence1": a, "sentence2": b, "logic": kind, "label": _TWO_WAY[n % 2]}
            for n, a, b, kind in pairs
        ),
        "data/superglue/AX-g/AX-g.jsonl": _jsonl(
            {"idx": n, "premise": a, "hypothesis": b, "label": _TWO_WAY[n // 2 % 2]}
            for n, a, b, _ in pairs
        ),
        "data/superglue/RTE/test.jsonl": _jsonl(
            {"idx": n, "premise": a, "hypothesis": b} for n, a, b, _ in pairs
        ),
    }


def _own_data():
    things = list(enumerate(_THINGS))
    teams = ("billing", "delivery", "billing")
    return {
        "own/tickets.csv": _table(
            [("ref", "customer", "Message", "team")]
            + [(f"t{n}", n // 2, f"Where is my {thing}?", teams[n % 3]) for n, thing in things]
            + [("t8", 4, "This one has no label.", "")],
            ",",
        ),
        "own/quiz.csv": _table(
            [
                (f"Which is the {thing}?", *_THINGS[n % 5 :][:3], "ABC"[n % 3])
                for n, thing in things
            ],
            ",",
        ),
        "own/scored.json": json.dumps(
            {
                "examples": [
                    {"input": _sentence(n), "target_scores": {thing: 1, "sofa": 0, "lamp": n % 2}}
                    for n, thing in things
                ]
            }
        ),
        "own/listed.jsonl": _jsonl(
            {"text": _sentence(n), "options": [thing, "sofa", "lamp"], "label": n % 3}
            for n, thing in things
        ),
        "own/stars.tsv": _table(
            [("review", "stars")] + [(_sentence(n), 1 + n / 2) for n, _ in things]
        ),
    }
