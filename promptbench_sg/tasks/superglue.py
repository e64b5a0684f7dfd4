"""SuperGLUE's eight tasks and two diagnostics."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from promptbench_sg.core.hashing import digest
from promptbench_sg.core.task import Example, Task
from promptbench_sg.tasks.benchmark import Benchmark, item_id, text
from promptbench_sg.tasks.glue import categories
from promptbench_sg.tasks.rows import Layout, Row
from promptbench_sg.tasks.source import Source

_BOOLEAN = ("true", "false")
_FALSE_FIRST = ("false", "true")
_ENTAILMENT = ("entailment", "not_entailment")
_THREE_WAY = ("entailment", "contradiction", "neutral")


def _flat(benchmark: Benchmark, row: Row, position: int, **derived: Any) -> Iterator[Example]:
    fields = {name: text(row, name) for name in benchmark.task.text_fields if name not in derived}
    yield Example(
        item_id(row.get("idx", position)), fields | derived, benchmark.gold(row.get("label"))
    )


def _copa(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    if row["question"] not in ("cause", "effect"):
        raise ValueError("the question must be 'cause' or 'effect'")
    choices = {name: text(row, name) for name in ("choice1", "choice2", "question")}
    return _flat(benchmark, row, position, **choices)


def _multirc(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    if "paragraph" in row:
        answers = [row]
    else:
        answers = [
            {
                "paragraph": row["passage"]["text"],
                "question": question["question"],
                "answer": answer["text"],
                "label": answer.get("label"),
                "idx": {
                    "paragraph": row["idx"],
                    "question": question["idx"],
                    "answer": answer["idx"],
                },
            }
            for question in row["passage"]["questions"]
            for answer in question["answers"]
        ]
    for answer in answers:
        ids = answer["idx"]
        yield Example(
            item_id(ids["answer"]),
            {name: text(answer, name) for name in benchmark.task.text_fields},
            benchmark.gold(answer.get("label")),
            group=str(ids["question"]),
            cluster=str(ids["paragraph"]),
        )


def _record(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    if "qas" in row:
        passage, cluster = text(row["passage"], "text"), row["idx"]
        mentions = [passage[span["start"] : span["end"] + 1] for span in row["passage"]["entities"]]
        queries = [
            (
                query["idx"],
                text(query, "query"),
                [text(a, "text") for a in query.get("answers", ())],
            )
            for query in row["qas"]
        ]
    else:
        passage, cluster, mentions = text(row, "passage"), row["idx"]["passage"], row["entities"]
        queries = [(row["idx"]["query"], text(row, "query"), row.get("answers") or [])]
    entities = tuple(sorted(set(mentions)))
    if not entities or not all(isinstance(entity, str) and entity for entity in entities):
        raise ValueError("the passage needs entities that lie within its text")
    for idx, query, answers in queries:
        fields = {"passage": passage, "query": query, "entities": entities}
        gold = tuple(sorted(set(answers))) or None
        yield Example(str(idx), fields, gold, labels=entities, cluster=str(cluster))


def _wic(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    """WiC's item. `word` is the lemma, and `word1` and `word2` are its forms in the sentences."""
    forms = {f"word{n}": text(row, f"sentence{n}")[row[f"start{n}"] : row[f"end{n}"]] for n in "12"}
    return _flat(benchmark, row, position, **forms)


