"""The profile that `policy show --seatbelt` prints, read by the evaluator in tests/macos_sim/seatbelt.py."""

import json
import os
import random
import re

import pytest
from harness import ON_A_MAC, SOURCE, Project, same_on_macos
from layers import ceiling, policy_file, policy_option
from seatbelt import Profile, ProfileError, Request, parse

from policies import NAMES, as_pattern, draw_rules, is_exact, plant_tree, why_allows

pytestmark = same_on_macos
POLICIES = int(os.environ.get("SEATBELT_POLICIES", 30))
READ, WRITE = "file-read-data", "file-write-data"


def profile_of(project, *options):
    shown = project.json("policy", "show", "--seatbelt", *options)
    return Profile(shown["profile"], shown["parameters"])


@pytest.fixture(scope="module")
def plain(alice):
    project = alice.project()
    return project, profile_of(project)


def test_the_evaluator_follows_the_matching_rules():
    def allows(rules, operation, path="/a/b"):
        return Profile(f"(version 1)(deny default){rules}", {}).allows(operation, path)

    assert not allows("", READ) and allows("(allow file-read*)", READ)
    assert not allows('(allow file-read* (subpath "/a")) (deny file-read* (literal "/a/b"))', READ)
    assert allows('(deny file-read* (literal "/a/b")) (allow file-read* (subpath "/a"))', READ)
    assert allows('(allow file-read* (subpath "/a")) (deny file-read*)', READ)
    assert allows('(allow file-read-data (subpath "/a")) (deny file-read* (subpath "/a"))', READ)
    assert not allows('(allow file-read* (subpath "/a"))', READ, "/ab")
    assert not allows('(allow file-read* (regex #"^/a/b$"))', READ, "/a/b\n")
    for bad in ["(allow file-red*)", '(allow file-read* (subpath (param "X")))', "(allow", "(permit default)"]:
        with pytest.raises(ProfileError):
            allows(bad, READ)
    with pytest.raises(ProfileError, match="localhost"):
        allows('(allow network-outbound (remote tcp "127.0.0.1:80"))', READ)


def test_the_profile_opens_the_project_and_the_system_and_nothing_else(plain, alice):
    project, profile = plain
    assert profile.allows(READ, project / "a") and profile.allows(WRITE, project / "a")
    assert profile.allows("file-read-metadata", alice.home) and not profile.allows(READ, alice.home)
    for path in [alice.home / ".ssh/id_ed25519", f"{project.path}-beside/a", "/Volumes/x"]:
        assert not any(profile.allows(each, path) for each in (READ, WRITE, "file-read-metadata", "file-clone"))
    for path in ["/Library/Keychains/System.keychain", "/dev/rdisk0", "/dev/bpf0", "/System/Volumes/Data/Users/x"]:
        assert not profile.allows(READ, path)
    # What `why` calls the system's on a Mac.
    listed = re.findall(r'"(/[^"]+)"', (SOURCE / "lib/base/darwin/layout.h").read_text().partition("SYSTEM_PATHS")[2])
    assert len(listed) > 5
    for path in listed:
        assert profile.allows(READ, f"{path}/x") and not profile.allows(WRITE, f"{path}/x")


def test_the_services_that_escape_are_denied(plain):
    project, profile = plain
    assert profile.allows("mach-lookup", name="com.apple.trustd.agent") and profile.allows("signal", name="self")
    for name in [
        *("coreservices.launchservicesd", "coreservices.appleevents", "pasteboard.1", "windowserver.active"),
        *("SecurityServer", "secd", "dnssd.service", "anything.else"),
    ]:
        assert not profile.allows("mach-lookup", name=f"com.apple.{name}")
    for operation in ["job-creation", "lsopen", "appleevent-send", "signal", "process-info-pidinfo"]:
        assert not profile.allows(operation, name="others")
    assert not profile.allows("file-write-setugid", project / "a") and profile.allows("file-write-mode", project / "a")
    for path in ["/private/var/run/mDNSResponder", "/private/var/run/sandvault.sock", project.path.parent / "a.sock"]:
        assert not profile.allows("network-outbound", path)


