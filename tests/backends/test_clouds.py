"""Bedrock, Vertex and Foundry, with made-up credentials that only the scripted server takes."""

import json
import os
import socket
import sys
import time
from pathlib import Path

import pytest
from helpers.hosted import (
    assert_all_answered,
    by_item,
    command,
    errors,
    evaluate,
    in_turn,
    on_first,
    statuses,
    write_items,
)
from scripted import Mishap, Provider, clouds

from promptbench_sg import InputError
from promptbench_sg.api import trust
from promptbench_sg.backends.hosted.clouds import base, bedrock, foundry, vertex
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.model_spec import parse_model

ON_BEDROCK = ["bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock:openai.gpt-6-luna"]
ON_VERTEX = ["vertex:claude-haiku-5-5", "vertex:gemini-4-neon"]
ON_FOUNDRY = "foundry:claude-haiku-5-5"
ALL = [*ON_BEDROCK, *ON_VERTEX, ON_FOUNDRY]
KEYS = ("AWS_BEARER_TOKEN_BEDROCK", "VERTEX_ACCESS_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY")


@pytest.fixture(autouse=True)
def loopback_alone(monkeypatch):
    look_up = socket.getaddrinfo

    def only_loopback(host, *more, **options):
        assert host == "127.0.0.1", f"{host} was to be contacted"
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("NO_PROXY", "*")


@pytest.fixture
def no_keys(provider, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name)


