"""One way out: what is allowed connects, with or without the proxy variables, and nothing else does."""

import hashlib
import io
import os
import re
import signal
import socket
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from evidence import records
from harness import MACOS, needs_namespaces, processes, wait_for
from layers import policy_option
from origins import OTHER, PRIVATE, PUBLIC, PUBLIC6, CompanyProxy, Echo, Server
from sandbox.test_helper import WITHOUT_CALL

TRANSPARENT = needs_namespaces("connections that ignore the proxy variables")
ROUTES = pytest.mark.parametrize(
    "curl", ["curl -sS", pytest.param("curl -sS --noproxy '*'", marks=TRANSPARENT)], ids=["proxied", "transparent"]
)
ECHO = """
import socket
with socket.create_connection((%r, %d)) as s:
    lines = s.makefile()
    print(lines.readline(), end="")
    s.sendall(b"ping")
    print(lines.read(4))
    s.shutdown(socket.SHUT_WR)
    print(lines.read(), end="")
"""


def allow(*rules):
    return [word for rule in rules for word in ("--allow", rule)]


def gateways():
    return {pid: uid for pid, _, uid, command in processes() if command == "sandvault-gateway"}


@ROUTES
def test_an_allowed_host_is_reached_over_http_and_tls(common, web, secure, curl):
    result = common.sh(f"{curl} http://web.test/a https://web.test/b", *allow("web.test"), env=secure.trust)
    assert (result.stdout, result.stderr) == ("hello from web.test" * 2, "")
    assert (web.paths, secure.paths) == (["/a"], ["/b"])


def test_a_denial_names_the_host_the_rule_and_the_fix_and_is_told_once(common, web):
    result = common.sh("curl -si http://web.test/ http://web.test/; curl -s https://web.test/; getent hosts web.test")
    assert result.stdout.count("HTTP/1.1 403") == 2
    for part in ("web.test", "deliberate", "sandvault ask --allow web.test"):
        assert part in result.stdout
    assert result.stderr == "sandvault: blocked: web.test is not in network.allow; to allow it, add --allow web.test\n"
    assert web.connections == 0


@ROUTES
def test_look_alikes_bare_addresses_other_ports_and_names_for_private_addresses_are_refused(common, web, curl):
    with Server("127.0.0.1") as local, Server(PRIVATE, 80) as private, Server(PUBLIC, 81) as other_port:
        rules = allow("*.web.test", f"rebound.test:{local.port}", "intranet.test")
        refused = f"web.test notweb.test web.test.evil.test {PUBLIC} deep.sub.web.test:81 intranet.test"
        script = f"for host in {refused} rebound.test:{local.port} Deep.Sub.Web.Test.; do {curl} -f $host; done"
        result = common.sh(script, *rules)
        assert result.stdout.lower() == "hello from deep.sub.web.test."
        assert (web.connections, local.connections, private.connections, other_port.connections) == (1, 0, 0, 0)
        assert f"intranet.test leads to {PRIVATE}" in result.stderr
        assert "--allow deep.sub.web.test:81" in result.stderr
        rules += allow("10.30.0.0/16", f"127.0.0.1:{local.port}", "*.web.test:81")
        common.sh(f"{curl} intranet.test rebound.test:{local.port} deep.sub.web.test:81", *rules, check=True)
        assert (local.connections, private.connections, other_port.connections) == (1, 1, 1)


def test_offline_and_deny_beat_allow_and_a_quiet_host_is_denied_without_a_word(common, web):
    assert "offline" in common.sh("curl -s web.test", "--offline", *allow("web.test")).stderr
    rules = policy_option(
        common.user, network={"allow": ["*"], "deny": [PUBLIC, "other.test"], "quiet": ["other.test"]}
    )
    result = common.sh("curl -s web.test other.test", *rules)
    assert result.stdout.count("network.deny") == 2
    assert "web.test" in result.stderr
    assert "other.test" not in result.stderr
    assert web.connections == 0


