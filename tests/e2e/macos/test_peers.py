"""What two sandboxes that people run on real Macs allow Claude Code and Codex, and what our profile does about each.

    S  eugene1g/agent-safehouse at 1cefbbb: the profiles that it loads for either agent, with no option
    H  dredozubov/hazmat at 7d14d48: hazmat/session_policy_sbpl.go, with its rules for Codex

A row gives the peers, an operation and its targets. It ends in `ours(the file that has our rule)`, or in
`left_out(why)`. The test holds the profile to both. "~" is the agent's home, which for S is the person's.
"""

import pytest
from harness import ON_A_MAC, SOURCE, same_on_macos
from seatbelt import Profile

pytestmark = same_on_macos
READ, WRITE, STAT, LOOKUP = "file-read-data", "file-write-data", "file-read-metadata", "mach-lookup"


def ours(file):
    return True, file


def left_out(reason):
    return False, reason


def apple(*names):
    return [f"com.apple.{name}" for name in names]


BASE, SESSION = ours("policies/seatbelt/base.sb"), ours("policies/seatbelt/session.sb")
OWN_FOLDERS, PORTS = ours("lib/seatbelt/session.c"), ours("lib/seatbelt/ports.c")
NO_KEYCHAIN = left_out("keys stay outside: agents keep their log-ins in files, and SSL_CERT_FILE names the roots")
NO_NAMES = left_out("a name that is looked up can carry data, so the gateway resolves names")
NO_LAUNCHING = left_out("it starts programs outside the profile; our `open` asks the person instead")
ONLY_PROBED = left_out("frameworks probe it and go on, as they do under H, which lacks it")
NOT_IN_S = left_out("both agents work under S, which lacks it")
SEARCH_IS_ENOUGH = left_out("paths only pass through it, and its metadata is allowed")

