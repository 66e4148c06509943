"""What is particular to Arize AX: its late index, and the variables of private installations."""

import shutil
import ssl
import subprocess
from contextlib import closing

import pytest

from agentregress.config import Config
from agentregress.connectors.uris import connect
from agentregress.errors import InputError
from support.pulling import DAY, HOUR, NIGHT, chat, on, pull
from support.server import serve


@on("arize")
def test_spans_that_are_indexed_twelve_hours_late_are_pulled_the_next_night(service, stored):
    for hours in (1, 7, 11.9, 13):
        chat(service, f"s{hours}", NIGHT - hours * HOUR)
    for night in NIGHT, NIGHT + DAY:
        service.indexed_to = night - 12 * HOUR
        pull(service, night)
    assert len(stored()) == 4


@pytest.mark.parametrize(
    "variables",
    [
        {"SINGLE_HOST": "arize.example"},
        {"SINGLE_HOST": "arize.example", "SINGLE_PORT": "8443", "API_HOST": "other.example"},
        {"SINGLE_HOST": "arize.example", "SINGLE_PORT": "8443", "API_PORT": "9000", "API_SCHEME": "http"},
        {"SINGLE_PORT": "8443", "API_HOST": "other.example"},
        {"BASE_DOMAIN": "private.example", "API_HOST": "other.example"},
        {"API_HOST": "other.example", "API_PORT": "0"},
        {"REGION": "eu-west-1a"},
    ],
)
def test_the_host_is_the_one_that_the_sdk_would_use(variables, monkeypatch):
    """No request is made."""
    from arize.config import SDKConfiguration

    for name, value in (variables | {"API_KEY": "key"}).items():
        monkeypatch.setenv(f"ARIZE_{name}", value)
    with closing(connect("arize", Config())) as service:
        assert service.host == SDKConfiguration().api_url


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SINGLE_HOST": "a.example", "BASE_DOMAIN": "b.example"}, "ARIZE_SINGLE_HOST and ARIZE_BASE_DOMAIN"),
        ({"SSL_CA_CERT": "missing.pem"}, "ARIZE_SSL_CA_CERT.*missing.pem"),
        ({"PROXY_URL": "proxy:secret"}, "ARIZE_PROXY_URL is not a URL"),
    ],
)
def test_a_wrong_variable_is_named(variables, message, monkeypatch):
    for name, value in (variables | {"API_KEY": "key"}).items():
        monkeypatch.setenv(f"ARIZE_{name}", value)
    with pytest.raises(InputError, match=message):
        connect("arize", Config())


@on("arize")
def test_requests_go_through_its_proxy(service, monkeypatch):
    chat(service)
    with serve(service.answer) as proxy:
        monkeypatch.setenv("ARIZE_PROXY_URL", proxy.url)
        assert pull(service).added == 1
    assert proxy.requests and not service.requests


@on("arize")
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_a_private_certificate_is_trusted_only_if_it_is_named(service, monkeypatch):
    chat(service)
    command = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=arize
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"""
    subprocess.run(command.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    with serve(service.answer, context) as private:
        monkeypatch.setenv("ARIZE_API_HOST", private.url)
        assert not pull(service).ok
        monkeypatch.setenv("ARIZE_SSL_CA_CERT", "certificate.pem")
        assert pull(service).added == 1