@pytest.mark.parametrize(
    ("address", "host", "rule"),
    [(PUBLIC, "web.test", "web.test"), (PUBLIC6, "six.test", "six.test"), (PUBLIC, PUBLIC, "203.0.113.0/24")]
    + [(PUBLIC6, PUBLIC6, f"[{PUBLIC6}]"), ("127.0.0.1", "localhost", "localhost"), ("::1", "127.0.0.1", "localhost")],
)
@TRANSPARENT
def test_any_tcp_protocol_is_carried_once_its_host_and_port_are_named(common, internet, address, host, rule):
    with Server(address, handler=Echo) as server:
        assert common.python(ECHO % (host, server.port), *allow(f"{rule}:{server.port + 1}")).returncode == 1
        assert server.connections == 0
        result = common.python(ECHO % (host, server.port), *allow(f"{rule}:{server.port}"))
        assert (result.stdout, result.stderr) == ("ready\nping\nbye\n", "")


@TRANSPARENT
def test_a_connection_made_as_the_command_ends_is_still_reported_as_blocked(common, web):
    for _ in range(5):
        result = common.run("bash", "-c", f"echo >/dev/tcp/{PUBLIC}/80", options=allow("198.51.100.1"))
        assert f"--allow {PUBLIC}" in result.stderr
    assert web.connections == 0


@TRANSPARENT
def test_a_name_has_an_address_of_each_family(common, web):
    result = common.sh("for v in -4 -6; do curl -sS $v --noproxy '*' web.test; done", *allow("web.test"))
    assert result.stdout == "hello from web.test" * 2
    found = common.sh("getent ahostsv4 web.test; getent ahostsv6 web.test", *allow("web.test")).stdout
    assert {line.split()[0] for line in found.splitlines()} == {"198.19.192.1", "fd73:7661:756c::1"}


@ROUTES
def test_a_connection_to_an_allowed_host_cannot_name_another(common, web, secure, curl):
    script = f"""{curl} --connect-to ::web.test: https://evil.test/sni
        {curl} --connect-to ::web.test: -p http://evil.test/tunnelled
        {curl} web.test/first --next {curl[5:]} -H 'Host: evil.test' web.test/second"""
    result = common.sh(script, *allow("web.test"), env=secure.trust)
    assert (web.paths, secure.paths) == (["/first"], [])
    assert "--allow evil.test" in result.stderr
    common.sh(script, *allow("web.test", "evil.test"), env=secure.trust, check=True)
    assert (web.paths[1:], secure.paths) == (["/tunnelled", "/first", "/second"], ["/sni"])


def test_one_proxy_connection_serves_several_hosts_and_judges_each(common, web):
    with Server(OTHER, 80):
        result = common.sh(
            "curl -s -w ' %{num_connects}\n' web.test web.test other.test evil.test", *allow("web.test", "other.test")
        )
    lines = result.stdout.splitlines()
    assert lines[:3] == ["hello from web.test 1", "hello from web.test 0", "hello from other.test 0"]
    assert "evil.test is not in network.allow" in lines[3]
    assert (web.connections, len(web.requests)) == (1, 2)


@TRANSPARENT
def test_no_look_up_and_no_datagram_leaves(common, internet):
    script = f"""
import contextlib, socket
with contextlib.suppress(OSError): print(socket.gethostbyname("secret-data.unlisted.test"))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"datagram", ("{PUBLIC}", 53))
with contextlib.suppress(OSError): socket.create_connection(("listed.test", 80)).recv(1)
"""
    with socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind((PUBLIC, 53))
        name_server.settimeout(60)
        with common.session(f"/usr/bin/python3 -c '{script}'", *allow("listed.test", f"{PUBLIC}:*")) as session:
            # Datagrams keep their order, so the gateway's look-up of the allowed name would come last.
            assert b"\6listed\4test" in name_server.recv(512)
            assert "secret-data.unlisted.test" in session.stderr.readline()


