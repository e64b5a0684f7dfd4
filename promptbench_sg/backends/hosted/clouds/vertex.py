"""Google's Vertex AI, with an access token or with the application default credentials."""

import math
import re
from collections.abc import Mapping
from datetime import UTC
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.clouds.base import CloudCredentials, Token, from_environment
from promptbench_sg.backends.hosted.providers import Provider
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.model_spec import ModelSpec

_REGION = r"[a-z]+(?:-[a-z]+\d+)?"
_PROJECT = r"[a-z0-9][a-z0-9.:-]*"
_OWN_HOST = re.compile(
    rf"(?:({_REGION})-)?aiplatform(?:\.(us|eu)\.rep)?\.googleapis\.com", re.IGNORECASE
)
_IN_A_PROJECT = re.compile(rf"/projects/({_PROJECT})/locations/({_REGION})(/endpoints/openapi)?$")
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class Vertex(CloudCredentials):
    account = "Google Cloud"

    def __init__(self, spec: ModelSpec, named: Provider) -> None:
        super().__init__(spec, named)
        region = from_environment(_REGION, "CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION") or "global"
        projects = ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"]
        self._project = from_environment(
            _PROJECT, *(reversed(projects) if self.sdk == "anthropic" else projects)
        )
        if in_project := _IN_A_PROJECT.search(self.public_url):
            self._project, region = in_project.group(1, 2)
        elif self.url == named.url and not spec.base_url:
            self.url = f"https://{_host_of(region)}{urlsplit(self.url).path}"
        elif own := _OWN_HOST.fullmatch(self.host):
            region = own[1] or own[2] or "global"
        self.region = region

    @property
    def place(self) -> str:
        """The cache key's part for the host. A model is the same in every region and project."""
        return "google" if _OWN_HOST.fullmatch(self.host) else super().place

    def check_complete(self) -> None:
        super().check_complete()
        if not self._project:
            raise InputError(f"{self._spec.title} needs a project: set GOOGLE_CLOUD_PROJECT.")

    def sign_in(self) -> None:
        try:
            import google.auth
            from google.auth.exceptions import DefaultCredentialsError
        except ImportError:
            raise self.lacks_extra() from None
        try:
            found, project = google.auth.default(scopes=_SCOPES)
        except DefaultCredentialsError as error:
            advice = "sign in with gcloud auth application-default login"
            raise self.no_account(f"{advice} ({str(error).partition('. ')[0]})") from None
        self._project = self._project or project or ""
        self.token = Token(partial(_refreshed, found))

    def client(self, sdk: Any, **options: Any) -> Any:
        options["base_url"] = _IN_A_PROJECT.sub("", options["base_url"])
        options["default_headers"] = self.without_foreign_headers(sdk.Omit())
        if self.sdk == "openai":
            return sdk.AsyncOpenAI(api_key=self._access_token, **options)
        return sdk.AsyncAnthropicVertex(
            region=self.region, project_id=self._project, access_token=self._access_token, **options
        )

    def addressed(self, path: str, body: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        if self.sdk == "anthropic":
            return path, body
        model = body["model"] if "/" in body["model"] else f"google/{body['model']}"
        endpoint = f"/projects/{self._project}/locations/{self.region}/endpoints/openapi"
        return endpoint + path, {**body, "model": model}

    def request_headers(self) -> Mapping[str, str]:
        """The client keeps the token that it was made with, and a long run outlives that."""
        return {"Authorization": f"Bearer {self._access_token}"}

    @property
    def _access_token(self) -> str:
        return self.token.value if self.token else self.key


def _host_of(region: str) -> str:
    if region in ("us", "eu"):
        return f"aiplatform.{region}.rep.googleapis.com"
    return f"{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com"


def _refreshed(credentials: Any) -> tuple[str, float]:
    from google.auth.exceptions import GoogleAuthError, TransportError
    from google.auth.transport.requests import Request

    try:
        credentials.refresh(Request())
    except GoogleAuthError as error:
        passing = isinstance(error, TransportError) or error.retryable
        problem = f"Google gave no access token: {error.args[0]}"
        raise Fault("passing" if passing else "setup", problem) from None
    except (TypeError, ValueError, LookupError):  # such as a proxy's page in place of JSON
        raise Fault("passing", "Google's reply held no access token") from None
    expiry = credentials.expiry
    return credentials.token, expiry.replace(tzinfo=UTC).timestamp() if expiry else math.inf
