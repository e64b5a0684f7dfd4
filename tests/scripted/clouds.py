"""Bedrock, Vertex and Foundry: their paths, and who they let in."""

import hashlib
import hmac
import re
import time

from scripted.calls import Mishap, invalid
from scripted.dialects import Dialect, Gemini

_IN_A_PROJECT = "/vertex/v1/projects/{project}/locations/{region}"
ROUTES = {
    "/bedrock/model/{model}/invoke": "anthropic",
    "/bedrock/anthropic/v1/messages": "anthropic",
    "/bedrock/openai/v1/chat/completions": "openai",
    "/bedrock/openai/v1/responses": "responses",
    _IN_A_PROJECT + "/publishers/anthropic/models/{model}:rawPredict": "anthropic",
    _IN_A_PROJECT + "/endpoints/openapi/chat/completions": "openai",
    "/foundry/anthropic/v1/messages": "anthropic",
}
_SIGNATURE = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
)


class Tokens:
    """The access tokens that have been handed out."""

    def __init__(self):
        self.issued, self.revoked = [], set()
        self.lifetime = 3600
        self.refusal = None

    async def grant(self, request, api):
        """As Google's OAuth endpoint does for a service account."""
        if self.refusal:
            raise self.refusal
        self.issued.append(token := f"ya29.{time.monotonic_ns()}")
        return {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"}

    def is_valid(self, token):
        return token in self.issued and token not in self.revoked


def _with_model_in_path(body, request):
    if "model" not in request.match_info:
        return body
    if "model" in body or not body.pop("anthropic_version", None):
        raise invalid("Malformed input request: model is extraneous, or anthropic_version missing")
    return body | {"model": request.match_info["model"]}


class Bedrock(Dialect):
    key_variable, path = "AWS_BEARER_TOKEN_BEDROCK", ""
    always_think = ("gpt-oss",)
    leaves_out = ("usage.inference_geo",)
    secret_key = "scripted/secret"

    def __init__(self):
        self.signed = []
        """(access key, region, service) of each request that was signed rightly."""

    async def lets_in(self, request, provider):
        if not (found := _SIGNATURE.fullmatch(request.headers.get("authorization", ""))):
            return await super().lets_in(request, provider)
        access_key, scope, names, signature = found.groups()
        headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
        path = request.raw_path.replace("%", "%25").replace(":", "%3A")
        content = hashlib.sha256(await request.read()).hexdigest()
        canonical = hashlib.sha256("\n".join(["POST", path, "", headers, names, content]).encode())
        text = ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, canonical.hexdigest()]
        key = f"AWS4{self.secret_key}".encode()
        for part in (*scope.split("/"), "\n".join(text)):
            key = hmac.digest(key, part.encode(), "sha256")
        if key.hex() != signature:
            raise Mishap(403, f"The signature does not match. It should have been of: {headers}")
        self.signed.append((access_key, *scope.split("/")[1:3]))
        return True

    def opened(self, body, request):
        return _with_model_in_path(body, request)

    def makers_name(self, model):
        return re.sub(r"^((global|us|eu)\.)?(anthropic|openai)\.|(-\d{8})?-v?1:0$", "", model)

    def premium(self, call):
        return 1 if call.model.startswith(("global.", "openai.gpt-oss")) else 1.1

    def error(self, body, mishap):
        return {"message": mishap.message} if body.get("type") == "error" else body


class Vertex(Gemini):
    key_variable = "VERTEX_ACCESS_TOKEN"
    project = "our-project"

    async def lets_in(self, request, provider):
        if request.match_info["project"] != self.project:
            raise Mishap(403, "Permission denied on this project")
        return await super().lets_in(request, provider)

    def opened(self, body, request):
        self.region = request.match_info["region"]
        if "model" not in request.match_info and not body["model"].startswith("google/"):
            raise invalid("Malformed publisher model. It must be PUBLISHER/MODEL")
        return _with_model_in_path(body, request)

    def makers_name(self, model):
        return model.removeprefix("google/").partition("@")[0]

    def premium(self, call):
        return 1.1 if self.region != "global" and re.match("claude|gemini-4", call.name) else 1


class Foundry(Dialect):
    key_variable, path = "ANTHROPIC_FOUNDRY_API_KEY", "/anthropic"

    async def lets_in(self, request, provider):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        return request.headers.get("x-api-key") == provider.key or provider.tokens.is_valid(token)