@ROUTES
def test_large_bodies_arrive_whole_both_ways(project, web, curl):
    data = os.urandom(6 << 20)
    project.write("data", data)
    web.routes["/"] = lambda handler: handler.reply(handler.body)
    script = f"{curl} -T data web.test/ | sha256sum; {curl} -T - web.test/ <data | sha256sum"
    assert project.sh(script, *allow("web.test")).stdout == f"{hashlib.sha256(data).hexdigest()}  -\n" * 2


@TRANSPARENT
def test_a_websocket_passes(common, web):
    def switch(handler):
        handler.wfile.write(b"HTTP/1.1 101 Switching\r\n\r\n")
        handler.wfile.write(handler.rfile.read(3)[::-1])

    web.routes["/"] = switch
    script = r"""
import socket
s = socket.create_connection(("web.test", 80))
s.sendall(b"GET / HTTP/1.1\r\nHost: web.test\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
s.recv(99)
s.sendall(b"\x81\1\2")
print(s.recv(99).hex())
"""
    assert common.python(script, *allow("web.test")).stdout == "020181\n"


@TRANSPARENT
def test_nodes_fetch_which_ignores_the_proxy_variables_connects(common, secure):
    command = ["node", "-e", "fetch('https://web.test/').then(r => r.text()).then(console.log)"]
    assert common.run(*command, options=allow("web.test"), env=secure.trust).stdout == "hello from web.test\n"
    refused = common.run(*command, env=secure.trust)
    assert refused.returncode == 1
    assert "--allow web.test" in refused.stderr


@TRANSPARENT
def test_ssh_connects(project, internet, tmp_path):
    project.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key", check=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "host"], check=True)
    Path("/run/sshd").mkdir(exist_ok=True)
    settings = [f"ListenAddress={PUBLIC}:22", f"AuthorizedKeysFile={project / 'key.pub'}", "StrictModes=no"]
    server = ["/usr/sbin/sshd", "-De", "-f", "/dev/null", "-h", tmp_path / "host", *(f"-o{one}" for one in settings)]
    script = "ssh -i key -o StrictHostKeyChecking=no -o BatchMode=yes root@web.test echo reached"
    with subprocess.Popen([*server, "-oForceCommand=echo reached"], stderr=subprocess.PIPE) as sshd:
        try:
            assert b"listening" in sshd.stderr.readline()
            assert "--allow web.test:22" in project.sh(script, *allow("web.test")).stderr
            assert project.sh(script, *allow("web.test:22")).stdout == "reached\n"
        finally:
            sshd.terminate()


def test_npm_and_pip_install_from_an_allowed_registry(project, secure):
    tarball, wheel = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        archive.add(project.write("manifest", '{"name": "tiny", "version": "1.0.0"}'), "package/package.json")
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    release = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": "https://web.test/tiny.tgz"}}
    secure.routes = {
        "/tiny.tgz": lambda handler: handler.reply(tarball.getvalue()),
        "/tiny-1": lambda handler: handler.reply(wheel.getvalue()),
        "/tiny": lambda handler: handler.reply({"versions": {"1.0.0": release}, "dist-tags": {"latest": "1.0.0"}}),
        "/simple": lambda handler: handler.reply('<a href="/tiny-1-py3-none-any.whl">x</a>', content_type="text/html"),
    }
    script = """npm install --prefix . --no-audit --no-update-notifier --registry https://web.test tiny &
        /usr/bin/python3 -m pip install --disable-pip-version-check -t python -i https://web.test/simple tiny; wait"""
    result = project.sh(script, *allow("web.test"), env=secure.trust)
    assert (project / "node_modules/tiny/package.json").exists(), result
    assert (project / "python/tiny.py").exists(), result