def _wsc(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    row = {**row, **row.get("target", {})}
    marked = mark_pronoun(text(row, "text"), text(row, "span2_text"), row["span2_index"])
    for example in _flat(benchmark, row, position, marked_text=marked):
        place = {"span2_index": row["span2_index"]}  # for promptsource's templates
        yield replace(example, cluster=digest(row["text"], length=12), hidden=place)


def mark_pronoun(passage: str, pronoun: str, word_index: int) -> str:
    """Put asterisks round the pronoun nearest to the index, which is off in some rows."""
    expected = len(" ".join(passage.split()[:word_index])) + (word_index > 0)
    matches = re.finditer(rf"(?<!\w){re.escape(pronoun)}(?!\w)", passage, re.IGNORECASE)
    found = min(matches, key=lambda match: abs(match.start() - expected), default=None)
    if found is None:
        raise ValueError(f"the pronoun {pronoun!r} is not in the text")
    return f"{passage[: found.start()]}*{pronoun}*{passage[found.end() :]}"


def _axb(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    pair = {"premise": text(row, "sentence1"), "hypothesis": text(row, "sentence2")}
    for example in _flat(benchmark, row, position, **pair):
        yield replace(example, categories=categories(row))


def _axg(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    """Neighbouring rows differ in the pronoun's gender. `pair_id` does not pair them."""
    for example in _flat(benchmark, row, position):
        pair = str(int(example.id) // 2)
        yield replace(example, group=pair, cluster=pair)


def _source(folder: str) -> Source:
    files = {split: f"{split}.jsonl" for split in ("train", "val", "test")}
    if folder.startswith("AX"):
        files = {"test": f"{folder}.jsonl"}
    return Source("superglue", folder, files, folder.lower().replace("-", ""))


_task = partial(Task, suite="superglue", metrics=("accuracy",))
_pair = partial(_task, labels=_ENTAILMENT, text_fields=("premise", "hypothesis"))
_diagnostic = partial(_pair, diagnostic=True, family="rte", shots_from="rte")

BENCHMARKS = (
    Benchmark(
        _task(
            "boolq",
            labels=_BOOLEAN,
            text_fields=("passage", "question"),
            description="Yes/no questions about a passage",
        ),
        _source("BoolQ"),
        _flat,
        {"train": 9427, "val": 3270, "test": 3245},
        _FALSE_FIRST,
    ),
    Benchmark(
        _pair(
            "cb",
            labels=_THREE_WAY,
            metrics=("accuracy", "f1"),
            description="Is the speaker committed to a clause?",
        ),
        _source("CB"),
        _flat,
        {"train": 250, "val": 56, "test": 250},
        _THREE_WAY,
    ),
    Benchmark(
        _task(
            "copa",
            labels=("choice1", "choice2"),
            text_fields=("premise",),
            description="The likelier cause or effect",
        ),
        _source("COPA"),
        _copa,
        {"train": 400, "val": 100, "test": 500},
        ("choice1", "choice2"),
    ),
    Benchmark(
        _task(
            "multirc",
            labels=_BOOLEAN,
            metrics=("f1a", "em"),
            positive="true",
            text_fields=("paragraph", "question", "answer"),
            description="Which answers to a question are right?",
        ),
        _source("MultiRC"),
        _multirc,
        {"train": 27243, "val": 4848, "test": 9693},
        _FALSE_FIRST,
        Layout(nested_key=b"questions", item_key=b"text", other_uses=1),
    ),
    Benchmark(
        _task(
            "record",
            metrics=("f1", "em"),
            text_fields=("passage",),
            description="The entity missing from a news sentence",
        ),
        _source("ReCoRD"),
        _record,
        {"train": 100730, "val": 10000, "test": 10000},
        layout=Layout(nested_key=b"qas", item_key=b"query"),
    ),
    Benchmark(
        _pair("rte", description="Does a text entail a hypothesis?"),
        _source("RTE"),
        _flat,
        {"train": 2490, "val": 277, "test": 3000},
        _ENTAILMENT,
    ),
    Benchmark(
        _task(
            "wic",
            labels=_BOOLEAN,
            text_fields=("word", "sentence1", "sentence2", "word1", "word2"),
            description="Has a word the same sense in two sentences?",
        ),
        _source("WiC"),
        _wic,
        {"train": 5428, "val": 638, "test": 1400},
        _FALSE_FIRST,
    ),
    Benchmark(
        _task(
            "wsc",
            labels=_BOOLEAN,
            text_fields=("text", "span1_text", "span2_text", "marked_text"),
            description="Does a pronoun refer to a noun?",
        ),
        _source("WSC"),
        _wsc,
        {"train": 554, "val": 104, "test": 146},
        _FALSE_FIRST,
    ),
    Benchmark(
        _diagnostic("axb", metrics=("mcc",), description="Entailment by linguistic category"),
        _source("AX-b"),
        _axb,
        {"test": 1104},
        _ENTAILMENT,
    ),
    Benchmark(
        _diagnostic(
            "axg",
            metrics=("accuracy", "gender_parity"),
            description="Entailment in pairs that differ by gender",
        ),
        _source("AX-g"),
        _axg,
        {"test": 356},
        _ENTAILMENT,
    ),
)
