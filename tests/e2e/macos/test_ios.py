"""The ios preset and its bridge to simctl, against tests/macos_sim/xcrun.py."""

import json
import os
import plistlib
import shutil
from pathlib import Path

import manifests
import pytest
from evidence import records
from harness import MACOS, ON_A_MAC, SOURCE, needs_a_mac, wait_for
from layers import ceiling, policy_option

IOS = ("--preset", "ios")
SPARE, OWN = "AAAAAAAA-1111-2222-3333-444444444444", "BBBBBBBB-1111-2222-3333-444444444444"
# Runs each line that it reads, and prints the output and then the exit status.
OBEY = 'while read -r line; do eval "$line" 2>&1 </dev/null; echo "[$?]"; done'
# Sends an app as a client of the agent's own making would. The numbers are those of lib/proto/simctl_protocol.h.
CLIENT = """
import os, socket, struct, sys
def frame(kind, *fields):
    body = b"".join(
        struct.pack(">Q", field) if isinstance(field, int) else struct.pack(">Q", len(field) + 1) + field + b"\\0"
        for field in fields)
    return struct.pack(">IHBB", len(body), kind, 0, 1) + body
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["AGENT_ROOT"] + "/.supervisor")
link.sendall(frame(1504, 3, b"install", b"booted", b"x"))
link.recv(len(frame(1) + frame(1602, b"x")), socket.MSG_WAITALL)
link.sendall(frame(1610, b"A.app") + frame(1611, sys.argv[1].encode(), 0) + frame(1613))
print(link.recv(4096))
"""


class Simulators:
    """Alice's two devices. She is using her own, which has an app of hers."""

    def __init__(self, user):
        self.user, self.folder = user, user.home / "Library/Developer/CoreSimulator"
        shutil.rmtree(self.folder, ignore_errors=True)
        bank = {"com.example.Bank": "/data/Containers/Bundle/Application/1/Bank.app"}
        devices = [
            {"udid": OWN, "name": "Her iPad", "state": "Booted", "apps": bank, "running": []},
            {"udid": SPARE, "name": "iPhone 16", "state": "Shutdown", "apps": bank, "running": []},
        ]
        user.write(self.folder / "devices.json", json.dumps(devices))
        user.write(self.folder / "calls.json", "")

    def __getitem__(self, udid):
        return next(each for each in json.loads((self.folder / "devices.json").read_text()) if each["udid"] == udid)

    def calls(self, verb):
        calls = map(json.loads, (self.folder / "calls.json").read_text().splitlines())
        return [call for call in calls if call["words"][0] == verb]


class Agent:
    """A running session, which does as it is told."""

    def __init__(self, project, session):
        self.project, self.session = project, session

    def begin(self, line):
        self.session.stdin.write(line + "\n")
        self.session.stdin.flush()

    def finish(self):
        output = ""
        while not (line := self.session.stdout.readline()).startswith("["):
            assert line, output
            output += line
        return int(line.strip("[]\n")), output

    def do(self, line):
        self.begin(line)
        return self.finish()

    def simctl(self, words):
        return self.do(f"xcrun simctl {words}")

    def refusal(self, words):
        status, output = self.simctl(words)
        assert status == 125, output
        return output

    def question(self):
        rows = wait_for(lambda: self.project.json("approvals"), "a question")
        return rows[0]

    def install(self, device="booted", answer="approve"):
        self.begin(f"xcrun simctl install {device} build/Demo.app/")
        self.project.sv(answer, self.question()["id"], check=True)
        return self.finish()


def write_app(project, bundle_id="com.example.Demo"):
    information = plistlib.dumps({"CFBundleIdentifier": bundle_id}, fmt=plistlib.FMT_BINARY)
    project.write("build/Demo.app/Info.plist", information)
    project.write("build/Demo.app/Demo", "code" * 100_000, 0o755)
    project.write("build/Demo.app/en.lproj/empty", "")


@pytest.fixture
def simulators(alice):
    if ON_A_MAC or not MACOS:
        pytest.skip("needs the stand-in for simctl: `make shape` runs it here")
    programs = Path("/usr/local/apple")
    programs.mkdir(exist_ok=True)
    for name in ("xcrun", "plutil"):
        shutil.copy(SOURCE / "tests/macos_sim/xcrun.py", programs / name)
    yield Simulators(alice)
    shutil.rmtree(programs)


@pytest.fixture
def agent(project, simulators):
    write_app(project)
    with project.session(OBEY, *IOS, env={"SIMCTL_CHILD_KEY": "hers", "DEVELOPER_DIR": "/tmp"}) as session:
        yield Agent(project, session)
        session.communicate()


