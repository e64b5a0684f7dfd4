"""Rendering one item with one template."""

import re
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jinja2
from jinja2 import nodes

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.messages import Question
from promptbench_sg.core.task import Example, Task, label_key
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.prompting import inheritance
from promptbench_sg.prompting.lettered import Lettered
from promptbench_sg.prompting.library import parse
from promptbench_sg.prompting.sandbox import Sandbox
from promptbench_sg.prompting.vary import Variant

_TEXT_SETTINGS = {"instruction": "", "separator": " ", "shot_separator": "\n\n"}
_SETTINGS = {*_TEXT_SETTINGS, "choices", "choice", "max_tokens", "fixed_shots", "shot_answer"}
_REFERENCES = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)
_MOST_PARTS = 200
_LITERALS = (nodes.Const, nodes.Dict, nodes.Pair, nodes.List, nodes.Tuple)
_OBJECT = re.compile(r"<[^<>]{1,200} at 0x[0-9a-fA-F]+>")
_UNDEFINED = re.compile(r"'([^']*)' is undefined|Item object' has no attribute '([^']*)'")
_CAUSES: dict[type, str] = {
    RecursionError: "it calls itself without end",
    MemoryError: "it takes more memory than there is",
}


class Rendered(Frozen, frozen=True):
    question: Question
    instruction: str
    separator: str
    shot_separator: str
    max_tokens: int | None
    declares_choices: bool
    fixed_shots: tuple[tuple[str, str], ...] = ()
    """(question, answer) pairs that are written into the template."""
    shot_answer: Callable[[Any], Any] | None = None
    """The template's macro from a gold to what a shot shows for it."""


class MissingField(InputError):
    """Worded as a slip in the template. `name` lets a caller word it as a gap in the item."""

    name = ""


class _Item:
    """The fields as `item.NAME`. A dict would answer `item.items` with its method."""

    __slots__ = ("_fields",)

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]


