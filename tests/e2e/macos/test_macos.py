"""The macOS back end, as a caller meets it. These run on a Mac, as whoever ran `make quickstart`, and in the shape.

In the shape they prove sandvault's logic. Only on a Mac do they prove what it assumes of macOS: docs/macos.md has the
list. So they use no root, and nothing that BSD's tools lack.
"""

import os
import pwd
import random
import subprocess

import pytest
from evidence import records
from harness import MACOS, Project, needs_a_mac, wait_for
from layers import policy_option

from policies import draw_rules, is_exact, plant_tree, why_allows

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")


def commands_of(account):
    listed = subprocess.run(["ps", "-U", account, "-o", "stat=,command="], capture_output=True, text=True).stdout
    return [line.split(None, 1)[1] for line in listed.splitlines() if not line.lstrip().startswith("Z")]


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_daemon_makes_an_account_with_no_group_but_its_own(project):
    name, group = project.sh("id -un; id -g", check=True).stdout.split()
    account = pwd.getpwnam(name)
    assert name.startswith("sv-") and account.pw_uid == account.pw_gid == int(group) != project.user.uid
    assert account.pw_shell == "/usr/bin/false" and "staff" not in output("id", "-Gn", name).split()
    assert "staff" not in project.sh("id -Gn", check=True).stdout.split()


@needs_a_mac("the directory's own record")
def test_the_account_is_hidden_and_has_no_password(common):
    record = output("dscl", ".", "-read", f"/Users/{common.info()['account']}")
    assert "IsHidden: 1" in record and "AuthenticationAuthority" not in record


@needs_a_mac("the loader's list of libraries")
def test_root_and_the_services_load_no_library_that_a_user_could_replace():
    for name in ["", "-helper", "-supervisor", "-gateway", "-recorder", "-guest"]:
        libraries = output("otool", "-L", f"/var/db/sandvault/programs/sandvault{name}").splitlines()[1:]
        assert libraries and all(line.strip().startswith(("/usr/lib/", "/System/")) for line in libraries)


def test_removing_a_project_deletes_or_retires_its_account_and_leaves_plain_files(project):
    project.sh("mkdir made; echo work >made/file", check=True)
    name = project.info()["account"]
    project.sv("project", "remove", "--yes", check=True)
    assert [user.pw_gecos for user in pwd.getpwall() if user.pw_name == name] in ([], ["sandvault (retired)"])
    assert (project / "made/file").stat().st_uid == project.user.uid
    assert "+" not in [line[10] for line in output("ls", "-ld", project.path, project / "made/file").splitlines()]


def test_everyday_tools_work_under_the_profile(project):
    script = """set -e
        cat <<END >a.c
int main(void) { return 7; }
END
        git add a.c; git -c user.name=a -c user.email=a@example.com commit -qm first
        cc a.c -o "$TMPDIR/a"; "$TMPDIR/a" || echo $?
        /usr/bin/python3 -c 'import multiprocessing as m; m.Lock(); print(8)'
        cp -p a.c b.c; /usr/bin/python3 -c 'import shutil; shutil.copy2("a.c", "c.c")'
        echo 9 >/dev/stdout"""
    assert project.sh(script, check=True).stdout.split() == ["7", "8", "9"]


def test_a_terminal_takes_raw_mode_and_keys(common):
    with common.terminal("sandvault", "run", "--", "sh", "-c", "stty raw; echo ready; head -c1; stty size") as terminal:
        terminal.expect("ready")
        terminal.send("k")
        terminal.expect("24 80")
        assert terminal.wait() == 0


def test_each_side_can_change_what_the_other_made(project):
    project.write("theirs/file", "caller\n", 0o600)
    project.sh("echo agent >>theirs/file; umask 77; mkdir d; echo x >$TMPDIR/f; mv $TMPDIR/f d/moved", check=True)
    project.call("sh", "-c", "echo y >>d/moved && echo z >d/new && rm -r d", check=True)
    assert (project / "theirs/file").read_text() == "caller\nagent\n"


def test_a_project_in_a_closed_folder_is_reached_and_its_neighbours_are_not(alice):
    closed = alice.folder()
    project, secret = Project(alice, alice.mkdir(closed / "project")), alice.write(closed / "notes", "private")
    closed.chmod(0o700)
    assert project.sh("echo ok >file; cat file", check=True).stdout == "ok\n"
    assert project.run("cat", secret).returncode == 1 and project.run("ls", closed).returncode != 0
    assert project.run("cat", secret, options=["--read", secret]).stdout == "private"
    project.sv("project", "remove", "--yes", check=True)
    assert output("ls", "-ld", closed).startswith("drwx------") and "+" != output("ls", "-ld", closed)[10]


