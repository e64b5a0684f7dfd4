"""TypeSafe's System One, which serves Jev, and the servers that copy its protocol."""

from collections.abc import Mapping
from typing import Any

from promptbench_sg.backends.hosted.formats.probabilities import ProbabilityFormat
from promptbench_sg.core.messages import Request
from promptbench_sg.core.model_spec import ModelSpec


class SystemOne(ProbabilityFormat):
    path, endpoint, api = "/v1/systemone", "System One", "systemone"
    question = "Which choice is the right answer to the last item, or its right continuation?"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.credentials.url = self.credentials.url.removesuffix("/v1")
        self.keyed = True

    def shared_starts(self, request: Request) -> list[object]:
        return []  # it has no prompt cache to fill

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        """The request's body. The API takes no messages, so the shots are part of the state."""
        prefix, state, instructions = request.prefix, request.text(), self.question
        if prefix.form == "chat":
            shots = (f"{question}\n{answer}" for question, answer in prefix.shots)
            state = "\n\n".join([*shots, request.question])
            instructions = f"{prefix.instruction}\n\n{instructions}".lstrip()
        criteria = dict.fromkeys(request.choices)
        question = {"type": "choice", "instructions": instructions, "criteria": criteria}
        asked = {"model": self.spec.name, "state": state, "questions": {"answer": question}}
        return {**self.spec.params, **asked}

    def probabilities_in(self, answer: Any) -> Mapping[str, float]:
        return dict(answer["answers"]["answer"]["probabilities"])
