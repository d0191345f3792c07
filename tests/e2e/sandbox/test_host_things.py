"""--socket and --device."""

import contextlib
import os
import socket
import socketserver
import stat
import struct
import subprocess
import threading
from pathlib import Path

import pytest
from harness import needs_namespaces
from layers import ceiling

DEVICES = needs_namespaces("a device is mounted")
ASK = """import socket
client = socket.socket(socket.AF_UNIX)
client.connect({!r})
client.sendall(b"hello")
client.shutdown(socket.SHUT_WR)
print(client.makefile().read())"""


class WhoCalls(socketserver.StreamRequestHandler):
    def handle(self):
        _, uid, _ = struct.unpack("3i", self.request.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        self.wfile.write(self.rfile.read() + b" %d" % uid)


@contextlib.contextmanager
def serving(user, name, mode=0o600):
    path = user.folder() / name
    with socketserver.ThreadingUnixStreamServer(str(path), WhoCalls) as server:
        os.chown(path, user.uid, user.gid)
        path.chmod(mode)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield str(path)
        server.shutdown()


@contextlib.contextmanager
def device(user, name, mode=0o600):
    """Another node of /dev/zero. /dev is the real machine's, so it lies on a mount of this machine's own."""
    folder = Path("/dev/shm")
    subprocess.run(["mount", "-n", "-t", "tmpfs", "-o", "dev", "tmpfs", folder], check=True)
    os.mknod(folder / name, stat.S_IFCHR | mode, os.makedev(1, 5))
    os.chown(folder / name, user.uid, user.gid)
    try:
        yield folder / name
    finally:
        subprocess.run(["umount", "-n", "-l", folder], check=True)


@needs_namespaces("on macOS a socket that is closed to others is at another path")
def test_a_named_socket_is_reached_as_the_caller_and_its_neighbour_is_not(common, alice):
    with serving(alice, "db.sock") as named, serving(alice, "other.sock") as other:
        assert common.python(ASK.format(named)).returncode == 1
        result = common.python(ASK.format(named), "--socket", named)
        assert (result.stdout, result.stderr) == (f"hello {alice.uid}\n", "")
        assert common.python(ASK.format(other), "--socket", named).returncode == 1


def test_a_socket_that_gives_the_host_away_draws_a_warning_and_its_variable_leads_to_it(common, alice):
    script = "import os\n" + ASK.replace("{!r}", "os.environ['DOCKER_HOST'].removeprefix('unix://')")
    with serving(alice, "docker.sock") as path:
        result = common.python(script, "--socket", path, env={"DOCKER_HOST": f"unix://{path}"})
    assert result.stdout == f"hello {alice.uid}\n"
    assert "gives this machine away" in result.stderr


def test_a_socket_that_is_not_yours_to_use_or_is_sandvaults_is_refused(common, alice, bob):
    with serving(bob, "bobs.sock") as path:
        assert "you may not use it yourself" in common.sh("true", "--socket", path).stderr
    helper = next(Path("/run").glob("sandvault*/helper.sock"))
    assert "it is sandvault's own" in common.sh("true", "--socket", helper).stderr
    assert "is not a socket" in common.sh("true", "--socket", "/etc/passwd").stderr


def test_the_ceiling_and_an_untrusted_file_give_no_socket(project, alice):
    with serving(alice, "db.sock", 0o666) as path:
        with ceiling(network={"allow": []}):
            assert project.sh("true", "--socket", path).returncode == 125
        with ceiling(files={"sockets": [path]}):
            assert project.python(ASK.format(path), "--socket", path).stdout.startswith("hello")
        project.write(".sandvault.json", f'{{"files": {{"sockets": ["{path}"]}}}}')
        assert project.python(ASK.format(path)).returncode == 1


@DEVICES
def test_a_named_device_works_if_you_can_open_it_and_the_ceiling_lists_it(common, alice, bob):
    with device(alice, "gadget") as path:
        script = f"head -c 3 {path} | wc -c; echo x >{path} && echo written"
        assert common.sh(f"test -c {path}").returncode == 1
        assert common.sh(script, "--device", path).stdout == "3\nwritten\n"
        with ceiling(files={"devices": []}):
            assert common.sh("true", "--device", path).returncode == 125
        assert "you cannot open it" in bob.project().sh("true", "--device", path).stderr


@DEVICES
def test_what_is_no_device_is_refused_and_a_missing_gpu_is_told(common):
    assert "is not a device" in common.sh("true", "--device", "/etc/passwd").stderr
    if list(Path("/dev").glob("nvidia*")) or Path("/dev/dri").exists():
        pytest.skip("this machine has a GPU")
    result = common.sh("true", "--preset", "gpu", check=True)
    assert "this session has no GPU" in result.stderr
