"""Tokens from a provider, which here is a loopback server that publishes a discovery document and keys."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from clew.governance.access import Role
from clew.governance.oidc import ProviderError
from clew.model.errors import InputError, UnauthenticatedError, WouldWaitError

KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


class Provider(ThreadingHTTPServer):
    up = True

    @property
    def issuer(self):
        return f"http://127.0.0.1:{self.server_port}/realm/"

    def token(self, key=KEY, algorithm="ES256", **claims):
        usual = {"iss": self.issuer, "aud": "clew", "sub": "u1", "roles": ["clew-steward"]}
        stated = usual | {"iat": int(time.time()) - 5, "exp": time.time() + 60} | claims
        signer = key and jwt.Key.load(key, algorithm)
        return jwt.encode({k: v for k, v in stated.items() if v is not None}, signer, algorithm, {"kid": "1"})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        public = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}
        pages = {
            "/realm/.well-known/openid-configuration": {
                "issuer": self.server.issuer,
                "jwks_uri": f"{self.server.issuer}keys",
            },
            "/realm/keys": {"keys": [public]},
        }
        self.send_response(200 if self.server.up else 503)
        self.end_headers()
        self.wfile.write(json.dumps(pages[self.path]).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def provider(monkeypatch, hub):
    with Provider(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("CLEW_OIDC_ISSUER", server.issuer.rstrip("/"))
        monkeypatch.setenv("CLEW_OIDC_AUDIENCE", "clew")
        hub.set_purpose("support", "contract")
        yield server
        server.shutdown()


def test_a_providers_token_signs_in_beside_clews_own(hub, provider):
    bearer = provider.token(roles=["admin", "clew-reader"], purpose="Support")
    with pytest.raises(WouldWaitError):
        hub.tokens.sign_in(bearer, wait=False)
    caller = hub.tokens.sign_in(bearer).principal
    assert (caller.name, caller.role, caller.purpose) == ("oidc:u1", Role.READER, "support")
    assert hub.tokens.sign_in(bearer, wait=False).principal == caller
    assert hub.tokens.sign_in(hub.tokens.create("app", "admin"), wait=False).principal.role is Role.ADMIN


def test_roles_can_stand_in_a_nested_claim(hub, provider, monkeypatch):
    monkeypatch.setenv("CLEW_OIDC_ROLE_CLAIM", "realm_access.roles")
    bearer = provider.token(realm_access={"roles": ["clew-ingest", "clew-admin"]})
    assert hub.tokens.sign_in(bearer).principal.role is Role.ADMIN


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ({"key": OTHER_KEY}, "not valid"),
        ({"key": None, "algorithm": "none"}, "not valid"),
        ({"key": "s" * 32, "algorithm": "HS256"}, "not valid"),
        ({"aud": "another service"}, "not one for this hub"),
        ({"iss": "https://issuer.example"}, "not one for this hub"),
        ({"exp": None}, "not one for this hub"),
        ({"exp": 1_000_000_000}, "expired"),
        ({"nbf": 4_000_000_000}, "not valid"),
        ({"roles": ["admin", "clew-owner"]}, "no role"),
        ({"roles": "clew-reader"}, "one purpose"),
        ({"purpose": ["a", "b"]}, "one purpose"),
    ],
)
def test_a_token_that_is_not_right_is_refused(hub, provider, claims, message):
    with pytest.raises(UnauthenticatedError, match=message):
        hub.tokens.sign_in(provider.token(**claims))


def test_revoking_a_subject_ends_the_tokens_that_it_has(hub, provider):
    bearer = provider.token()
    hub.tokens.sign_in(bearer)
    hub.tokens.revoke("oidc:u1")
    with pytest.raises(UnauthenticatedError, match="revoked"):
        hub.tokens.sign_in(bearer)
    assert hub.tokens.sign_in(provider.token(iat=int(time.time()) + 2)).principal.name == "oidc:u1"


def test_a_provider_that_is_down_lets_no_one_in_until_it_is_back(hub, provider):
    provider.up = False
    with pytest.raises(ProviderError):
        hub.tokens.sign_in(provider.token())
    provider.up = True
    assert hub.tokens.sign_in(provider.token()).principal.role is Role.STEWARD


@pytest.mark.parametrize(
    ("name", "value"), [("CLEW_OIDC_AUDIENCE", ""), ("CLEW_OIDC_ISSUER", "http://issuer.example")]
)
def test_unsafe_settings_are_refused(hub, provider, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name):
        hub.tokens.list()