ROWS = [
    # Processes and the kernel.
    ("SH", "process-exec", ["/usr/bin/git", "/opt/homebrew/bin/node"], SESSION),
    ("SH", "process-fork", [None], BASE),
    ("SH", "signal", ["same-sandbox"], BASE),
    ("SH", "process-info-pidinfo", ["same-sandbox"], BASE),
    ("S", "mach-priv-task-port", ["same-sandbox"], SESSION),
    ("SH", "sysctl-read", ["hw.ncpu"], BASE),
    ("S", "sysctl-write", ["kern.grade_cputype"], SESSION),
    ("SH", "system-socket", [None], SESSION),
    ("S", "ipc-posix-sem", [None], SESSION),
    ("S", "ipc-sysv-sem", [None], SESSION),
    ("SH", "ipc-posix-shm-read-data", ["apple.shm.notification_center"], BASE),
    ("SH", "ipc-posix-shm", apple("AppleDatabaseChanged", "pasteboard.1"), SESSION),
    ("H", "mach-host-special-port-set", [None], NOT_IN_S),
    # The system's files.
    ("SH", READ, ["/", "/usr/lib/x", "/System/Library/x", "/private/var/db/timezone/x"], BASE),
    ("S", READ, ["/System/Volumes/Preboot/x", "/Library/Apple/x"], BASE),
    ("H", READ, ["/System/Cryptexes/x"], BASE),
    ("SH", READ, ["/bin/sh", "/opt/homebrew/x", "/Library/Frameworks/x", "/private/var/select/sh"], SESSION),
    ("SH", READ, ["/private/etc/hosts", "/private/etc/ssl/cert.pem", "/private/etc/codex/x"], SESSION),
    ("SH", READ, ["/Library/Developer/CommandLineTools/x", "/private/var/db/xcode_select_link"], SESSION),
    ("S", READ, ["/sbin/x", "/nix/store/x", "/nix/var/nix/profiles/x"], SESSION),
    ("S", READ, ["/Library/Java/x", "/Library/Ruby/Gems/x", "/Library/Fonts/x"], SESSION),
    ("S", READ, ["/Library/Preferences/Logging/x", "/Library/Preferences/.GlobalPreferences.plist"], SESSION),
    ("S", READ, ["/Library/Preferences/com.apple.networkd.plist"], SESSION),
    ("H", READ, ["/private/var/run/resolv.conf"], SESSION),
    ("S", STAT, ["/home", "/nix", "/Applications", "/private/var/run"], SESSION),
    ("SH", STAT, ["/private", "/private/var", "/etc", "/var", "/tmp", "/System", "/Library"], BASE),
    ("SH", READ, ["/private", "/private/var", "/System", "/Library"], SEARCH_IS_ENOUGH),
    ("S", STAT, ["/System/Volumes/Data/Users"], left_out("it is a second path to everyone's files")),
    ("H", READ, ["/private/var/run/x"], left_out("it holds the state of the system's services, and of ours")),
    ("S", READ, ["/Library/Filesystems/NetFSPlugins/x"], ONLY_PROBED),
    ("S", STAT, ["/Library/Internet Plug-Ins"], ONLY_PROBED),
    # The agents' own.
    ("S", READ, ["/Library/Application Support/ClaudeCode/managed-settings.json"], SESSION),
    ("S", READ, [f"/Library/{kind}Preferences/com.openai.codex.plist" for kind in ("", "Managed ")], SESSION),
    ("SH", WRITE, ["~/.claude/x", "~/.claude.json", "~/.codex/x", "~/.local/bin/claude", "~/.agents/x"], OWN_FOLDERS),
    ("SH", WRITE, ["~/.npm/x", "~/.cargo/x", "~/.m2/x", "~/.config/gh/x", "~/Library/Caches/x"], OWN_FOLDERS),
    ("SH", READ, ["~/.gitconfig", "~/Library/Preferences/x", "~/Library/Keychains/x"], OWN_FOLDERS),
    ("S", STAT, ["/Applications/Visual Studio Code.app"], left_out("the editor runs outside, as the person")),
    ("S", READ, ["/Applications/ChatGPT.app/Contents/Resources/codex"], left_out("it is shared if it is on PATH")),
    ("S", WRITE, ["/Users/a/Library/Application Support/Google/Chrome/x"], left_out("the person's browser is theirs")),
    # Temporary files and devices.
    ("SH", WRITE, ["$TMP/new"], ours("lib/seatbelt/temporary.c")),
    ("SH", WRITE, ["/private/var/folders/ACCOUNT/T/x"], SESSION),
    ("SH", READ, ["/private/var/folders/another/T/x"], left_out("each account has a folder of its own there")),
    ("SH", READ, ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"], BASE),
    ("SH", WRITE, ["/dev/null"], BASE),
    ("SH", WRITE, ["/dev/tty", "/dev/ptmx"], SESSION),
    ("S", WRITE, ["/dev/fd/3", "/dev/stdout", "/dev/stderr", "/dev/dtracehelper"], SESSION),
    ("S", READ, ["/dev", "/dev/autofs_nowait"], SESSION),
    ("SH", "pseudo-tty", [None], SESSION),
    ("SH", "file-ioctl", ["/dev/tty", "/dev/ptmx", "/dev/ttys001"], SESSION),
    ("SH", WRITE, ["/dev/ttys001"], left_out("only a terminal that was made inside opens, by its extension")),
    ("S", WRITE, ["/dev/ptyp0", "/dev/ttyp0"], left_out("nothing uses the terminals that came before /dev/ptmx")),
    ("S", STAT, ["/dev/disk0"], left_out("no device is seen that cannot be used")),
    # Services.
    ("SH", LOOKUP, apple("system.notification_center", "system.logger", "system.opendirectoryd.libinfo"), BASE),
    ("S", LOOKUP, apple("logd", "system.opendirectoryd.membership"), BASE),
    ("SH", LOOKUP, apple("trustd", "trustd.agent", "SystemConfiguration.configd"), SESSION),
    ("S", LOOKUP, apple("FSEvents", "bsd.dirhelper", "SystemConfiguration.DNSConfiguration"), SESSION),
    ("S", LOOKUP, apple("diagnosticd", "analyticsd", "analyticsd.messagetracer"), ONLY_PROBED),
    ("S", LOOKUP, apple("DiskArbitration.diskarbitrationd"), ONLY_PROBED),
    ("H", LOOKUP, apple("system.opendirectoryd.api"), NOT_IN_S),
    ("H", LOOKUP, apple("system.DirectoryService.libinfo_v1", "system.DirectoryService.membership_v1"), NOT_IN_S),
    ("SH", LOOKUP, apple("CoreServices.coreservicesd"), left_out("it acts as root, and Codex's own profile lacks it")),
    ("S", LOOKUP, apple("coreservices.launchservicesd", "coreservices.quarantine-resolver"), NO_LAUNCHING),
    ("S", LOOKUP, apple("lsd.mapdb", "lsd.modifydb"), NO_LAUNCHING),
    ("S", "lsopen", [None], NO_LAUNCHING),
    ("S", "file-issue-extension", apple("app-sandbox.read", "app-sandbox.read-write"), NO_LAUNCHING),
    ("H", LOOKUP, apple("pboard"), left_out("the clipboard may hold a password")),
    ("SH", LOOKUP, apple("SecurityServer"), NO_KEYCHAIN),
    ("S", LOOKUP, apple("security.agent", "securityd.xpc", "security.authhost", "secd"), NO_KEYCHAIN),
    ("SH", READ, ["/Library/Keychains/System.keychain", "/Library/Preferences/com.apple.security.plist"], NO_KEYCHAIN),
    ("S", READ, ["/private/var/db/mds/x"], NO_KEYCHAIN),
    *(
        ("S", operation, targets, left_out("an agent does not get the microphone, so its voice mode does not work"))
        for operation, targets in [
            ("device-microphone", [None]),
            ("iokit-open", ["IOAudioControlUserClient", "IOAudioEngineUserClient"]),
            (LOOKUP, apple("tccd", "tccd.system", "audio.AudioComponentRegistrar", "audio.audiohald")),
            (LOOKUP, apple("cmio.registerassistantservice.system-extensions")),
        ]
    ),
    # The network. An address is its side, its protocol, whether it is this machine's, and its port.
    ("SH", "network-inbound", [("local", "tcp", True, 0)], PORTS),
    ("S", "network-bind", [("local", "tcp", True, 0), ("local", "udp", True, 0)], PORTS),
    ("SH", "network-outbound", [("remote", "tcp", True, 50000)], PORTS),
    ("SH", "network-outbound", [("remote", "tcp", False, 443)], left_out("the gateway is the one way out")),
    ("H", "network-outbound", ["/private/var/run/docker.sock"], left_out("a socket outside leads out of the sandbox")),
    ("SH", "network-outbound", ["/private/var/run/mDNSResponder"], NO_NAMES),
    ("SH", LOOKUP, apple("dnssd.service", "mDNSResponder"), NO_NAMES),
]


@pytest.fixture(scope="module")
def shown(common):
    return common.json("policy", "show", "--seatbelt")


def allows(profile, operation, target, home):
    if isinstance(target, tuple):
        return profile.allows(operation, address=target)
    if target and target[0] in "/~$":
        temporary = "/private/tmp" if ON_A_MAC else "/tmp"
        return profile.allows(operation, target.replace("~", home).replace("$TMP", temporary))
    return profile.allows(operation, name=target)


def test_the_profile_allows_what_the_table_says_and_leaves_out_the_rest(common, shown):
    profile, home = Profile(shown["profile"], shown["parameters"]), common.info()["home"]
    wrong = [
        (operation, target)
        for _, operation, targets, (is_allowed, _) in ROWS
        for target in targets
        if allows(profile, operation, target, home) != is_allowed
    ]
    assert wrong == []


def test_each_fixed_rule_is_in_the_file_that_the_table_names(shown):
    for _, operation, targets, (is_allowed, file) in ROWS:
        if not is_allowed:
            continue
        text = (SOURCE / file).read_text()
        if file.endswith(".sb"):
            alone = Profile(f"(version 1)(deny default){text}", shown["parameters"])
            assert [target for target in targets if not allows(alone, operation, target, "")] == [], file
