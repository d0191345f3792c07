"""`sandvault fleet`, against three hosts that began with no sandvault."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import hosts
import origins
import pytest
from harness import MACOS, PATIENCE, needs_namespaces, temporary_file, wait_for
from hosts import fleet, inventory

INSTALLED = "/usr/local/bin/sandvault /usr/local/libexec/sandvault /var/lib/sandvault/programs /etc/sandvault"


def state_of(host):
    return host.root(
        f"find {INSTALLED} -type f -printf '%p %i %T@ %m\\n' | sort; cat /run/sandvault/helper.pid /etc/group"
    ).stdout


def runs(host, user="olive"):
    return host.user(user, "mkdir -p work && cd work && sandvault run echo works", check=False).stdout == "works\n"


def test_provision_installs_enrols_and_verifies_each_host(rack):
    for host in rack:
        assert host.first_provision["changed"] and host.first_provision["version"] == "0.1.0"
        assert runs(host, "pat")
        assert json.loads(host.root("sandvault audit log --event verify --json").stdout.splitlines()[0])["ok"]


def test_provision_changes_nothing_the_second_time(rack):
    before = state_of(rack[0])
    assert hosts.provision(rack[:1])[rack[0].name]["changed"] is False
    assert state_of(rack[0]) == before


def test_sudo_that_keeps_home_leaves_nothing_of_roots_there(rack):
    host = rack[0]
    host.user("olive", "cd / && sudo --preserve-env=HOME /usr/local/bin/sandvault verify project")
    assert host.root("find /home/olive -name .ssh -prune -o -user root -print").stdout == ""
    assert runs(host)


def variant(name, program, contents=None):
    """A release in which one program differs."""
    hosts.tarball()
    tree = Path(shutil.copytree("/tmp/release", f"/tmp/{name}"))
    (tree / program).write_bytes(contents or (tree / program).read_bytes() + b"another build")
    return tree


def test_an_upgrade_replaces_the_programs_and_a_failed_one_leaves_the_old_working(rack):
    host, guest = rack[2], "libexec/sandvault/sandvault-guest"
    newer = variant("newer", guest)
    status, rows = fleet("provision", [host, host.address], "-p", hosts.pack(newer, "newer"))
    assert (status, sorted(row["changed"] for row in rows.values())) == (0, [False, True])
    broken = variant("broken", guest, b"#!/bin/sh\nexit 1\n")
    (broken / "libexec/sandvault/sandvault-extra").touch()
    status, rows = fleet("provision", [host], "-p", hosts.pack(broken, "broken"))
    assert status == 1 and "back as it was" in rows[host.name]["error"]
    for copy in (f"usr/local/{guest}", "var/lib/sandvault/programs/sandvault-guest"):
        assert (host / copy).read_bytes() == (newer / guest).read_bytes()
    assert runs(host) and not (host / "usr/local/libexec/sandvault/sandvault-extra").exists()


def make_deb(tree, version):
    root = Path(f"/tmp/deb-{version}")
    shutil.copytree(tree, root / "usr", ignore=lambda *_: ["share"])  # a manual page would have man-db index them all
    (root / "DEBIAN").mkdir()
    control = (
        f"Package: sandvault\nVersion: {version}\nArchitecture: all\nMaintainer: x <x@example.com>\nDescription: x\n"
    )
    (root / "DEBIAN/control").write_text(control)
    subprocess.run(["dpkg-deb", "-Znone", "--build", root, f"{root}.deb"], check=True, capture_output=True)
    return f"{root}.deb"


@needs_namespaces("dpkg")
@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg")
def test_provision_takes_a_deb_and_goes_back_to_the_last_if_the_next_fails(olive):
    broken = variant("broken-deb", "libexec/sandvault/sandvault-guest", b"#!/bin/sh\nexit 1\n")
    good, bad = make_deb("/tmp/release", "1"), make_deb(broken, "2")
    with hosts.started(1) as (host,):
        host.make_usr_its_own()
        listed = inventory(f"{host.name} sandvault_package={good}")
        assert [fleet("provision", listed)[1][host.name].get("changed") for _ in range(2)] == [True, False]
        assert fleet("provision", listed, "-p", bad)[0] == 1
        assert host.root("dpkg-query -W sandvault").stdout.split() == ["sandvault", "1"] and runs(host)


def test_provision_refuses_what_it_cannot_do_and_says_why(rack, olive):
    text = olive.write("not-a-package", "text")
    assert "neither" in olive.sv("fleet", "provision", "-i", inventory("x"), "-p", text).stderr
    name = f"pat@{rack[0].name}"
    assert "sudo with no password" in fleet("provision", [name], "-p", hosts.tarball())[1][name]["error"]
    assert "no user nobody-here" in str(fleet("provision", rack[:1], "-p", hosts.tarball(), "-u", "nobody-here"))


def test_status_reads_an_ansible_inventory(rack):
    listed = inventory(
        "\ufeff[linux]\r",
        "host[1:2]  # by ~/.ssh/config\r",
        f"[spare]\nthird ansible_host={rack[2].address} ansible_port=22 note='a b'",
        "[spare:vars]\nansible_user=pat",
        "[every:children]\nlinux\nspare",
    )
    with hosts.RemoteProject(rack[1], None, "-C", ".").session():
        status, rows = fleet("status", listed, "-l", "every")
    assert status == 0 and list(rows) == ["host1", "host2", "third"]
    assert [(row["ok"], row["version"], row["sessions"]) for row in rows.values()] == [
        (True, "0.1.0", n) for n in (0, 1, 0)
    ]
    assert list(fleet("status", listed, "-l", "linux,!host1")[1]) == ["host2"]


def test_what_a_login_script_prints_is_no_part_of_an_answer(rack, olive):
    with temporary_file(rack[0] / "home/olive" / hosts.LOGIN_SCRIPT, "echo 'welcome {'; echo beware >&2; printf title"):
        elsewhere = {"XDG_STATE_HOME": str(olive.folder())}
        assert [fleet(command, rack[:1], env=elsewhere)[0] for command in ("status", "audit")] == [0, 0]


def test_status_counts_other_users_sessions_only_when_asked(rack):
    with hosts.RemoteProject(rack[1], None, "--host", f"pat@{rack[1].name}", "-C", ".").session():
        assert [fleet("status", rack[1:2], *more)[1]["host2"]["sessions"] for more in ([], ["--everyone"])] == [0, 1]


def test_status_shows_a_host_whose_helper_is_down(rack):
    host = rack[2]
    # launchd would start it again at the next call.
    host.root("rm /run/sandvault/helper.sock" if MACOS else "kill $(cat /run/sandvault/helper.pid)")
    try:
        wait_for(lambda: host.root("sandvault status", check=False).returncode)
        status, rows = fleet("status", rack[1:])
    finally:
        host.root("sandvault setup")
    assert status == 1 and [row["healthy"] for row in rows.values()] == [True, False]
    assert "sandvault setup" in rows[host.name]["error"]


def test_a_dead_or_hanging_host_delays_no_other(rack, olive):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hanging, dead = f"127.0.0.1:{silent.getsockname()[1]}", f"pat@{rack[0].address}:23"
        listed = inventory(hanging, dead, *(host.name for host in rack))
        with olive.popen("sandvault", "fleet", "status", "-i", listed, "--json", "--link-timeout", "1h") as process:
            live = [process.stderr.readline() for _ in range(4)]
            assert sum(": ok in " in line for line in live) == 3 and process.poll() is None
            silent.accept()[0].close()
            rows = json.loads(process.communicate(timeout=PATIENCE)[0])
        assert process.returncode == 1 and [row["ok"] for row in rows] == [False, False, True, True, True]
        assert "--host-timeout" in fleet("status", [hanging], "--host-timeout", "200ms")[1]["127.0.0.1"]["error"]


def test_no_more_hosts_are_handled_at_once_than_the_cap(olive):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        listed = inventory(f"n[1:5] ansible_host=127.0.0.1 ansible_port={silent.getsockname()[1]}")
        with olive.popen("sandvault", "fleet", "status", "-i", listed, "--forks", "2") as process:
            held = [silent.accept()[0] for _ in range(2)]
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            for _ in range(3):
                assert len(children.read_text().split()) == 2
                held.pop().close()
                held.append(silent.accept()[0])
            for connection in held:
                connection.close()
            assert process.wait(PATIENCE) == 1


def test_run_sends_the_project_to_each_host_and_gives_each_result(rack, olive):
    project = olive.project()
    project.write("file", "sent\n")
    rack[1].root("touch /etc/marked")
    script = "cat file; printf '\\033[2J' >&2; test ! -e /etc/marked || exit 3"
    status, rows = fleet("run", rack, "--", "sh", "-c", script, cwd=project.path)
    assert status == 1
    assert [(row["ok"], row["exit"], row["stdout"]) for row in rows.values()] == [
        (n == 0, n, "sent\n") for n in (0, 3, 0)
    ]
    shown = project.sv("fleet", "run", "-i", "-", "sh", "-c", script, input="host1\nhost3\n", check=True)
    assert sorted(shown.stdout.splitlines()) == ["host1: sent", "host3: sent"] and "host1: \\x1b[2J" in shown.stderr
    with open("/dev/full", "w") as full:
        assert project.sv("fleet", "run", "-i", inventory("host1"), "echo", stdout=full).returncode == 125


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_ending_a_fleet_run_ends_its_sessions(rack, olive, end):
    command = ["sandvault", "fleet", "run", "-i", inventory("host1", "host2"), "-C", ".", "sh", "-c", "echo; sleep 99"]
    with olive.popen(*command) as process:
        process.stdout.readline(), process.stdout.readline()
        assert rack[0].sessions() and rack[1].sessions()
        getattr(process, end)()
    wait_for(lambda: not rack[0].sessions() and not rack[1].sessions())


@pytest.fixture
def ceiling(rack, olive):
    """A file for push-policy. What was pushed is removed afterwards."""
    yield olive.write(olive.folder() / "ceiling.json", '{"limits": {"time": "1h"}} // an hour\n')
    for host in rack:
        host.root("cd /etc/sandvault && rm -f policy.json fleet/accepted.json fleet/secrets")


def test_a_pushed_ceiling_holds_and_drift_from_it_shows(rack, ceiling):
    def drift(*more):
        return [row["drift"] for row in fleet("status", rack, *more)[1].values()]

    assert drift() == [None] * 3 and drift("--policy", ceiling) == [True] * 3
    assert [row["changed"] for row in fleet("push-policy", rack, ceiling)[1].values()] == [True] * 3
    for time, status in (("2h", 125), ("1m", 0)):
        assert rack[0].user("pat", f"sandvault run --timeout {time} true", check=False).returncode == status
    (rack[1] / "etc/sandvault/policy.json").write_text("{}")
    assert drift() == drift("--policy", ceiling) == [False, True, False]
    assert [row["changed"] for row in fleet("push-policy", rack, ceiling)[1].values()] == [False, True, False]


def test_a_host_refuses_a_bundle_that_is_unsigned_altered_older_or_not_for_it(rack, olive, ceiling):
    def bundle(host=rack[0], **keywords):
        return Path(
            fleet("push-policy", [host], ceiling, "-o", "bundles", **keywords)[1][host.name]["bundle"]
        ).read_bytes()

    def accept(data):
        result = rack[0].root("sandvault fleet accept", input=data, check=False)
        return result.returncode, result.stderr.decode()

    older = bundle()
    ceiling.write_text('{"limits": {"time": "2h"}}')
    newer = bundle()
    assert accept(older) == accept(newer) == accept(newer) == (0, "")
    for data, reason in (
        (b"{}", "not a signed bundle"),
        (newer.replace(b'"2h"', b'"9h"'), "altered"),
        (newer[:-1], "altered"),
        (older, "older"),
        (bundle(rack[1]), "another host"),
        (bundle(env={"XDG_CONFIG_HOME": str(olive.folder())}), "not one that this host trusts"),
    ):
        status, said = accept(data)
        assert status == 125 and reason in said
    assert (rack[0] / "etc/sandvault/policy.json").read_text() == ceiling.read_text()
    assert "needs root" in rack[0].user("pat", "sandvault fleet accept", check=False).stderr


def test_a_ceiling_that_a_host_cannot_read_is_not_installed(rack, olive, ceiling):
    ceiling.write_text('{"limit": {}}')
    assert "limits" in olive.sv("fleet", "push-policy", "-i", inventory("host1"), ceiling).stderr
    ceiling.write_text('{"files": {"read": ["relative"]}}')
    assert fleet("push-policy", rack[:1], ceiling)[0] == 1 and runs(rack[0])


def test_an_organisations_secret_is_used_by_enrolled_users_and_read_by_none(rack, ceiling):
    host, value = rack[0], "org-" + "7f3a" * 8

    def use(url=None):
        policy = json.dumps({"secrets": {"ORG_KEY": {"url_env": "ORG_URL", **({"url": url} if url else {})}}})
        script = 'env; curl -sS -H "x-key: $ORG_KEY" "$ORG_URL/v1"'
        host.user("pat", "mkdir -p work && cat >secret.json", input=policy)
        return host.user("pat", f"cd work && sandvault run --policy ../secret.json sh -c '{script}'", check=False)

    with origins.Server(host.gateway) as api, origins.Server(host.gateway) as other:
        given = ["--secret", f"ORG_KEY=http://{host.gateway}:{api.port}"]
        assert fleet("push-policy", [host], ceiling, *given, env={"ORG_KEY": value})[0] == 0
        assert fleet("push-policy", [host], ceiling)[1][host.name]["changed"] is False
        result = use()
        assert api.requests[0].headers["x-key"] == value and value not in result.stdout + result.stderr
        assert use(f"http://{host.gateway}:{other.port}").returncode == 125 and other.requests == []
        listed = host.user("pat", "sandvault secret list").stdout
        assert "ORG_KEY" in listed and value not in listed
        assert "Permission denied" in host.user("pat", "cat /etc/sandvault/fleet/host.key", check=False).stderr
        assert (
            host.root(f"grep -rl {value} /etc/sandvault /var/lib/sandvault /var/log/sandvault", check=False).stdout
            == ""
        )
        assert fleet("push-policy", [host], ceiling, "--no-secrets")[1][host.name]["changed"] is True
        use()
        assert len(api.requests) == 1


def test_audit_collects_every_log_into_one_report_and_a_rewritten_history_shows(rack, olive):
    host, logs = rack[2], "/var/log/sandvault /var/lib/sandvault/recorder"
    host.root(f"sandvault uninstall && tar cf /tmp/earlier.tar {logs} && sandvault setup")
    host.user("pat", "sandvault run echo embarrassing")
    status, rows = fleet("audit", rack, "-o", "fleet.html")
    page = (olive.home / "fleet.html").read_text()
    assert status == 0 and all(row["first_seen"] and row["records"] and name in page for name, row in rows.items())
    assert "embarrassing" in page and not fleet("audit", [host])[1][host.name]["first_seen"]
    host.root(f"sandvault uninstall && rm -r {logs} && tar xf /tmp/earlier.tar -C / && sandvault setup")
    host.root("sandvault audit verify")
    for _ in range(2):
        status, later = fleet("audit", rack, "-o", "fleet.html")
        assert status == 1 and [row["ok"] for row in later.values()] == [True, True, False]
    assert re.search("broken", (olive.home / "fleet.html").read_text(), re.I)
    assert "embarrassing" in Path(rows[host.name]["bundle"]).read_text()
    assert fleet("audit", [host], "--forget", host.name)[0] == 0


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "names no host"),
        ("good\nall:\n  hosts:", ":2: this looks like YAML"),
        ("a ansible_host='-oProxyCommand=id'", "is not a host"),
        ("n[0:99999]", "limit of 10000 hosts"),
    ],
)
def test_a_bad_inventory_is_refused_before_any_host_is_tried(olive, text, error):
    result = olive.sv("fleet", "status", "-i", inventory(text))
    assert (result.returncode, result.stdout) == (125, "") and error in result.stderr


def test_the_signing_key_serves_from_a_folder_that_cannot_be_locked(olive):
    script = """set -e; XDG_CONFIG_HOME=$(mktemp -d); export XDG_CONFIG_HOME
    trap 'chmod -R u+rwx $XDG_CONFIG_HOME; rm -r $XDG_CONFIG_HOME' EXIT
    sandvault fleet key; chmod 100 $XDG_CONFIG_HOME/sandvault; sandvault fleet key"""
    first, second = olive.call("sh", "-c", script, check=True).stdout.splitlines()
    assert first == second
