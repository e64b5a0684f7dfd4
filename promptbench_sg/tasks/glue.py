"""GLUE's nine tasks and its diagnostic set, with the Hub's names for columns and labels."""

from collections.abc import Iterator
from functools import partial

from promptbench_sg.core.task import Example, Task
from promptbench_sg.tasks.benchmark import Benchmark, text
from promptbench_sg.tasks.rows import Layout, Row
from promptbench_sg.tasks.source import Source

_ENTAILMENT = ("entailment", "not_entailment")
_THREE_WAY = ("entailment", "neutral", "contradiction")
_SENTENCES = ("sentence1", "sentence2")
_OFFICIAL_COLUMNS = {
    "premise": "sentence1",
    "hypothesis": "sentence2",
    "sentence1": "#1 string",
    "sentence2": "#2 string",
}
_LABEL_COLUMNS = ("gold_label", "label", "quality", "is_duplicate", "score")
_CATEGORIES = ("lexical-semantics", "predicate-argument-structure", "logic", "knowledge")


def categories(row: Row) -> tuple[str, ...]:
    """The diagnostics' coarse categories, and each fine one as `coarse/fine`."""
    found = []
    for column, value in row.items():
        coarse = column.replace(" ", "-")
        if coarse in _CATEGORIES and value:
            found += [coarse, *(f"{coarse}/{fine.strip()}" for fine in value.split(";"))]
    return tuple(found)


def _convert(benchmark: Benchmark, row: Row, position: int) -> Iterator[Example]:
    fields = {
        name: text(row, name, _OFFICIAL_COLUMNS.get(name, name))
        for name in benchmark.task.text_fields
    }
    gold = benchmark.gold(next((row[name] for name in _LABEL_COLUMNS if name in row), None))
    # Labelled files number their rows differently in the two layouts, or not at all.
    index = position if gold is not None else row.get("index", row.get("idx", position))
    yield Example(str(index), fields, gold, categories=categories(row))


def _benchmark(
    task: Task,
    folder: str,
    sizes: tuple[int, int, int],
    part: str = "",
    columns: tuple[str, ...] = (),
) -> Benchmark:
    files = {"train": "train.tsv", "val": f"dev{part}.tsv", "test": f"test{part}.tsv"}
    hub_splits = {"train": "train", "val": f"validation{part}", "test": f"test{part}"}
    source = Source("glue", folder, files, folder.lower().replace("-", ""), hub_splits)
    by_split = dict(zip(files, sizes, strict=True))
    layout = Layout(columns=columns)
    return Benchmark(task, source, _convert, by_split, task.labels, layout)


_task = partial(Task, suite="glue", metrics=("accuracy",), text_fields=_SENTENCES)
_mnli = partial(_task, labels=_THREE_WAY, text_fields=("premise", "hypothesis"), family="mnli")

BENCHMARKS = (
    _benchmark(
        _task(
            "cola",
            labels=("unacceptable", "acceptable"),
            metrics=("mcc",),
            text_fields=("sentence",),
            description="Is a sentence grammatical?",
        ),
        "CoLA",
        (8551, 1043, 1063),
        columns=("source", "label", "mark", "sentence"),
    ),
    _benchmark(
        _task(
            "sst2",
            labels=("negative", "positive"),
            text_fields=("sentence",),
            description="The sentiment of a film review",
        ),
        "SST-2",
        (67349, 872, 1821),
    ),
    _benchmark(
        _task(
            "mrpc",
            labels=("not_equivalent", "equivalent"),
            metrics=("accuracy", "f1"),
            positive="equivalent",
            description="Are two news sentences paraphrases?",
        ),
        "MRPC",
        (3668, 408, 1725),
    ),
    _benchmark(
        _task(
            "qqp",
            labels=("not_duplicate", "duplicate"),
            metrics=("accuracy", "f1"),
            positive="duplicate",
            text_fields=("question1", "question2"),
            description="Do two questions ask the same?",
        ),
        "QQP",
        (363846, 40430, 390965),
    ),
    _benchmark(
        _task(
            "stsb",
            scale=(0.0, 5.0),
            metrics=("pearson", "spearman"),
            description="How similar two sentences are, 0 to 5",
        ),
        "STS-B",
        (5749, 1500, 1379),
    ),
    _benchmark(
        _mnli("mnli_m", description="Three-way inference, matched genres"),
        "MNLI",
        (392702, 9815, 9796),
        part="_matched",
    ),
    _benchmark(
        _mnli("mnli_mm", description="Three-way inference, mismatched genres"),
        "MNLI",
        (392702, 9832, 9847),
        part="_mismatched",
    ),
    _benchmark(
        _task(
            "qnli",
            labels=_ENTAILMENT,
            text_fields=("question", "sentence"),
            description="Does a sentence answer a question?",
        ),
        "QNLI",
        (104743, 5463, 5463),
    ),
    _benchmark(
        _task("glue_rte", labels=_ENTAILMENT, description="Does a text entail a hypothesis?"),
        "RTE",
        (2490, 277, 3000),
    ),
    _benchmark(
        _task(
            "wnli",
            labels=("not_entailment", "entailment"),
            description="Winograd schemas as inference",
        ),
        "WNLI",
        (635, 71, 146),
    ),
    Benchmark(
        _mnli(
            "ax",
            metrics=("mcc",),
            diagnostic=True,
            shots_from="mnli_m",
            description="Inference by linguistic category",
        ),
        Source("glue", "diagnostic", {"test": "diagnostic-full.tsv"}, "ax"),
        _convert,
        {"test": 1104},
        _THREE_WAY,
    ),
)
