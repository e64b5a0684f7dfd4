"""Count the reply parser's rules, and list those that no example needs.

A rule is one alternative of a regular expression, or one entry in a list of words. Each is
switched off in turn, and is needed if an example in tests/fixtures/replies.jsonl then goes wrong.

    python benchmarks/parser_rules.py [--count] [FOLDER]
"""

import argparse
import ast
import importlib
import importlib.abc
import importlib.util
import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

ROOT = Path(__file__).parent.parent
PACKAGE = "parser_under_test"
NEVER = "(?!)"
SHORTEST_PATTERN = 4
NEEDS_A_PROMPT = "echo"  # so its examples are in tests/scoring/test_parsing.py
# An escape, a character class, the start of a group, the end of one, or a bar.
SYNTAX = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|\((?:\?(?:P<\w+>|<?[=!]|[-a-z]*:))?|\)|\|")


@dataclass
class Rule:
    module: str
    literal: ast.Constant
    offset: int
    """Where in the literal the rule starts."""

    def __str__(self) -> str:
        return re.split(r"\|", str(self.literal.value)[self.offset :])[0][:40]

    @contextmanager
    def switched_off(self) -> Iterator[None]:
        text = str(self.literal.value)
        self.literal.value = text[: self.offset] + NEVER + text[self.offset :]
        yield
        self.literal.value = text


def rules_in(module: str, node: ast.AST) -> Iterator[Rule]:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return  # a docstring
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
        return
    if isinstance(node, ast.JoinedStr) or is_text(node):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        yield from alternatives(module, [part for part in parts if isinstance(part, ast.Constant)])
    elif isinstance(node, ast.Tuple | ast.Set) and all(map(is_word, node.elts)):
        yield from (Rule(module, word, 0) for word in node.elts if isinstance(word, ast.Constant))
    else:
        for child in ast.iter_child_nodes(node):
            yield from rules_in(module, child)


def is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def is_word(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Constant)
        and bool(re.fullmatch(r"'?\w[\w /]*", str(node.value)))
        and is_text(node)
    )


def alternatives(module: str, literals: Sequence[ast.Constant]) -> Iterator[Rule]:
    """Yield the alternatives of a pattern, which may be written in several pieces."""
    if not literals or len("".join(str(each.value) for each in literals)) <= SHORTEST_PATTERN:
        return  # a few characters to strip or to join with
    open_groups = [[Rule(module, literals[0], 0)]]
    for literal in literals:
        for mark in SYNTAX.finditer(str(literal.value)):
            if mark[0].startswith("("):
                open_groups.append([Rule(module, literal, mark.end())])
            elif mark[0] == "|":
                open_groups[-1].append(Rule(module, literal, mark.end()))
            elif mark[0] == ")" and len(open_groups) > 1 and len(group := open_groups.pop()) > 1:
                yield from group
    if len(open_groups[0]) > 1:
        yield from open_groups[0]


class Loader(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the parser from syntax trees, so that a rule can be changed in memory."""

    def __init__(self, trees: dict[str, ast.Module]) -> None:
        self.trees = trees
        self.code: dict[str, CodeType] = {}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith(PACKAGE):
            return None
        return importlib.util.spec_from_loader(name, self, is_package=name == PACKAGE)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.partition(".")[2] or "__init__"
        if name not in self.code:
            self.code[name] = compile(self.trees[name], name, "exec")
        exec(self.code[name], module.__dict__)

    def is_needed(self, rule: Rule, examples: Sequence[dict[str, Any]]) -> bool:
        for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
            del sys.modules[name]
        word = re.split("[^a-z]", str(rule).strip().lower())[0]
        likely_first = sorted(examples, key=lambda row: word not in row["text"].lower())
        self.code.pop(rule.module, None)
        with rule.switched_off():
            parser = importlib.import_module(PACKAGE)
            needed = any(read(parser, row) != row["expect"] for row in likely_first)
        self.code.pop(rule.module, None)
        return needed


def read(parser: ModuleType, row: dict[str, Any]) -> object:
    cut = row.get("cut", False)
    if "scale" in row:
        return parser.parse_number(row["text"], *row["scale"], cut=cut)
    if "choices" in row:
        return parser.parse_choice(row["text"], row["choices"], cut=cut)
    return parser.is_refusal(row["text"])


def load_examples() -> list[dict[str, Any]]:
    examples = []
    for line in (ROOT / "tests/fixtures/replies.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        for word in row.get("each", ["@@"]):
            examples.append(row | {"text": row["text"].replace("@@", word)})
    return examples


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument(
        "folder", nargs="?", type=Path, default=ROOT / "promptbench_sg/scoring/parsing"
    )
    options.add_argument("--count", action="store_true", help="only count the rules")
    given = options.parse_args()
    trees = {
        path.stem: ast.parse(path.read_text(encoding="utf-8"))
        for path in sorted(given.folder.glob("*.py"))
    }
    rules = [rule for module, tree in trees.items() for rule in rules_in(module, tree)]
    print(f"{len(rules)} rules")
    if given.count:
        return
    loader, examples = Loader(trees), load_examples()
    sys.meta_path.insert(0, loader)
    parser = importlib.import_module(PACKAGE)
    if any(read(parser, row) != row["expect"] for row in examples):
        sys.exit("Some examples are misread as it is: run tests/scoring first.")
    unneeded = [
        rule
        for rule in rules
        if rule.module != NEEDS_A_PROMPT and not loader.is_needed(rule, examples)
    ]
    print(f"{len(unneeded)} that no example needs")
    by_place: dict[str, list[str]] = {}
    for rule in unneeded:
        by_place.setdefault(f"{rule.module}.py:{rule.literal.lineno}", []).append(str(rule))
    for place, texts in by_place.items():
        print(place, " | ".join(texts))


if __name__ == "__main__":
    main()
