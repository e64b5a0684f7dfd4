"""OpenAI's Chat Completions and Batch API, and servers compatible with them."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.faults import classify
from promptbench_sg.backends.hosted import (
    HostedBackend,
    JobState,
    answer_schema,
    count,
    id_of,
    listed,
    marked_messages,
    rows_in,
)
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Finish, Request, Response, Scoring, Step
from promptbench_sg.core.model_spec import ModelSpec

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_OUTSIDE_TOP_K = -9999.0
_EXPLICIT = {"mode": "explicit"}
_ENDPOINT = "/v1/chat/completions"
_CLOCK_SKEW_SECONDS = 3600


@dataclass(frozen=True)
class _Rules:
    efforts: tuple[str, ...]
    explicit_cache: bool = False


# Changing a model's rules changes its cache keys. Only ever add rows.
_MODELS = {
    r"gpt-6-luna|gpt-6-sol|gpt-6\.1-terra|gpt-5\.6-(sol|terra|luna)": _Rules(
        ("none", *_EFFORTS), explicit_cache=True
    ),
    r"gpt-6(\.[23])?-astra|gpt-6\.[12]-sol": _Rules(_EFFORTS, explicit_cache=True),
    r"gpt-5\.[125]|gpt-5\.4(-mini|-nano)?": _Rules(("none", *_EFFORTS)),
    r"gpt-4o(-mini)?|gpt-4\.1(-mini)?": _Rules(()),
}


def _rules(model: str) -> _Rules | None:
    name = re.sub(r"-\d{4}-\d\d-\d\d$", "", model)
    return next((rules for pattern, rules in _MODELS.items() if re.fullmatch(pattern, name)), None)


class OpenAIBackend(HostedBackend):
    sdk_name = "openai"
    client_class = "AsyncOpenAI"
    default_url = "https://api.openai.com/v1"
    path = "/chat/completions"
    batch_max_requests = 50_000
    batch_max_bytes = 190_000_000
    labels_jobs = True

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if "reasoning_effort" in spec.params:
            raise InputError(f"{spec.title}: give effort=..., which also leaves room to think.")
        rules = _rules(self.model)
        self.known = rules is not None
        if rules and spec.effort and spec.effort not in rules.efforts:
            takes = (
                f"takes {', '.join(rules.efforts)}" if rules.efforts else "has no effort setting"
            )
            raise InputError(f"{spec.title} cannot use effort={spec.effort}: it {takes}.")
        self.check_effort(("none", "minimal", *_EFFORTS))
        self.effort = spec.effort or ("none" if rules and "none" in rules.efforts else None)
        self.thinks = self.effort != "none" and bool(self.effort or (rules and rules.efforts))
        if rules and self.thinks and (spec.temperature is not None or "top_p" in spec.params):
            raise InputError(f"{spec.title} takes temperature and top_p only with effort=none.")
        host = urlsplit(self.base_url).hostname or ""
        self._newer = not rules and bool(
            host == "api.openai.com" or re.match(r"gpt-[5-9]|o\d", self.model)
        )
        self._explicit_cache = bool(rules and rules.explicit_cache)
        self._refused: set[str] = set()

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        if scoring == "logit" and self.thinks:
            raise InputError(
                f"{self.spec.title} gives no log-probabilities while it reasons. Use --scoring "
                "generate, or a model that takes effort=none, such as gpt-6-luna."
            )

    def parameters(self, request: Request) -> Mapping[str, Any]:
        limit = "max_completion_tokens" if self.known or self._newer else "max_tokens"
        parameters: dict[str, Any] = {limit: self.token_limit(request)}
        if self.effort:
            parameters["reasoning_effort"] = self.effort
        may_think = self.thinks or (self._newer and not self.effort)
        if self.spec.temperature is not None or not may_think:
            parameters["temperature"] = self.spec.temperature or 0.0
        if request.scoring == "logit":
            parameters |= {"logprobs": True, "top_logprobs": 20}
        return parameters | dict(self.spec.params)

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        body = {"model": self.spec.name, "messages": request.messages(), **self.parameters(request)}
        if request.choices:
            schema = {"name": "answer", "strict": True, "schema": answer_schema(request.choices)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if "prompt_cache" not in self._refused:
            # In the automatic mode, every unique question would be billed as a cache write.
            if self._explicit_cache:
                body["prompt_cache_options"] = _EXPLICIT
            if shared and request.prefix.shots and self.known:
                body["prompt_cache_key"] = request.prefix.digest()[:32]
                if self._explicit_cache:
                    mark = {"prompt_cache_breakpoint": _EXPLICIT}
                    body["messages"] = marked_messages(request, mark)
        if "max_tokens" in self._refused:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if "temperature" in self._refused:
            body.pop("temperature", None)
        return body

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Drop what we added unasked. A deployment's name does not tell us what it accepts."""
        param = fault.param or ""
        if fault.kind != "setup":
            return False
        if "prompt_cache" in param and any("prompt_cache" in name for name in sent):
            self._refused.add("prompt_cache")
        elif param == "max_tokens" and param in sent and "max_completion_tokens" in str(fault):
            self._refused.add(param)
        elif param == "temperature" and param in sent and self.spec.temperature is None:
            self._refused.add(param)
            self.notes.append(
                f"{self.spec.title} refuses a temperature, so its replies are sampled."
            )
        else:
            return False
        return True

    def read(self, answer: Any, request: Request | None) -> Response:
        if answer.get("error"):
            raise classify(200, answer)
        choice = answer["choices"][0]
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise classify(200, choice)
        filtered = choice.get("finish_reason") == "content_filter"
        message = choice.get("message") or {} if filtered else choice["message"]
        text = message.get("content") or message.get("refusal") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        finish: Finish = "length" if choice.get("finish_reason") == "length" else "stop"
        if filtered or message.get("refusal"):
            finish = "refusal"
        steps = tuple(map(_step, (choice.get("logprobs") or {}).get("content") or ()))
        if request and request.scoring == "logit" and text and finish != "refusal" and not steps:
            problem = "The server sent no log-probabilities. Use --scoring generate"
            raise Fault("setup", problem, maybe_billed=True)
        usage = answer.get("usage")
        return Response(
            text,
            finish,
            steps=steps or None,
            input_tokens=count(usage, "prompt_tokens"),
            output_tokens=count(usage, "completion_tokens"),
            cache_read_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            reasoning_tokens=count(usage, "completion_tokens_details", "reasoning_tokens"),
            version=str(answer.get("model") or "") or None,
        )

    def batch_row(
        self, key: str, request: Request, shared: bool, limit: int | None = None
    ) -> dict[str, Any]:
        body = self.limited_body(request, shared, limit)
        return {"custom_id": key, "method": "POST", "url": _ENDPOINT, "body": body}

    async def submit_job(self, rows: Sequence[bytes], token: str) -> str:
        content = b"\n".join(rows) + b"\n"
        file = await self.client.files.create(file=(f"{token}.jsonl", content), purpose="batch")
        try:
            with self.faults():
                job = await self.client.batches.create(
                    input_file_id=id_of(file),
                    endpoint=_ENDPOINT,
                    completion_window="24h",
                    metadata={"pbsg": token},
                )
        except Fault as fault:
            if fault.kind != "passing":  # otherwise the job may exist, and need its file
                with suppress(Fault):
                    await self._delete_file(file.id)
            raise
        return id_of(job)

    async def find_jobs(self, token: str, size: int, since: float) -> list[str]:
        async for job in listed(self.client.batches.list(limit=100)):
            if (job.metadata or {}).get("pbsg") == token:
                return [job.id]
            if job.created_at < since - _CLOCK_SKEW_SECONDS:
                break
        return []

    async def job_state(self, job_id: str) -> JobState:
        job = await self.client.batches.retrieve(job_id)
        return JobState(
            job.status, job.status in ("completed", "failed", "expired", "cancelled"), job
        )

    async def job_results(self, state: JobState) -> AsyncIterator[tuple[str, Any]]:
        job = state.details
        if job.status == "failed" and job.errors and job.errors.data:
            yield "", classify(200, job.errors.data[0].to_dict())
        for file_id in filter(None, (job.output_file_id, job.error_file_id)):
            file = await self.client.files.content(file_id)
            for row in rows_in(file.content):
                reply = row.get("response") or {}
                if reply.get("status_code") == 200:
                    yield row["custom_id"], reply.get("body")
                else:
                    problem = row.get("error") or reply.get("body")
                    yield row["custom_id"], classify(reply.get("status_code") or 200, problem)

    async def cancel_job(self, job_id: str) -> None:
        await self.client.batches.cancel(job_id)

    async def delete_job_files(self, state: JobState) -> None:
        job = state.details
        for file_id in filter(None, (job.input_file_id, job.output_file_id, job.error_file_id)):
            await self._delete_file(file_id)

    async def _delete_file(self, file_id: str) -> None:
        from openai import NotFoundError

        with self.faults(), suppress(NotFoundError):
            await self.client.files.delete(file_id)


def _step(position: Mapping[str, Any]) -> Step:
    top = {position["token"]: position["logprob"]}
    top |= {other["token"]: other["logprob"] for other in position.get("top_logprobs") or ()}
    real = ((str(token), float(value)) for token, value in top.items() if value > _OUTSIDE_TOP_K)
    return str(position["token"]), tuple(real)
