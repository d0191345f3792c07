"""With the stanza of `sandvault ssh-config`, stock ssh, scp and rsync land inside the project's sandbox."""

import contextlib
import random
import socket

import pytest
from harness import PATIENCE, Project, needs_namespaces, temporary_file, wait_for

NOISE = random.Random(3).randbytes(5 << 20)


@pytest.fixture(scope="module")
def app(alice):
    project = Project(alice, alice.mkdir("my 100% 'app'"))
    project.write(".env", "secret")
    alice.write("stanza", project.sv("ssh-config", "--name", "app", "--env", "GIVEN=a b", check=True).stdout)
    project.ssh = ["ssh", "-F", alice.home / "stanza"]
    return project


def test_ssh_lands_in_the_sandbox(app):
    app.user.write("diary", "private")
    script = "id -un; pwd; echo $GIVEN; cat .env ~alice/diary; echo $TOKEN$SSH_AUTH_SOCK; exit 7"
    result = app.user.call(*app.ssh, "-o", "SendEnv=TOKEN", "app", script, env={"TOKEN": "token"})
    assert (result.returncode, result.stdout) == (7, f"{app.info()['account']}\n{app.path}\na b\n\n")
    assert "diary" in result.stderr and app.call("cat", ".env", "../diary").stdout == "secretprivate"


@needs_namespaces("a gateway with no port on the host")
def test_no_port_is_opened_and_the_account_still_cannot_log_in(app, root):
    before = root.call("ss", "-Hltun").stdout
    with app.user.popen(*app.ssh, "app", "echo ready; cat") as ssh:
        ssh.stdout.readline()
        assert root.call("ss", "-Hltun").stdout == before and len(app.json("ps")) == 1
        assert root.call("getent", "passwd", app.info()["account"]).stdout.endswith("nologin\n")
        ssh.kill()
    wait_for(lambda: app.json("ps") == [])


def test_random_bytes_pass_unchanged_through_ssh(app):
    assert app.user.call(*app.ssh, "-o", "RekeyLimit=1M", "app", "cat", input=NOISE, check=True).stdout == NOISE


def test_scp_and_rsync_copy_both_ways(app):
    folder = app.user.folder()
    app.user.write(folder / "out", NOISE)
    for command in (
        ["scp", *app.ssh[1:], "out", "app:first"],
        ["rsync", "-e", f"ssh -F {app.ssh[2]}", "-a", "app:first", "back"],
        ["rsync", "-e", f"ssh -F {app.ssh[2]}", "-a", "back", "app:second"],
        ["scp", *app.ssh[1:], "app:second", "last"],
    ):
        app.user.call(*command, cwd=folder, check=True)
    assert (folder / "last").read_bytes() == (app / "second").read_bytes() == NOISE


def test_ssh_gets_a_terminal_that_resizes(app):
    with app.terminal(*app.ssh, "app", rows=31, columns=101) as terminal:
        terminal.send("stty size; until stty size | grep 132; do sleep 0.05; done; exit 5\r")
        terminal.expect("31 101")
        terminal.resize(40, 132)
        terminal.expect("40 132")
        assert terminal.wait() == 5


def test_an_editors_port_forward_reaches_the_sandboxs_loopback_and_not_the_hosts(app):
    server = "import socket; s = socket.create_server(('127.0.0.1', 7001)); print(flush=True); c = s.accept()[0]; "
    server += "c.sendall(b''.join(iter(lambda: c.recv(99), b'')).upper()); c.close(); input()"
    forwards = ["-L", "127.0.0.1:7101:127.0.0.1:7001", "-L", "127.0.0.1:7102:127.0.0.1:7002"]
    with socket.create_server(("127.0.0.1", 7002)) as outside:
        with app.user.popen(*app.ssh, *forwards, "app", f'/usr/bin/python3 -c "{server}"') as ssh:
            ssh.stdout.readline()
            with socket.create_connection(("127.0.0.1", 7101), PATIENCE) as inside:
                inside.sendall(b"hello")
                inside.shutdown(socket.SHUT_WR)
                assert inside.makefile().read() == "HELLO"
            with socket.create_connection(("127.0.0.1", 7102), PATIENCE) as other, contextlib.suppress(ConnectionError):
                assert other.recv(1) == b""
            ssh.communicate("\n", PATIENCE)
        outside.setblocking(False)
        pytest.raises(BlockingIOError, outside.accept)


def test_a_stanza_can_lead_to_a_sandbox_on_another_host(olive, rack):
    rack[2].user("olive", "mkdir edited && echo far >edited/side")
    stanza = olive.write("stanza", olive.sv("ssh-config", "--host", rack[2].name, "-C", "edited", check=True).stdout)
    result = olive.call("ssh", "-F", stanza, "sandvault-edited", "cat side; id -un", check=True)
    assert result.stdout.startswith("far\nsv-edited")


def test_a_folder_name_cannot_add_a_line_to_the_stanza(alice):
    result = alice.sv("ssh-config", cwd=alice.mkdir("x\nLocalCommand id"))
    assert (result.returncode, result.stdout) == (125, "")


def test_a_stanza_can_be_appended_to_any_file_and_warns_of_what_would_override_it(app):
    append = ["sh", "-c", "sandvault ssh-config --name app >>~/.ssh/config"]
    app.user.mkdir(".ssh")
    with temporary_file(app.user.home / ".ssh/config", "") as config:
        app.user.write(config, "Host *\n Compression no")
        assert [app.call(*append).stderr for _ in range(2)] == ["", ""]
        assert app.call("ssh", "app", "pwd").stdout == f"{app.path}\n"
        assert "ProxyCommand" in app.user.call(*append, cwd=app.user.folder()).stderr
        config.write_text("Host *\n ForwardAgent yes")
        assert "ForwardAgent" in app.call(*append).stderr
