"""Amazon Bedrock, with an API key or with requests that are signed for an AWS account.

It has two endpoints. The runtime serves Claude, and the names that have a geography before them
or a version after them. Mantle serves the rest.
"""

import re
from typing import Any
from urllib.parse import urlsplit

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.clouds.base import CloudCredentials, from_environment
from promptbench_sg.backends.hosted.providers import Provider
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.model_spec import ModelSpec

_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d+"
_NO_REGION = "REGION"
_OWN_HOST = re.compile(
    rf"bedrock-(runtime|mantle)(?:-fips)?\.({_REGION}|region)\.(?:amazonaws\.com|api\.aws)"
)
_ON_THE_RUNTIME = re.compile(r"([a-z-]+\.){2}[a-z].*|.*:\d+|arn:.*")
_UNDER_OPENAI_ON_MANTLE = re.compile(r"openai\.gpt-(?!oss)|google\.gemma-4|xai\.")
_SESSION_TOKEN = re.compile(r"(?i)(?<=x-amz-security-token:)\S+")  # a refusal can quote it


class Bedrock(CloudCredentials):
    account = "AWS"

    def __init__(self, spec: ModelSpec, named: Provider) -> None:
        super().__init__(spec, named)
        on_runtime = self.sdk == "anthropic" or _ON_THE_RUNTIME.fullmatch(spec.name)
        self._endpoint = "runtime" if on_runtime else "mantle"
        self.region = from_environment(_REGION, "AWS_REGION", "AWS_DEFAULT_REGION")
        if self.url == named.url:
            host = self.url if on_runtime else f"https://bedrock-mantle.{_NO_REGION}.api.aws"
            self.url = host.replace(_NO_REGION, self.region or _NO_REGION)
        elif own := _OWN_HOST.fullmatch(self.host):
            self._endpoint, self.region = own.groups()
        root, mark, query = self.url.partition("?")
        self.url = self._with_path(root) + mark + query

    def _with_path(self, root: str) -> str:
        if self.sdk == "anthropic":
            root = root.removesuffix("/v1").removesuffix("/openai")
            bare_mantle = self._endpoint == "mantle" and not urlsplit(root).path
            return f"{root}/anthropic" if bare_mantle else root
        if root.endswith("/v1"):
            return root
        under_openai = self._endpoint == "runtime" or _UNDER_OPENAI_ON_MANTLE.match(self._spec.name)
        return root.removesuffix("/openai") + ("/openai/v1" if under_openai else "/v1")

    @property
    def place(self) -> str:
        """The cache key's part for the host. It has no region, as a model is the same in each."""
        return "aws" if _OWN_HOST.fullmatch(self.host) else super().place

    def check_complete(self) -> None:
        super().check_complete()
        self.url = self.url.replace(f".{_NO_REGION}.", f".{self.region or _NO_REGION}.")
        if not self.region and (_OWN_HOST.fullmatch(self.host) or not self.key):
            raise InputError(f"{self._spec.title} needs a region, such as AWS_REGION=us-east-1.")

    def sign_in(self) -> None:
        try:
            import boto3
        except ImportError:
            raise self.lacks_extra() from None
        try:
            session = boto3.Session()
            found = session.get_credentials()
            if found is None:
                raise self.no_account("sign in with aws configure or aws sso login")
            found.get_frozen_credentials()
        except Exception as error:
            raise self.fault_in(error) or error from None
        if not self.region and re.fullmatch(_REGION, session.region_name or ""):
            self.region = session.region_name

    def fault_in(self, error: Exception) -> Fault | None:
        """The SDKs sign each request, and renew what has expired. OpenAI's wraps what fails."""
        for cause in (error, error.__cause__):
            if type(cause).__module__.startswith("botocore"):
                problem = f"Your AWS credentials could not be had: {cause}"
                return Fault("passing" if _is_of_the_network(cause) else "setup", problem)
        return None

    def client(self, sdk: Any, **options: Any) -> Any:
        key, headers = self.key or None, self.without_foreign_headers(sdk.Omit())
        if self.sdk == "openai":
            from openai.providers import bedrock

            try:
                provider = bedrock(
                    endpoint="runtime" if self._endpoint == "runtime" else "mantle",
                    region=self.region or None,
                    base_url=options.pop("base_url"),
                    api_key=key,
                )
            except sdk.OpenAIError as error:  # such as an address that is not the region's
                raise InputError(f"{self._spec.title}: {error}") from None
            return sdk.AsyncOpenAI(provider=provider, **options)
        on_mantle = urlsplit(self.url).path.endswith("/anthropic")
        kind = sdk.AsyncAnthropicBedrockMantle if on_mantle else sdk.AsyncAnthropicBedrock
        client = kind(api_key=key, aws_region=self.region, default_headers=headers, **options)
        if not on_mantle:
            client.api_key = key  # it would take an empty variable for a key
        return client

    def hidden_in(self, message: str) -> str:
        return _SESSION_TOKEN.sub("[hidden]", super().hidden_in(message))


def _is_of_the_network(error: BaseException | None) -> bool:
    from botocore.exceptions import ConnectionError, HTTPClientError

    return isinstance(error, ConnectionError | HTTPClientError)
