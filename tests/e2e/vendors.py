"""A mock of Anthropic's and OpenAI's subscription services, at their real host names on the throwaway machine.

It knows the requests that Claude Code and Codex were seen to make. A refresh token works once, and a second use of one
ends the whole login, which is the strictest thing that an OAuth server may do.
"""

import base64
import contextlib
import gzip
import json
import runpy
import secrets
import subprocess
import threading
import time
import urllib.parse
from pathlib import Path

import origins
from harness import SOURCE, temporary_file

ADDRESS = "203.0.113.40"
HOSTS = ["platform.claude.com", "api.anthropic.com", "claude.ai", "auth.openai.com", "chatgpt.com", "api.openai.com"]
TOKEN_PATHS = {"claude": "/v1/oauth/token", "codex": "/oauth/token"}
CODE, ACCOUNT, EMAIL = "good-code", "account-7f3a", "ada@example.test"
SCOPES = "user:inference user:profile user:sessions:claude_code user:mcp_servers"
MODEL_API = runpy.run_path(str(SOURCE / "tests/agents/mock_api.py"))
PROFILE = {
    "account": {"uuid": ACCOUNT, "email": EMAIL, "display_name": "Ada", "has_claude_max": True},
    "organization": {"uuid": "org-1", "organization_type": "claude_max", "rate_limit_tier": "default_claude_max_20x"},
}


