"""`--perturb`: a task's items in a changed form, with the same templates and shots."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import product
from pathlib import Path

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example
from promptbench_sg.planning.material import Item, Material, content_hash
from promptbench_sg.runs.manifest import DataFile
from promptbench_sg.tasks.changes.texts import Text, texts_of, with_texts
from promptbench_sg.tasks.changes.twins import FEW_HAVE_TWINS, has_twins, twins_of
from promptbench_sg.tasks.changes.typos import with_typos


def changed_materials(materials: Sequence[Material], source: str | Path) -> list[Material]:
    """The tasks with their items changed by `typos`, `twins` or a file.

    One that has no such items is left out.
    """
    if isinstance(source, Path):
        if len(materials) > 1:
            raise InputError(f"{source} can change only one task's items, and the run has several.")
        found = [_from_file(materials[0], source)]
    elif source == "twins":
        found = [_twins(each) for each in materials if has_twins(each.task)]
        if not found:
            raise InputError("Only COPA and BoolQ have published twins. Try --perturb typos.")
    else:
        seed = materials[0].experiment.sample_seed
        found = [
            rewritten(each, "typos", lambda text: with_typos(text, seed)) for each in materials
        ]
    if not (found := [each for each in found if each.items]):
        why = why_unchanged(str(source), [each.task.name for each in materials])
        raise InputError(f"--perturb {source} has no changed form for any of the run's items.{why}")
    return found


def why_unchanged(source: str, tasks: Sequence[str]) -> str:
    return FEW_HAVE_TWINS if source == "twins" and "boolq" in tasks else ""


def texts_in(material: Material, item: Item) -> list[Text]:
    return texts_of(material.task, item.example, material.split.identifiers)


def rewritten(material: Material, name: str, rewrite: Callable[[Text], str | None]) -> Material:
    """An item is left out if `rewrite` fails for one of its texts, or changes none."""
    forms = {}
    for item in material.items:
        texts = texts_in(material, item)
        new = {each.field: text for each in texts if (text := rewrite(each)) is not None}
        if len(new) == len(texts) and any(new[each.field] != each.text for each in texts):
            forms[item.example.id] = [with_texts(material.task, item.example, new)]
    return _with_forms(material, name, forms)


def _twins(material: Material) -> Material:
    shots = set(_ids_of_shots(material))
    examples = [item.example for item in material.items if item.example.id not in shots]
    forms, sha256 = twins_of(material.task, examples, material.experiment.data)
    material.changed_files["twins"] = DataFile(sha256, sum(map(len, forms.values())), False)
    return _with_forms(material, "twins", forms)


def _ids_of_shots(material: Material) -> Iterator[str]:
    """The ids of the shots that all other items get, where the items are the training split."""
    experiment = material.experiment
    if material.split_name != "train" or experiment.per_item_shots:
        return
    samplers = [name for name in experiment.sampler if name != "similar"]
    for shots, sampler, seed in product(experiment.shots, samplers, experiment.seeds):
        pick = material.shot_picker(Cell("", "", shots, seed, sampler))
        yield from (shot.id for item in material.items[:2] for shot in pick(item.example))


def _from_file(material: Material, path: Path) -> Material:
    task = material.task
    if not task.load_changed:
        raise InputError(f"{path} cannot be matched to {task.name}, which is not read from a file.")
    examples = task.load_changed(material.split_name, path)
    originals = {each.id: each for each in material.split.examples}
    if strays := [each.id for each in examples if each.id not in originals]:
        raise InputError(f"{path}: no item of {task.name} has the id {strays[0]!r}.")
    if all(each.fields == originals[each.id].fields for each in examples):
        raise InputError(f"{path} changes the text of no item of {task.name}.")
    forms = {
        x.id: [x if x.gold is not None else replace(x, gold=originals[x.id].gold)] for x in examples
    }
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    material.changed_files[path.name] = DataFile(sha256, len(examples), False)
    return _with_forms(material, path.name, forms)


def _with_forms(material: Material, name: str, forms: Mapping[str, Sequence[Example]]) -> Material:
    """Items that are scored together are changed all or not at all."""
    lacking = {item.example.group for item in material.items if not forms.get(item.example.id)}
    changed = copy(material)
    changed.input, changed.items = name, []
    for item in material.items:
        original = item.example
        for number, form in enumerate(() if original.group in lacking else forms[original.id]):
            mark = f"~{name}" + (f"-{number + 1}" if number else "")
            group, cluster = original.group + mark, original.cluster
            example = replace(form, id=original.id + mark, group=group, cluster=cluster)
            changed.items.append(Item(example, item.rank, content_hash(example), original))
    return changed