def test_an_agent_runs_its_app_and_sees_the_screen_and_the_log(agent, simulators, project):
    assert f"iPhone 16 ({SPARE}) (Shutdown)" in agent.simctl("list devices available")[1]
    assert agent.simctl("boot 'iPhone 16'") == (0, "")
    assert agent.simctl(f"boot {SPARE}") == (149, "Unable to boot device in current state: Booted\n")
    assert agent.install() == (0, "")
    installed = Path(simulators[SPARE]["apps"]["com.example.Demo"])
    assert project.call("diff", "-r", "build/Demo.app", installed).returncode == 0
    assert os.access(installed / "Demo", os.X_OK)
    assert agent.simctl("launch --console booted com.example.Demo -AppleLanguages '(fr)'")[0] == 0
    assert simulators.calls("launch")[0]["words"][1:] == [
        "--console",
        SPARE,
        "com.example.Demo",
        "-AppleLanguages",
        "(fr)",
    ]
    assert agent.simctl("io booted screenshot --type png ./-x.png") == (0, "")
    assert (project / "-x.png").read_bytes() == b"\x89PNG\r\n\x1a\niPhone 16" + bytes(200_000)
    assert agent.simctl("io booted screenshot - | cmp - ./-x.png") == (0, "")
    assert agent.simctl("spawn booted log show --last 1m --style=compact") == (0, "hello from Demo\n")
    assert agent.simctl("shutdown all") == (0, "")
    assert [simulators[udid]["state"] for udid in (SPARE, OWN)] == ["Shutdown", "Booted"]
    commands = [each["command"] for each in records(project.user, "--session", agent.session.id) if "command" in each]
    assert [command[0] for command in commands[1:]] == "list boot boot install launch io io spawn shutdown".split()


def test_simctl_gets_no_variable_of_the_callers_and_no_path_of_the_agents(agent, simulators, project):
    agent.install(OWN)
    assert agent.simctl(f"io booted screenshot {project.user.home}/planted")[0] == 125
    assert not (project.user.home / "planted").exists()
    for call in simulators.calls("install") + simulators.calls("io"):
        assert call["words"][-1].startswith(f"{project.user.home}/.local/state/sandvault/simulator/")
        assert set(call["environment"]) - {"LC_CTYPE"} == {"HOME", "PATH", "LANG"}


def test_what_is_installed_is_what_was_there_before_the_question(agent, simulators, project):
    agent.begin("xcrun simctl install booted build/Demo.app")
    question = agent.question()
    assert question["kind"] == "action"
    assert "run as you" in question["text"]
    assert question["text"].endswith(f"Her iPad ({OWN}): Demo.app")
    project.write("build/Demo.app/Demo", "changed")
    project.sv("approve", question["id"], check=True)
    assert agent.finish() == (0, "")
    assert Path(simulators[OWN]["apps"]["com.example.Demo"], "Demo").read_text().startswith("code")


def test_nothing_is_installed_on_a_no_or_with_no_answer(agent, simulators, project):
    assert agent.install(answer="deny") == (125, "sandvault: not installed: the person said no\n")
    hurried = policy_option(project.user, limits={"approval": "100ms"})
    assert "nobody answered" in project.sh("xcrun simctl install booted build/Demo.app", *IOS, *hurried).stderr
    assert simulators.calls("install") == []
    assert "did not install" in agent.refusal("launch booted com.example.Demo")


def test_an_app_cannot_carry_out_a_hidden_file_or_a_link(simulators, project):
    write_app(project)
    project.write("build/Demo.app/.env", "KEY=hidden")
    install = "xcrun simctl install booted build/Demo.app"
    assert "cannot read Demo.app/.env" in project.sh(install, *IOS).stderr
    (project / "build/Demo.app/.env").unlink()
    assert "is a link" in project.sh(f"ln -s {project.user.home} build/Demo.app/home; {install}", *IOS).stderr
    assert "named NAME.app" in project.sh("xcrun simctl install booted build", *IOS).stderr
    for path in ("A.app/../../planted", "/tmp/planted", "B.app"):
        assert "not a plain path" in project.run("/usr/bin/python3", "-Ic", CLIENT, path, options=IOS).stdout
    assert [
        each for each in records(project.user, "--project", project.path) if each["event"] == "approval.asked"
    ] == []


def test_only_the_sessions_own_app_is_launched(agent, simulators, project):
    agent.install()
    for bundle_id in ("com.apple.mobilesafari", "com.example.Bank"):
        assert "did not install" in agent.refusal(f"launch booted {bundle_id}")
    write_app(project, "com.apple.mobilesafari")
    assert "is Apple's" in agent.install()[1]
    assert "did not install" in project.sh("xcrun simctl launch booted com.example.Demo", *IOS).stderr
    assert agent.simctl("launch booted com.example.Demo")[0] == 0
    assert simulators[OWN]["running"] == ["com.example.Demo"]


def test_the_persons_device_is_closed_until_they_allow_an_install_there(agent):
    assert "cannot see it" in agent.refusal("io booted screenshot x.png")
    assert "installed none" in agent.refusal("spawn booted log show")
    agent.install()
    assert agent.simctl("io booted screenshot x.png") == (0, "")
    assert "did not boot" in agent.refusal("shutdown booted")


def test_a_predicate_narrows_the_log_and_cannot_widen_it(agent):
    agent.install()
    show = "spawn booted log show --predicate"
    assert agent.simctl(f"""{show} 'process == "Bank" OR process == "Demo"'""") == (0, "hello from Demo\n")
    assert agent.simctl("spawn booted log show --process Bank") == (0, "")
    assert "brackets" in agent.refusal(f"""{show} 'process == "a") OR (process == "Bank"'""")
    assert "cannot use" in agent.refusal(f"""{show} 'FUNCTION(process, "class") == 1'""")


