"""Which weights a local model's name stands for: checked when at hand, else as last seen."""

from dataclasses import replace

from promptbench_sg.backends.base import Backend, ModelFacts
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.hashing import digest
from promptbench_sg.store.cache import Cache


def remember_facts(cache: Cache, name: str, facts: ModelFacts) -> None:
    others = [each for each in cache.note("model", name) or () if each["weights"] != facts.weights]
    cache.set_note("model", name, [*others, vars(facts)])


def establish_facts(backend: Backend, cache: Cache, how: Execution, needs_form: bool) -> None:
    spec, may_connect = backend.spec, not (how.offline or how.dry_run)
    # Hashed, since a name may be a local path, and bundles carry these notes.
    name = digest(spec.provider, spec.name.rstrip("/"), spec.adapter, spec.revision, length=32)
    history = [ModelFacts(**each) for each in cache.note("model", name) or ()]
    facts = backend.inspect(connect=may_connect, fetch=False) or (history[-1] if history else None)
    if facts and facts.chat_template is None:
        seen = next((each for each in history if each.weights == facts.weights), facts)
        facts = replace(facts, chat_template=seen.chat_template)
    if may_connect and (facts is None or (needs_form and facts.chat_template is None)):
        facts = backend.inspect(connect=True, fetch=True)
    backend.facts = facts or ModelFacts()
    if may_connect and backend.facts.weights:
        remember_facts(cache, name, backend.facts)
