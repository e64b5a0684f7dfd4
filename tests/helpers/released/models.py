"""Models whose answers are a hash of the prompt: as a plugin, and behind the scripted server."""

import hashlib
import re

from scripted import Mishap, Reply

from promptbench_sg.plugin import Backend, Example, Fault, Response, Split, Task

_ANSWERS = re.compile(
    r"\b(?:yes|no|maybe|true|false|neither|positive|negative|billing|delivery|payment|shipping"
    r"|[A-D]|[0-5])\b",
    re.IGNORECASE,
)
_WORDINGS = ("{}", "{}", "{}.", "The answer is {}.", "Let me think.\nAnswer: **{}**", "Hard to say")


def _draw(*parts):
    """From 0 up to 1."""
    return int(hashlib.sha256(repr(parts).encode()).hexdigest()[:8], 16) / 16**8


def _pick(options, *parts):
    return options[int(_draw(*parts) * len(options))]


def _answer(model, prompt, choices=()):
    """On the parity task, a model named `strong` is mostly right, and the others often."""
    if numbers := re.findall(r"number (\d+)", prompt):
        skill = (0.8 if "strong" in model else 0.5) + 0.15 * (len(numbers) > 1)
        right = _draw("skill", model, prompt) < skill
        return "odd" if int(numbers[-1]) % 2 == right else "even"
    offered = choices or _ANSWERS.findall(prompt) or re.findall(r"[A-Z]\w+", prompt) or ["yes"]
    return _pick(sorted(set(offered)), model, prompt)


def _reply(model, prompt, choices=()):
    wording = "{}" if choices else _pick(_WORDINGS, "wording", model, prompt)
    return wording.format(_answer(model, prompt, choices))


class Hashed(Backend):
    """`flaky` fails on some prompts, `metered` reports tokens and `costly` a cost as well."""

    asked = []

    def respond(self, requests):
        for position, request in reversed(list(enumerate(requests))):
            self.asked.append(
                {
                    "model": self.spec.name,
                    "messages": request.messages(),
                    "scoring": request.scoring,
                    "choices": request.continuations(),
                    "max_tokens": request.max_tokens,
                    "repeat": request.repeat,
                }
            )
            yield position, self._respond(request)

    def _respond(self, request):
        name, prompt = self.spec.name, request.text()
        if name == "flaky" and _draw("fault", prompt) < 0.3:
            return Fault("item", "The model fell over")
        if name == "halted":
            return Fault("halt", "No credit is left")
        billing = {}
        if name in ("metered", "costly"):
            billing = {"input_tokens": len(prompt), "output_tokens": 3}
        if name == "costly":
            billing["cost_usd"] = 0.25
        seed = name + "'" * request.repeat
        if request.scoring == "generate":
            return Response(_reply(seed, prompt, request.choices), **billing)
        best = _answer(seed, prompt, request.choices)
        return Response(
            logprobs=tuple(
                -_draw(seed, prompt, choice) - (0.1 if choice == best else 1.2)
                for choice in request.choices
            ),
            token_counts=tuple(1 + len(choice) // 4 for choice in request.choices),
            **billing,
        )


class HashedHosted(Hashed):
    hosted = True


def scripted_reply(call):
    """A deployment's name says what goes wrong."""
    luck = _draw("luck", call.prompt)
    if "broke" in call.model:
        return Mishap(429, "You exceeded your current quota", code="insufficient_quota")
    if "flaky" in call.model and luck < 0.5:
        return _pick(
            [
                Mishap(400, "Invalid prompt"),
                Mishap(500),
                Reply("I can't help with that.", refusal=True),
                Reply("Well, considering " * 400),
            ],
            call.prompt,
        )
    if call.body.get("logprobs"):
        word, other = _answer(call.model, call.prompt), _answer("other", call.prompt)
        return Reply(word, steps=[(word, {"~": -6.0, other: -2 - luck, word: -luck / 2})])
    return _reply(call.model, call.prompt, call.choices)


def _numbers(split, data):
    numbers = range(1000, 1120) if split == "train" else range(60)
    return Split([Example(str(n), {"n": str(n)}, "odd" if n % 2 else "even") for n in numbers])


PARITY = Task(
    "parity", ("accuracy",), ("even", "odd"), plain_template="The number {{ n }} is", load=_numbers
)

ENTRY_POINTS = f"""\
[promptbench_sg.backends]
hash = {__name__}:Hashed
remote = {__name__}:HashedHosted

[promptbench_sg.tasks]
parity = {__name__}:PARITY
"""
