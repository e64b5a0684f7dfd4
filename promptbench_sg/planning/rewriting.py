"""New templates made from the text of others."""

import re
from dataclasses import replace

from promptbench_sg.core.template_source import TemplateSource

_PARENT = "start.jinja"
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_PLAIN_INSTRUCTION = re.compile(rf"^\{{% set instruction = (?:{_STRING}) %\}}\r?\n", re.MULTILINE)
_REFERENCE = re.compile(rf"(\{{%[-+]?\s*(?:extends|include|import|from)[\s(]*)({_STRING})")


def literal(text: str) -> str:
    """The text as a Jinja string, so that no braces in it are ever run."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in escaped) + '"'


def with_instruction(source: TemplateSource, instruction: str) -> TemplateSource:
    statement = f"{{% set instruction = {literal(instruction)} %}}\n"
    without = replace(source, text=_PLAIN_INSTRUCTION.sub("", source.text, count=1))
    if _mentions(without, "instruction"):
        return extending(source, statement)
    return replace(without, text=statement + without.text)


def with_setting(source: TemplateSource, name: str, statements: str) -> TemplateSource:
    """The template with `statements` that set `name`.

    It stays one file, unless it sets that itself.
    """
    if _mentions(source, name):
        return extending(source, statements)
    return replace(source, text=statements + source.text)


def extending(source: TemplateSource, statements: str) -> TemplateSource:
    return replace(
        source, text=f'{{% extends "{_PARENT}" %}}\n{statements}', uses={_PARENT: source}
    )


def as_files(source: TemplateSource, folder: str) -> tuple[TemplateSource, dict[str, str]]:
    """The template with all that it draws on moved to `folder`, and those files' texts by name."""
    files: dict[str, str] = {}

    def moved(each: TemplateSource, way: str) -> TemplateSource:
        names, uses = {}, {}
        for reference, used in each.uses.items():
            inner = moved(used, "")
            name = f"{len(files) + 1}.jinja"
            files[name] = inner.text
            names[reference], uses[way + name] = way + name, inner

        def renamed(found: re.Match[str]) -> str:
            name = names.get(found[2][1:-1])
            return found[1] + literal(name) if name else found[0]

        return replace(each, text=_REFERENCE.sub(renamed, each.text), uses=uses)

    return moved(source, f"{folder}/"), files


def _mentions(source: TemplateSource, name: str) -> bool:
    return re.search(rf"\b{name}\b", source.text) is not None