PORTS = [22, 53, 443, 3000, 5432, 5433, 5434, 61080]


def ports(profile, operation="network-outbound", protocol="tcp", is_ours=True):
    side = "remote" if operation == "network-outbound" else "local"
    return [port for port in PORTS if profile.allows(operation, address=(side, protocol, is_ours, port))]


def test_every_port_of_localhost_is_open_but_the_usual_ones_of_servers(plain):
    project, profile = plain
    assert ports(profile, "network-bind") == PORTS
    assert ports(profile) == [443, 3000, 5434, 61080]
    assert ports(profile, protocol="udp") == [443, 3000, 5434, 61080]
    assert ports(profile, is_ours=False) == []
    assert ports(profile, protocol="udp", is_ours=False) == []
    named = profile_of(project, "--allow", "localhost:5432", "--publish", "5433")
    assert ports(named) == [443, 3000, 5432, 5433, 5434, 61080]


@pytest.mark.parametrize(
    "denied, left",
    [("localhost:3000", [443, 5434, 61080]), ("127.0.0.0/8:443-3000", [5434, 61080]), ("localhost", [61080])],
)
def test_a_denied_port_is_closed_and_the_gateways_never_is(plain, denied, left):
    project = plain[0]
    assert ports(profile_of(project, *policy_option(project.user, network={"deny": [denied]}))) == left


def test_strict_ports_are_the_gateways_and_those_that_are_named(plain):
    project = plain[0]
    strict = policy_option(project.user, network={"strict_ports": True, "deny": ["localhost:5433"]})
    profile = profile_of(project, *strict)
    assert ports(profile) == [61080]
    assert ports(profile, protocol="udp") == []
    assert ports(profile, "network-bind") == []
    wider = profile_of(project, *strict, "--allow", "localhost:5432-5434", "--allow", "*", "--publish", "3000")
    assert ports(wider) == [5432, 5434, 61080]
    assert ports(wider, is_ours=False) == []
    assert ports(wider, "network-bind") == [3000]
    assert ports(profile_of(project, *strict, "--allow", "localhost:*")) == [22, 53, 443, 3000, 5432, 5434, 61080]


def test_more_ports_than_seatbelt_can_list_are_refused(plain):
    project = plain[0]
    strict = policy_option(project.user, network={"strict_ports": True})
    project.sv("policy", "show", "--seatbelt", *strict, "--allow", "localhost:10000-14000", check=True)
    refused = project.sv("policy", "show", "--seatbelt", *strict, "--allow", "localhost:10000-15000")
    assert refused.returncode == 125
    assert "at most 4096 ports" in refused.stderr


def test_gits_hooks_and_commondir_are_closed_before_they_exist_in_any_spelling(plain):
    project, profile = plain
    for name in ["hooks", "hooks/pre-commit", "commondir", "CommonDir", "HOOKS/x"]:
        assert not profile.allows("file-write-create", project / ".git" / name)
        assert not name.islower() or not why_allows(project, project / ".git" / name, True)
    assert not profile.allows("file-write-unlink", project / ".git", is_folder=True)
    assert profile.allows(WRITE, project / ".git/config") and profile.allows(WRITE, project / ".git/hooks2")


def test_a_hidden_file_cannot_be_linked_cloned_or_carried_off_in_its_folder(project):
    project.write("deep/er/.env", "KEY=1")
    project.write(".sandvault.json", '{"files": {"hide": [".env"]}}')
    profile = profile_of(project)
    for operation in [READ, "file-link", "file-clone", "file-write-unlink", "file-map-executable"]:
        assert not profile.allows(operation, project / "deep/er/.env")
        assert profile.allows(operation, project / "deep/er/other")
    assert profile.allows("file-read-metadata", project / "deep/er/.env")
    assert not any(profile.allows("file-write-unlink", project / name, is_folder=True) for name in ["deep", "deep/er"])


