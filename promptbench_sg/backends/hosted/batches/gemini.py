"""Gemini's batch API: OpenAI's jobs and rows, in files that Google's own Files API keeps."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.batches.base import JobState, rows_in
from promptbench_sg.backends.hosted.batches.openai import OpenAIBatches

_FILE_NAME = re.compile(r"files/[\w-]+")


class GeminiBatches(OpenAIBatches):
    takes_schemas = False  # a job whose rows have one is refused

    def _label(self, token: str) -> Mapping[str, Any]:
        return {}  # the name of its file has the token

    def _is_labelled(self, job: Any, token: str) -> bool:
        return job.input_file_id in (f"files/{token}", self._uploads.get(token, ""))

    async def _upload(self, content: bytes, token: str) -> str:
        name = f"files/{token}"
        start = {
            "X-Goog-Upload-Protocol": "resumable",
            "X-Goog-Upload-Command": "start",
            "X-Goog-Upload-Header-Content-Length": str(len(content)),
            "X-Goog-Upload-Header-Content-Type": "application/jsonl",
        }
        address, file = f"{self._root}/upload/v1beta/files", {"name": name, "displayName": token}
        try:
            started = await self._call("post", address, start, body={"file": file})
        except Fault as fault:
            if fault.status == 409:  # an attempt whose reply was lost has left it
                await self._delete_file(name)
            raise
        session = started.headers["x-goog-upload-url"]
        if urlsplit(session)[:2] != urlsplit(address)[:2]:
            raise Fault("setup", "The batch job's file was to go to another host, and was not sent")
        finish = {"X-Goog-Upload-Command": "upload, finalize", "X-Goog-Upload-Offset": "0"}
        uploaded = await self._call("post", session, finish, content=content)
        return _checked(uploaded.json()["file"]["name"])

    async def _rows_of(self, file_id: str) -> Iterator[Any]:
        file = await self._call("get", f"{self._address_of(file_id)}:download?alt=media")
        return map(_in_snake_case, rows_in(file.content))

    async def delete_files(self, state: JobState) -> None:
        """The prompts. The results belong to the job, and expire with it."""
        await self._delete_file(state.details.input_file_id)

    async def _delete_file(self, file_id: str) -> None:
        from openai import NotFoundError, PermissionDeniedError

        # A file that has expired is reported as forbidden.
        with self.transport.faults(), suppress(NotFoundError, PermissionDeniedError):
            await self._request("delete", self._address_of(file_id), {})

    @property
    def _root(self) -> str:
        return re.sub(r"(/v1\w*)?(/openai)?$", "", self.transport.credentials.public_url, count=1)

    def _address_of(self, file_id: str) -> str:
        return f"{self._root}/v1beta/{_checked(file_id)}"

    async def _call(
        self, method: str, url: str, headers: Mapping[str, str] | None = None, **payload: Any
    ) -> Any:
        with self.transport.faults():
            return await self._request(method, url, headers or {}, **payload)

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], **payload: Any
    ) -> Any:
        """The Files API takes the key in a header of its own, and refuses it as a bearer's."""
        import httpx2
        from openai import Omit

        key = {"x-goog-api-key": self.transport.credentials.key, "Authorization": Omit()}
        options = {"headers": {**headers, **key}}
        call = getattr(self._client, method)
        return await call(url, cast_to=httpx2.Response, options=options, **payload)


def _checked(name: str) -> str:
    if not _FILE_NAME.fullmatch(name):
        raise ValueError("not the name of a file")
    return name


def _in_snake_case(value: Any) -> Any:
    """Google's JSON may spell a field either way, as `promptTokens` or as `prompt_tokens`."""
    if isinstance(value, list):
        return list(map(_in_snake_case, value))
    if not isinstance(value, dict):
        return value
    return {re.sub("(?=[A-Z])", "_", k).lower(): _in_snake_case(v) for k, v in value.items()}