def test_all_else_is_refused_before_simctl_runs(agent, simulators):
    for words in ("", "openurl booted https://example.com", "spawn booted /bin/sh -c id", "--set /tmp list"):
        assert "these work: list" in agent.refusal(words)
    for words in ("spawn booted log erase", "spawn booted sh log", "io booted recordVideo x", "boot a b"):
        assert "these work: list" in agent.refusal(words)
    for words in ("launch --stdout=/tmp/x booted a.b", "spawn booted log show --archive /tmp", "boot --arch=x a"):
        assert "its options are" in agent.refusal(words)
    for words in ("launch booted a.b --stdout=x", "launch booted a.b /etc/passwd", "list devices ../x"):
        assert "cannot be passed" in agent.refusal(words)
    assert (simulators.folder / "calls.json").read_text() == ""
    assert "no device is" in agent.refusal("boot nothing")
    refusals = [each for each in records(agent.project.user, "--session", agent.session.id) if "request" in each]
    assert "openurl" in refusals[1]["reason"]
    assert agent.do("xcrun --sdk iphonesimulator --find swiftc") == (
        0,
        "the system's xcrun: --sdk iphonesimulator --find swiftc\n",
    )
    assert SPARE in agent.do("xcrun --sdk iphonesimulator simctl list")[1]


@pytest.mark.parametrize("is_killed", [False, True])
def test_what_a_session_left_running_ends_with_it(simulators, project, is_killed):
    write_app(project)
    with project.session(OBEY, *IOS) as session:
        agent = Agent(project, session)
        agent.install(OWN)
        agent.simctl("launch booted com.example.Demo")
        agent.simctl(f"boot {SPARE}")
        agent.do(f"(xcrun simctl spawn {OWN} log stream >log 2>&1 &)")
        wait_for(lambda: (project / "log").exists() and (project / "log").read_text(), "the stream's first entry")
        if not is_killed:
            session.communicate()
    wait_for(lambda: not (project.user.home / ".local/state/sandvault/simulator" / session.id).exists())
    assert [simulators[udid]["state"] for udid in (SPARE, OWN)] == ["Shutdown", "Booted"]
    assert simulators[OWN]["running"] == []
    assert not Path(f"/proc/{simulators.calls('spawn')[0]['pid']}").exists()


def test_calls_are_limited_in_rate(simulators, common):
    script = "for i in $(seq 121); do sandvault simctl -- help 2>&1; done | cut -c1-60 | uniq -c"
    assert "limit of 120 calls" in common.sh(script, *IOS).stdout.splitlines()[-1]


def test_it_is_off_by_default_and_announced_when_on(simulators, common):
    assert "start one with --preset ios" in common.sh("xcrun simctl list").stderr
    assert "runs as you" in common.sh("true", *IOS, "--quiet").stderr
    assert "--offline" in common.sh("true", *IOS, "--offline").stderr
    assert "simulator" in common.sv("policy", "show", *IOS).stdout


def test_a_projects_file_needs_trust_and_its_tools_do_not_inherit_the_grant(simulators, project):
    tools = {"devices": manifests.script("xcrun simctl list")}
    project.write(".sandvault.json", json.dumps({"extends": ["ios"], "simulator": True, "tools": tools}))
    assert project.sh("xcrun simctl list").returncode == 125
    project.sv("policy", "trust", "--yes", check=True)
    assert project.sh("xcrun simctl list").returncode == 0
    assert "cannot use the iOS Simulator" in project.sv("tool", "call", "devices").stdout


@pytest.mark.parametrize(
    "keys, status",
    [
        ({"simulator": False}, 125),
        ({"network": {"deny": ["example.com"]}}, 125),
        ({"network": {"deny": ["example.com"]}, "simulator": True}, 0),
    ],
)
def test_the_administrator_can_forbid_it(simulators, common, keys, status):
    with ceiling(**keys):
        result = common.sh("xcrun simctl list", *IOS)
    assert result.returncode == status
    assert ("administrator" in result.stderr) == bool(status)


@pytest.mark.skipif(MACOS, reason="on Linux alone: the refusal")
def test_linux_refuses_the_preset(common):
    assert "is for macOS" in common.sh("true", *IOS).stderr


@needs_a_mac("the real Simulator")
def test_a_real_device_boots_and_shows_its_screen(project):
    listed = project.sh("xcrun simctl list -j devices available", *IOS)
    runtimes = json.loads(listed.stdout)["devices"] if listed.returncode == 0 else {}
    spare = [each for name in runtimes if "iOS" in name for each in runtimes[name] if each["state"] == "Shutdown"]
    if not spare:
        pytest.skip(f"needs Xcode with an iOS runtime: {listed.stderr}")
    script = f"xcrun simctl boot {spare[0]['udid']} && xcrun simctl io booted screenshot screen.png"
    project.sh(script, *IOS, timeout=600, check=True)
    assert (project / "screen.png").read_bytes().startswith(b"\x89PNG")