@pytest.mark.parametrize("name", ['a") (allow default) ("', "a\\", "a\n(allow default)", "a;b|c[d]*(e", "#|é|#"])
def test_a_hostile_name_stays_data(alice, name):
    project = Project(alice, alice.mkdir(alice.folder() / name))
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    options = policy_option(alice, files={"hide": [as_pattern(name)]})
    shown = project.json("policy", "show", "--seatbelt", *options)
    profile = Profile(shown["profile"], shown["parameters"])
    assert name not in shown["profile"] and "(allow default)" not in shown["profile"]
    assert profile.allows(WRITE, project / "file") and not profile.allows(READ, project / name)
    assert not profile.allows(READ, project.path.parent / "a") and not profile.allows(READ, project / ".env")
    # The plain form ends with the parameters, as comments.
    assert parse(project.sv("policy", "show", "--seatbelt", *options, check=True).stdout) == parse(shown["profile"])


def test_the_tools_behind_usr_bin_are_reached_in_an_xcode_of_any_name(plain):
    assert plain[1].allows(READ, "/Applications/Xcode_16.2.app/Contents/Developer/usr/bin/git")
    assert not plain[1].allows(READ, "/Applications/Notes.app/Contents/x")


def test_setting_a_files_flags_fails_with_the_one_error_that_copying_tools_forgive(plain):
    project, profile = plain
    verdict = profile.judge("file-write-flags", Request(os.fsencode(project / "a")))
    assert (verdict.allowed, verdict.errno) == (False, "ENOTSUP") and profile.allows("file-write-mode", project / "a")


def test_a_service_can_look_at_a_share_but_not_read_it():
    fragments = [(SOURCE / f"policies/seatbelt/{name}.sb").read_text() for name in ["base", "service"]]
    profile = Profile("(version 1)(deny default)" + "".join(fragments), {})
    assert profile.allows("file-read-metadata", "/Users/a/code") and not profile.allows(READ, "/Users/a/code")


def test_the_xcode_preset_adds_its_fragment_and_swiftpms(plain):
    project, profile = plain
    xcode = profile_of(project, "--preset", "xcode")
    for operation, name in [("user-preference-read", None), ("user-preference-write", "com.apple.dt.Xcode")]:
        assert xcode.allows(operation, name=name)
        assert not profile.allows(operation, name=name)
    assert not xcode.allows("lsopen")


def test_the_gpu_preset_opens_the_driver_and_the_compiler_and_no_window(plain):
    project, profile = plain
    gpu = profile_of(project, "--preset", "gpu")
    for operation, name in [("iokit-open", "AGXDeviceUserClient"), ("mach-lookup", "com.apple.MTLCompilerService")]:
        assert gpu.allows(operation, name=name)
        assert not profile.allows(operation, name=name)
    assert not gpu.allows("mach-lookup", name="com.apple.windowserver.active")
    assert not gpu.allows("iokit-open", name="IOHIDParamUserClient")


@pytest.mark.skipif(ON_A_MAC, reason="it would change this Mac's ceiling")
def test_the_gpu_needs_trust_and_the_ceiling_can_withhold_it(project):
    def has_gpu(*options):
        return profile_of(project, *options).allows("iokit-open", name="AGXDeviceUserClient")

    with ceiling(gpu=False):
        assert not has_gpu("--preset", "gpu")
        assert "cannot use the GPU" in project.sh("true", "--preset", "gpu").stderr
        assert project.sh("true").stderr == ""
    project.write(".sandvault.json", '{"gpu": true}')
    assert not has_gpu()
    project.sv("policy", "trust", "--yes", check=True)
    assert has_gpu()
    assert "no GPU" in project.run("true", check=True).stderr