class Template:
    def __init__(self, source: TemplateSource, task: Task, variant: Variant | None = None) -> None:
        self.source = source
        self.task = task
        self._answer = task.answer
        self.variant = variant or Variant()
        self._sandbox = Sandbox(_size_of(source))
        self._sandbox.globals["lettered"] = partial(Lettered, order=self.variant.order)
        self._sandbox.filters[inheritance.FILTER] = inheritance.set_so_far
        self._has_literal_settings = False
        self._parts = 0
        self._compiled = self._compile(source, is_parent=False)
        self._like_all: Rendered | None = None
        """An item with the task's labels, once it is known that others differ in body alone."""
        self._last_checked: tuple[dict[str, str], dict[str, str]] = {}, {}
        """The choices and aliases of the last item that had the task's labels."""

    def render(self, example: Example, blank: str | None = None) -> Rendered:
        """The item's question and settings. With `blank`, that text stands in for its content."""
        fields = example.fields
        if blank is not None:
            names = self.task.text_fields or [n for n, v in fields.items() if isinstance(v, str)]
            fields = {**fields, **dict.fromkeys(names, blank)}
        if self.task.suite and example.hidden:
            # A benchmark's further columns, such as an offset, give nothing away.
            fields = {**example.hidden, **fields}
        labels = example.labels or self.task.labels
        variables = {"labels": labels, **fields, "item": _Item(fields)}
        self._sandbox.start(fields)
        try:
            context = self._compiled.new_context(variables)
            body = self._sandbox.concat(self._compiled.root_render_func(context))
            _check_body(body, fields, strict=blank is None)
            if (other := self._like_all) and not example.labels:
                choices, aliases = other.question.choices, other.question.aliases
                return other.changed(question=Question(body, choices, aliases))
            rendered = self._read(body, context.get_exported(), labels, strict=blank is None)
            for text in (rendered.instruction, *rendered.question.choices.values()):
                _check_no_object(text, fields)
            if self._has_literal_settings and not example.labels and blank is None:
                self._like_all = rendered
            return rendered
        except Exception as error:  # a template can raise anything that Python can
            raise self._explain(error, example) from None

    def answer(self, example: Example, rendered: Rendered) -> str:
        """The text that a shot shows after its body."""
        gold, choices = example.gold, rendered.question.choices
        if rendered.shot_answer:
            self._sandbox.start(example.fields)
            try:
                return str(rendered.shot_answer(min(gold) if isinstance(gold, tuple) else gold))
            except Exception as error:
                raise self._explain(error, example) from None
        shown = self._answer.shown_in_shot(gold, choices, rendered.declares_choices)
        if shown is None:
            label = min(gold) if isinstance(gold, tuple) else str(gold)
            raise InputError(f"{self.task.name}, shot {example.id}: {label!r} is not a choice.")
        return shown

    def _read(
        self, body: str, exported: Mapping[str, Any], labels: tuple[str, ...], strict: bool
    ) -> Rendered:
        texts = {
            name: _text(exported.get(name, _TEXT_SETTINGS[name]), name) for name in _TEXT_SETTINGS
        }
        limit = exported.get("max_tokens")
        if limit is not None and (type(limit) is not int or limit < 1):
            raise ValueError("`max_tokens` must be a whole number above 0")
        choices, aliases = self._choices(exported, labels)
        if (
            all(map(_is_same, (choices, aliases), self._last_checked))
            and labels is self.task.labels
        ):
            choices, aliases = self._last_checked  # held once, as there may be thousands
        elif strict:
            _check_distinct(choices, fixed=bool(labels) and labels == self.task.labels)
            if labels is self.task.labels:
                self._last_checked = choices, aliases
        declared = "choices" in exported or "choice" in exported
        macro = exported.get("shot_answer")
        return Rendered(
            Question(body, choices, aliases),
            **texts,
            max_tokens=limit,
            declares_choices=declared,
            fixed_shots=_pairs(exported.get("fixed_shots", ())),
            shot_answer=macro if callable(macro) else None,
        )

    def _choices(
        self, exported: Mapping[str, Any], labels: tuple[str, ...]
    ) -> tuple[dict[str, str], dict[str, str]]:
        given = exported.get("choices")
        if given is None:
            offered, macro = self._answer.offered(labels), exported.get("choice", str)
            choices = {label: _text(macro(label), "choice") for label in offered}
            # Where labels are texts of the item, a reply may name just that text.
            return choices, {} if self.task.labels or macro is str else {n: n for n in offered}
        if not isinstance(given, Mapping):
            raise ValueError('`choices` must map labels to texts, as in {"true": "yes"}')
        if (own := self._answer.labels_of(given)) is not None:
            return {label: _text(given[key], "choices") for label, key in own.items()}, {}
        keys = _match_labels(given, labels)
        words = getattr(given, "texts", None)
        choices = {label: _text(given[key], "choices") for label, key in keys.items()}
        return choices, {label: words[key] for label, key in keys.items()} if words else {}

    def _compile(self, source: TemplateSource, is_parent: bool) -> jinja2.Template:
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise InputError(f"{self.source.origin} draws on templates over {_MOST_PARTS} times.")
        tree = parse(source, self._sandbox)
        _check_setting_names(tree, source.origin)
        if source is self.source:
            self._has_literal_settings = not source.uses and _sets_only_literals(tree)
        if is_parent:
            inheritance.defer_to_children(tree)
        for node in list(tree.find_all(_REFERENCES)):
            assert isinstance(node, _REFERENCES)
            if not isinstance(node.template, nodes.Const) or node.template.value not in source.uses:
                raise InputError(f"{source.origin}, line {node.lineno}: name one file, in quotes.")
            used = self._compile(source.uses[node.template.value], isinstance(node, nodes.Extends))
            name = f"_template{id(used)}"
            self._sandbox.globals[name] = used
            node.template = nodes.Name(name, "load", lineno=node.lineno)
            if isinstance(node, nodes.Extends):
                settings = inheritance.settings_of(used, _TEXT_SETTINGS)
                self._sandbox.globals[f"{name}_settings"] = settings
                inheritance.route_parent_through(f"{name}_settings", tree)
        for output in tree.find_all(nodes.Output):
            for position, part in enumerate(output.nodes):
                if isinstance(part, nodes.TemplateData):
                    part.data = self.variant.rewrite(part.data, starts_line=position == 0)
        try:
            self._sandbox.instrument(tree)
            code = self._sandbox.compile(tree, source.origin, source.origin)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{source.origin}, line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{source.origin}: nested too deeply.") from None
        return jinja2.Template.from_code(self._sandbox, code, self._sandbox.globals)

    def _explain(self, error: Exception, example: Example) -> InputError:
        where = self.source.origin
        for frame, line in traceback.walk_tb(error.__traceback__):
            if template := frame.f_globals.get("__jinja_template__"):
                where = f"{template.name}, line {template.get_corresponding_lineno(line)}"
        where += f" ({self.task.name} item {example.id})"
        if isinstance(error, jinja2.UndefinedError) and (match := _UNDEFINED.search(str(error))):
            if match[1] in _SETTINGS and self.source.uses:
                return InputError(f"{where}: to build on what it extends, write parent.{match[1]}.")
            name = match[1] or match[2]
            missing = MissingField(*unknown("field", name, example.fields, where).args)
            missing.name = name
            return missing
        cause = _CAUSES.get(type(error)) or str(error) or type(error).__name__
        return InputError(f"{where}: {cause.rstrip('.')}.")


