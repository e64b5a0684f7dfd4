"""`rescore --extract`, against a scripted provider."""

import pytest
from helpers.hosted import CLAUDE, GPT, evaluate, number

from promptbench_sg import InputError, compare, load_run, rescore, run_experiment

UNREAD = {2: "Claro que sí", 3: "De ninguna manera", 4: "Claro que sí", 5: "Quién sabe"}


def script(call):
    if "<reply>" not in call.prompt:
        return UNREAD.get(number(call), "yes" if number(call) % 2 == 0 else "no")
    return "yes" if "Claro" in call.prompt else "no" if "ninguna" in call.prompt else "UNANSWERED"


def extraction_calls(provider):
    return [call for call in provider.billed if "<reply>" in call.prompt]


@pytest.fixture
def run(provider):
    provider.reply = script
    return evaluate(GPT, 6, out="first")


def test_only_unread_replies_and_choices_are_sent_and_the_items_are_counted_apart(provider, run):
    before = provider.bill
    new = rescore(run, extract=CLAUDE)
    prompts = [call.prompt for call in extraction_calls(provider)]
    assert len(prompts) == 3  # two of the four replies are equal
    assert all("- yes" in text and "word" not in text and "item" not in text for text in prompts)
    assert [(i["prediction"], i.get("extracted_by")) for i in new.items()] == [
        *[("true", None), ("false", None)],
        *[("true", CLAUDE), ("false", CLAUDE), ("true", CLAUDE), (None, None)],
    ]
    [row] = new.summary["results"]
    assert (row["counts"]["extracted"], row["counts"]["unparsed"]) == (3, 1)
    assert row["score"] == pytest.approx(100 * 5 / 6)
    assert any("Without them, the score is 33.3" in text for text in new.summary["warnings"])
    assert [change["id"] for change in new.summary["changes"]] == ["2", "3", "4"]
    assert new.summary["usage"]["cost_usd"] == pytest.approx(provider.bill - before)
    assert compare(run, new)["comparisons"][0]["difference"] == pytest.approx(50)

    again = rescore(run, extract=CLAUDE, offline=True).summary
    assert (again["usage"]["cache_hits"], again["results"]) == (3, new.summary["results"])


def test_an_echoed_prompt_and_a_trace_are_not_sent(provider):
    def echo(call):
        if "<reply>" in call.prompt:
            return "yes"
        if number(call) == 0:
            return "<think>word word"
        return call.question + " <think>word</think>Claro"

    provider.reply = echo
    new = rescore(evaluate(GPT, 2), extract=CLAUDE)
    [call] = extraction_calls(provider)
    assert "<reply>\nClaro\n</reply>" in call.prompt
    assert [item["status"] for item in new.items()] == ["unparsed", "ok"]


def test_a_dry_run_sends_nothing_and_a_budget_holds(provider, run, pbsg):
    quote = pbsg(f"rescore first --extract {CLAUDE} --dry-run --json").json
    assert (quote["usage"]["requests"], quote["dry_run"]) == (3, True)
    assert 0 < quote["usage"]["cost_usd"] < quote["usage"]["max_cost_usd"]
    for flag in ("--budget 0", "--offline"):
        stopped = pbsg(f"rescore first --extract {CLAUDE} {flag} --json")
        assert (stopped.status, stopped.json["complete"]) == (3, False)
        assert stopped.json["results"][0]["counts"]["unparsed"] == 4
    assert not extraction_calls(provider)


def test_the_run_is_repeated_and_exported_with_its_extraction(provider, run, pbsg):
    shown = pbsg(f"rescore first --extract {CLAUDE} --out second")
    assert (shown.status, "3 extracted" in shown.out) == (0, True)
    assert "50.0% extracted" in pbsg("report second --format md").out
    assert "extracted" in pbsg("report second --format csv").out
    assert pbsg("cache export bundle.jsonl.gz --run second").status == 0
    assert pbsg("cache import bundle.jsonl.gz --cache elsewhere").status == 0
    sent = len(provider.billed)
    repeated = run_experiment("second", offline=True, cache="elsewhere")
    assert repeated.complete
    assert repeated.summary["results"] == load_run("second").summary["results"]
    assert (repeated.summary["usage"]["cache_hits"], len(provider.billed)) == (9, sent)


def test_a_repeat_has_one_budget_and_one_bill_for_the_run_and_its_extraction(provider, run):
    rescore(run, extract=CLAUDE, out="second")
    quote = run_experiment("second", cache="empty", dry_run=True).summary
    assert any("not priced" in text for text in quote["warnings"])
    run_experiment("first", cache="empty")
    quote = run_experiment("second", cache="empty", dry_run=True).summary
    assert (quote["usage"]["requests"], quote["complete"]) == (3, False)
    assert not run_experiment("second", cache="empty", budget=0).complete
    before = provider.bill
    usage = run_experiment("second", cache="fresh", budget=1).summary["usage"]
    assert (usage["requests"], usage["cost_usd"]) == (9, pytest.approx(provider.bill - before))


def test_a_later_plain_rescore_drops_what_was_extracted(run):
    plain = rescore(rescore(run, extract=CLAUDE))
    assert plain.summary["results"][0]["counts"] == run.summary["results"][0]["counts"]


def test_mistakes_are_refused_before_anything_is_sent(provider, run):
    with pytest.raises(InputError, match="holds a different run"):
        rescore(run, extract=CLAUDE, out="first")
    with pytest.raises(InputError, match="--budget applies to --extract"):
        rescore(run, budget=1)
    with pytest.raises(InputError, match="shots"):
        rescore(run, extract=CLAUDE, shots=3)
    assert not extraction_calls(provider)
