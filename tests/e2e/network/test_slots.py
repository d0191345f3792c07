"""A connection that its client has closed gives up its slot, even if the host never answers."""

import json
import socket
import time

import pytest
from harness import needs_namespaces
from origins import PUBLIC

PORT = 8443
# Each request is sent and its socket closed, 1,100 times. Then a host that does answer is asked.
FLOOD = r"""
import base64, os, socket, sys, urllib.parse, urllib.request
proxy = urllib.parse.urlsplit(os.environ["http_proxy"])
password = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
request = sys.argv[1].format(**os.environ)
head = f"{request} HTTP/1.1\r\nProxy-Authorization: Basic {password}\r\nX-Key: {os.environ['KEY']}\r\n\r\n"
for _ in range(1100):
    with socket.create_connection((proxy.hostname, proxy.port)) as client:
        client.sendall(head.encode())
print(urllib.request.urlopen("http://web.test").status)
"""
HALF_CLOSE = rf"""
import socket
client = socket.create_connection(("web.test", {PORT}))
client.sendall(b"\0question")
client.shutdown(socket.SHUT_WR)
print(client.recv(99).decode())
"""


@pytest.mark.parametrize(
    ("request_line", "backlog"),
    [
        pytest.param(f"GET http://other.test:{PORT}/", 2048, id="a silent server"),
        pytest.param(f"GET http://other.test:{PORT}/", 0, id="a host that drops the connection's first packet"),
        pytest.param("GET {URL}/", 2048, id="through the broker"),
    ],
)
def test_closed_connections_to_a_host_that_never_answers_are_freed(common, web, request_line, backlog):
    policy = {
        "network": {"allow": ["web.test", f"other.test:{PORT}"]},
        "secrets": {"KEY": {"url": f"http://localhost:{PORT}", "url_env": "URL"}},
    }
    path = common.user.write(common.user.folder() / "policy.json", json.dumps(policy))
    with socket.create_server(("", PORT), backlog=backlog):
        result = common.run(
            "/usr/bin/python3", "-Ic", FLOOD, request_line, options=["--policy", path], env={"KEY": "k"}
        )
    assert result.stdout == "200\n"
    assert "limit" not in result.stderr


@needs_namespaces("connections that ignore the proxy variables")
def test_a_client_that_has_only_finished_sending_still_gets_a_late_answer(common, internet):
    options = ("--allow", f"web.test:{PORT}", "--env", f"SCRIPT={HALF_CLOSE}")
    with socket.create_server((PUBLIC, PORT)) as server, common.session('python3 -c "$SCRIPT"', *options) as session:
        with server.accept()[0] as connection:
            time.sleep(1.3)  # past the first time that the gateway asks whether the client has gone
            connection.sendall(b"late")
        assert session.stdout.read() == "late\n"
