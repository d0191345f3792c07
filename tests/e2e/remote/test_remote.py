"""--host and --ssh: logging in as ssh would, refusing a wrong host, and what happens when the link drops."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import hosts
import pytest
from harness import MACOS, PATIENCE, temporary_file, wait_for
from hosts import RemoteProject


@pytest.fixture(scope="module")
def host(rack):
    rack[0].user("olive", "mkdir -p app && echo far >app/side")
    return rack[0]


@pytest.fixture(scope="module")
def app(host):
    return RemoteProject(host, None, "-C", "app")


@contextlib.contextmanager
def configured(olive, text):
    path = olive.home / ".ssh/config"
    with temporary_file(path, text + "\n" + path.read_text()):
        yield


def side(olive, destination, **keywords):
    return olive.sv("run", "--host", destination, "-C", "~/app", "cat", "side", **keywords)


def test_a_command_runs_in_the_hosts_sandbox_and_not_as_the_caller(app, host):
    host.user("olive", "echo private >diary")
    result = app.sh("id -un; cat side /home/olive/diary")
    assert result.stdout.startswith("sv-app") and result.stdout.endswith("\nfar\n") and result.returncode == 1
    assert host.user("olive", "cat diary").stdout == "private\n"


def test_nothing_listens_on_a_host_but_its_sshd(app, host):
    with app.session():
        ends = {line.split()[4] for line in host.root("ss -Hltun").stdout.splitlines()}
    # On a Mac the session's gateway has a port on loopback.
    assert {end.rpartition(":")[2] for end in ends if not (MACOS and end.startswith(("127.0.0.1:", "[::1]:")))} == {
        "22"
    }


def test_this_machine_needs_no_helper(olive, host):
    hidden = (
        'mount -t tmpfs none /run/sandvault && exec setpriv --reuid olive --regid olive --clear-groups --reset-env "$@"'
    )
    project = olive.project()
    for where, status in (([], 125), (["--host", host.name], 0)):
        command = ["unshare", "-m", "sh", "-c", hidden, "-", "sandvault", "run", *where, "true"]
        result = subprocess.run(command, cwd=project.path, capture_output=True, input=b"", timeout=PATIENCE)
        assert (result.returncode, bool(result.stderr)) == (status, bool(status))


def test_only_the_variables_that_are_named_travel(app):
    variables = {"NAMED": "a 'b'\n$c", "ANTHROPIC_API_KEY": "sk-local", "LC_TIME": "C"}
    seen = app.run("env", "-0", options=["--env", "NAMED"], env=variables, check=True).stdout.split("\0")
    assert {"NAMED=a 'b'\n$c", "LC_TIME=C"} <= set(seen) and "sk-local" not in str(seen)


def test_no_argument_reaches_the_hosts_shell(app, host):
    with app.session("read _ # $(touch planted); `touch planted`"):
        logins = [line for line in host.root("ps -eo args").stdout.splitlines() if line.endswith(" link")]
    assert logins == ["/var/lib/sandvault/programs/sandvault link"]
    assert host.root("find /home -name planted").stdout == ""


@pytest.mark.parametrize("name", ["-oProxyCommand=id", "a b", "$(id)", "a;b", "", "x@", "host:0", "host:http"])
def test_a_name_that_is_not_a_hosts_is_refused(olive, name):
    result = olive.sv("ps", f"--host={name}")
    assert result.returncode == 125 and "--host: '" in result.stderr


def test_a_host_is_reached_by_address_user_and_port(olive, host):
    assert side(olive, f"olive@{host.address}:22").stdout == "far\n"
    assert "cannot find /home/pat/app" in side(olive, f"pat@{host.address}").stderr
    refused = side(olive, f"{host.address}:23")
    assert refused.returncode == 125 and "cannot connect" in refused.stderr
    assert "check that an SSH server runs there" in refused.stderr


def test_ssh_config_gives_the_user_port_and_identity(olive, host):
    private, public = hosts.make_key("second")
    olive.write(".ssh/my_alias key", private, 0o600)
    host.root(f"echo {public} >/etc/ssh/second.pub")
    host.root(
        "/usr/sbin/sshd -h /etc/ssh/test_key -p 2222 -o AuthorizedKeysFile=/etc/ssh/second.pub -o PidFile=/tmp/pid"
    )
    try:
        wait_for(lambda: ":2222" in host.root("ss -ltn").stdout and (host / "tmp/pid").exists())
        known = olive.write(".ssh/other_hosts", f"[{host.address}]:2222 {host.key}\n")
        entry = f"Host my_alias\n HostName {host.address}\n Port 2222\n User pat\n UserKnownHostsFile {known}\n"
        with configured(olive, entry):
            assert "refused the login" in olive.sv("ps", "--host", "my_alias").stderr
        with configured(olive, f"{entry} IdentityFile '%d/.ssh/%n key'"):
            assert "/home/pat/app" in side(olive, "my_alias").stderr
            assert side(olive, "olive@my_alias").stdout == "far\n"
    finally:
        host.root("kill $(cat /tmp/pid)")


# Each leads to the host, and port 23 does not.
CONFIGS = {
    "CRLF and capitals": "HOST mini\r\n hostname = {address}\r\n",
    "a byte-order mark, which ssh refuses": "\ufeffHost mini\n HostName {address}",
    "a comment": "Host other # not mini\n Port 23\nHost mini\n HostName {address}",
    "a negation": "Host * !mini\n Port 23\nHost mini\n HostName {address}",
    "Match": "Match originalhost mini\n HostName {address}",
    "two included files": "Include none 'more hosts'",
    "two known_hosts": "Host mini\n HostName {address}\n UserKnownHostsFile ~/none ~/.ssh/known_hosts",
    "%n": "Host mini\n HostName {address}\n ProxyCommand 'sh' -c 'test %n = mini && ssh -W %h:%p {address}'",
    "two jumps": "Host mini\n HostName localhost\n HostKeyAlias {address}\n ProxyJump olive@{address},pat@{address}:22",
}


@pytest.mark.parametrize("case", CONFIGS)
def test_ssh_config_is_read_as_people_write_it(olive, host, case):
    olive.write(".ssh/more hosts", f"Host mini\n HostName {host.address}\n")
    with configured(olive, CONFIGS[case].format(address=host.address)):
        assert olive.sv("ps", "--host", "mini").stderr == ""


@pytest.mark.parametrize(
    "form",
    [
        "\ufeff{address} {key}\r\n",
        "other,{address}\t{key} a comment",
        "# @revoked * {key}\n{address} ssh-new AAAA\nrubbish\n198.51.100.* {key}\n",
    ],
)
def test_known_hosts_is_read_as_people_save_it(olive, host, rack, form):
    for key, said in ((host.key, ""), (rack[1].key, "has changed")):
        with temporary_file(olive.home / ".ssh/known_hosts", form.format(address=host.address, key=key)):
            result = olive.sv("ps", "--host", host.name)
        assert said in result.stderr and result.returncode == (125 if said else 0)


DAMAGED_KNOWN_HOSTS = {
    "a NUL in an earlier line": lambda line: b"rub\0bish\n" + line.encode(),
    "NULs that a crash left": lambda line: b"\0" * 9 + line.encode(),
    "a byte-order mark and a NUL": lambda line: f"\ufeff{line}\0".encode(),
    "UTF-16": lambda line: line.encode("utf-16"),
    "UTF-16, cut short": lambda line: line.encode("utf-16") + b"x",
    "UTF-16, to which ssh has added": lambda line: "# old\n".encode("utf-16") + b"\n" + line.encode(),
}


@pytest.mark.parametrize("case", DAMAGED_KNOWN_HOSTS)
def test_damage_to_known_hosts_hides_no_changed_key(olive, host, rack, case):
    def connect(key):
        with temporary_file(olive.home / ".ssh/known_hosts", DAMAGED_KNOWN_HOSTS[case](f"{host.address} {key}\n")):
            return olive.sv("ps", "--host", host.name)

    assert connect(host.key).returncode == 0
    assert "has changed" in connect(rack[1].key).stderr


def test_a_host_with_several_keys_is_asked_for_the_one_that_is_known(olive, host):
    keys = "-h /etc/ssh/test_key -h /tmp/other_key"
    host.root(f"ssh-keygen -qt ecdsa -N '' -f /tmp/other_key && /usr/sbin/sshd {keys} -p 2223 -o PidFile=/tmp/other")
    try:
        wait_for(lambda: ":2223" in host.root("ss -ltn").stdout and (host / "tmp/other").exists())
        for name in (host.address, f"[{host.address}]:2223"):
            text = f"{name} {(host / 'tmp/other_key.pub').read_text()}"
            with temporary_file(olive.home / ".ssh/known_hosts", text) as known:
                olive.call("ssh-keygen", "-Hf", known, check=True)
                assert olive.sv("ps", "--host", f"{host.address}:2223").stderr == ""
    finally:
        host.root("kill $(cat /tmp/other)")


def test_proxy_jump_reaches_a_host_that_has_no_route_from_here(olive, host):
    host.root("ip address replace 192.0.2.9/32 dev lo")
    hosts.append(olive.home / ".ssh/known_hosts", f"192.0.2.9 {host.key}\n")
    assert "cannot connect" in side(olive, "192.0.2.9").stderr
    with configured(olive, f"Host inner\n HostName 192.0.2.9\n ProxyJump {host.name}"):
        assert side(olive, "inner").stdout == "far\n"
    with configured(olive, f"Host inner\n ProxyJump {host.name}:23"):
        assert "through its proxy" in side(olive, "inner").stderr


@pytest.fixture
def locked_key(olive, host):
    """In place of olive's usual one. Its passphrase is "sesame"."""
    private, public = hosts.make_key("locked", "sesame")
    key = olive.home / ".ssh/id_ed25519"
    with temporary_file(key, private), temporary_file(key.with_suffix(".pub"), public):
        with temporary_file(host / "home/olive/.ssh/authorized_keys", public):
            yield


