"""The Jinja sandbox, in which a template that runs away stops at once.

One allowance covers a whole render: its steps, its time, and the size of all that it builds. A
call cannot be stopped once it has begun, so each is first priced at the most that it could build.
Any function is taken to multiply its arguments, unless it is known only to add them.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from itertools import chain
from statistics import multimode
from typing import Any

from jinja2 import StrictUndefined, TemplateRuntimeError, Undefined, nodes, pass_context
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from promptbench_sg.core.hashing import digest

MAX_STEPS = 100_000
MAX_SECONDS = 2
FREE_CHARACTERS = 200_000
"""What any template may build. A large item or template earns more, up to `MAX_CHARACTERS`."""
MAX_CHARACTERS = 10_000_000
_GROWTH = 20
_MAX_PRICE = 100_000_000
_MAX_NUMBER_BITS = 10_000
_CHARACTERS_PER_STEP = 1_000
_STEPS_BETWEEN_LOOKS_AT_THE_CLOCK = 100
_SIZED_BY_LENGTH = (str, bytes, range)
_ONLY_ADD = {
    *("count", "d", "default", "dict", "endswith", "find", "float", "get", "index", "int"),
    *("lettered", "namespace", "partition", "reject", "rejectattr", "removeprefix", "removesuffix"),
    *("rfind", "rpartition", "rsplit", "select", "selectattr", "split", "startswith", "truncate"),
    "zip",
}
_WIDTH = re.compile(r"%(?:\(.*?\))?([^%a-zA-Z]*)|\{[^{}:]*:([^{}]*)")
_WIDTH_FROM_AN_ARGUMENT = re.compile(r"%(?:\(.*?\))?[^%a-zA-Z]*\*|\{[^{}:]*:[^{}]*\{")
_WIDTH_IN_PIECES = re.compile(r"\{[^{}:]*:[^{}]*(?:\d\{|\{[^{}]*\}[\d{])")


class _Namespace(Namespace):
    def __repr__(self) -> str:
        """Jinja's own prints the members, which may hold one another many times over."""
        return "<Namespace>"


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+", "%"})

    def __init__(self, template_size: int = 0) -> None:
        super().__init__(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self._template_size = template_size
        self.start({})
        # A prompt is its own cache key, so nothing in it may be random.
        del self.globals["lipsum"], self.filters["random"]
        self.globals["namespace"] = _Namespace
        # promptsource's templates may use these three.
        self.globals["zip"] = _zip
        self.filters.update(choice=_seeded_choice, most_frequent=multimode)
        self.filters.update({name: self._guarded(name, f) for name, f in self.filters.items()})
        # With the context, so that Jinja does not work them out once, while it compiles.
        self.filters["_charged"] = pass_context(lambda _, value: self._charge(value))
        self.filters["_counted"] = pass_context(lambda _, values: map(self._charge, values))

    def start(self, fields: Mapping[str, Any]) -> None:
        """Renews the allowance, for an item with these fields."""
        self._fields, self._most = fields, FREE_CHARACTERS
        self._steps, self._next_look = 0, _STEPS_BETWEEN_LOOKS_AT_THE_CLOCK
        self._deadline: float | None = None

    def instrument(self, tree: nodes.Template) -> None:
        _Instrumenter().visit(tree)
        tree.set_environment(self)

    def concat(self, parts: Iterable[str]) -> str:
        """Joins the output of a template, a macro or a block."""
        kept, size = [], 0
        for part in parts:
            kept.append(part)
            if (size := size + len(part)) > self._most:
                self._require_room(size)
        return "".join(kept)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(function, Macro | LoopContext):  # whose own steps are charged
            owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
            name = getattr(getattr(function, "func", function), "__name__", "")
            given = [value for key, value in kwargs.items() if not key.startswith("_")]
            self._check_price(name.strip("_").lower(), owner, [*args, *given])
        return self._charge(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            factor = right if operator == "**" else 1
            _require(left.bit_length() * factor + right.bit_length() <= _MAX_NUMBER_BITS)
        elif operator == "*":
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            if isinstance(count, int) and isinstance(repeated, Collection):
                self._require_room(count * _size(repeated))
        elif operator == "%" and isinstance(left, str | bytes):
            self._check_price("format", left, [right])
        return self._charge(super().call_binop(context, operator, left, right))

    def _guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        passed = 1 if hasattr(function, "jinja_pass_arg") else 0

        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            # An iterator's length is part of the price, and is not known until it is used up.
            args = tuple(list(x) if isinstance(x, Iterator) else x for x in args)
            self._check_price(name, args[passed], [*args[passed + 1 :], *kwargs.values()])
            result = function(*args, **kwargs)
            return (
                map(self._charge, result) if isinstance(result, Iterator) else self._charge(result)
            )

        return guarded

    def _check_price(self, name: str, subject: Any, arguments: Sequence[Any]) -> None:
        if name in _ONLY_ADD or not arguments:
            return
        if name in ("format", "format_map"):
            _require(_price_of_formatting(str(subject), arguments) <= _MAX_PRICE)
            return
        if name == "replace" and len(arguments) > 1 and isinstance(subject, str):
            _require(subject.count(str(arguments[0])) * _size(arguments[1]) <= _MAX_PRICE)
            return
        # A number among the arguments may be a width or a count.
        sizes = [abs(each) if isinstance(each, int) else _size(each) for each in arguments]
        self._require_room(max(sizes))
        *_, second, first = sorted([_size(subject), *sizes])
        _require(first * second <= _MAX_PRICE)

    def _charge(self, value: Any) -> Any:
        if (size := _size(value)) > self._most:
            self._require_room(size)
        self._steps += 1 + size // _CHARACTERS_PER_STEP
        if self._steps > self._next_look:
            self._look_at_the_clock()
        return value

    def _look_at_the_clock(self) -> None:
        if self._steps > MAX_STEPS:
            raise TemplateRuntimeError(f"it takes more than {MAX_STEPS:,} steps for one item")
        self._next_look = min(self._steps + _STEPS_BETWEEN_LOOKS_AT_THE_CLOCK, MAX_STEPS)
        self._deadline = self._deadline or time.thread_time() + MAX_SECONDS
        if time.thread_time() > self._deadline:
            raise TemplateRuntimeError(f"it takes more than {MAX_SECONDS} seconds for one item")

    def _require_room(self, size: int) -> None:
        if size > self._most:
            given = self._template_size + _size(dict(self._fields))
            self._most = min(FREE_CHARACTERS + _GROWTH * given, MAX_CHARACTERS)
        if size > self._most:
            raise TemplateRuntimeError(f"it builds more than {self._most:,} characters")


def _zip(*members: Iterable[Any]) -> list[tuple[Any, ...]]:
    return list(zip(*members, strict=False))


def _seeded_choice(options: Sequence[Any]) -> Any:
    return options[int(digest(str(options), length=8), 16) % len(options)]


def _size(value: Any) -> int:
    """Roughly its length when printed. Stops counting once past the limit."""
    if isinstance(value, _SIZED_BY_LENGTH):
        return len(value)
    members: Iterable[Any]
    if type(value) is dict:  # the usual kind, and far quicker to tell than a Mapping
        members = chain(value, value.values())
    elif isinstance(value, Undefined) or not isinstance(value, Collection):
        return 1
    else:
        members = value.items() if isinstance(value, Mapping) else value
    total = 1
    for member in members:
        if isinstance(member, Undefined):  # inside a list, it would print as "Undefined"
            member._fail_with_undefined_error()
        total += 2 + (len(member) if type(member) is str else _size(member))
        if total > MAX_CHARACTERS:
            break
    return total


def _price_of_formatting(pattern: str, arguments: Sequence[Any]) -> int:
    """The most characters that formatting could build.

    Each field may be as long as the longest argument, or as the greatest width.
    """
    _require(not _WIDTH_IN_PIECES.search(pattern))
    widths = " ".join(map("".join, _WIDTH.findall(pattern)))
    if _WIDTH_FROM_AN_ARGUMENT.search(pattern):
        widths += f" {arguments}"
    widest = max(map(int, re.findall(r"\d{1,30}", widths)), default=0)
    return (pattern.count("%") + pattern.count("{")) * max(widest, _size(arguments))


def _require(within_limit: bool) -> None:
    if not within_limit:
        raise TemplateRuntimeError(f"it could build more than {MAX_CHARACTERS:,} characters")


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class _Instrumenter(NodeTransformer):
    """Routes through a filter what the sandbox cannot see: loops, `~`, literals and kept output."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.visit_Macro(node)
        node.iter = _through("_counted", node.iter)
        return node

    def visit_Macro(self, node: nodes.Node) -> nodes.Node:
        self.generic_visit(node)
        for output in node.find_all(nodes.Output):
            output.nodes = [
                part if getattr(part, "name", "") == "_charged" else _through("_charged", part)
                for part in output.nodes
            ]
        return node

    visit_AssignBlock = visit_Block = visit_CallBlock = visit_FilterBlock = visit_Macro

    def visit_Include(self, node: nodes.Include | nodes.Import | nodes.FromImport) -> nodes.Node:
        node.template = _through("_charged", node.template)
        return node

    visit_Import = visit_FromImport = visit_Include

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        node.nodes = [_through("_charged", part) for part in node.nodes]
        return _through("_charged", node)

    def visit_List(self, node: nodes.Node) -> nodes.Node:
        return _through("_charged", self.generic_visit(node))

    visit_Dict = visit_List

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:
        return self.visit_List(node) if node.ctx == "load" else node