@pytest.mark.parametrize("folder", ["Documents", "Desktop", "downloads"])
def test_a_project_in_a_privacy_folder_is_refused_with_the_way_round(alice, folder):
    refused = Project(alice, alice.mkdir(f"{folder}/app")).run("true")
    assert refused.returncode == 125 and "privacy" in refused.stderr and "move it elsewhere" in refused.stderr
    assert all(folder not in str(each["path"]) for each in alice.json("project", "list"))
    assert alice.sv("why", ".", cwd=alice.mkdir(f"{folder}-old/app")).returncode == 0


def test_a_file_is_hidden_from_its_first_moment_under_every_name(project):
    script = """read _; cat other sub/.env; cat sub/.ENV; ln sub/.env h; cat h; cp -c sub/.env c; cat c
        mv sub/.env m; cat m"""
    with project.session(script) as session:
        project.write("sub/.env", "KEY=secret\n")
        project.write("other", "plain\n")
        assert session.communicate("\n")[0] == "plain\n"
    assert project.sh("mv sub $TMPDIR/sub && cat $TMPDIR/sub/.env").stdout == ""


def test_hooks_and_commondir_cannot_be_planted(project):
    script = "mkdir .git/hooks; echo x >.git/hooks/x; echo x >.git/commondir; echo x >.git/COMMONDIR; mv .git old"
    project.sh(f"{script}; echo x >.git/locked")
    assert {name.lower() for name in os.listdir(project / ".git")} & {"commondir", "locked"} == {"locked"}
    assert not (project / ".git/hooks/x").exists()


def test_sessions_and_why_agree_on_generated_policies(project):
    generator = random.Random(5)
    paths = plant_tree(project.user, project.path, generator, 40)
    files = [path for path in paths if path.is_file()]
    script = 'for f; do cat "$f" >/dev/null && echo y || echo n; (: >>"$f") && echo y || echo n; done 2>/dev/null'
    seen = []
    while len(seen) < 40:
        rules, chosen = draw_rules(generator, paths, project.path), generator.sample(files, 4)
        options = policy_option(project.user, files=rules)
        if not is_exact(rules) or (result := project.run("sh", "-c", script, "-", *chosen, options=options)).returncode:
            continue
        expected = ["ny"[why_allows(project, path, changing, *options)] for path in chosen for changing in (0, 1)]
        assert result.stdout.split() == expected, rules
        seen += expected
    assert set(seen) == {"y", "n"}


def test_the_gateway_answers_its_own_session_and_wants_the_token_from_others(common):
    ask = ["curl", "-sS", "-o", "/dev/null", "-w", "%{http_code}\n", "http://unlisted.test/"]
    with common.session('echo "$HTTP_PROXY"; curl -so /dev/null -w "%{http_code}\n" unlisted.test; read _') as session:
        proxy, status = session.stdout.readline().strip(), session.stdout.readline()
        assert status == "403\n" and output(*ask, "--proxy", proxy.rpartition("@")[2]) == "407\n"


def test_sockets_work_in_the_sessions_folder_and_the_helpers_is_refused(common):
    script = "import os, socket as s; p = os.environ['TMPDIR'] + '/s'; a = s.socket(1); a.bind(p); a.listen()"
    common.python(f"{script}; s.socket(1).connect(p)", check=True)
    assert common.run("sandvault", "status").returncode == 1 and common.sv("status").returncode == 0


def test_a_session_kills_its_own_daemon_and_spares_the_projects_other_session(project):
    daemon = (
        "import os, sys; os.fork() and sys.exit(); os.setsid(); os.closerange(0, 3); os.execlp('sleep', 'sleep', '77')"
    )
    with project.session("read _; echo alive") as other:
        project.python(daemon, check=True)
        assert not any("77" in command for command in commands_of(project.info()["account"]))
        assert other.communicate("\n")[0] == "alive\n"
    assert commands_of(project.info()["account"]) == []


def test_a_session_that_kills_its_guest_is_ended_by_uid(project):
    with project.session("echo $AGENT_ROOT; sleep 77 & kill -9 $PPID; wait") as session:
        folder = session.stdout.readline().strip()
        assert session.wait() == 125
    assert commands_of(project.info()["account"]) == [] and not os.path.exists(folder)