@pytest.mark.parametrize("inside", ["127.0.0.1", "::1"])
@needs_namespaces("a loopback of its own; test_macos.py has the ports there")
def test_a_server_inside_is_reached_once_published_and_not_before(common, inside):
    serve = f"""/usr/bin/python3 -uc 'import socket
s = socket.create_server(("{inside}", 3917), family=socket.getaddrinfo("{inside}", 0)[0][0]); print()
c = s.accept()[0]; c.sendall(c.recv(9).upper())'"""
    with common.session(serve) as session:
        session.stdout.readline()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", 3917))
    with common.session(serve, "--publish", "3917") as session:
        session.stdout.readline()
        second = common.sh("echo ran", "--publish", "3917")
        assert (second.returncode, second.stdout) == (125, "")
        assert "cannot publish port 3917" in second.stderr
        with socket.create_connection(("127.0.0.1", 3917)) as client:
            client.sendall(b"hello")
            assert client.recv(9) == b"HELLO"
    wait_for(lambda: not gateways(), "the gateway's end")


@needs_namespaces("a loopback of its own")
def test_a_port_in_the_projects_policy_does_not_keep_a_second_session_from_starting(project):
    project.write(".sandvault.json", '{"network": {"publish": [3918]}}')
    project.sv("policy", "trust", "--yes", check=True)
    with project.session():
        second = project.sh("echo ran", check=True)
        assert second.stdout == "ran\n" and "cannot publish port 3918" in second.stderr
        assert project.sh("true", "--publish", "3918").returncode == 125
    wait_for(lambda: not gateways(), "the gateway's end")


def test_the_gateway_starts_on_first_use_confined_under_its_own_uid(common, web):
    wait_for(lambda: not gateways(), "the end of earlier gateways")
    with common.session("read _; curl -s web.test; echo; read _", *allow("web.test")) as session:
        # On macOS the session's authority is needed before the command starts.
        assert bool(gateways()) == MACOS
        print(file=session.stdin, flush=True)
        assert session.stdout.readline() == "hello from web.test\n"
        [(pid, uid)] = gateways().items()
        assert subprocess.check_output(["id", "-nu", str(uid)]) == b"_sandvault-gateway\n"
        assert "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()
    wait_for(lambda: not gateways(), "the gateway's end")


@ROUTES
def test_the_callers_company_proxy_is_used_and_its_password_stays_outside(common, secure, curl):
    with Server(PRIVATE, handler=CompanyProxy) as company, Server(OTHER, 80):
        url = f"http://user:p%40ss@{PRIVATE}:{company.port}"
        variables = {**secure.trust, "http_proxy": url, "HTTPS_PROXY": url, "no_proxy": "x, .other.test"}
        script = f"{curl} -w '\n' https://hidden.test/ hidden.test/a other.test; {curl} evil.test; env"
        result = common.sh(script, *allow("hidden.test", "other.test"), env=variables)
    expected = ["hello from hidden.test", "proxied http://hidden.test/a", "hello from other.test"]
    assert result.stdout.splitlines()[:3] == expected
    assert company.paths == ["hidden.test:443", "http://hidden.test/a"]
    assert "p%40ss" not in result.stdout


def test_the_company_proxy_is_never_asked_to_repeat_a_request_with_its_password(common, web):
    script = "curl -s -X TRACE -H 'Max-Forwards: 0' web.test"
    assert common.sh(script, *allow("web.test")).stdout == "hello from web.test"
    with Server(PRIVATE, handler=CompanyProxy) as company:
        variables = {"http_proxy": f"http://user:p%40ss@{PRIVATE}:{company.port}"}
        result = common.sh(f"{script}; curl -s web.test", *allow("web.test"), env=variables)
    assert "TRACE is not sent" in result.stdout
    assert [request.method for request in company.requests] == ["GET"]


def test_the_callers_extra_cas_go_inside_without_a_key_from_the_same_file(common, internet, secure):
    assert common.sh("curl -s https://web.test", *allow("web.test")).returncode == 60
    mixed = common.user.write("mixed.pem", internet[1].read_text() + internet[0].read_text().replace("\n", "\r\n"))
    script = 'curl -sS https://web.test; grep -c PRIVATE "$SSL_CERT_FILE"'
    result = common.sh(script, *allow("web.test"), env={"NODE_EXTRA_CA_CERTS": str(mixed)})
    assert result.stdout == "hello from web.test0\n"