def test_the_two_fcntl_commands_that_write_through_a_read_only_descriptor_are_denied(plain):
    verdicts = {command: plain[1].allows("system-fcntl", name=command) for command in ["80", "110", "50"]}
    assert verdicts == {"80": False, "110": False, "50": True}


def test_a_hidden_file_looks_closed_and_a_redacted_one_absent(project):
    project.write(".sandvault.json", '{"files": {"hide": ["key"]}}')
    profile = profile_of(project)
    assert profile.judge(READ, Request(os.fsencode(project / "key"))).errno == "EACCES"
    for operation in READ, "file-read-metadata":
        assert profile.judge(operation, Request(os.fsencode(project / ".env"))).errno == "ENOENT"


def test_the_folders_above_the_project_can_be_listed_but_for_the_home(alice):
    outer = alice.folder()
    profile = profile_of(Project(alice, alice.mkdir(outer / "code/app")))
    for folder in [outer / "code", outer, alice.home.parent]:
        assert profile.allows(READ, folder)
        assert not profile.allows(READ, folder / "neighbour")
    assert profile.judge(READ, Request(os.fsencode(alice.home)))[::2] == (False, "EACCES")


def test_sh_finds_a_folder_for_its_here_documents_even_when_tmp_is_closed(plain):
    project = plain[0]
    profile = profile_of(project, *policy_option(project.user, files={"strict_tmp": True}))
    assert profile.allows(WRITE, "/private/var/tmp")
    assert profile.allows("file-write-create", "/private/var/tmp/sh-thd-1")
    assert not profile.allows("file-write-create", "/private/var/tmp/other")


def compare(project, paths, generator, exact, *options):
    """Returns how many paths were denied. The profile may never allow what `why` denies."""
    shown = project.sv("policy", "show", "--seatbelt", "--json", *options)
    if shown.returncode == 125 and "is hidden by" in shown.stderr:
        return 0
    profile = Profile(json.loads(shown.stdout)["profile"], json.loads(shown.stdout)["parameters"])
    cases = [(path, changing) for path in paths for changing in (False, True)]
    allowed = {case: profile.allows([READ, WRITE][case[1]], case[0], is_folder=case[0].is_dir()) for case in cases}
    generator.shuffle(cases)
    chosen = [case for case in cases if allowed[case]][:7] + [case for case in cases if not allowed[case]][:5]
    for case in chosen:
        expected = why_allows(project, *case, *options)
        assert allowed[case] == expected or (expected and not exact), (case, open(options[1]).read())
    return sum(not allowed[case] for case in chosen)


def test_the_profile_and_why_agree_on_generated_policies(alice):
    generator, project, beside = random.Random(4), alice.project(), alice.folder()
    paths = plant_tree(alice, project.path, generator, 70)
    others = plant_tree(alice, beside, generator, 12) + [alice.home / name for name in NAMES[:2]]
    others += [alice.write(project / ".git/logs/a", ""), project / ".git/config"]
    inner = [path for path in paths if path.is_dir()]
    denied = exact = 0
    for _ in range(POLICIES):
        rules = draw_rules(generator, paths, project.path)
        shares = generator.choice([[], ["--read", beside], ["--write", beside], ["--read", generator.choice(inner)]])
        options = [*policy_option(alice, files=rules), *shares]
        denied += compare(project, paths + others, generator, is_exact(rules), *options)
        exact += is_exact(rules)
    assert denied > 3 * POLICIES and exact > POLICIES / 2


@pytest.mark.skipif(ON_A_MAC, reason="it would change this Mac's ceiling")
def test_no_show_cancels_the_administrators_hide(project):
    policy = policy_file(project.user, files={"hide": ["*.key"], "show": ["*.pem", "*.key"]})
    with ceiling(files={"hide": ["*.pem"]}):
        profile = profile_of(project, "--policy", policy)
    assert not profile.allows(READ, project / "a/b.pem") and profile.allows(READ, project / "a/b.key")
    assert profile.allows(READ, "/private/etc/ssl/cert.pem")
