"""Bad input to the gateway gets a quick refusal, and hurts no other session."""

import base64
import http.client
import json
import os
import socket
import subprocess
import threading

from harness import needs_namespaces
from origins import PUBLIC
from wire import fields, frame, receive

ALLOW = ("--allow", "web.test")
EXCHANGE = r"""
import socket
PROXY, DIRECT = ("127.0.0.1", 61080), ("web.test", 80)
def exchange(address, data):
    with socket.create_connection(address) as s:
        s.sendall(data)
        try:
            print(s.makefile("rb").readline()[9:12].decode() or "closed")
        except ConnectionResetError:
            print("reset")
POST = b"POST http://web.test/ HTTP/1.1\r\nHost: web.test\r\n"
"""


@needs_namespaces("connections that ignore the proxy variables")
def test_oversized_and_smuggled_requests_are_refused_and_reach_nobody(common, web):
    script = r"""
for address in PROXY, DIRECT:
    exchange(address, POST + b"A: " + b"a" * 70000 + b"\r\n\r\n")
    exchange(address, POST + b"A: b\r\n" * 300 + b"\r\n")
    exchange(address, POST + b"Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\nGET /x HTTP/1.1\r\n\r\n")
    exchange(address, POST + b"Host: evil.test\r\n\r\n")
    exchange(address, POST + b"Connection: content-length\r\nContent-Length: 1\r\n\r\nx")
    exchange(address, POST + b"Transfer-Encoding: chunked\r\n\r\n1\nx\n0\n\n")
    exchange(address, POST + b"A: %60000d\r\nTransfer-Encoding: chunked\r\n\r\n1;a\r\nx\r\n0\r\nB: c\r\n\r\n" % 1)
exchange(PROXY, b"CONNECT web.test:80@evil.test HTTP/1.1\r\n\r\n")
exchange(PROXY, bytes(range(256)))
exchange(DIRECT, b"\x16\3\1\0\5\1\0\0\1x")
"""
    result = common.python(EXCHANGE + script, *ALLOW)
    assert result.stdout.split() == ["431", "431", "400", "400", "400", "400", "200"] * 2 + ["400", "400", "reset"]
    assert [request.body for request in web.requests] == [b"x", b"x"]


@needs_namespaces("connections that ignore the proxy variables")
def test_a_request_sent_a_byte_at_a_time_is_still_judged(common, web):
    script = r"""
import socket, time
for method, host in (b"GET", b"web.test"), (b"GET", b"evil.test"), (b"get", b"evil.test"):
    s = socket.create_connection(("web.test", 80))
    s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        s.sendall(method)
        time.sleep(0.02)
        for byte in b" / HTTP/1.1\r\nHost: %s\r\n\r\n" % host:
            s.sendall(bytes([byte]))
        s.recv(99)
    except OSError:
        pass
"""
    common.python(script, *ALLOW, check=True)
    assert [request.headers["host"] for request in web.requests if request.headers["host"]] == ["web.test"]


@needs_namespaces("a fixed port with no token")
def test_a_flood_of_slow_clients_stops_at_the_limit_and_spares_other_sessions(common, web):
    script = r"""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
slow = [socket.create_connection(PROXY) for _ in range(1024)]
slow[0].sendall(b"GET http://web.test/ HT")
exchange(PROXY, b"")
input()
print(slow[0].recv(12)[9:].decode())
slow[0].close()
slow[1].sendall(POST + b"\r\n")
print(slow[1].recv(12)[9:].decode())
"""
    with common.session('/usr/bin/python3 -uc "$SCRIPT"', *ALLOW, "--env", f"SCRIPT={EXCHANGE}{script}") as flood:
        assert flood.stdout.readline() == "503\n"
        assert common.sh("curl -s web.test", *ALLOW).stdout == "hello from web.test"
        print(file=flood.stdin, flush=True)
        assert flood.stdout.read() == "408\n200\n"
        assert "the session is at its limit of 1024 connections" in flood.stderr.read()


@needs_namespaces("a resolver inside")
def test_malformed_queries_and_a_flood_of_names_leave_the_resolver_working_and_the_person_unswamped(common, web):
    script = r"""
import contextlib, random, socket
random.seed(1)
s = socket.socket(type=socket.SOCK_DGRAM)
s.connect(("127.0.0.53", 53))
for size in range(12, 2000, 7):
    s.send(b"")
    s.send(b"\0\0\0\0\0\1" + random.randbytes(size - 6))
    assert s.recv(999)[3] & 15 in (0, 1, 3)
for number in range(100):
    with contextlib.suppress(OSError):
        print(socket.gethostbyname(f"{number}x.test"))
print(socket.gethostbyname("web.test"))
"""
    result = common.python(script, *ALLOW)
    assert result.stdout == "198.19.192.1\n"
    assert len(result.stderr.splitlines()) == 21


def test_a_gateway_on_a_shared_loopback_serves_only_those_who_show_its_token(web):
    """As on macOS. The test stands in for the supervisor, with the messages of lib/proto/gateway_protocol.h."""
    start, listen, answer, ask_client = 2000, 2002, 2004, 2011
    rules = json.dumps({"network": {"allow": ["web.test"]}, "secrets": {"KEY": {"url": f"http://{PUBLIC}"}}})
    ours, theirs = socket.socketpair()
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    command = ["sh", "-c", "exec /usr/local/libexec/sandvault/sandvault-gateway 3<&0 </dev/null"]

    def disown_the_first_client():
        while receive(ours)[0] not in (ask_client, None):
            continue
        ours.sendall(frame(answer, fields(1, 0, 0, "")))

    def status(target, **headers):
        client = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        client.request("GET", target, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return client.getresponse().status

    with subprocess.Popen(command, stdin=theirs, env={"PATH": os.defpath}), ours, theirs, listener:
        listener.setblocking(False)
        ours.sendall(frame(start, fields(rules, "t0ken", port, "", "", "", "", 1, "KEY=real", 0)))
        socket.send_fds(ours, [frame(listen, descriptors=1)], [listener.fileno()])
        threading.Thread(target=disown_the_first_client, daemon=True).start()
        wrong, right = ("Basic " + base64.b64encode(pair).decode() for pair in (b"u:t0keN", b"u:t0ken"))
        assert status("http://web.test/") == status("http://web.test/", proxy_authorization=wrong) == 407
        assert status("/KEY/") == status("/NONE/") == status("/KEY/", key="sandvault-KEY-placeholder") == 401
        assert web.connections == 0
        assert status("http://web.test/", proxy_authorization=right) == 200
        assert status("/KEY/", key="sandvault-t0kenKEY-placeholder") == 200
        assert [dict(request.headers).get("key") for request in web.requests] == [None, "real"]
        assert "proxy-authorization" not in web.requests[0].headers
