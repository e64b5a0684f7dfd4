"""The docs' commands, examples and links, with scripted hosted models and the demo's sample."""

import json
import os
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT
from scripted import Provider

from promptbench_sg import evaluate

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
LONG = re.compile("h3_paper_row|template_experiment")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines()]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps({**row, "idx": n}) + "\n" for n, row in enumerate(rows)))


@pytest.fixture
def workplace(sample, monkeypatch):
    """A clone's examples, and the sample where downloads would be."""
    shutil.copytree(ROOT / "examples", "examples")
    data = Path(os.environ["PBSG_HOME"], "data", "superglue")
    shutil.copytree(sample, data)
    for split in data.glob("*/val.jsonl"):
        shutil.copy(split, split.with_name("test.jsonl"))
    pairs = list(map(json.loads, (data / "RTE/val.jsonl").read_text().splitlines()))
    write_rows(data / "RTE/train.jsonl", pairs * 5)
    renamed = (
        {**row, "sentence1": row["premise"], "sentence2": row["hypothesis"]} for row in pairs
    )
    write_rows(data / "AX-b/AX-b.jsonl", renamed)
    write_rows(data / "AX-g/AX-g.jsonl", [row for row in pairs for _ in range(2)])
    with Provider() as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        yield


def carry_out(command, pbsg):
    program, *words = shlex.split(command)
    if program == "python":
        runpy.run_path(*words)
        return
    assert program == "pbsg"
    if "vllm" in command:  # test_vllm.py has the server
        words.insert(1, "--dry-run")
    if "template_experiment" in command:  # the larger model would only take longer
        words += ["-m", "hf:google/flan-t5-small"]
    outcome = pbsg("", *words, *(["--limit", 1, "--seeds", 0] if LONG.search(command) else []))
    assert outcome.status == 0, f"{command}\n{outcome.err}"
    assert outcome.out, command


@each_page([page for page in PAGES if commands(page)])
def test_the_commands_run(page, workplace, pbsg):
    for text in (*blocks(page, "toml"), *blocks(page, "jinja")):
        if named := re.match(r"\{?# (\w+\.(?:toml|jinja))\b", text):
            Path(named[1]).write_text(text)
    follows_readme = page != PAGES[0] and "runs/first" in page.read_text()
    for command in commands(PAGES[0]) * follows_readme + commands(page):
        carry_out(command, pbsg)
    for code in blocks(page, "python"):
        if "load_prompt(" in code:  # it opens a file that the commands wrote
            exec(code, {})


def test_the_demo_gives_suite_scores_and_the_next_command(pbsg):
    outcome = pbsg("demo --json")
    assert outcome.status == 0
    assert [(row["shots"], row["partial"]) for row in outcome.json["suites"]] == [
        (0, True),
        (2, True),
    ]
    assert "model-written" in outcome.err
    assert outcome.err.splitlines()[-1].lstrip().startswith("pbsg run -m hf:")


def test_the_templates_render(pbsg, sample):
    for task, text in zip(
        ("boolq", "copa", "boolq"), blocks(ROOT / "docs/templates.md", "jinja"), strict=True
    ):
        Path("shown.jinja").write_text(text)
        assert pbsg(f"templates check shown.jinja -t {task} --data", sample).status == 0


def test_the_experiment_file_plans(pbsg, workplace):
    Path("shown.toml").write_text(*blocks(ROOT / "docs/experiments.md", "toml"))
    assert pbsg("run shown.toml --dry-run --json").json["usage"]["requests"] == 12 * 2 * (1 + 3)


def test_the_plugin_works(tmp_path, monkeypatch):
    page = ROOT / "docs/architecture.md"
    [points], [code] = blocks(page, "toml"), blocks(page, "python")
    (tmp_path / "my_package.py").write_text(code)
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (info / "entry_points.txt").write_text(re.sub(r'project\.entry-points\.|"', "", points))
    monkeypatch.syspath_prepend(tmp_path)
    assert evaluate("echo:any", "sizes").rows()[0]["score"] == 100


def test_the_reference_is_what_the_declarations_give():
    page = (ROOT / "docs/reference.md").read_text()
    rewritten = runpy.run_path(ROOT / "docs/write_reference.py")["rewritten"]
    assert rewritten(page) == page, "run: python docs/write_reference.py"
    assert rewritten(page.replace("| `--budget USD`", "| `--cap USD`")) == page


@each_page([*PAGES, ROOT / "CONTRIBUTING.md"])
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert heading in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles], heading
