"""The Jinja sandbox, with limits so that a runaway template stops at once."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from statistics import multimode
from typing import Any

from jinja2 import StrictUndefined, TemplateRuntimeError, Undefined, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from promptbench_sg.core.hashing import digest

MAX_STEPS = 100_000
MAX_CHARACTERS = 10_000_000
_MAX_NUMBER_BITS = 10_000
_CHARACTERS_PER_STEP = 1_000
_LONG_FORMAT_WIDTH = re.compile(r"[%:][^%{}\s]{0,4}\d{7}")
_TAKE_A_WIDTH = {"center", "ljust", "rjust", "zfill", "expandtabs", "indent", "batch", "slice"}


class Sandbox(ImmutableSandboxedEnvironment):
    """Each step and each piece of text built is charged to one render's allowance."""

    intercepted_binops = frozenset({"*", "**", "+", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self.steps = 0
        # A prompt is its own cache key, so nothing in it may be random.
        del self.globals["lipsum"], self.filters["random"]
        # promptsource's templates may use these three.
        self.globals["zip"] = lambda *members: list(zip(*members, strict=False))
        self.filters.update(choice=_seeded_choice, most_frequent=multimode)
        self.filters.update({name: self._guarded(name, f) for name, f in self.filters.items()})
        self.filters.update(_charged=self._charge, _counted=self._count)

    def instrument(self, tree: nodes.Template) -> None:
        _Instrumenter().visit(tree)
        tree.set_environment(self)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        _check_call(getattr(function, "__name__", ""), [owner, *args, *kwargs.values()])
        return self._charge(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            factor = right if operator == "**" else 1
            _require(left.bit_length() * factor + right.bit_length() <= _MAX_NUMBER_BITS)
        elif operator == "*":
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            _require(not isinstance(count, int) or count * _size(repeated) <= MAX_CHARACTERS)
        elif operator == "%":
            _check_call("format", [left])
        return self._charge(super().call_binop(context, operator, left, right))

    def _guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            _check_call(name, [*args, *kwargs.values()])
            result = function(*args, **kwargs)
            return self._count(result) if isinstance(result, Iterator) else self._charge(result)

        return guarded

    def _count(self, values: Iterable[Any]) -> Iterator[Any]:
        return map(self._charge, values)

    def _charge(self, value: Any) -> Any:
        size = _size(value)
        _require(size <= MAX_CHARACTERS)
        self.steps += 1 + size // _CHARACTERS_PER_STEP
        if self.steps > MAX_STEPS:
            raise TemplateRuntimeError(f"it takes more than {MAX_STEPS:,} steps for one item")
        return value


def _seeded_choice(options: Sequence[Any]) -> Any:
    return options[int(digest(str(options), length=8), 16) % len(options)]


def _size(value: Any) -> int:
    """Roughly its length when printed. Stops counting once past the limit."""
    if isinstance(value, str | range):
        return len(value)
    if not isinstance(value, list | tuple | dict):
        return 1
    total = 1
    for member in value.items() if isinstance(value, dict) else value:
        if isinstance(member, Undefined):  # inside a list, it would print as "Undefined"
            member._fail_with_undefined_error()
        total += 10 + _size(member)
        if total > MAX_CHARACTERS:
            break
    return total


def _check_call(name: str, arguments: list[Any]) -> None:
    """Refuse, before it is made, a result that would be far larger than its arguments."""
    if name in _TAKE_A_WIDTH:
        _require(all(abs(a) <= MAX_STEPS for a in arguments if isinstance(a, int)))
    elif name == "format":
        pattern = next((a for a in arguments if isinstance(a, str)), "")
        _require(not _LONG_FORMAT_WIDTH.search(pattern))
    elif name in ("replace", "join"):
        parts = [a for a in arguments if isinstance(a, str | list | tuple | range)]
        if name == "replace" and len(parts) == 3 and all(isinstance(p, str) for p in parts):
            _require(parts[0].count(parts[1]) * len(parts[2]) <= MAX_CHARACTERS)  # type: ignore[arg-type]
        elif name == "join" and len(parts) >= 2:
            _require(len(parts[0]) * len(parts[1]) <= MAX_CHARACTERS)


def _require(within_limit: bool) -> None:
    if not within_limit:
        raise TemplateRuntimeError(f"it builds more than {MAX_CHARACTERS:,} characters")


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class _Instrumenter(NodeTransformer):
    """Routes what the sandbox cannot see (loops, `~`, literals, loop output) through a filter."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _through("_counted", node.iter)
        for output in node.find_all(nodes.Output):
            output.nodes = [
                part if getattr(part, "name", "") == "_charged" else _through("_charged", part)
                for part in output.nodes
            ]
        return node

    def visit_Concat(self, node: nodes.Node) -> nodes.Node:
        return _through("_charged", self.generic_visit(node))

    visit_List = visit_Dict = visit_Concat

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:
        return self.visit_Concat(node) if node.ctx == "load" else node
