"""What a command cannot reach. Beside each refusal, the same action works where it is allowed."""

import os
import re
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from harness import MACOS, PATIENCE, needs_namespaces, processes_of, wait_for
from layers import policy_option

CALL = """import ctypes, os
print(ctypes.CDLL(None, use_errno=True).syscall({}) >= 0 or os.strerror(ctypes.get_errno()))"""
# Under namespaces what is not shared does not exist. The macOS back end denies it instead.
OUT_OF_REACH = "(Operation not permitted|Permission denied)" if MACOS else "No such file or directory"


def assert_refused(result, complaint):
    """The command ran, and failed with this complaint of its own. A sandbox that fails exits with 125 or more."""
    assert result.returncode in (1, 2), result
    assert re.search(complaint, result.stderr), result


def test_the_command_runs_as_a_distinct_account_on_the_host(common):
    info = common.info()
    with common.session("id -u; id -G; read _") as session:
        assert session.stdout.readline() == session.stdout.readline() == f"{info['uid']}\n"
        assert any("read _" in process[3] for process in processes_of(info["uid"]))
    assert info["uid"] not in (0, common.user.uid)


def test_world_readable_files_in_the_home_are_out_of_reach(common, bob):
    key = common.user.write(".ssh/id_test", "key")
    assert bob.call("cat", key).stdout == "key"
    assert_refused(common.run("cat", key), f"cat: .*{OUT_OF_REACH}")
    listing = common.run("ls", "-A", common.user.home)
    assert listing.stdout == ("" if MACOS else f"{common.path.name}\n")
    if MACOS:
        assert_refused(listing, f"ls: .*{OUT_OF_REACH}")
    assert common.run("cat", key, options=["--read", key]).stdout == "key"


def test_two_projects_of_one_user_cannot_read_each_other(common, project):
    project.sh('chmod 755 ~ && for f in . ~ "$SANDVAULT_SHARED"; do echo mine >$f/file; done', check=True)
    info = project.info()
    assert info["uid"] != common.info()["uid"]
    for folder in (project.path, info["home"], info["shared"]):
        assert project.run("cat", f"{folder}/file").stdout == "mine\n"
        assert_refused(common.run("cat", f"{folder}/file"), f"cat: .*{OUT_OF_REACH}")


def test_two_projects_of_one_user_cannot_see_or_signal_each_other(common, project):
    with project.session("exec sleep 987") as session:
        uid = project.info()["uid"]
        (pid,) = wait_for(lambda: [process[0] for process in processes_of(uid) if process[3] == "sleep 987"])
        assert "sleep 987" in common.call("ps", "-eo", "args").stdout
        if not MACOS:
            seen = common.run("ps", "-eo", "args", check=True).stdout
            assert "ps -eo args" in seen.splitlines()
            assert "sleep 987" not in seen
        assert_refused(common.sh(f"kill -0 {pid}"), "kill: (No such process|Operation not permitted)")
        assert common.sh("sleep 9 & kill $!").returncode == 0
        assert session.poll() is None


@needs_namespaces("a pid namespace, whose first process is the guest")
def test_the_command_cannot_end_or_inspect_the_guest(common):
    result = common.sh("kill -9 1; kill -STOP 1; cat /proc/1/environ; ls /proc/1/fd/; ls /proc/$$/fd/ && exit 4")
    assert result.returncode == 4 and result.stderr.count("Permission denied") == 2


def test_system_folders_are_read_only_even_where_anyone_may_write(common, bob):
    folder = Path("/usr/local/open-to-all")
    folder.mkdir()
    folder.chmod(0o777)
    assert bob.call("touch", folder / "outside").returncode == 0
    assert common.run("ls", folder).stdout == "outside\n"
    assert_refused(common.run("touch", folder / "inside"), "touch: .*(Read-only file system|not permitted)")


def test_the_helper_cannot_be_reached_from_inside(common):
    assert common.call("test", "-S", "/run/sandvault/helper.sock").returncode == 0
    assert MACOS or common.run("test", "-e", "/run/sandvault").returncode == 1
    result = common.run("sandvault", "ps")
    assert result.returncode == 125
    assert "this is a sandbox" in result.stderr
    assert "outside" in result.stderr


@needs_namespaces("a loopback of its own")
def test_the_hosts_loopback_is_out_of_reach(common):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; socket.create_connection({server.getsockname()})"
        assert common.call("/usr/bin/python3", "-c", script).returncode == 0
        assert_refused(common.python(script), "ConnectionRefusedError")
    own = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    assert common.python(own).returncode == 0


@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM", "SOCK_SEQPACKET"])
@pytest.mark.parametrize("named", ["absolute", "relative", "abstract"])
@needs_namespaces("abstract sockets; test_servers.py has the named ones there")
def test_unix_sockets_of_ones_own_work_and_the_hosts_are_refused(common, kind, named):
    name = {"absolute": str(common / "host.sock"), "relative": "host.sock", "abstract": "\0sandvault-test"}[named]
    connect = f"import socket; socket.socket(socket.AF_UNIX, socket.{kind}).connect({name!r})"
    listen = f"import socket; s = socket.socket(socket.AF_UNIX, socket.{kind}); s.bind({name!r})\n"
    listen += "" if kind == "SOCK_DGRAM" else "s.listen()\n"
    with common.user.popen("/usr/bin/python3", "-uc", listen + "print(); input()", cwd=common.path) as server:
        server.stdout.readline()
        assert common.call("/usr/bin/python3", "-c", connect).returncode == 0
        assert_refused(common.python(connect), "ConnectionRefusedError|PermissionError")
    (common / "host.sock").unlink(missing_ok=True)
    assert common.python(listen + connect).returncode == 0
    (common / "host.sock").unlink(missing_ok=True)


