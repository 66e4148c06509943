"""A set clock must not reach the code that signs requests to a cloud's models. That code is the real one."""

import base64
import json
import ssl
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

pytest.importorskip("botocore", reason="needs the 'frameworks' extra: pip install '.[frameworks]'")
pytest.importorskip("azure.identity", reason="needs the 'frameworks' extra: pip install '.[frameworks]'")

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from agentregress.agents.connect import connect
from agentregress.config.agent import AgentConfig
from support.frameworks import Chat
from support.server import serve

AGENT = """
    import datetime, ssl, urllib.request

    def aws(url):
        import botocore.session
        keys = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}
        session = botocore.session.Session()
        client = session.create_client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
        client.invoke_model(modelId="model", body=b"{}")

    def google(url):
        from google.auth.transport.requests import Request
        from google.oauth2.service_account import Credentials
        info = {"client_email": "a@example.com", "token_uri": url, "private_key": open("key.pem").read()}
        credentials = Credentials.from_service_account_info(info, scopes=["models"])
        credentials.refresh(Request())
        assert credentials.valid

    def azure(url):
        from azure.core.credentials import AccessToken
        from azure.identity import get_bearer_token_provider
        from msal.oauth2cli.assertion import JwtAssertionCreator
        signer = JwtAssertionCreator(open("key.pem").read(), "RS256")
        urllib.request.urlopen(url, b"assertion=" + signer.create_normal_assertion("audience", "client"))

        class Expired:  # in 2020, which is after the test's time
            asked = 0
            def get_token(self, *scopes, **options):
                self.asked += 1
                return AccessToken("token", 1_600_000_000)
        token = get_bearer_token_provider(credential := Expired(), "models")
        token(), token()
        assert credential.asked == 2

    def tls(url):
        urllib.request.urlopen(url, context=ssl.create_default_context(cafile="certificate.pem"))

    def answer(text: str):
        name, url = text.split()
        globals()[name](url)
        return str(datetime.date.today().year)
    """


@pytest.fixture
def call(write, monkeypatch):
    """Has the agent, in 2011, make a request."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    write("key.pem", key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    name, now, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(UTC), timedelta(days=1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = certificate.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    write("certificate.pem", certificate.sign(key, hashes.SHA256()).public_bytes(pem))
    write("app.py", AGENT)

    def request(name, url):
        with (
            closing(connect(AgentConfig(python="app.py:answer"))) as agent,
            Chat(agent, now=datetime(2011, 6, 1, tzinfo=UTC)) as chat,
        ):
            assert chat.say(f"{name} {url}") == "2011"

    return request


def test_an_aws_signature_has_the_true_time(call):
    with serve(lambda request: {}) as server:
        call("aws", server.url)
    signed = datetime.strptime(server.requests[0].headers["X-Amz-Date"], "%Y%m%dT%H%M%S%z")
    assert signed.timestamp() == pytest.approx(time.time(), abs=300)


@pytest.mark.parametrize("cloud", ["google", "azure"])
def test_a_token_has_the_true_time(call, cloud):
    with serve(lambda request: {"access_token": "token", "expires_in": 3600}) as server:
        call(cloud, server.url)
    claims = server.requests[0].body.split(b"assertion=")[1].split(b".")[1]
    assert json.loads(base64.urlsafe_b64decode(claims + b"=="))["iat"] == pytest.approx(time.time(), abs=300)


def test_a_certificate_that_is_younger_than_the_test_is_accepted(call):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path("certificate.pem"), "key.pem")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        call("tls", f"https://localhost:{server.server_port}/certificate.pem")