def program(name, text):
    path = Path(name).absolute()
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def aws_profile(no_keys, monkeypatch):
    """Each look-up gives other credentials, which are about to expire."""
    pytest.importorskip("boto3")
    from anthropic._cloud_clients.aws._auth import _get_session

    _get_session.cache_clear()  # the SDK keeps the account that it first found
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 300))
    found = {"Version": 1, "AccessKeyId": "KEY%s", "SessionToken": "of-the-session"}
    found |= {"SecretAccessKey": clouds.Bedrock.secret_key, "Expiration": expiry}
    helper = program(
        "helper", f"[ -e {Path.cwd()}/ended ] && exit 1; printf '{json.dumps(found)}' $$"
    )
    Path("config").write_text(f"[default]\nregion = eu-west-1\ncredential_process = {helper}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(Path("config").absolute()))


@pytest.fixture(scope="module")
def private_key():
    pytest.importorskip("google.auth")
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


@pytest.fixture
def service_account(provider, no_keys, private_key, monkeypatch):
    account = {"type": "service_account", "project_id": clouds.Vertex.project}
    account |= {"client_email": "test@example.invalid", "private_key": private_key}
    Path("account.json").write_text(json.dumps(account | {"token_uri": f"{provider.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(Path("account.json").absolute()))
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")


def test_aws_requests_are_signed_with_credentials_that_are_renewed(provider, aws_profile):
    mantle = f"bedrock:anthropic.claude-haiku-5-5,base_url={provider.url}/bedrock/anthropic"
    assert_all_answered(evaluate([*ON_BEDROCK, mantle], 2, concurrency=1), 2)
    keys, regions, services = zip(*provider.dialects["bedrock"].signed, strict=True)
    assert (len(set(keys)) > 3, set(regions)) == (True, {"eu-west-1"})
    assert sorted(services) == ["bedrock"] * 2 + ["bedrock-mantle"] * 4


@pytest.mark.parametrize("model", ON_BEDROCK)
def test_an_aws_session_that_ends_stops_the_model_and_keeps_its_replies(
    provider, aws_profile, model
):
    provider.reply = lambda call: Path("ended").touch() or by_item(call)
    run = evaluate(model, 3, concurrency=1)
    assert "Your AWS credentials could not be had" in errors(run)
    assert sorted(statuses(run)) == ["failed", "failed", "ok"]


def test_a_refused_signature_does_not_show_the_sessions_token(provider, aws_profile):
    provider.dialects["bedrock"].secret_key = "another"
    with pytest.raises(InputError, match="signature does not match") as refusal:
        evaluate(ON_BEDROCK[0], 1)
    assert "of-the-session" not in str(refusal.value)
    credentials = create_backend(parse_model(ON_BEDROCK[0])).credentials
    assert credentials.hidden_in("x-amz-security-token:abc x") == "x-amz-security-token:[hidden] x"


@pytest.mark.parametrize("model", ON_VERTEX)
def test_a_long_run_outlives_googles_token(provider, service_account, monkeypatch, model):
    later = [0]

    class Clock:
        def time():
            return time.time() + later[0]

    def reply(call):
        if len(provider.calls) in (2, 5):
            provider.tokens.revoked.update(provider.tokens.issued)
        if len(provider.calls) == 2:  # it expires, and later it is revoked before its time
            later[0], provider.tokens.lifetime = 3600, 7200
        return by_item(call)

    monkeypatch.setattr(base, "time", Clock)
    provider.reply = reply
    assert_all_answered(evaluate(model, 8, concurrency=1, attempts=1), 8)
    tokens_asked, refused = 3, 1
    assert len(provider.tokens.issued) == tokens_asked
    assert len(provider.headers) == 8 + tokens_asked + refused


def test_many_requests_renew_a_token_once(provider, service_account):
    def reply(call):
        provider.tokens.revoked.add(provider.tokens.issued[0])
        return by_item(call)

    provider.reply = reply
    assert_all_answered(evaluate(ON_VERTEX[1], 40, attempts=1), 40)
    assert len(provider.tokens.issued) == 2


def test_a_garbled_renewal_is_tried_again_and_costs_nothing(provider, service_account):
    def reply(call):
        if len(provider.calls) == 1:
            provider.tokens.revoked.update(provider.tokens.issued)
            provider.on_request = on_first("token", Mishap(instead="html"))
        return by_item(call)

    provider.reply = reply
    run = evaluate(ON_VERTEX[1], 3, concurrency=1)
    assert_all_answered(run, 3)
    assert run.summary["usage"]["possibly_billed_usd"] == 0
    provider.on_request = on_first("token", Mishap(instead="html"))
    with pytest.raises(InputError, match="no access token"):
        evaluate(ON_VERTEX[1], 4)


def test_an_account_that_google_refuses_is_named_before_anything_is_sent(provider, service_account):
    provider.tokens.refusal = Mishap(400, body={"error": "invalid_grant"})
    with pytest.raises(InputError, match="Google gave no access token: invalid_grant"):
        evaluate(ON_VERTEX[0], 1)


def test_foundry_takes_tokens_from_entra(provider, no_keys, monkeypatch):
    pytest.importorskip("azure.identity")
    provider.tokens.issued += ["first", "second"]
    said = json.dumps({"accessToken": "%s", "expires_on": int(time.time()) + 3600})
    token = Path("token").absolute()
    program("az", f"printf '{said}' $(cat {token})")
    token.write_text("first")

    def reply(call):
        provider.tokens.revoked.add("first")
        token.write_text("second")
        return by_item(call)

    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    provider.reply = reply
    assert_all_answered(evaluate(ON_FOUNDRY, 2, concurrency=1), 2)
    assert provider.headers[-1]["authorization"] == "Bearer second"


def test_a_dry_run_and_an_offline_run_look_up_no_credentials(provider, monkeypatch):
    run = evaluate(ALL, 2)
    for name in (*KEYS, "GOOGLE_CLOUD_PROJECT"):
        monkeypatch.delenv(name)
    for cloud in (bedrock.Bedrock, vertex.Vertex, foundry.Foundry):
        monkeypatch.setattr(cloud, "sign_in", lambda self: pytest.fail("it signed in"))
    assert evaluate(ALL, offline=True).items() == evaluate(ALL).items() == run.items()
    assert evaluate(ALL, 3, dry_run=True, budget=1).summary["usage"]["cost_usd"] > 0


@pytest.mark.parametrize(
    ("model", "library", "advice"),
    [
        (ON_BEDROCK[0], "boto3", '".[bedrock]"'),
        (ON_VERTEX[0], "google.auth", '".[vertex]"'),
        (ON_FOUNDRY, "azure.identity", "AZURE_TOKEN_CREDENTIALS"),
    ],
)
def test_with_no_key_and_no_extra_the_message_names_both(
    no_keys, monkeypatch, model, library, advice
):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"set ({'|'.join(KEYS)}), or") as refusal:
        evaluate(model, 1)
    assert advice in str(refusal.value)


@pytest.fixture
def own_addresses(monkeypatch):
    """Nothing is sent in the tests that use this."""
    for name in ("BEDROCK", "VERTEX", "FOUNDRY"):
        monkeypatch.delenv(f"{name}_BASE_URL")


@pytest.mark.parametrize(
    ("model", "region", "address"),
    [
        (ON_BEDROCK[0], "us-east-1", "bedrock-runtime.us-east-1.amazonaws.com"),
        (ON_BEDROCK[1], "us-east-1", "bedrock-mantle.us-east-1.api.aws/openai/v1"),
        ("bedrock:openai.gpt-oss-120b", "us-east-1", "bedrock-mantle.us-east-1.api.aws/v1"),
        (
            "bedrock:global.openai.gpt-6-luna",
            "eu-west-1",
            "bedrock-runtime.eu-west-1.amazonaws.com/openai/v1",
        ),
        (ON_VERTEX[0], "global", "aiplatform.googleapis.com/v1"),
        (ON_VERTEX[0], "eu", "aiplatform.eu.rep.googleapis.com/v1"),
        (ON_VERTEX[1], "us-east5", "us-east5-aiplatform.googleapis.com/v1"),
    ],
)
def test_the_region_decides_the_address_but_not_the_cache_key(
    own_addresses, monkeypatch, model, region, address
):
    without_region = create_backend(parse_model(model))
    monkeypatch.setenv("AWS_REGION" if "bedrock" in model else "CLOUD_ML_REGION", region)
    backend = create_backend(parse_model(model))
    assert backend.credentials.url == f"https://{address}"
    assert backend.identity() == without_region.identity()


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        (ON_BEDROCK[0], "AWS_REGION"),
        (ON_VERTEX[1], "GOOGLE_CLOUD_PROJECT"),
        (ON_FOUNDRY, "ANTHROPIC_FOUNDRY_RESOURCE"),
    ],
)
def test_a_part_of_the_address_that_is_missing_or_no_name_is_refused(
    own_addresses, monkeypatch, model, variable
):
    for name in KEYS:
        monkeypatch.setenv(name, "made-up")
    with pytest.raises(InputError, match=variable):
        create_backend(parse_model(model)).check_ready()
    monkeypatch.setenv(variable, "example.invalid/")
    with pytest.raises(InputError, match=f"{variable} holds"):
        create_backend(parse_model(model))
    with pytest.raises(InputError, match="unknown model setting"):
        parse_model(f"{model},{variable.rpartition('_')[2].lower()}=example.invalid/")


@pytest.mark.parametrize("model", ALL)
def test_a_file_cannot_send_an_accounts_credentials_to_its_own_host(
    no_keys, pbsg, monkeypatch, model
):
    monkeypatch.setattr(trust, "is_loopback", lambda address: False)
    write_items(1)
    with Provider() as theirs:
        keys = {"models": [f"{model},base_url={theirs.url}"], "tasks": "boolq", "data": "data"}
        Path("theirs.toml").write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items()))
        outcome = pbsg("run theirs.toml")
    assert (outcome.status, theirs.headers) == (2, [])
    assert f"credentials to {theirs.url}" in outcome.err


