"""A cache that is damaged, or that cannot be written to."""

import hashlib
import os
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.hosted import GPT, assert_all_answered, command, evaluate

from promptbench_sg.core.messages import Response
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.repair import repair

PAGE = 4096


def overwrite(database, page, content=bytes(PAGE)):
    with database.open("r+b") as file:
        file.seek(page * PAGE)
        file.write(content)


def fill(cache, count):
    """Every fifth reply is longer than a page."""
    replies = {
        hashlib.sha256(bytes([n])).hexdigest(): Response(f"<{n}é>" * (700 + n if n % 5 == 0 else 9))
        for n in range(count)
    }
    for key, reply in replies.items():
        cache.put(key, "profile", reply)
    return replies


def responses_in(cache, keys):
    return {key: response for key, response, _ in cache.get_many(list(keys))}


def test_the_command_that_a_damaged_cache_names_saves_the_rest(provider, pbsg):
    evaluate(GPT, 277, cache="my cache")
    database = Path("my cache", "cache.db")
    page = database.read_bytes().index(b"Item 100.") // PAGE
    lost = database.read_bytes()[page * PAGE : (page + 1) * PAGE].count(b'"response"')
    overwrite(database, page)

    refused = pbsg(command(GPT), "--cache", "my cache")
    assert refused.status == 2
    program, *arguments = shlex.split(refused.err.partition("run: ")[2])
    assert program == "pbsg"
    damaged = database.read_bytes()
    said = pbsg(*arguments).out
    assert f"Saved {277 - lost} responses" in said
    assert f"the {lost} that could not be read" in said
    assert next(database.parent.glob("before-repair-*/cache.db")).read_bytes() == damaged

    provider.calls.clear()
    assert_all_answered(evaluate(GPT, cache="my cache"), 277)
    assert len(provider.calls) == lost < 20


def test_whichever_page_is_damaged_only_the_entries_on_it_are_lost():
    with Cache(Path("whole")) as cache:
        replies = fill(cache, 30)
    content = Path("whole", "cache.db").read_bytes()
    losses = []
    for page in range(len(content) // PAGE):
        folder = Path(shutil.copytree("whole", f"copy-{page}"))
        noise = random.Random(page).randbytes(PAGE - 1)
        overwrite(folder / "cache.db", page, b"\x0d" + noise if page % 3 == 2 else bytes(PAGE))
        saved = repair(folder).responses
        with Cache(folder) as cache:
            found = responses_in(cache, replies)
        on_page = content[page * PAGE : (page + 1) * PAGE]
        touched = {
            key
            for n, key in enumerate(replies)
            if rb"<%d\u00e9>" % n in on_page or (on_page[0] == 0x0D and key.encode() in on_page)
        }
        assert found.items() <= replies.items()
        assert replies.keys() - found.keys() <= touched
        losses.append(len(replies) - saved)
    assert losses[0] == 0 < max(losses)


def test_a_repair_reads_the_log_that_a_killed_process_left():
    with Cache(Path("live")) as cache:
        replies = fill(cache, 20)
        shutil.copytree("live", "killed")
    overwrite(Path("killed", "cache.db"), 0)
    assert repair(Path("killed")).lost == 0
    with Cache(Path("killed")) as cache:
        assert responses_in(cache, replies) == replies


def test_a_run_restores_the_settings_that_a_repair_could_not_save(provider, pbsg):
    evaluate(GPT, 2)
    with Cache() as cache:
        cache.set_note("profile", next(iter(cache.notes("profile"))), None)
    assert "repeat their run with --offline" in pbsg("cache export all.gz").err
    evaluate(GPT, offline=True)
    assert "Wrote 2 responses" in pbsg("cache export all.gz").out


def test_a_repair_needs_a_cache(pbsg):
    assert "no cache in typo" in pbsg("cache repair --cache typo").err


def bound_by_permissions(*commands):
    """The commands' exit statuses and messages. Root runs them without its right to write."""
    limits = []
    if os.geteuid() == 0:
        limits = [shutil.which("setpriv") or pytest.skip("needs setpriv, as root")]
        limits += ["--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    script = (
        "import sys; from promptbench_sg.cli import run_command\n"
        "print(*[run_command(each.split()) for each in sys.argv[1:]])"
    )
    done = subprocess.run(
        [*limits, sys.executable, "-c", script, *commands], capture_output=True, text=True
    )
    return done.stdout.splitlines()[-1], done.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_cache_serves_all_but_buying(provider, pbsg):
    evaluate(GPT, 6, limit=4, cache="closed")
    with Cache(Path("killed")):  # while it is open, the replies are in the log alone
        evaluate(GPT, limit=4, cache="killed")
        shutil.copytree("killed", "with-log")
    for folder in (Path("closed"), Path("with-log")):
        for path in (*folder.iterdir(), folder):
            path.chmod(0o555)
    provider.calls.clear()
    commands = [
        f"{each} --cache {cache}"
        for cache in ("closed", "with-log")
        for each in (
            f"{command(GPT)} --limit 4 --offline",
            f"{command(GPT)} --limit 4",
            f"{command(GPT)} --dry-run",
            f"cache export {cache}.gz",
            "cache stats",
            command(GPT),
            "cache prune --older-than 0 --yes",
        )
    ]
    statuses, said = bound_by_permissions(*commands)
    assert statuses == "0 0 0 0 0 2 2 0 0 0 0 0 2 2"
    assert said.count("is read-only") == 4
    assert provider.calls == []
    assert "4 added" in pbsg("cache import with-log.gz --cache copy").out
