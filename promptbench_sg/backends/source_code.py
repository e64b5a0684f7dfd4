"""A Python function's version: a digest of its source code. None where it has no source."""

import ast
import inspect
import linecache
from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import Any

from promptbench_sg.core.hashing import digest


def text_version(function: Callable[..., Any]) -> str | None:
    """A hash of a function's lines as they are written, which is what its replies hold."""
    try:
        return digest(inspect.getsource(function), length=8)
    except (OSError, TypeError):
        return None


def code_version(function: Callable[..., Any]) -> str | None:
    """A hash of a function without its comments and layout, or whatever shares a lambda's line."""
    as_written = text_version(function)
    if as_written and (code := getattr(inspect.unwrap(function), "__code__", None)):
        with suppress(SyntaxError):
            tree = ast.parse("".join(linecache.getlines(code.co_filename)))
            if own := [ast.unparse(node) for node in ast.walk(tree) if _defines(node, code)]:
                return digest(own, length=8)
    return as_written


def _defines(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        first_line = min(each.lineno for each in (node, *node.decorator_list))
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if not (isinstance(node, ast.Lambda) and code.co_name == "<lambda>"):
        return False
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = ((line or 0, column or 0) for line, _, column, _ in code.co_positions())
    return node.lineno == code.co_firstlineno and any(start <= place < end for place in places)
