"""The start token, thinking and unknown text, in process."""

import shutil
from functools import partialmethod
from pathlib import Path

import pytest
from helpers import chat_templates as templates
from helpers import tiny_models
from helpers.own_tasks import CASES
from helpers.plain_pass import assert_exact

from promptbench_sg import InputError, evaluate
from promptbench_sg.backends import local
from promptbench_sg.backends.hf.backend import HfBackend
from promptbench_sg.backends.hf.work import Generation
from promptbench_sg.cli.demo import SAMPLE

T5 = "hf:google/flan-t5-small"


def save(template, adds="$A", **options):
    words = tiny_models.tokenizer(adds, template, templates.MARKS)
    return tiny_models.save("model", words=words, **options)


def run(settings="", **options):
    return evaluate(f"hf:model{settings}", "cb", data=SAMPLE, limit=2, **options)


def requests(result):
    return result.summary["usage"]["requests"]


@pytest.fixture
def unexamined_run(monkeypatch):
    """Stores results as a release did that knew nothing of a template's needs."""

    def as_released(settings="", **options):
        with monkeypatch.context() as patch:
            patch.setattr(HfBackend, "examine", lambda self, facts, connect: facts)
            patch.setattr(HfBackend, "check_examined", lambda self, found: None)
            return run(settings, **options)

    return as_released


@pytest.fixture
def script(monkeypatch):
    """Makes the model's free replies these tokens. Constrained choices stay its own."""
    real = Generation._pick

    def say(tokens):
        def pick(job, logits):
            return real(job, logits) if job.allowed else [*tokens, 2][len(job.tokens)]

        monkeypatch.setattr(Generation, "_pick", pick)

    return say


def test_a_start_that_only_the_chat_template_adds_is_given_to_the_text_form(unexamined_run):
    model, bare = save(templates.WITH_START)
    starting = tiny_models.tokenizer("<s> $A", templates.WITH_START, templates.MARKS)
    assert_exact(unexamined_run(), model, bare)
    unexamined_run(form="chat")
    assert_exact(run(), model, starting)
    assert requests(run(form="chat")) == requests(run(",bos=<s>")) == 0
    assert_exact(run(",bos=none"), model, bare)
    shutil.rmtree("model")
    assert_exact(run(offline=True), model, starting)


@pytest.mark.parametrize(
    ("template", "adds"), [(templates.WITH_START, "<s> $A"), (templates.PLAIN, "$A")]
)
def test_a_model_that_had_what_it_needs_keeps_its_entries(template, adds, unexamined_run):
    save(template, adds)
    grid = {"form": ["text", "chat"], "scoring": ["logit", "generate"]}
    unexamined_run(",max_tokens=2", **grid)
    assert requests(run(",max_tokens=2", **grid)) == 0


def test_a_model_that_was_away_at_planning_is_not_run_on_wrong_assumptions(monkeypatch):
    save(templates.WITH_START)
    monkeypatch.setattr(HfBackend, "examine", lambda self, facts, connect: facts)
    with pytest.raises(InputError, match="Run the same command again"):
        run()


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (templates.SWITCHED, ":" + templates.EMPTY_THOUGHT),
        (templates.SWITCHED_AND_OPEN, ":" + templates.EMPTY_THOUGHT),
        (templates.ALWAYS_OPEN, ":" + templates.EMPTY_THOUGHT),
        (templates.CHANNELS, "<|start|>assistant<|channel|>final<|message|>"),
    ],
    ids=["switched", "switched and open", "always open", "channels"],
)
def test_choices_are_scored_where_the_answer_begins(template, ending, unexamined_run):
    model, words = save(template)
    unexamined_run(form=["text", "chat"])
    assert requests(run()) == 0
    start = template[: template.index("{% endfor %}")] + "{% endfor %}"
    speaker = "" if template == templates.CHANNELS else "[assistant]"
    words.chat_template = f"{start}{speaker}{{{{ {ending!r} }}}}"
    assert_exact(run(form="chat"), model, words)


def test_a_switch_of_the_users_own_keeps_its_entries(unexamined_run):
    save(templates.SWITCHED)
    off, on = (f',param.chat_template_kwargs={{"enable_thinking":{x}}}' for x in ("false", "true"))
    unexamined_run(off, form="chat")
    assert requests(run(off, form="chat")) == 0
    with pytest.raises(InputError, match="where a thought should begin"):
        run(on, form="chat")
    assert run(f"{on},max_tokens=2", form="chat", scoring="generate").complete


def test_without_a_system_role_the_instruction_opens_the_users_turn():
    model, words = save((CASES / "no_system.jinja").read_text())
    result = run(form="chat", template="instruct", shots=[0, 1])
    words.chat_template = (
        "{% for m in messages %}{% if loop.index0 != 1 %}<|im_start|>"
        "{{ 'user' if loop.first else m.role }}{{ '\\n' }}{% endif %}{{ m.content }}"
        "{{ '\\n\\n' if loop.first else '<|im_end|>\\n' }}{% endfor %}"
        "<|im_start|>assistant{{ '\\n' }}"
    )
    assert_exact(result, model, words)