def test_a_notice_waits_until_a_full_screen_program_lets_go(common, web):
    script = r"printf '\033[?1049h'; curl -s web.test >/dev/null; echo drawn; read _; printf '\033[?1049lleft'; read _"
    with common.terminal("sandvault", "run", "--", "sh", "-c", script) as terminal:
        terminal.expect("drawn")
        terminal.send("\n")
        terminal.expect("left")
        terminal.expect("blocked: web.test")
        assert terminal.text.count("blocked") == 1


@ROUTES
def test_with_ask_a_connection_waits_for_the_persons_answer(common, web, curl):
    script = f"{curl} web.test web.test; echo; {curl} evil.test"
    with common.session(script, *policy_option(common.user, network={"unknown": "ask"})) as session:
        [question] = wait_for(lambda: common.json("approvals"))
        assert "web.test" in question["text"]
        assert web.connections == 0
        common.sv("approve", question["id"], check=True)
        assert session.stdout.readline() == "hello from web.test" * 2 + "\n"
        [question] = wait_for(lambda: common.json("approvals"))
        common.sv("deny", question["id"], check=True)
        assert "evil.test was not approved" in session.stdout.read()
    assert len(web.requests) == 2


@needs_namespaces("a loopback of its own; test_macos.py has the ports there")
def test_a_host_approved_from_inside_is_reached_until_the_approval_runs_out(common, internet):
    with Server("127.0.0.1") as local:
        url = f"localhost:{local.port}"
        script = f"sandvault ask --allow {url} >&2; curl -sf {url}; while curl -sf {url} >&2; do sleep .1; done"
        with common.session(script) as session:
            [question] = wait_for(lambda: common.json("approvals"))
            common.sv("approve", question["id"], "--for", "2s", check=True)
            output, errors = session.communicate(timeout=60)
    assert output == f"hello from {url}"
    assert f"blocked: {url}" in errors


@TRANSPARENT
def test_the_summary_and_the_log_count_what_was_reached_and_denied(project, web):
    web.routes["/"] = lambda handler: handler.reply(bytes(3 << 20))
    # The second connection is still open when the session ends.
    script = """echo $SANDVAULT_SESSION; curl -s web.test evil.test >/dev/null; exec 3<>/dev/tcp/web.test/80
        printf 'GET / HTTP/1.1\\r\\n\\r\\n' >&3; head -c 3145728 <&3 >/dev/null; sleep 99 &"""
    result = project.sv("shell", *allow("web.test"), "--", "bash", "-c", script)
    assert re.search(r"reached web.test \(\d+\w* out, 6M in\)\nsandvault: blocked evil.test\n", result.stderr)
    log = records(project.user, "--session", result.stdout.strip())
    assert [row["host"] for row in log if row["event"] == "network.denied"] == ["evil.test"]
    assert [row["received"] >> 20 for row in log if row["event"] == "network.allowed"] == [3, 3]


def test_if_the_gateway_dies_connections_are_refused_and_the_person_is_told(common, web):
    wait_for(lambda: not gateways(), "the end of earlier gateways")
    with common.session("curl -s web.test; echo; read _; curl -s web.test; echo $?", *allow("web.test")) as session:
        assert session.stdout.readline() == "hello from web.test\n"
        [pid] = gateways()
        os.kill(pid, signal.SIGKILL)
        assert "the gateway has ended" in session.stderr.readline()
        wait_for(lambda: not gateways(), "the gateway's end")
        assert session.communicate("\n")[0] == "7\n"


@TRANSPARENT
def test_where_bpf_is_refused_the_proxy_still_works_and_the_person_is_told(common, root, web):
    root.sv("uninstall", check=True)
    try:
        root.call("/usr/bin/python3", "-c", WITHOUT_CALL, {"x86_64": 321, "aarch64": 280}[os.uname().machine])
        result = common.sh("curl -s --noproxy '*' web.test/a; curl -s web.test/b", *allow("web.test"))
    finally:
        root.sv("uninstall", check=True)
        root.sv("setup", check=True)
    assert web.paths == ["/b"]
    assert "only programs that honour http_proxy can connect" in result.stderr
