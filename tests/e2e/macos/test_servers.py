"""Servers and sockets in a session that shares this machine's loopback."""

import socket
from pathlib import Path

import pytest
from harness import MACOS, ON_A_MAC, temporary_file
from layers import ceiling, policy_option

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
needs_stand_ins = pytest.mark.skipif(ON_A_MAC, reason="it changes the machine, which only the shape may")

CONNECT = "import socket; socket.create_connection(('{}', {}), 20)"
SERVE = """import socket
server = socket.create_server(('{0}', {1}), family=socket.AF_INET6 if ':' in '{0}' else socket.AF_INET)
print('listening', flush=True)
socket.create_connection(server.getsockname()[:2], 20)"""
OWN_SERVER = SERVE.format("127.0.0.1", 0)
SEND = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))"
OWN_SOCKET = """import contextlib, os, socket
with contextlib.suppress(FileNotFoundError):
    os.unlink('{0}')
server = socket.socket(socket.AF_UNIX)
server.bind('{0}')
server.listen()
socket.socket(socket.AF_UNIX).connect('{0}')"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as finder:
        return finder.getsockname()[1]


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::1"])
def test_a_session_listens_on_port_0_and_reaches_its_own_server(common, address):
    common.python(SERVE.format(address, 0), check=True)


def test_a_session_reaches_its_own_datagram_socket(common):
    script = "import socket; s = socket.socket(type=2); s.bind(('127.0.0.1', 0)); s.sendto(b'x', s.getsockname())"
    assert common.python(f"{script}; print(s.recv(1))").stdout == "b'x'\n"


def test_the_person_reaches_a_server_inside_with_no_flag(common):
    serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True)"
    with common.session(f"/usr/bin/python3 -c \"{serve}; s.accept()[0].send(b'hello')\"") as session:
        with socket.create_connection(("127.0.0.1", int(session.stdout.readline()))) as connection:
            assert connection.recv(5) == b"hello"


@pytest.mark.parametrize("bound, dialled", [("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "0.0.0.0"), ("::1", "::1")])
def test_a_port_that_was_listening_at_the_start_is_closed_until_it_is_named(common, bound, dialled):
    with socket.create_server((bound, 0), family=socket.AF_INET6 if ":" in bound else socket.AF_INET) as server:
        port = server.getsockname()[1]
        assert "PermissionError" in common.python(CONNECT.format(dialled, port)).stderr
        assert "PermissionError" in common.python(CONNECT.format(dialled, port), "--publish", port).stderr
        assert common.sv("why", f"localhost:{port}").returncode == 1
        common.python(CONNECT.format(dialled, port), "--allow", f"localhost:{port}", check=True)
    assert "own servers" in common.sv("why", f"localhost:{free_port()}", check=True).stdout


def test_a_datagram_port_that_was_bound_at_the_start_is_closed(common):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        script = SEND.format(server.getsockname()[1])
        assert "PermissionError" in common.python(script).stderr
    common.python(script, check=True)


@pytest.mark.parametrize("port", [5432, 6379, 9222, 9229])
def test_the_usual_port_of_a_database_or_debugger_is_closed_while_nothing_listens_there(common, port):
    assert "PermissionError" in common.python(CONNECT.format("127.0.0.1", port)).stderr
    assert common.sv("why", f"localhost:{port}").returncode == 1
    named = common.python(CONNECT.format("127.0.0.1", port), "--allow", f"localhost:{port}")
    assert "PermissionError" not in named.stderr


def test_with_strict_ports_a_session_listens_only_on_a_published_port(common):
    strict, port = policy_option(common.user, network={"strict_ports": True}), free_port()
    assert common.python(OWN_SERVER, *strict).stdout == ""
    published = common.python(SERVE.format("127.0.0.1", port), *strict, "--publish", port)
    assert published.stdout == "listening\n"
    assert "PermissionError" in published.stderr
    common.python(
        SERVE.format("127.0.0.1", port), *strict, "--publish", port, "--allow", f"localhost:{port}", check=True
    )


def test_an_offline_session_has_no_server_that_another_machine_could_reach(common):
    assert "PermissionError" in common.python(OWN_SERVER, "--offline").stderr
    common.python(OWN_SERVER, check=True)


def test_a_file_that_is_not_trusted_can_make_ports_strict(project):
    project.python(OWN_SERVER, check=True)
    project.write(".sandvault.json", '{"network": {"strict_ports": true}}')
    assert "PermissionError" in project.python(OWN_SERVER).stderr


@needs_stand_ins
@pytest.mark.parametrize("rules", [{"strict_ports": True}, {"publish": []}, {"allow": ["example.test"]}])
def test_a_ceiling_that_names_ports_or_hosts_keeps_ports_strict_unless_it_says_otherwise(common, rules):
    with ceiling(network=rules):
        assert "PermissionError" in common.python(OWN_SERVER).stderr
        lifted = common.python(OWN_SERVER, *policy_option(common.user, network={"strict_ports": False}))
        assert lifted.stdout == ""
    with ceiling(network={**rules, "strict_ports": False}):
        common.python(OWN_SERVER, check=True)


@needs_stand_ins
def test_if_the_ports_in_use_cannot_be_listed_none_is_opened(common):
    with temporary_file(Path("/run/shape/sockets-are-secret"), ""):
        result = common.python(OWN_SERVER)
        assert result.stdout == "listening\n"
        assert "PermissionError" in result.stderr
        assert "does not say which ports are in use" in result.stderr
        common.python(OWN_SERVER, "--allow", "localhost:*", check=True)


@needs_stand_ins
def test_thousands_of_ports_in_use_stay_closed_and_the_session_starts(common):
    hold = """import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (5000, 5000))
held = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(4200)]
for each in held:
    each.bind(('127.0.0.1', 0))
print(held[0].getsockname()[1], flush=True)
sys.stdin.read()"""
    with common.user.popen("/usr/bin/python3", "-c", hold) as holder:
        result = common.python(f"{OWN_SERVER}\nprint('connected')\n{SEND.format(int(holder.stdout.readline()))}")
    assert result.stdout == "listening\nconnected\n"
    assert "PermissionError" in result.stderr
    assert "over 2048 UDP ports are in use" in result.stderr


def test_sockets_work_in_the_project_and_a_stale_one_can_be_replaced(project):
    project.python(OWN_SOCKET.format("app.sock"), check=True)
    assert (project / "app.sock").is_socket()
    project.python(OWN_SOCKET.format("app.sock"), check=True)
    strict = policy_option(project.user, network={"strict_ports": True})
    assert "PermissionError" in project.python(OWN_SOCKET.format("app.sock"), *strict).stderr


def test_sockets_work_in_the_shared_folder_where_clones_are(common):
    script = OWN_SOCKET.format(f"{common.info()['shared']}/app.sock")
    common.python(script, check=True)
    strict = policy_option(common.user, network={"strict_ports": True})
    assert "PermissionError" in common.python(script, *strict).stderr


@pytest.mark.parametrize(
    "kind, is_in_shared_folder", [(socket.SOCK_STREAM, False), (socket.SOCK_DGRAM, False), (socket.SOCK_STREAM, True)]
)
def test_a_socket_of_the_persons_in_the_project_is_closed_under_every_name(project, kind, is_in_shared_folder):
    folder = Path(project.sh("echo $SANDVAULT_SHARED").stdout.strip()) if is_in_shared_folder else project.path
    path = project.user.mkdir(folder / "run") / "editor.sock"
    script = f"import socket; socket.socket(socket.AF_UNIX, {int(kind)}).connect('{path}')"
    with socket.socket(socket.AF_UNIX, kind) as server:
        server.bind(str(path))
        path.chmod(0o777)
        if kind == socket.SOCK_STREAM:
            server.listen()
        project.call("/usr/bin/python3", "-c", script, check=True)
        assert "PermissionError" in project.python(script).stderr
        for move in ["ln run/editor.sock other", "mv run/editor.sock other", "mv run other"]:
            assert project.sh(f"cd {folder}; {move}").returncode != 0


def test_a_stale_socket_of_the_persons_can_be_replaced(project):
    project.call("/usr/bin/python3", "-c", OWN_SOCKET.format("app.sock"), check=True)
    project.python(OWN_SOCKET.format("app.sock"), check=True)