@pytest.mark.parametrize("template", [templates.SWITCHED, templates.SWITCHED_AND_OPEN])
def test_effort_leaves_room_to_think_and_the_answer_is_read_after_the_thought(template, script):
    _, words = save(template)
    opening = "<think>\n" if template == templates.SWITCHED else ""
    thought = opening + "It could be neutral. " * 4 + "\n</think>\n\n"
    script(words(thought + "contradiction")["input_ids"])
    options = {"template": "instruct"}
    thinking = run(",effort=low", **options)
    assert {(i["status"], i["prediction"]) for i in thinking.items()} == {("ok", "contradiction")}
    assert thinking.summary["usage"]["reasoning_tokens"] == 2 * len(words(thought)["input_ids"])

    for constrain in (False, True):
        cut = run(",effort=low,max_tokens=20", constrain=constrain, **options)
        assert {item["status"] for item in cut.items()} == {"truncated"}

    script(words(thought + "Who knows?")["input_ids"])
    for item in run(",effort=low", constrain=True, **options).items():
        assert item["reply"].startswith("<think>\nIt could be neutral.")
        assert item["reply"].endswith(f"</think>\n\n{item['prediction']}")


@pytest.mark.parametrize(
    "settings", [",effort=low", ',param.chat_template_kwargs={"enable_thinking":true}', ""]
)
def test_thinking_that_our_own_limit_cut_gets_more_room(settings, script, monkeypatch):
    monkeypatch.setitem(local._THINKING_TOKENS, "low", 4)
    words = tiny_models.tokenizer("$A", templates.SWITCHED, templates.MARKS)
    if "effort" not in settings:  # as in Qwen's tokenizer, where the marks are plain tokens
        monkeypatch.setattr(type(words), "decode", partialmethod(_decode_all, type(words).decode))
    tiny_models.save("model", words=words)
    script(
        words("<think>\n" + "It could be neutral. " * 9 + "\n</think>\n\ncontradiction").input_ids
    )
    options = {"template": "instruct", "scoring": "generate", "form": "chat"}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(HfBackend, "lacked_room", lambda *_: False)
        cut = run(settings, **options).items()
    assert {item["status"] for item in cut} == {"truncated"}
    assert not run(settings, offline=True, **options).complete
    for more in ({}, {"offline": True}, {"cache_tag": "new"}):
        whole = run(settings, **options, **more).items()
        assert {(i["status"], i["prediction"]) for i in whole} == {("ok", "contradiction")}
        assert (whole[0]["keys"] == cut[0]["keys"]) == ("cache_tag" not in more)


def _decode_all(tokenizer, decode, tokens, **_):
    return decode(tokenizer, tokens)


def test_a_thought_without_end_is_asked_for_just_twice(script, monkeypatch):
    monkeypatch.setitem(local._THINKING_TOKENS, "low", 4)
    monkeypatch.setattr(local, "more_room_than", lambda usual: usual + 5)
    _, words = save(templates.SWITCHED)
    script(words("<think>\n" + "It could be neutral. " * 90).input_ids)
    first, second = (run(",effort=low", template="instruct") for _ in range(2))
    assert {item["status"] for item in first.items()} == {"truncated"}
    assert (first.summary["usage"]["output_tokens"], requests(second)) == (2 * (36 + 41), 0)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        (",effort=low", {"scoring": "logit"}, "no room to think"),
        (",effort=low", {"form": "text"}, "--form chat"),
        (",effort=lots", {}, "effort"),
        (',effort=low,param.chat_template_kwargs={"thinking":true}', {}, "not both"),
        (",param.chat_template_kwargs=yes", {}, "is JSON"),
        (",bos=true", {}, "takes a token"),
        (",bos=<bos>", {}, "not a token of this model"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, options, message):
    save(templates.SWITCHED)
    with pytest.raises(InputError, match=message):
        run(settings, **options)


@pytest.mark.parametrize("provider", ["hf", "vllm"])
def test_a_dry_run_with_effort_needs_no_model(provider):
    quote = evaluate(f"{provider}:not/here,effort=low", "cb", data=SAMPLE, dry_run=True)
    assert quote.summary["usage"]["requests"] == 6


def test_unknown_text_is_reported_and_so_are_choices_that_look_alike():
    files = {
        "text.csv": "很好吃,positive\n太难吃了,negative\n非常满意,positive\n",
        "labels.csv": "great food,正面\nawful food,负面\nloved it,正面\n",
    }
    for name, rows in files.items():
        Path(name).write_text(f"text,label\n{rows}", encoding="utf-8")
    both = evaluate(T5, list(files))
    text, labels = both.results
    assert {record.status for record in text.records} == {"ok"}
    assert {record.status for record in labels.records} == {"failed"}
    assert "cannot tell the choices '正面' and '负面' apart" in both.summary["errors"][0]
    for each in (both, evaluate(T5, "text.csv", offline=True)):
        [warning] = [line for line in each.summary["warnings"] if "unknown" in line]
        assert "in 3 of 3 prompts" in warning
        assert "% of their tokens" in warning
