"""The clouds that serve Claude, each as a front before the fake model server.

    with cloud("vertex", monkeypatch) as server:      # sets made-up credentials, and the URL variable

A front checks the sign-in, and turns the cloud's request into Anthropic's.
"""

import json
import re
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from support.model_server import model_server
from support.server import Response

ACCESS_KEY, TOKEN = "AKIAMADEUPFORTESTS00", "made-up-token"
AWS = {"AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": "made-up"}
STRUCTURED_ON_BEDROCK = re.compile(r"claude-(haiku-4-5|sonnet-4-5|sonnet-4-6|opus-4-5|opus-4-6)")
NO_FORMAT = Response({"message": "output_config.format: Extra inputs are not permitted"}, 400)
DENIED = Response({"message": "The security token included in the request is invalid."}, 403)


def _is_signed_in(request, service):
    header = request.headers.get("Authorization", "")
    signed = rf"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/\d+/eu-west-1/{service}/aws4_request"
    return header == f"Bearer {TOKEN}" or re.match(signed, header)


def _has_format(request):
    return "format" in request.json.get("output_config", {})


def _as_messages(request, model):
    assert "anthropic_version" in request.json and "model" not in request.json
    return replace(request, path="/v1/messages", body=json.dumps(request.json | {"model": model}).encode())


def _bedrock(request, route):
    model = unquote(re.fullmatch("/model/(.+)/invoke", request.path)[1])
    if not _is_signed_in(request, "bedrock"):
        return DENIED
    if "anthropic.claude" not in model:
        return Response({"message": "The provided model identifier is invalid."}, 400)
    if _has_format(request) and not STRUCTURED_ON_BEDROCK.search(model):
        return NO_FORMAT
    return route(_as_messages(request, model))


def _bedrock_mantle(request, route):
    assert request.path == "/v1/messages"
    if not _is_signed_in(request, "bedrock-mantle"):
        return DENIED
    return NO_FORMAT if _has_format(request) else route(request)


def _vertex(request, route):
    if request.path == "/token":
        return {"access_token": TOKEN, "expires_in": 3600}
    path = "/projects/shop/locations/europe-west1/publishers/anthropic/models/(.+):rawPredict"
    model = unquote(re.fullmatch(path, request.path)[1])
    is_signed_in = request.headers["Authorization"] == f"Bearer {TOKEN}"
    return route(_as_messages(request, model)) if is_signed_in else DENIED


def _foundry(request, route):
    assert request.path == "/v1/messages"
    return route(request) if request.headers["x-api-key"] == TOKEN else DENIED


def _anthropic_aws(request, route):
    in_workspace = request.headers["anthropic-workspace-id"] == "wrkspc_1"
    return route(request) if in_workspace and _is_signed_in(request, "aws-external-anthropic") else DENIED


# The front, the variable for its URL, and the other variables.
CLOUDS = {
    "bedrock": (_bedrock, "ANTHROPIC_BEDROCK_BASE_URL", AWS),
    "bedrock_mantle": (_bedrock_mantle, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", AWS),
    "vertex": (
        _vertex,
        "ANTHROPIC_VERTEX_BASE_URL",
        {
            "CLOUD_ML_REGION": "europe-west1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            "GOOGLE_APPLICATION_CREDENTIALS": "account.json",
        },
    ),
    "foundry": (_foundry, "ANTHROPIC_FOUNDRY_BASE_URL", {"ANTHROPIC_FOUNDRY_API_KEY": TOKEN}),
    "anthropic_aws": (
        _anthropic_aws,
        "ANTHROPIC_AWS_BASE_URL",
        AWS | {"ANTHROPIC_AWS_WORKSPACE_ID": "wrkspc_1"},
    ),
}


@cache
def _private_key():
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode()


@contextmanager
def cloud(name, monkeypatch):
    front, url_variable, variables = CLOUDS[name]
    with model_server(front=front) as server:
        for variable, value in (variables | {url_variable: server.url}).items():
            monkeypatch.setenv(variable, value)
        if name == "vertex":  # a service account, since its file says where tokens are issued
            account = {"type": "service_account", "client_email": "judge@example.com", "project_id": "shop"}
            account |= {"private_key": _private_key(), "token_uri": f"{server.url}/token"}
            Path("account.json").write_text(json.dumps(account))
        server.provider, server.url_variable = name, url_variable
        yield server