def test_the_memory_watch_adds_up_the_processes_and_ends_the_session(common):
    script = "import os, time; os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep({})"
    ended = common.python(script.format(30), "--memory", "120M")
    assert ended.returncode == 137 and "memory" in ended.stderr
    common.python(script.format(0.3), "--memory", "1G", check=True)


def test_the_process_limit_holds_and_cannot_be_raised(common):
    script = """import os, resource, time
for count in range(40):
    try:
        os.fork() or time.sleep(30) or os._exit(0)
    except OSError:
        break
print(count, resource.getrlimit(resource.RLIMIT_NPROC)[1] < 12)"""
    count, is_hard = common.python(script, "--processes", "10").stdout.split()
    assert int(count) < 10 and is_hard == "True" and common.python(script).stdout.split()[0] == "39"


def test_a_limit_on_cores_is_refused_since_nothing_could_hold_it(common):
    refused = common.sh("true", "--policy", common.user.write("cores.json", '{"limits": {"cpus": 1}}'))
    assert refused.returncode == 125 and "cannot be held on macOS" in refused.stderr


def test_a_denial_is_explained_and_recorded_from_the_system_log(project):
    project.write(".env", "KEY=1")
    with project.session("while :; do cat .env 2>/dev/null; sleep 0.2; done", "--timeout", "30s") as session:
        assert f"cat may not read {project / '.env'}; see: sandvault why" in session.stderr.readline()
        wait_for(
            lambda: any(
                (record["event"], record.get("target")) == ("sandbox.denied", str(project / ".env"))
                for record in records(project.user, "--session", session.id)
            )
        )


def test_without_the_sandbox_it_says_so_and_the_account_still_holds(project):
    public, private = (project.user.write(project.user.folder() / "f", "text", mode) for mode in (0o644, 0o600))
    result = project.run("cat", public, private, options=["-x", "--quiet"])
    assert result.stdout == "text" and "there is no sandbox, only the account sv-" in result.stderr
    assert project.run("cat", public).stdout == ""
    assert "leave one of the two out" in project.sh("true", "--no-sandbox", "--offline").stderr


def test_without_the_sandbox_a_session_spares_the_other_and_the_last_leaves_nothing(project):
    with project.session("read _; echo alive", "-x") as other:
        project.sh("sleep 77 & /usr/bin/python3 -c 'import os; os.setsid(); os.system(\"sleep 78 &\")'", "-x")
        assert not any("77" in command for command in commands_of(project.info()["account"]))
        assert other.communicate("\n")[0] == "alive\n"
    assert commands_of(project.info()["account"]) == []


@needs_a_mac("that a profile nests only without ours")
def test_a_tool_can_apply_its_own_profile_only_without_the_sandbox(common):
    nested = ["sandbox-exec", "-p", "(version 1)(allow default)(deny network*)", "/usr/bin/true"]
    assert common.run(*nested).returncode != 0 and common.run(*nested, options=["-x"]).returncode == 0


@needs_a_mac("Apple's services")
@pytest.mark.parametrize(
    "script",
    [
        "launchctl submit -l org.sandvault.test -- /usr/bin/true && launchctl remove org.sandvault.test",
        "open -g -j -a Finder",
        "echo x | pbcopy && pbpaste | grep x",
        "security dump-keychain /Library/Keychains/System.keychain | grep class",
        "dns-sd -t 2 -G v4 localhost | grep 127.0.0.1",
    ],
)
def test_launchd_open_the_clipboard_keychains_and_dns_are_out_of_reach(common, script):
    assert common.sh(f"command -v {script.split()[0]}").returncode == 0 and common.sh(script).returncode != 0


@needs_a_mac("SwiftPM")
def test_a_swift_package_builds_with_its_preset(project):
    script = "swift package init --type executable --name hello && swift run --disable-sandbox hello"
    assert "Hello" in project.sh(script, "--preset", "swiftpm", timeout=600, check=True).stdout


@needs_a_mac("Xcode")
@pytest.mark.skipif(not os.path.exists("/Applications/Xcode.app"), reason="Xcode is not installed")
def test_xcodebuild_builds_with_its_preset(project):
    script = """swift package init --type library --name hello &&
        xcodebuild $SANDVAULT_XCODE_FLAGS -scheme hello -destination platform=macOS build"""
    assert "BUILD SUCCEEDED" in project.sh(script, "--preset", "xcode", timeout=600, check=True).stdout
