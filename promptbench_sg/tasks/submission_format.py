"""The leaderboards' submission files, in both directions."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from promptbench_sg.core.answers import Number
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import parse_json
from promptbench_sg.core.record import Prediction, Record
from promptbench_sg.tasks.benchmark import Benchmark, item_id
from promptbench_sg.tasks.registry import BENCHMARKS

TEST_SPLIT_MARK = b"split: test"
"""A zip's comment. The files themselves do not say which split their ids belong to."""
MEMBER_MARK = b"promptbench-sg"
"""The comment of each file in a zip that we wrote."""

Label = str | float
_NUMBERED = ("copa", "multirc", "cola", "sst2", "mrpc", "qqp", "wnli")
_OWN_FILE_NAMES = {"mnli_m": "MNLI-m", "mnli_mm": "MNLI-mm", "ax": "AX"}


@dataclass(frozen=True)
class SubmissionFile:
    benchmark: Benchmark

    @property
    def name(self) -> str:
        stem = _OWN_FILE_NAMES.get(self.benchmark.task.name, self.benchmark.source.folder)
        return stem + (".tsv" if self.benchmark.task.suite == "glue" else ".jsonl")

    def write(self, answers: Sequence[tuple[Record, Prediction]]) -> str:
        task = self.benchmark.task
        if task.suite == "glue":
            lines = ["index\tprediction", *(f"{r.id}\t{self.spell(x)}" for r, x in answers)]
        elif task.name == "multirc":
            lines = list(map(json.dumps, self._passages(answers)))
        else:
            lines = [json.dumps({"idx": int(r.id), "label": self.spell(x)}) for r, x in answers]
        return "".join(line + "\n" for line in lines)

    def read(self, text: str, where: str) -> dict[str, Label]:
        """Item id -> label."""
        predictions: dict[str, Label] = {}
        for number, line in enumerate(
            text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1
        ):
            place = f"{where}, line {number}"
            try:
                for idx, value in self._read_line(line, place) if line.strip() else ():
                    if item_id(idx) in predictions:
                        raise ValueError(f"the id {idx} is given twice")
                    predictions[item_id(idx)] = self.label(value)
            except ValueError as error:
                raise InputError(f"{place}: {error}.") from None
            except (LookupError, TypeError, OverflowError):
                raise InputError(f"{place}: not in the format of {self.name}.") from None
        return predictions

    def spell(self, label: Prediction) -> str | int:
        task = self.benchmark.task
        if isinstance(answer := task.answer, Number):
            return f"{answer.clipped(label):.3f}"
        if task.labels and label not in task.labels:
            raise InputError(f"{task.name}: the prediction {label!r} is not one of its labels.")
        if task.name in _NUMBERED:
            return self.benchmark.numbered.index(label)
        return str(label).capitalize() if task.name == "wsc" else str(label)

    def label(self, value: Any) -> Label:
        task = self.benchmark.task
        if task.name == "record":
            if not isinstance(value, str):
                raise ValueError("the label must be the entity's text")
            return value
        if task.name == "stsb" and isinstance(value, str):
            value = value.replace(",", ".")
        label = self.benchmark.gold(value)
        # Libraries number these labels in different orders, so a number here would be a guess.
        named = task.name not in _NUMBERED and task.labels and "true" not in task.labels
        if label is None or isinstance(label, tuple) or (named and str(value).strip().isdecimal()):
            raise ValueError(f"{value!r} is not a label. Write one of {', '.join(task.labels)}")
        return label

    def _read_line(self, line: str, place: str) -> Iterator[tuple[Any, Any]]:
        if self.benchmark.task.suite == "glue":
            cells = [cell.strip().strip('"') for cell in line.strip().split("\t")]
            if len(cells) != 2:
                raise ValueError("a line needs an index and a prediction, with a tab between")
            if cells[0].lower() not in ("index", "id", "idx"):
                yield cells[0], cells[1]
            return
        row = parse_json(line, place)
        if self.benchmark.task.name != "multirc":
            yield row["idx"], row["label"]
            return
        for question in row["passage"]["questions"]:
            yield from ((answer["idx"], answer["label"]) for answer in question["answers"])

    def _passages(self, answers: Sequence[tuple[Record, Prediction]]) -> Iterator[dict[str, Any]]:
        nested: dict[str, dict[str, list[Any]]] = {}
        for record, label in answers:
            entry = {"idx": int(record.id), "label": self.spell(label)}
            nested.setdefault(record.cluster, {}).setdefault(record.group, []).append(entry)
        for passage, questions in nested.items():
            listed = [{"idx": int(idx), "answers": each} for idx, each in questions.items()]
            yield {"idx": int(passage), "passage": {"questions": listed}}


FILES = {name: SubmissionFile(benchmark) for name, benchmark in BENCHMARKS.items()}
