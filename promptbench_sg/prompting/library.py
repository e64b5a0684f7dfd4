"""Finding template files, with all the files that they extend, include or import."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, TemplateSyntaxError, meta, nodes

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import read_text, user_path
from promptbench_sg.core.task import Task
from promptbench_sg.core.template_source import TemplateSource

SUFFIX = ".jinja"
PLAIN = "plain"
PANEL = "panel"
PANEL_NAMES = tuple(
    f"{PANEL}-{name}"
    for name in (
        *("direct", "question_first", "claim", "exam", "expert"),
        *("casual", "tagged", "grader", "numbered", "guidelines"),
    )
)
"""Claims across prompts rest on these, so neither they nor their files ever change."""
MAX_FILES = 50
_PACKAGE = Path(__file__).parent.parent
# Inside the wheel, or beside the package in a checkout.
SHIPPED = _PACKAGE / "prompts" if (_PACKAGE / "prompts").is_dir() else _PACKAGE.parent / "prompts"


def is_path(name: str) -> bool:
    return name.endswith(SUFFIX) or "/" in name


def parse(source: TemplateSource, environment: Environment) -> nodes.Template:
    try:
        return environment.parse(source.text)
    except TemplateSyntaxError as error:
        raise InputError(f"{source.origin}, line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise InputError(f"{source.origin}: nested too deeply.") from None


def _plain(task: Task) -> TemplateSource:
    return TemplateSource(PLAIN, f"{task.name}/{PLAIN}", task.plain_template)


class Library:
    """The shipped templates, under a user's folder of the same layout: `<task>/<name>.jinja`."""

    def __init__(self, own_folder: Path | None = None) -> None:
        if own_folder and not own_folder.is_dir():
            raise InputError(f"The template folder {own_folder} does not exist.")
        self._roots = [own_folder, SHIPPED] if own_folder else [SHIPPED]

    def names(self, task: Task) -> list[str]:
        """What `all` stands for. Experiments and their bills depend on it, so it never grows."""
        return [*([PLAIN] if task.plain_template else []), *sorted(self._files(task))]

    def panel(self, task: Task, required: bool = True) -> list[str]:
        names = list(self._panel_files(task))
        if required and not names:
            raise InputError(
                f"The {PANEL} is written for SuperGLUE's tasks, and {task.name} has none. Use "
                "--template all, a glob of your own files, or --vary format."
            )
        return names

    def find(self, task: Task, name: str) -> TemplateSource:
        if is_path(name):
            return self._load(user_path(name), task, (), [])
        if path := self._files(task).get(name):
            return self._load(path, task, (), [])
        if name == PLAIN and task.plain_template:
            return _plain(task)
        if path := self._panel_files(task).get(name):
            return replace(self._load(path, task, (), []), name=name)
        known = [*self.names(task), *self.panel(task, required=False)]
        raise unknown("template", name, known, task.name)

    def _panel_files(self, task: Task) -> dict[str, Path]:
        folder = SHIPPED / (task.family or task.name) / PANEL
        if not (task.suite or task.family) or not folder.is_dir():
            return {}
        return {name: folder / f"{name.removeprefix(f'{PANEL}-')}{SUFFIX}" for name in PANEL_NAMES}

    def _folders(self, task: Task) -> list[Path]:
        names = dict.fromkeys([task.name, task.family or task.name])
        # A user's file may share a benchmark's name without sharing its fields.
        roots = self._roots if task.suite or task.family else self._roots[:-1]
        return [root / name for root in roots for name in names]

    def _files(self, task: Task) -> dict[str, Path]:
        folders = reversed(self._folders(task))
        return {path.stem: path for folder in folders for path in folder.glob(f"*{SUFFIX}")}

    def _load(
        self, path: Path, task: Task, chain: Sequence[Path], loaded: list[Path]
    ) -> TemplateSource:
        shipped = path.is_relative_to(SHIPPED)
        origin = path.relative_to(SHIPPED).as_posix() if shipped else str(path)
        loaded.append(path)
        if len(loaded) > MAX_FILES:
            raise InputError(f"{loaded[0]} draws on more than {MAX_FILES} other templates.")
        source = TemplateSource(path.stem, origin, read_text(path))
        return self.completed(source, task, path, [*chain, path.resolve()], loaded)

    def completed(
        self,
        source: TemplateSource,
        task: Task,
        path: Path | None = None,
        chain: Sequence[Path] = (),
        loaded: list[Path] | None = None,
    ) -> TemplateSource:
        """The template with those that it draws on. Without a `path`, it was given as text."""
        origin, path, loaded = source.origin, path or Path(source.origin), loaded or []
        uses = {}
        for reference in meta.find_referenced_templates(parse(source, Environment())):
            if reference is None:
                raise InputError(f"{origin}: name the template to extend or include in quotes.")
            used = self._resolve(reference, path, task, chain)
            uses[reference] = self._load(used, task, chain, loaded) if used else _plain(task)
        return TemplateSource(source.name, origin, source.text, uses)

    def _resolve(
        self, reference: str, user: Path, task: Task, chain: Sequence[Path]
    ) -> Path | None:
        """Skips the files on the way here, so that `classic.jinja` can extend our `classic`.

        None stands for the plain template, which is the `instruct` of a task that has no other.
        """
        if Path(reference).is_absolute() or ".." in Path(reference).parts:
            raise InputError(f"{user}: {reference!r} is outside the template folders.")
        name = reference if reference.endswith(SUFFIX) else reference + SUFFIX
        for folder in (user.parent, *self._folders(task), *self._roots):
            if (folder / name).is_file() and (folder / name).resolve() not in chain:
                return folder / name
        if task.plain_template and name.removesuffix(SUFFIX) in (PLAIN, "instruct"):
            return None
        if member := self._panel_files(task).get(name.removesuffix(SUFFIX)):
            return member
        if (user.parent / name).is_file():
            raise InputError(f"{user}: {reference!r} extends or includes itself.")
        known = [f"{task.family or task.name}/{each}{SUFFIX}" for each in self._files(task)]
        raise unknown("template", reference, known, str(user))
