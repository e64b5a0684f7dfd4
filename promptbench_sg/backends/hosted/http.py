"""What execution asks of a backend that it reaches over HTTP: a hosted API, or a vLLM server."""

from typing import ClassVar

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.hosted.credentials import Credentials
from promptbench_sg.backends.hosted.providers import Provider
from promptbench_sg.backends.hosted.transport import Transport
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec

CONNECTION_SETTINGS = frozenset({"base_url", "api_key_env", "timeout", "concurrency"})
TOKEN_LIMITS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}
_SET_BY_US = {"model", "messages", "prompt", "system", "n", "best_of", "stream", "logprobs"}


class HttpBackend(Backend):
    named: ClassVar[Provider]
    """The provider that the model's name begins with."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if ours := sorted(spec.params.keys() & (_SET_BY_US | TOKEN_LIMITS)):
            hint = " Use max_tokens=N." if ours[0] in TOKEN_LIMITS else ""
            raise InputError(f"{spec.title}: the parameter {ours[0]} cannot be passed on.{hint}")
        if self.named.cloud:
            from promptbench_sg.backends.hosted.clouds.transport import CREDENTIALS, CloudTransport

            self.transport: Transport = CloudTransport(
                CREDENTIALS[self.named.name](spec, self.named)
            )
        else:
            self.transport = Transport(Credentials(spec, self.named))
        self.credentials = self.transport.credentials

    @property
    def takes_turns(self) -> bool:
        return False

    def check_settings(self) -> None:
        self.credentials.check_address()

    def check_ready(self) -> None:
        self.check_settings()
        self.credentials.check_complete()

    def shared_starts(self, request: Request) -> list[object]:
        """What the server can reuse between requests. The first of each is sent ahead."""
        return [request.prefix] if request.prefix.shots else []

    def timeout(self, request: Request) -> float:
        """The seconds that one attempt may take."""
        raise NotImplementedError

    async def send(self, request: Request, shared: bool, limit: int | None) -> Response:
        """One attempt. `shared` says that other requests have the same prefix.

        `limit` is a token limit below the request's own, which only a paid model is given.
        """
        raise NotImplementedError
