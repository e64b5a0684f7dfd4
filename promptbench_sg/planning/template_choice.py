"""What `--template` stands for on one task: names, sets, globs, paths and promptsource's files."""

import glob
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import user_path
from promptbench_sg.core.task import Example, Task
from promptbench_sg.core.template_source import (
    TemplateSource,
    in_yaml,
    inline_source,
    is_inline,
    matches,
    only_wildcards,
)
from promptbench_sg.prompting.library import PANEL, PANEL_NAMES, Library, is_path

if TYPE_CHECKING:
    from promptbench_sg.planning.hub_templates import HubFile

ALL, PROMPTSOURCE = "all", "promptsource"
_HUB_LAYOUTS = ("*/templates.yaml", "*/*/templates.yaml")


class TemplateChoice:
    """A template's *key* is its name, its path, its own text, or `FILE.yaml#NAME`."""

    def __init__(
        self,
        task: Task,
        folder: Path | None,
        recorded: Mapping[str, TemplateSource],
        example: Callable[[], Example],
    ) -> None:
        """`recorded` comes from the run that is repeated, whose files may have changed or gone."""
        self._task, self._folder, self._recorded, self._example = task, folder, recorded, example
        self._files: dict[Path, HubFile] = {}
        self._translated: dict[str, TemplateSource] = {}
        self._expanded: dict[str, list[str]] = {}

    def keys(self, asked: Sequence[str]) -> list[str]:
        for each in asked:
            if each not in self._expanded:
                self._expanded[each] = self._expand(each)
        if keys := list(dict.fromkeys(key for each in asked for key in self._expanded[each])):
            return keys
        others = [f"{f.path} is for {f.title}" for f in self._files.values() if not f.skipped]
        reasons = [*self._skipped(), *(f"{text}." for text in others[:3])]
        advice = " ".join(reasons) or "Name one with --template."
        raise InputError(f"{self._task.name} has no templates. {advice}")

    def source(self, key: str) -> TemplateSource:
        if known := self._recorded.get(key) or self._translated.get(key):
            return known
        if is_inline(key):
            return self._library.completed(inline_source(key), self._task)
        return self._library.find(self._task, key)

    def warnings(self) -> list[str]:
        return [f"{self._task.name}: {text}" for text in self._skipped()]

    def _skipped(self) -> list[str]:
        return [
            f"Skipped {', '.join(map(repr, names))} of {file.path}: {reason}."
            for file in self._files.values()
            for reason, names in file.skipped.items()
        ]

    @cached_property
    def _library(self) -> Library:
        return Library(self._folder)

    @cached_property
    def _hub_path(self) -> Path | None:
        folder = self._folder
        # Other runs need not load the YAML reader.
        if not folder or not any(any(folder.glob(pattern)) for pattern in _HUB_LAYOUTS):
            return None
        from promptbench_sg.planning.hub_templates import file_under

        return file_under(folder, self._task)

    def _expand(self, asked: str) -> list[str]:
        if asked in self._recorded or is_inline(asked):
            return [asked]
        if repeated := [key for key in self._recorded if self._stood_for(asked, key)]:
            return repeated
        if parts := in_yaml(asked):
            return self._from_yaml(*parts)
        names = self._library.names(self._task)
        if asked == ALL:
            return names + (self._from_yaml(str(self._hub_path), None) if self._hub_path else [])
        if asked in names:
            return [asked]
        if asked == PANEL:
            return self._library.panel(self._task)
        if asked == PROMPTSOURCE:
            if not self._hub_path:
                raise InputError(
                    f"{self._task.name}: --template {PROMPTSOURCE} needs a --template-dir that has "
                    "this task's templates.yaml, such as promptsource's `templates` folder."
                )
            return self._from_yaml(str(self._hub_path), None)
        if self._hub_path and asked in (file := self._file(self._hub_path)).entries:
            return self._kept([file.one(asked)])
        if not _is_glob(asked):
            return [asked]
        return _files_like(asked) if is_path(asked) else self._names_like(asked, names)

    def _stood_for(self, asked: str, key: str) -> bool:
        """Whether a recorded template is one that this would have given."""
        name, recorded_yaml = self._recorded[key].name, in_yaml(key)
        if parts := in_yaml(asked):
            if recorded_yaml is None or not matches(recorded_yaml[0], parts[0]):
                return False
            return parts[1] in (None, name, recorded_yaml[1])
        if asked == ALL:
            own_file = not recorded_yaml and (is_path(key) or is_inline(key))
            return not own_file and key not in PANEL_NAMES
        if asked == PANEL:
            return key in PANEL_NAMES
        if recorded_yaml:
            by_name = asked == name or (_is_glob(asked) and matches(name, asked))
            return asked == PROMPTSOURCE or by_name
        return is_path(asked) == is_path(key) and matches(key, asked)

    def _names_like(self, pattern: str, names: list[str]) -> list[str]:
        known = [*names, *self._library.panel(self._task, required=False)]
        keys = [name for name in known if matches(name, pattern)]
        if self._hub_path:
            file = self._file(self._hub_path)
            keys += self._kept(file.originals(lambda name: matches(name, pattern)))
        if not keys:
            raise unknown("template", pattern, known, self._task.name)
        return keys

    def _from_yaml(self, written: str, name: str | None) -> list[str]:
        if self._recorded and not os.path.exists(written) and not _is_glob(written):
            return []  # it had nothing for this task, or the run would have recorded that
        keys = []
        for path in _files_like(written) if _is_glob(written) else [written]:
            file = self._file(user_path(path))
            if file.is_for_another_task:
                continue
            if name is None:
                keys += self._kept(file.originals())
            else:  # under the name or id that was asked for, which a repeat asks for again
                keys.append(f"{file.path}#{name}")
                self._translated[keys[-1]] = file.one(name)
        return keys

    def _file(self, path: Path) -> "HubFile":
        from promptbench_sg.planning.hub_templates import HubFile

        if path not in self._files:
            self._files[path] = HubFile(path, self._task, self._example())
        return self._files[path]

    def _kept(self, sources: Iterable[TemplateSource]) -> list[str]:
        by_key = {source.origin: source for source in sources}
        self._translated |= by_key
        return list(by_key)


def _is_glob(asked: str) -> bool:
    return ("*" in asked or "?" in asked) and not os.path.exists(asked)


def _files_like(pattern: str) -> list[str]:
    found = glob.glob(only_wildcards(str(user_path(pattern))), recursive=True)
    if files := sorted(filter(os.path.isfile, found)):
        return files
    raise InputError(f"No template file matches {pattern}.")