def test_a_passphrase_is_asked_for_on_the_terminal_and_not_shown(olive, app, locked_key):
    assert "refused the login" in app.run("true").stderr
    with app.terminal("sandvault", "run", *app.where, "cat", "side") as terminal:
        terminal.expect("Passphrase for .*id_ed25519: ")
        terminal.send("sesame\r")
        terminal.expect("far")
        assert terminal.wait() == 0 and "sesame" not in terminal.text


def test_a_password_is_asked_for_where_no_key_is_taken(olive, app, host):
    host.root("echo olive:sesame | chpasswd -c SHA256")
    with temporary_file(host / "home/olive/.ssh/authorized_keys", ""):
        with app.terminal("sandvault", "run", *app.where, "cat", "side") as terminal:
            terminal.expect("Password on host\\d+: ")
            terminal.send("sesame\r")
            terminal.expect("far")


def test_a_key_in_ssh_agent_is_used_and_the_agent_stays_here(olive, app):
    socket = olive.folder() / "agent"
    with olive.popen("ssh-agent", "-D", "-a", socket) as agent:
        try:
            wait_for(socket.exists)
            olive.call("ssh-add", env={"SSH_AUTH_SOCK": str(socket)}, check=True)
            with temporary_file(olive.home / ".ssh/id_ed25519", ""), configured(olive, "ForwardAgent yes"):
                assert app.run("true").returncode == 125
                result = app.sh("echo ${SSH_AUTH_SOCK:-none}", env={"SSH_AUTH_SOCK": str(socket)})
                assert result.stdout == "none\n"
        finally:
            agent.kill()


