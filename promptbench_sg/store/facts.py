"""Which weights a local model's name stands for: checked when at hand, else as last seen."""

from dataclasses import replace

from promptbench_sg.backends.base import Backend, ModelFacts
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.hashing import digest
from promptbench_sg.store.cache import Cache

_ALWAYS_STORED = ("weights", "chat_template", "revision")


def remember_facts(cache: Cache, name: str, facts: ModelFacts) -> None:
    others = [each for each in cache.note("model", name) or () if each["weights"] != facts.weights]
    # Of the facts that an examination finds, most models have none.
    stored = {key: value for key, value in vars(facts).items() if value or key in _ALWAYS_STORED}
    cache.remember("model", name, [*others, stored])


def establish_facts(backend: Backend, cache: Cache, how: Execution, needs_form: bool) -> None:
    spec, may_connect = backend.spec, not (how.offline or how.dry_run)
    # Hashed, since a name may be a local path, and bundles carry these notes.
    name = digest(spec.provider, spec.name.rstrip("/"), spec.adapter, spec.revision, length=32)
    history = [ModelFacts(**each) for each in cache.note("model", name) or ()]
    facts = backend.inspect(connect=may_connect, fetch=False) or (history[-1] if history else None)
    if facts and (seen := next((e for e in history if e.weights == facts.weights), None)):
        has_template = seen.chat_template if facts.chat_template is None else facts.chat_template
        facts = replace(seen, chat_template=has_template, revision=facts.revision)
    if may_connect and (facts is None or (needs_form and facts.chat_template is None)):
        facts = backend.inspect(connect=True, fetch=True)
    backend.facts = backend.examine(facts, connect=may_connect) if facts else ModelFacts()
    if may_connect and backend.facts.weights:
        remember_facts(cache, name, backend.facts)