def test_a_file_cannot_choose_the_project_or_the_region(provider, pbsg, monkeypatch):
    monkeypatch.setattr(trust, "is_loopback", lambda address: False)
    write_items(1)
    address = f"{provider.url}/vertex/v1/projects/{clouds.Vertex.project}/locations/asia-east1"
    models = [f"{model},base_url={address}" for model in ON_VERTEX]
    Path("theirs.toml").write_text(f'models = {json.dumps(models)}\ntasks = "boolq"\ndata = "data"')
    refused = pbsg("run theirs.toml")
    assert (refused.status, address in refused.err, provider.headers) == (2, True, [])
    assert pbsg("run theirs.toml --trust").status == 0
    assert provider.dialects["vertex"].region == "asia-east1"


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
def test_a_models_name_cannot_change_the_path(provider, cloud):
    assert evaluate(f"{cloud}:../../x,like=claude-haiku-5-5", 1).complete
    assert provider.calls[0].model == "../../x"


def test_a_redirect_is_not_followed(provider, pbsg):
    write_items(1)
    with Provider() as other:
        provider.reply = in_turn(Mishap(307, headers={"location": f"{other.url}/v1/messages"}))
        assert pbsg(command(ON_FOUNDRY)).status == 2
    assert other.headers == []


@pytest.mark.parametrize("model", [*ALL, "openai:gpt-6-luna,api=responses", "typesafe:jev-latest"])
def test_a_prompt_that_is_too_long_loses_shots_or_is_cached_as_such(provider, model):
    write_items(1, shot_words=400)
    provider.context_tokens = 1300
    assert evaluate(model, shots=3).items()[0]["shots_used"] == 2
    provider.context_tokens = 10
    assert statuses(evaluate(model)) == statuses(evaluate(model, offline=True)) == ["too_long"]
