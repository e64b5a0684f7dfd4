"""The providers' batch endpoints. A job's rows are answered, and billed, when it is taken."""

import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from scripted import anthropic_api, openai_api
from scripted.calls import Mishap, invalid


@dataclass
class Job:
    id: str
    api: str
    rows: dict[str, dict]
    metadata: dict | None = None
    file: str | None = None
    created: float = field(default_factory=time.time)
    results: dict[str, dict | Mishap] = field(default_factory=dict)
    cancelled: bool = False
    failure: Mishap | None = None
    row_api: str = ""
    dialect: str = "openai"


class Batches:
    def __init__(self, provider):
        self._provider = provider
        self.files = {}
        self._deleted = set()
        self.jobs = []
        self.held = False
        """While true, jobs stay in progress."""
        self.done_early = None
        """How many rows of a job are done while it is held. None: all."""
        self.pollers = set()
        """The connections that have asked how a job is doing."""
        self.uploads_go_to = None
        """Another address for the second step of an upload to Google."""
        self.max_rows = 50_000
        self.max_queued = 50_000
        self.full_at_creation = False
        """Whether a full queue refuses a job, as Azure's can, rather than failing it later."""

    def routes(self):
        """(method, path, the name that scripts know it by, handler)."""
        openai, anthropic = "/v1/batches", "/v1/messages/batches"
        routes = [
            ("POST", "/v1/files", "upload", self._upload),
            ("GET", "/v1/files/{file}/content", "results", self._download),
            ("DELETE", "/v1/files/{file}", "delete", self._delete),
            ("POST", "/upload/v1beta/files", "upload", self._upload_to_google),
            ("GET", "/v1beta/files/{google}:download", "results", self._download),
            ("DELETE", "/v1beta/files/{google}", "delete", self._delete),
            ("POST", openai, "submit", self._submit_file),
            ("POST", anthropic, "submit", self._submit_rows),
            ("GET", anthropic + "/{id}/results", "results", self._results),
        ]
        for base in (openai, anthropic):
            routes += [
                ("GET", base, "list", self._list),
                ("GET", base + "/{id}", "poll", self._poll),
                ("POST", base + "/{id}/cancel", "cancel", self._cancel),
            ]
        return routes

    async def _upload(self, request, api):
        if self._provider.dialect_name(request) == "gemini":
            raise Mishap(404, "Not found")
        form = await request.post()
        if form["purpose"] != "batch":
            raise invalid("Invalid purpose", "purpose")
        name = f"file-{len(self.files) + len(self._deleted)}"
        self.files[name] = form["file"].file.read()
        form["file"].file.close()
        return {"id": name, "object": "file", "purpose": "batch"}

    async def _upload_to_google(self, request, api):
        """The first request of a resumable upload gives the address for the second."""
        if request.headers["X-Goog-Upload-Command"] == "start":
            name = (await request.json())["file"]["name"]
            if name in self.files:
                raise Mishap(409, "The file already exists")
            session = f"{self.uploads_go_to or self._provider.url}{request.path}?upload_id={name}"
            return web.Response(headers={"X-Goog-Upload-URL": session})
        self.files[name := request.query["upload_id"]] = await request.read()
        return {"file": {"name": name, "state": "ACTIVE"}}

    async def _submit_file(self, request, api):
        body = await request.json()
        lines = [json.loads(line) for line in self.files[body["input_file_id"]].splitlines()]
        if {(line["method"], line["url"]) for line in lines} != {("POST", body["endpoint"])}:
            raise invalid("Each line must be a POST to the batch's endpoint")
        if len({line["body"]["model"] for line in lines}) != 1:
            raise invalid("A batch may use one model only")
        rows = [(line["custom_id"], line["body"]) for line in lines]
        dialect = self._provider.dialect_name(request)
        if dialect == "gemini" and any("response_format" in row for _, row in rows):
            raise invalid("invalid JSON: no such field: 'type'")
        kinds = {"row_api": "responses" if body["endpoint"] == "/v1/responses" else api}
        kinds["dialect"] = dialect
        return self._take(api, rows, body.get("metadata"), body["input_file_id"], **kinds)

    async def _submit_rows(self, request, api):
        rows = (await request.json())["requests"]
        return self._take(api, [(row["custom_id"], row["params"]) for row in rows])

    def _take(self, api, rows, metadata=None, file=None, **kinds):
        if not all(re.fullmatch(r"[\w-]{1,64}", name) for name, _ in rows):
            raise invalid("A custom_id is not valid")
        if len(dict(rows)) != len(rows) or len(rows) > self.max_rows:
            raise invalid("Too many rows, or a custom_id used twice")
        failure = None
        if api == "openai" and len(rows) > self.max_queued:
            failure = Mishap(400, "Enqueued token limit reached", code="token_limit_exceeded")
            if self.full_at_creation:
                raise failure
        job = Job(
            f"batch_{len(self.jobs)}", api, dict(rows), metadata, file, failure=failure, **kinds
        )
        self.jobs.append(job)
        self._work(job, self.done_early if self.held else None)
        return self._describe(job, ended=False)

    def _work(self, job, rows=None):
        for name, body in list(job.rows.items())[:rows]:
            if name not in job.results and not (job.cancelled or job.failure):
                job.results[name] = self._provider.answer_row(
                    job.row_api or job.api, body, job.dialect
                )

    def _job(self, request):
        for job in self.jobs:
            if job.id == request.match_info["id"]:
                return job
        raise Mishap(404, "No such batch")

    async def _list(self, request, api):
        jobs = [self._describe(job) for job in reversed(self.jobs) if job.api == api]
        return {"object": "list", "data": jobs, "has_more": False}

    async def _poll(self, request, api):
        self.pollers.add(request.protocol)
        return self._describe(self._job(request))

    async def _cancel(self, request, api):
        job = self._job(request)
        job.cancelled = True
        return self._describe(job)

    def _describe(self, job, ended=None):
        if ended is None:
            ended = job.cancelled or not self.held
        if ended:
            self._work(job)
        describe = self._as_openai if job.api == "openai" else self._as_anthropic
        return {"id": job.id, **describe(job, ended)}

    def _as_openai(self, job, ended):
        state = {"object": "batch", "created_at": int(job.created), "metadata": job.metadata}
        state["input_file_id"] = job.file
        if not ended:
            return state | {"status": "in_progress"}
        if job.failure:
            problem = {"code": job.failure.code, "message": job.failure.message}
            return state | {"status": "failed", "errors": {"object": "list", "data": [problem]}}
        expired = any(getattr(row, "instead", None) for row in job.results.values())
        state["status"] = "cancelled" if job.cancelled else "expired" if expired else "completed"
        rows = [_openai_row(name, job.results.get(name)) for name in reversed(job.rows)]
        good = [row for row in rows if (row["response"] or {}).get("status_code") == 200]
        for kind, lines in (("output", good), ("error", [row for row in rows if row not in good])):
            if lines:
                start = "files/" if job.dialect == "gemini" else "file-"
                name = state[f"{kind}_file_id"] = f"{start}{job.id}-{kind}"
                if name not in self._deleted:
                    self.files[name] = _jsonl(lines)
        return state

    def _as_anthropic(self, job, ended):
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        for name in job.rows:
            counts[_anthropic_result(job.results.get(name))["type"] if ended else "processing"] += 1
        results = f"{self._provider.url}/v1/messages/batches/{job.id}/results"
        return {
            "type": "message_batch",
            "created_at": datetime.fromtimestamp(job.created, UTC).isoformat(),
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts,
            "results_url": results if ended else None,
        }

    async def _download(self, request, api):
        return web.Response(body=self.files[self._file_name(request)])

    async def _delete(self, request, api):
        del self.files[name := self._file_name(request)]
        self._deleted.add(name)
        return {"id": name, "object": "file", "deleted": True}

    def _file_name(self, request):
        name = request.match_info.get("file") or f"files/{request.match_info['google']}"
        if name not in self.files:
            raise Mishap(404, "No such file")
        return name

    async def _results(self, request, api):
        job = self._job(request)
        rows = [
            {"custom_id": name, "result": _anthropic_result(job.results.get(name))}
            for name in reversed(job.rows)
        ]
        return web.Response(body=_jsonl(rows), content_type="application/x-jsonl")


def _jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _openai_row(name, result):
    row = {"custom_id": name, "response": None, "error": None}
    if isinstance(result, dict):
        return row | {"response": {"status_code": 200, "body": result}}
    if result and not result.instead:
        return row | {"response": {"status_code": result.status, "body": openai_api.error(result)}}
    code = "batch_expired" if result else "batch_cancelled"
    return row | {"error": {"code": code, "message": "This request was not executed."}}


def _anthropic_result(result):
    if isinstance(result, dict):
        return {"type": "succeeded", "message": result}
    if result and not result.instead:
        return {"type": "errored", "error": anthropic_api.error(result)}
    return {"type": "expired" if result else "canceled"}
