"""The papers behind the data sets, as BibTeX and as citations in a sentence."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.resources import files

SOFTWARE = "promptbench-sg"
_RTE = ("dagan2006pascal", "barhaim2006second", "giampiccolo2007third", "bentivogli2009fifth")
PAPERS = {
    "superglue": ("wang2019superglue",),
    "glue": ("wang2019glue",),
    "boolq": ("clark2019boolq",),
    "cb": ("demarneffe2019commitmentbank",),
    "copa": ("roemmele2011choice",),
    "multirc": ("khashabi2018looking",),
    "record": ("zhang2018record",),
    "rte": _RTE,
    "wic": ("pilehvar2019wic",),
    "wsc": ("levesque2012winograd",),
    "axb": ("wang2019glue",),
    "axg": ("rudinger2018gender", "poliak2018collecting"),
    "cola": ("warstadt2019neural",),
    "sst2": ("socher2013recursive",),
    "mrpc": ("dolan2005automatically",),
    "qqp": ("iyer2017quora",),
    "stsb": ("cer2017semeval",),
    "mnli_m": ("williams2018broad",),
    "mnli_mm": ("williams2018broad",),
    "qnli": ("rajpurkar2016squad",),
    "glue_rte": _RTE,
    "wnli": ("levesque2012winograd",),
    "ax": ("wang2019glue",),
}
"""A suite or a task -> the keys in `references.bib` that its users are asked to cite."""
TWINS = {"copa": ("kavumba2019choosing",), "boolq": ("gardner2020evaluating",)}
"""The same for a task's published counterparts."""

# Names in a sentence are made printable first, so none can hold these marks.
_CITATION = re.compile("\x01(.*?)\x02")


def cite(keys: Iterable[str]) -> str:
    """A citation's placeholder, which follows a name until `written_out` gives it its form."""
    return f"\x01{','.join(keys)}\x02"


def cited_in(text: str) -> list[str]:
    return list(dict.fromkeys(key for keys in _CITATION.findall(text) for key in keys.split(",")))


def written_out(text: str, escape: Callable[[str], str], form: Callable[[list[str]], str]) -> str:
    parts = enumerate(_CITATION.split(text))
    return "".join(form(part.split(",")) if n % 2 else escape(part) for n, part in parts)


def in_words(keys: Sequence[str]) -> str:
    papers = [_author_and_year(entries()[key]) for key in keys if key != SOFTWARE]
    return f" ({'; '.join(papers)})" if papers else ""


def in_latex(keys: Sequence[str]) -> str:
    return rf"~\cite{{{','.join(keys)}}}"


@cache
def entries() -> dict[str, str]:
    text = files(__package__).joinpath("references.bib").read_text(encoding="utf-8")
    return {
        each[each.index("{") + 1 : each.index(",")]: each for each in text.strip().split("\n\n")
    }


def _author_and_year(entry: str) -> str:
    fields = dict(re.findall(r"(\w+) = \{(.*)\},", entry))
    names = [author.partition(",")[0] for author in fields["author"].split(" and ")]
    return f"{' and '.join(names) if len(names) < 3 else f'{names[0]} et al.'}, {fields['year']}"
