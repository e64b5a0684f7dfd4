"""`-o` replaces our own earlier output, any other file under --force, and never a store."""

import zipfile
from pathlib import Path

import pytest
from helpers.hosted import GPT, command, write_items

COMMANDS = {
    "report.html": "report run -o",
    "report.csv": "report run -o",
    "report.md": "report run --details -o",
    "report.tex": "report run --details -o",
    "report.svg": "report run -o",
    "report.png": "report run -o",
    "report.pdf": "report run -o",
    "study.zip": "pack run --cache cache -o",
    "replies.gz": "cache export --cache cache",
    "entry.zip": "submit run --allow-partial --cell CELL -o",
}


@pytest.fixture
def write(provider, pbsg):
    write_items(4)
    run = pbsg(f"{command(GPT)} --template instruct,question --cache cache --out run --json")
    cell = run.json["results"][0]["cell"]
    return lambda words, *more: pbsg(words.replace("CELL", cell), *more)


@pytest.mark.parametrize("name", COMMANDS)
def test_only_our_own_output_is_replaced_without_force(write, name):
    file, words = Path(name), COMMANDS[name]
    file.touch()
    assert write(words, name).status == 0
    ours = file.read_bytes()
    assert write(words, name).status == 0
    theirs = [b"text,label\nmy own,row\n"]
    if name.endswith((".md", ".tex")):
        theirs += [b"My paper\n\n" + ours, ours + b"\nMy conclusions\n"]
    if name.endswith(".zip"):
        with zipfile.ZipFile("other", "w") as archive:
            archive.writestr("BoolQ.jsonl", '{"idx": 0, "label": "true"}')
        theirs.append(Path("other").read_bytes())
    for content in theirs:
        file.write_bytes(content)
        refused = write(words, name)
        assert (refused.status, "--force" in refused.err, file.read_bytes()) == (2, True, content)
    assert write(words, name, "--force").status == 0
    assert file.read_bytes() != theirs[-1]


def test_one_kind_of_output_does_not_replace_another(write):
    assert write(COMMANDS["study.zip"], "paid.zip").status == 0
    for other in ("entry.zip", "replies.gz"):
        assert write(COMMANDS[other], "paid.zip").status == 2


@pytest.mark.parametrize(
    "words", ["report run --format csv -o", *map(COMMANDS.get, ("study.zip", "replies.gz"))]
)
def test_the_cache_and_a_runs_files_are_never_replaced(write, words):
    Path("link").symlink_to("cache/cache.db")
    Path("folder").mkdir()
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    for target in (*before, "cache/cache.db", "cache/../cache/cache.db-wal", "link", "folder"):
        assert write(words, target, "--force").status == 2
    assert {path: path.read_bytes() for path in before} == before
    assert write("run run --offline --cache cache").status == 0


@pytest.mark.parametrize("cache", ["run", "run/cache", "link/cache"])
def test_a_cache_is_not_put_where_the_next_run_would_move_it(write, provider, cache):
    Path("link").symlink_to("run")
    provider.calls.clear()
    outcome = write(f"run run --out run --cache {cache}")
    assert (outcome.status, "cannot be inside" in outcome.err, provider.calls) == (2, True, [])


@pytest.mark.parametrize("task", ["checked.csv", "task.toml"])
def test_labels_that_became_a_runs_data_are_no_longer_our_output(provider, pbsg, task):
    rows = "".join(f"item {n},{('yes', 'no')[n % 2]},,ok\n" for n in range(6))
    Path("checked.csv").write_text(content := f"text,prediction,confidence,status\n{rows}")
    Path("task.toml").write_text('data = "checked.csv"\nlabel = "prediction"\n')
    Path("new.csv").write_text("text\nitem 7\n")
    label = "--label prediction" * task.endswith(".csv")
    assert pbsg(f"run -m {GPT} -t {task} {label} --out run --template", "{{ text }}").status == 0
    refused = pbsg("predict run new.csv -o checked.csv")
    assert (refused.status, Path("checked.csv").read_text()) == (2, content)
    assert pbsg("predict run new.csv -o checked.csv --force").status == 0