def test_a_socket_cannot_be_shared_by_name(common):
    path = common.user.folder() / "agent.sock"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        result = common.sh("true", "--read", path)
    assert result.returncode == 125 and "only files and folders" in result.stderr


@pytest.mark.parametrize(
    "attempt",
    [
        "os.chmod('x', 0o4755)",
        "os.chmod('x', 0o2755)",
        "os.fchmod(os.open('x', os.O_RDONLY), 0o4755)",
        "os.chmod('x', 0o4755, dir_fd=os.open('.', os.O_RDONLY))",
        "os.remove('x'); os.open('x', os.O_CREAT, 0o4755)",
        "os.remove('x'); os.mknod('x', 0o104755)",
    ],
)
def test_no_set_id_file_can_be_made(common, attempt):
    script = f"import os; open('x', 'w'); {attempt}"
    for run, allowed in (
        (lambda: common.call("/usr/bin/python3", "-c", script), True),
        (lambda: common.python(script), False),
    ):
        result = run()
        assert (result.returncode == 0) == allowed
        if not allowed:
            assert_refused(result, "PermissionError")
        assert any(file.stat().st_mode & (stat.S_ISUID | stat.S_ISGID) for file in common.path.iterdir()) == allowed
        (common / "x").unlink(missing_ok=True)


@needs_namespaces("seccomp")
def test_io_uring_is_absent_since_a_filter_cannot_see_its_modes(common):
    call = "425, 1, ctypes.create_string_buffer(120)"
    if common.call("/usr/bin/python3", "-c", CALL.format(call)).stdout != "True\n":
        pytest.skip("this kernel refuses the call outside too")
    assert common.python(CALL.format(call)).stdout == "Function not implemented\n"


@needs_namespaces("user namespaces")
def test_user_namespaces_need_nesting_and_are_never_for_root(common, root):
    if common.call("unshare", "-U", "true").returncode != 0:
        pytest.skip("this host has no unprivileged user namespaces")
    nesting = policy_option(common.user, nesting=True)
    assert_refused(common.sh("unshare -U true"), "unshare: .*not permitted")
    assert common.sh("unshare -U true", *nesting).returncode == 0
    assert_refused(root.project().sh("unshare -U true", *nesting), "unshare: .*not permitted")


@needs_namespaces("user namespaces")
def test_nesting_gives_no_mount_namespace_that_later_covers_would_miss(common):
    script = "unshare -Un echo network; unshare -Um --propagation unchanged echo mounts"
    if common.call("sh", "-c", script).stdout != "network\nmounts\n":
        pytest.skip("this host has no unprivileged user namespaces")
    policy = common.user.write(common.user.folder() / "policy.json", '{"nesting": true}')
    assert common.sh(script, "--policy", policy).stdout == "network\n"


@needs_namespaces("namespaces and seccomp")
def test_the_kernels_walls_are_all_up(common):
    status = common.run("cat", "/proc/self/status").stdout
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
    for name in ("mnt", "pid", "net", "ipc", "uts", "cgroup"):
        inside = common.run("readlink", f"/proc/self/ns/{name}", check=True).stdout.strip()
        assert inside.startswith(f"{name}:[")
        assert inside != os.readlink(f"/proc/self/ns/{name}")
    with common.session() as session:
        guest = processes_of(common.info()["uid"])[-1][0]
        assert session.id in Path(f"/proc/{guest}/cgroup").read_text()


@needs_namespaces("a /tmp of its own")
def test_temporary_space_works_and_is_private(common):
    places = '"$(mktemp -d)" /tmp /var/tmp /dev/shm "$AGENT_ROOT/cache" "$AGENT_ROOT/logs"'
    Path("/tmp/hosts-own").touch()
    with common.session(f"for d in {places}; do touch $d/marker || exit; done; echo made; read _") as session:
        assert session.stdout.readline() == "made\n"
        search = 'find /tmp /var/tmp /dev/shm "$AGENT_ROOT" -name marker -o -name hosts-own -o -name control'
        assert common.sh(f"touch /tmp/control && {search}", check=True).stdout == "/tmp/control\n"
        assert not any(Path(folder, "marker").exists() for folder in ("/tmp", "/var/tmp", "/dev/shm"))
    assert common.python("import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))").stdout == "[1, 2]\n"


def test_a_daemon_dies_with_its_session_and_another_session_lives(common):
    with common.session("read _; echo alive") as other:
        common.sh("setsid sleep 99 </dev/null >/dev/null 2>&1 & sleep 98 &", check=True)
        assert not [process for process in processes_of(common.info()["uid"]) if "sleep" in process[3]]
        assert other.communicate("\n", PATIENCE)[0] == "alive\n"


def test_nothing_installed_is_set_id_or_has_a_capability(common):
    common.run("true", check=True)
    folders = ("/usr/local/libexec/sandvault", "/var/lib/sandvault/programs")
    programs = [Path("/usr/local/bin/sandvault"), *(path for folder in folders for path in Path(folder).iterdir())]
    for program in programs:
        assert stat.S_IMODE(program.stat().st_mode) == 0o755 and "security.capability" not in os.listxattr(program)
    assert subprocess.run(["grep", "-rqs", "sandvault", "/etc/sudoers", "/etc/sudoers.d"]).returncode != 0


@pytest.mark.skipif(bool(os.environ.get("SANITIZE")), reason="the sanitizers add libraries")
def test_the_root_helper_links_the_c_library_alone(root):
    linked = root.call("ldd", "/var/lib/sandvault/programs/sandvault-helper").stdout
    assert [line.split()[0] for line in linked.splitlines() if "=>" in line] == ["libc.so.6"]