@pytest.mark.parametrize("strictness", ["yes", "no"])
def test_a_changed_host_key_is_always_refused(olive, app, host, rack, strictness):
    wrong = f"{host.address} {rack[1].key}\n"
    with temporary_file(olive.home / ".ssh/known_hosts", wrong) as known:
        with configured(olive, f"StrictHostKeyChecking {strictness}"):
            with app.terminal("sandvault", "run", *app.where, "touch", "entered") as terminal:
                assert terminal.wait() == 125 and "host key has changed" in terminal.text
        assert known.read_text() == wrong
    assert not (host / "home/olive/app/entered").exists()


def test_a_revoked_host_key_is_refused(olive, app, host):
    with temporary_file(olive.home / ".ssh/known_hosts", f"{host.address} {host.key}\n@revoked * {host.key}\n"):
        assert "revoked" in app.run("true").stderr


def test_an_unknown_host_key_is_refused_unless_a_person_confirms_it(olive, app, host):
    fingerprint = olive.call("ssh-keygen", "-lf", "-", input=host.key).stdout.split()[1]
    other = f"198.*,!{host.address} {host.key}"  # with no final newline
    with temporary_file(olive.home / ".ssh/known_hosts", other) as known, configured(olive, "StrictHostKeyChecking no"):
        refused = app.run("true", input="yes\n")
        assert refused.returncode == 125 and fingerprint in refused.stderr and known.read_text() == other
        for answer, status in (("no\r", 125), ("\x03", -signal.SIGINT), ("yes\r", 0)):
            with app.terminal("sandvault", "run", *app.where, "true") as terminal:
                terminal.expect(r"\(yes/no\)\? ")
                assert fingerprint in terminal.text
                terminal.send(answer)
                assert terminal.wait() == status
        assert app.run("true").returncode == 0


