"""Where a benchmark's files are: in the user's `--data` folder, or in our downloads."""

from collections.abc import Iterator
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_folder
from promptbench_sg.tasks.source import Source

_HUB_SUFFIXES = (".jsonl", ".parquet", ".arrow")


def locate(source: Source, split: str, data: Path | None) -> Path:
    if data is None:
        downloads = user_folder("data")
        if found := _find(source, split, downloads):
            return found
        from promptbench_sg.tasks.download import download

        return download(source, split, downloads)
    if not data.is_dir():
        raise InputError(f"The data folder {data} does not exist.")
    if found := _find(source, split, data):
        return found
    raise InputError(
        f"{data} has no {split} split of {source.folder}: expected "
        f"{Path(data, source.suite, source.folder, source.files[split])}, or the Hub's "
        f"{Path(source.suite, source.hub_config, source.hub_splits[split])}.jsonl. "
        "Leave out --data to download it."
    )


def _find(source: Source, split: str, data: Path) -> Path | None:
    return next((path for path in _candidates(source, split, data) if path.is_file()), None)


def _candidates(source: Source, split: str, data: Path) -> Iterator[Path]:
    """Official files come first."""
    suites = ("superglue", "super_glue") if source.suite == "superglue" else ("glue",)
    roots = [*(data / suite for suite in suites), data]
    for root in roots:
        yield root / source.folder / source.files[split]
    if data.resolve().name == source.folder:
        yield data / source.files[split]
    stem = source.hub_splits[split]
    for root in roots:
        folder = root / source.hub_config
        for suffix in _HUB_SUFFIXES:
            yield folder / f"{stem}{suffix}"
            yield folder / f"{stem}-00000-of-00001{suffix}"
        yield folder / stem / "data-00000-of-00001.arrow"  # as `save_to_disk` writes it
