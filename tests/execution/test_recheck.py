"""Replies that lost shots to a short context, after the context has or has not grown."""

from helpers.hosted import GPT, evaluate, in_both_modes, on_both, write_items

ITEMS, SHOTS = 6, 6


def shots_used(run):
    assert run.complete, run.summary["errors"]
    assert not run.summary["errors"]
    return {item["shots_used"] for item in run.items()}


def cramped_run(provider, model):
    write_items(ITEMS, shot_words=100)
    provider.context_tokens = 400
    assert shots_used(evaluate(model, shots=SHOTS)) == {2}
    provider.calls.clear()
    provider.refused.clear()


@on_both
@in_both_modes
def test_they_are_asked_again_once_more_shots_fit(provider, model, batch):
    cramped_run(provider, model)
    provider.context_tokens = 100_000
    assert shots_used(evaluate(model, shots=SHOTS, offline=True)) == {2}
    run = evaluate(model, shots=SHOTS, batch=batch)
    assert shots_used(run) == {SHOTS}
    usage = run.summary["usage"]
    assert (usage["requests"], usage["cache_hits"], len(provider.billed)) == (ITEMS, 0, ITEMS)
    assert shots_used(evaluate(model, shots=SHOTS)) == {SHOTS}
    assert len(provider.billed) == ITEMS


@on_both
def test_they_stand_at_no_cost_while_no_more_fit(provider, model):
    cramped_run(provider, model)
    run = evaluate(model, shots=SHOTS)
    assert shots_used(run) == {2}
    assert run.summary["usage"]["cache_hits"] == ITEMS
    assert not provider.billed
    assert 0 < len(provider.refused) <= 3 * (SHOTS - 2)


def test_they_stand_where_the_model_cannot_be_asked(provider, monkeypatch):
    cramped_run(provider, GPT)
    provider.context_tokens = 100_000
    assert shots_used(evaluate(GPT, shots=SHOTS, budget=1e-9)) == {2}
    monkeypatch.setenv("OPENAI_API_KEY", "a wrong key")
    assert shots_used(evaluate(GPT, shots=SHOTS)) == {2}
    monkeypatch.delenv("OPENAI_API_KEY")
    assert shots_used(evaluate(GPT, shots=SHOTS)) == {2}
    assert not provider.billed
