"""Under `extends`, the child's settings win. Jinja by itself runs the parent's `set`s last."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from jinja2 import Template, nodes, pass_context
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

FILTER = "_set_so_far"
PARENT = "parent"
_INHERITED = "_set_by_children"
_ALTERNATIVES = {"choices", "choice"}


@pass_context
def set_so_far(context: Context, _: object) -> set[str]:
    names = set(context.vars)
    return names | _ALTERNATIVES if names & _ALTERNATIVES else names


def defer_to_children(parent: nodes.Template) -> None:
    """Makes each top-level definition depend on no child having made it while rendering."""
    so_far = nodes.Filter(nodes.Const(None), FILTER, [], [], None, None)
    parent.body = [nodes.Assign(nodes.Name(_INHERITED, "store"), so_far), *_guarded(parent.body)]
    parent.set_lineno(1)


def settings_of(parent: Template, defaults: Mapping[str, Any]) -> Callable[[Context], Any]:
    """What `parent` stands for in a child: all that the parent sets by itself, for this item."""

    @pass_context
    def settings(context: Context) -> Any:
        if PARENT in context.parent:  # the item has a field of that name
            return context.parent[PARENT]
        exported = vars(parent.make_module(dict(context.parent)))
        return SimpleNamespace(**{**defaults, **exported})

    return settings


def route_parent_through(function: str, child: nodes.Template) -> None:
    """Turns each use of `parent` into a call, unless the child has its own use for the name."""
    uses = [node for node in child.find_all(nodes.Name) if node.name == PARENT]
    if uses and all(node.ctx == "load" for node in uses):
        _ParentCalls(function).visit(child)


class _ParentCalls(NodeTransformer):
    def __init__(self, function: str) -> None:
        self._function = function

    def visit_Name(self, node: nodes.Name) -> nodes.Node:
        if node.name != PARENT:
            return node
        return nodes.Call(_load(self._function), [], [], None, None).set_lineno(node.lineno)


def defined_name(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.Assign | nodes.AssignBlock) and isinstance(node.target, nodes.Name):
        return node.target.name
    return node.name if isinstance(node, nodes.Macro) else None


def _guarded(body: Sequence[nodes.Node]) -> Iterator[nodes.Node]:
    for node in body:
        if name := defined_name(node):
            free = nodes.Compare(nodes.Const(name), [nodes.Operand("notin", _load(_INHERITED))])
            yield nodes.If(free, [node], [], [], lineno=node.lineno)
        elif isinstance(node, nodes.Assign) and isinstance(node.target, nodes.Tuple):
            copies = []
            for target in node.target.find_all(nodes.Name):
                name, target.name = target.name, f"_unpacked_{target.name}"
                copies.append(nodes.Assign(nodes.Name(name, "store"), _load(target.name)))
            yield node
            yield from _guarded(copies)
        else:
            if isinstance(node, nodes.If):
                node.body, node.else_ = list(_guarded(node.body)), list(_guarded(node.else_))
                for branch in node.elif_:
                    branch.body = list(_guarded(branch.body))
            yield node


def _load(name: str) -> nodes.Name:
    return nodes.Name(name, "load")