def test_what_a_login_script_prints_is_passed_over(app, host):
    with temporary_file(host / "home/olive" / hosts.LOGIN_SCRIPT, "echo welcome; echo beware >&2"):
        assert "welcome" in app.call("ssh", host.name, "true").stdout
        result = app.run("cat", "side")
    assert (result.stdout, result.stderr) == ("far\n", "")


def test_a_killed_cli_ends_the_far_session(app, host):
    with app.session("trap '' HUP TERM; sleep 99") as session:
        assert session.id in host.sessions()


def test_a_dropped_link_ends_an_attached_session_at_both_ends(app, host):
    with app.session("sleep 99", "--link-timeout", "3s") as session, host.cut_off():
        assert session.wait(PATIENCE) == 125
        assert "has not answered for 3s" in session.stderr.read()
        wait_for(lambda: session.id not in host.sessions())


def test_a_quiet_session_whose_cli_is_stopped_outlives_the_link_timeout(app):
    with app.session("read line; echo got $line", "--link-timeout", "3s") as session:
        session.send_signal(signal.SIGSTOP)
        time.sleep(4)
        session.send_signal(signal.SIGCONT)
        assert session.communicate("this\n", PATIENCE) == ("got this\n", "")


def test_a_stream_that_nobody_reads_holds_up_no_signal(app):
    with app.session("trap 'exit 9' TERM; echo ready; sleep 99 & wait") as session:
        session.stdout.readline()
        os.set_blocking(session.stdin.fileno(), False)
        sent = 0
        while sent < 1 << 20:
            with contextlib.suppress(BlockingIOError):
                sent += os.write(session.stdin.fileno(), bytes(1 << 16))
        session.terminate()
        assert session.wait(PATIENCE) == 9


def test_a_detached_session_outlives_a_dropped_link_and_can_be_attached_again(app, host):
    session = app.run("sh", "-c", "echo ready; read line; exit $line", options=["--detach"], check=True).stdout.strip()
    with app.terminal("sandvault", "attach", "--host", host.name, session) as terminal:
        terminal.expect("ready")
        terminal.process.kill()
    wait_for(lambda: " link" not in host.root("ps -eo args").stdout)
    assert [row["id"] for row in app.json("ps", "--host", host.name)] == [session]
    with app.terminal("sandvault", "attach", "--host", host.name, session) as terminal:
        terminal.expect("ready")
        terminal.send("42\r")
        assert terminal.wait() == 42
    assert "ready" in app.sv("logs", "--host", host.name, "-C", "app", session, check=True).stdout


def test_stop_ends_a_session_on_a_host(app, host):
    with app.session("sleep 99") as session:
        app.sv("stop", "--host", host.name, session.id, check=True)
        assert session.wait(PATIENCE) != 0 and "stopped" in session.stderr.read()


def test_the_hosts_ceiling_holds(app, host):
    assert app.run("true", options=["--allow", "web.test"]).returncode == 0
    with temporary_file(host / "etc/sandvault/policy.json", '{"network": {"allow": []}}'):
        assert app.run("true", options=["--allow", "web.test"]).returncode == 125


def test_a_host_without_sandvault_says_how_to_get_it(app, host):
    program = host / "var/lib/sandvault/programs/sandvault"
    program.chmod(0o644)
    try:
        result = app.run("true")
    finally:
        program.chmod(0o755)
    assert result.returncode == 125 and "fleet provision" in result.stderr


def test_ssh_takes_the_same_path_to_this_machine_and_works_in_place(olive, root, host):
    root.call("/usr/sbin/usermod", "--password", "*", "olive", check=True)
    olive.write(".ssh/authorized_keys", hosts.make_key("olive")[1])
    known = olive.write(".ssh/local_hosts", f"[localhost]:2200 {host.key}\n")
    os.makedirs("/run/sshd", exist_ok=True)
    settings = ["-f", "/dev/null", "-o", "ListenAddress=127.0.0.1:2200", "-o", "PidFile=none"]
    with subprocess.Popen(["/usr/sbin/sshd", "-De", "-h", hosts.KEYS / host.name, *settings], stderr=-1) as sshd:
        try:
            assert b"listening" in sshd.stderr.readline()
            project = olive.project()
            # As on most machines, the name's first address is one where this server does not listen.
            with (
                temporary_file("/etc/hosts", "::1 localhost\n" + Path("/etc/hosts").read_text()),
                configured(olive, f"Host localhost\n Port 2200\n UserKnownHostsFile {known}"),
            ):
                assert project.sh("id -un >made", "--ssh").returncode == 0
            assert b"Accepted publickey for olive" in sshd.stderr.readline()
        finally:
            sshd.kill()
    assert (project / "made").read_text() == project.info()["account"] + "\n"
