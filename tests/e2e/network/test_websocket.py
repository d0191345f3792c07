"""WebSockets to a host that is decrypted."""

import base64
import hashlib
import json
import struct

from keys import KEY

SECRETS = {"KEY": {"url": "https://api.test"}}
# Sends each argument as a message, and prints what comes back. "big" is 16 MiB, which is sent while it is echoed.
CLIENT = r"""
import http.client, os, select, ssl, struct, sys, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["https_proxy"])
connection = http.client.HTTPSConnection(proxy.hostname, proxy.port)
connection.set_tunnel("api.test")
connection.request("GET", "/ws", headers={
    "Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Extensions": "permessage-deflate", "Authorization": "Bearer " + os.environ["KEY"]})
link, received = connection.sock, b""
def take(size):
    global received
    while len(received) < size:
        received += link.recv(1 << 20) or sys.exit("closed")
    taken, received = received[:size], received[size:]
    return taken
head = b""
while not head.endswith(b"\r\n\r\n"):
    head += take(1)
print(head.split()[1].decode(), b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in head)
if head.split()[1] != b"101":
    sys.exit(print((received + link.makefile("rb").read()).decode()))
for text in sys.argv[1:]:
    message = b"x" * (16 << 20) if text == "big" else text.encode()
    link.sendall(struct.pack(">BBQI", 0x81, 0xff, len(message), 0) + message)
    reply = take(struct.unpack(">BBQ", take(10))[2])
    print(reply == message if text == "big" else reply.decode())
"""


def echo(handler):
    """Answers "key" with the credential that it was given, and anything else with itself."""
    key = handler.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    handler.send_response(101)
    handler.send_header("Upgrade", "websocket")
    handler.send_header("Connection", "Upgrade")
    handler.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
    handler.end_headers()
    while header := handler.rfile.read(14):
        message = handler.rfile.read(struct.unpack(">BBQI", header)[2])
        reply = handler.headers["authorization"].encode() if message == b"key" else message
        handler.wfile.write(struct.pack(">BBQ", 0x81, 0x7F, len(reply)) + reply)
    handler.close_connection = True


def client(common, *messages):
    common.write("websocket.py", CLIENT)
    return "/usr/bin/python3 websocket.py " + " ".join(f"'{message}'" for message in messages)


def test_the_handshake_gets_the_key_and_messages_pass_both_ways_without_it(ruled, secure, common):
    secure.routes["/ws"] = echo
    result = ruled.sh(client(common, "hello", "key", "big"), secrets=SECRETS)
    assert result.stdout.splitlines() == ["101 True", "hello", "Bearer " + "*" * len(KEY), "True"]
    [request] = secure.requests
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert "sec-websocket-extensions" not in request.headers


def test_a_servers_refusal_is_passed_on(ruled, secure, common):
    secure.routes["/ws"] = lambda handler: handler.reply(f"not with {KEY}\n", 426)
    output = ruled.sh(client(common), secrets=SECRETS).stdout
    assert output.startswith("426 False\n")
    assert "KEY-placeholder" in output


def test_the_secrets_rules_judge_the_handshake(ruled, secure, common):
    secure.routes["/ws"] = echo
    for rule, status in ("GET /ws", "101"), ("POST /ws", "403"):
        assert ruled.sh(client(common), secrets={"KEY": {**SECRETS["KEY"], "allow": [rule]}}).stdout.startswith(status)


def test_messages_count_against_the_budget_of_tokens(ruled, secure, common):
    secure.routes["/ws"] = echo
    report = json.dumps({"usage": {"input_tokens": 60}})
    result = ruled.sh(client(common, *[report] * 3), secrets={"KEY": {**SECRETS["KEY"], "budget": {"tokens": 100}}})
    assert result.stdout.splitlines() == ["101 True", report, report]
    assert "KEY has used its budget of 100 tokens" in result.stderr