def make_jwt(claims):
    parts = [json.dumps({"alg": "RS256"}).encode(), json.dumps(claims).encode(), secrets.token_bytes(48)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def read_fields(request):
    if "json" in request.headers["content-type"]:
        return json.loads(request.body)
    return dict(urllib.parse.parse_qsl(request.body.decode()))


class Vendor(origins.Server):
    def __init__(self, certificate):
        super().__init__(ADDRESS, 443, certificate=certificate)
        self.lock = threading.Lock()
        self.issued = []  # every token
        self.access, self.refresh = {}, {}  # the tokens that work, each with the number of its login
        self.spent = {}  # refresh tokens that have been used
        self.logins = self.refreshes = self.reuses = 0
        self.lifetime = 28800  # of the next access token, in seconds
        self.compresses = False
        self.command = "true"  # that the model has the agent run
        self.before_refresh = self.after_refresh = lambda: None
        self.routes = {
            TOKEN_PATHS["claude"] + "/revoke": self.revoke,
            "/oauth/revoke": self.revoke,
            TOKEN_PATHS["claude"]: lambda handler: self.token(handler, "claude"),
            TOKEN_PATHS["codex"]: lambda handler: self.token(handler, "codex"),
            "/api/accounts/deviceauth/usercode": lambda handler: self.send(
                handler, {"device_auth_id": "device", "user_code": "ABCD-1234", "interval": "1"}
            ),
            "/api/accounts/deviceauth/token": lambda handler: self.send(
                handler, {"authorization_code": CODE, "code_challenge": "challenge", "code_verifier": "verifier"}
            ),
            "/api/hello": lambda handler: self.send(handler, {}),
            "/v1/oauth/hello": lambda handler: self.send(handler, {}),
            "/": self.api,
        }

    def send(self, handler, body, status=200):
        if self.compresses:
            packed = gzip.compress(json.dumps(body).encode())
            return handler.reply(packed, status, content_type="application/json", content_encoding="gzip")
        # As Cloudflare does, which stands before both vendors. Codex sends such a cookie back.
        return handler.reply(body, status, content_type="application/json", set_cookie="__cf_bm=1; Path=/; Secure")

    def issue(self, agent, login):
        if agent == "claude":
            reply = {
                "access_token": "sk-ant-oat01-" + secrets.token_urlsafe(70),
                "refresh_token": "sk-ant-ort01-" + secrets.token_urlsafe(70),
                "expires_in": self.lifetime,
                "scope": SCOPES,
                "account": {"uuid": ACCOUNT, "email_address": EMAIL},
                "organization": {"uuid": "org-1", "name": "Ada's"},
            }
        else:
            account = {"chatgpt_account_id": ACCOUNT, "chatgpt_plan_type": "pro", "chatgpt_user_id": "user-1"}
            claims = {"exp": int(time.time()) + self.lifetime, "https://api.openai.com/auth": account}
            reply = {
                "access_token": make_jwt(claims),
                "refresh_token": "rt_" + secrets.token_urlsafe(60),
                "id_token": make_jwt({**claims, "email": EMAIL}),
            }
        self.issued += [value for name, value in reply.items() if name.endswith("_token")]
        self.access[reply["access_token"]] = self.refresh[reply["refresh_token"]] = login
        return {"token_type": "Bearer", **reply}

    def end_login(self, login):
        self.access = {token: its for token, its in self.access.items() if its != login}
        self.refresh = {token: its for token, its in self.refresh.items() if its != login}

    def spend(self, agent, token):
        """The reply to a refresh, and its status."""
        if token in self.spent:
            self.reuses += 1
            self.end_login(self.spent[token])
        if token not in self.refresh:
            return {"error": "invalid_grant", "error_description": f"{token} is not valid"}, 400
        self.refreshes += 1
        self.spent[token] = self.refresh.pop(token)
        return self.issue(agent, self.spent[token]), 200

    def token(self, handler, agent):
        fields = read_fields(handler)
        if fields.get("grant_type") == "refresh_token" and fields.get("client_id"):
            if failure := self.before_refresh():
                return self.send(handler, *failure)
            with self.lock:
                reply = self.spend(agent, fields["refresh_token"])
            self.after_refresh()
            return self.send(handler, *reply)
        if fields.get("grant_type") == "authorization_code" and fields.get("code") == CODE:
            with self.lock:
                self.logins += 1
                reply = self.issue(agent, self.logins)
            return self.send(handler, reply)
        return self.send(handler, {"error": "invalid_request"}, 400)

    def revoke(self, handler):
        token = read_fields(handler)["token"]
        with self.lock:
            self.end_login(self.refresh.get(token) or self.access.get(token))
        return self.send(handler, {})

    def api(self, handler):
        token = handler.headers["x-api-key"] or (handler.headers["authorization"] or "").removeprefix("Bearer ")
        path = handler.path.partition("?")[0]
        if token not in self.access:
            return self.send(handler, {"type": "error", "error": {"type": "authentication_error"}}, 401)
        if handler.headers["host"] == "chatgpt.com" and handler.headers["chatgpt-account-id"] != ACCOUNT:
            return self.send(handler, {"detail": "no account"}, 405)
        if handler.headers["upgrade"]:
            return self.send(handler, {}, 426)
        if path == "/api/oauth/profile":
            return self.send(handler, PROFILE)
        if path.endswith("/accounts/check"):
            routing = {"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
            return self.send(handler, {"accounts": [{"id": ACCOUNT, **routing}]})
        if path.endswith(("/echo", "/create_api_key")):
            return self.send(handler, {"token": token})
        if path.endswith(("/messages", "/responses")):
            return self.answer_as_model(handler, path)
        return self.send(handler, {"type": "error", "error": {"type": "not_found_error"}}, 404)

    def answer_as_model(self, handler, path):
        body = handler.body
        if handler.headers["content-encoding"] == "zstd":
            body = subprocess.run(["zstd", "-d"], input=body, capture_output=True, check=True).stdout
        request = json.loads(body)
        build = MODEL_API["anthropic" if path.endswith("/messages") else "openai_responses"]
        whole, events = build(request.get("model"), MODEL_API["next_call"](request, self.command))
        if request.get("stream"):
            return handler.reply("".join(map(MODEL_API["sse"], events)), content_type="text/event-stream")
        return self.send(handler, whole)


@contextlib.contextmanager
def names(folder):
    """Leads the vendors' host names to ADDRESS. Yields the files of a CA, and of a server's key and certificate."""
    subprocess.run(["ip", "address", "replace", ADDRESS, "dev", "lo"], check=True)
    folder.mkdir(mode=0o755, exist_ok=True)
    with temporary_file("/etc/hosts", Path("/etc/hosts").read_text() + f"{ADDRESS} {' '.join(HOSTS)}\n"):
        yield origins.make_certificate(folder, HOSTS)