def _is_same(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    return one == other and list(one) == list(other)


def _size_of(source: TemplateSource) -> int:
    return len(source.text) + sum(map(_size_of, source.uses.values()))


def _check_setting_names(tree: nodes.Template, origin: str) -> None:
    """Refuses a misspelt setting, which would be ignored and so change the prompt in silence."""
    unusual = {
        name: n
        for n in tree.body
        if (name := inheritance.defined_name(n)) and name not in _SETTINGS
    }
    if not unusual:
        return
    from difflib import get_close_matches

    used = {node.name for node in tree.find_all(nodes.Name) if node.ctx == "load"}
    for name, node in unusual.items():
        if name not in used and get_close_matches(name.lower(), _SETTINGS, cutoff=0.85):
            raise unknown("setting", name, _SETTINGS, f"{origin}, line {node.lineno}")


def _sets_only_literals(tree: nodes.Template) -> bool:
    """Whether every setting is written out at the top level, so that no item can change it."""
    names = [node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"]
    names += [node.name for node in tree.find_all(nodes.Macro)]
    literal = [
        node
        for node in tree.body
        if isinstance(node, nodes.Assign) and inheritance.defined_name(node) in _SETTINGS
        if all(isinstance(part, _LITERALS) for part in (node.node, *node.node.find_all(nodes.Node)))
    ]
    return len(literal) == sum(name in _SETTINGS for name in names)


def _check_body(body: str, fields: Mapping[str, Any], strict: bool) -> None:
    if strict and (not body or body.isspace()):
        raise ValueError("its body is empty")
    _check_no_object(body, fields)


def _check_no_object(text: str, fields: Mapping[str, Any]) -> None:
    """An object's address differs in every process, so each run would pay again."""
    found = "<" in text and " at 0x" in text and _OBJECT.search(text)
    if found and " at 0x" not in str(fields):
        raise ValueError(f"it prints {found[0]}, which lacks a call's () or a `| join`")


def _text(value: Any, setting: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | jinja2.Undefined):
        raise ValueError(f"`{setting}` must give text, not {value!r:.60}")
    return str(value)


def _pairs(shots: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(shots, list | tuple) or not all(
        isinstance(shot, list | tuple) and len(shot) == 2 for shot in shots
    ):
        raise ValueError('`fixed_shots` must list pairs, as in [["question", "answer"]]')
    return tuple(
        (_text(body, "fixed_shots"), _text(answer, "fixed_shots")) for body, answer in shots
    )


def _match_labels(given: Mapping[Any, Any], labels: tuple[str, ...]) -> dict[str, Any]:
    if all(label in given for label in labels):
        return {label: label for label in labels}
    # A file's `1.0` is the label `1`.
    keys = {re.sub(r"(?<=\d)[.,]0+$", "", label_key(key)): key for key in given}
    keys |= {label_key(key): key for key in given}
    if missing := [label for label in labels if label_key(label) not in keys]:
        raise ValueError(
            f"`choices` has no text for the label {missing[0]!r} (it has "
            f"{', '.join(map(str, given))}; the labels are {', '.join(labels)})"
        )
    return {label: keys[label_key(label)] for label in labels}


def _check_distinct(choices: Mapping[str, str], fixed: bool) -> None:
    """An item's own options may differ in case alone ("US", "us"); a task's labels may not."""
    seen: dict[str, str] = {}
    for label, text in choices.items():
        if not text.strip():
            raise ValueError(f"the choice for {label!r} is empty")
        other = seen.setdefault(label_key(text) if fixed else text, label)
        if other != label:
            raise ValueError(f"the labels {other!r} and {label!r} share the choice {text!r}")
