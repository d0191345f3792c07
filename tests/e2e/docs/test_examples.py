"""The manual's examples work. Page by page, ann types each command into bash, in a small project of her own.

A new `sh`, `console`, `python` or policy block is run with no change here. Any other block needs a row in OTHER_BLOCKS,
and a command that cannot run on this machine needs one in NOT_RUN. The agents, psql and redis-cli are stand-ins.
"""

import contextlib
import json
import os
import re
import shlex
from pathlib import Path

import hosts
import manifests
import origins
import pytest
from harness import SOURCE, Project, User, needs_namespaces, temporary_file, wait_for
from manual import PAGES, blocks_of, unknown_words

pytestmark = [
    needs_namespaces("the manual shows what Linux prints"),
    pytest.mark.skipif(bool(os.environ.get("SANITIZE")), reason="slow, and runs no code of ours that others do not"),
]

# Each table goes by how a command or a block starts.
NOT_RUN = {
    "make ": "builds or tests this tree, which is read-only here",
    "sudo sandvault setup --accounts": "is for a Mac; test_macos_admin.py has the option",
    "sudo sandvault setup --volume": "needs a Mac's volume; test_volume.py has the option",
    "sandvault run --allow github.com:22": "needs GitHub; test_proxy_clients.py runs git over ssh",
    "sandvault run --preset gh": "needs GitHub; test_gh.py runs it against a mock",
    "sandvault run --preset aws": "needs AWS; test_aws.py runs it against a mock",
    "sandvault run --preset swiftpm": "needs a Mac",
    "sandvault run --preset xcode": "needs a Mac",
    "sandvault claude --preset ios": "needs a Mac",
    "sandvault login": "needs the vendor; test_login.py has a mock of it",
    "sandvault logout": "needs a login; test_login.py makes one",
    "xcrun simctl": "needs a Mac; test_ios.py has each command",
    "xcodebuild": "needs a Mac",
    "sandvault run --preset node -- npm install": "needs the npm registry",
    "sandvault run -- sh -c 'python3 -m venv": "needs PyPI",
    "ansible-playbook": "is slow; test_schedulers.py plays the role",
    "nomad job": "needs a Nomad cluster; test_schedulers.py starts one",
    "echo 'make test' | nomad": "needs a Nomad cluster; test_schedulers.py starts one",
}
STATUSES = {
    "sandvault why .env": 1,
    "sandvault why api.example.com": 1,
    "sandvault why POST": 1,
    "sandvault why ~": 1,
    "sandvault audit log -f": 130,
}
ELSEWHERE = {"sandvault ask": "sandvault run -- sh -c", "sandvault completions fish": "fish -c"}
# What ann waits for while a command runs, and what she then types.
KEYS = {
    "sandvault attach ": ("agent is waiting", "\x1c"),
    "sandvault attach --host": ("agent is waiting", "\n"),
    "sandvault logs -f": ("agent is waiting", "\x03"),
    "sandvault audit log -f": ("paste.example", "\x03"),
    "sandvault secret set": (r"DEMO_KEY.*: ", "sk-made-up\n"),
    "ssh sandvault-app": (r"\$ ", "exit\n"),
}

AGENT = """#!/bin/sh
echo done >>by-the-agent
case "$(ls) $*" in *stay* | *" -p "*) echo agent is waiting && read _ ;; esac
"""
PROGRAMS = {
    **dict.fromkeys(["claude", "codex", "aider"], AGENT),
    "psql": '#!/bin/bash\nread -r said <"/dev/tcp/$2/5432" && [ "$said" = ready ]\n',
    "redis-cli": '#!/bin/bash\nread -r said </dev/tcp/localhost/6379 && [ "$said" = ready ]\n',
    "pip": '#!/bin/sh\nexec /usr/bin/python3 -m pip "$@" --quiet --no-index --no-build-isolation --target ~/python\n',
}
FILES = {
    "Makefile": "test:\n\t@echo passed\n",
    "package.json": '{"scripts": {"dev": "true"}}',
    "src/main.c": "int main(void) {}\n",
    "docs/index.md": "a line\n" * 9,
    ".env": "KEY=hidden\n",
    "notes.md": "",
    "question.json": "{}",
    "build/result": "",
}
AUTHORITY = Path("/tmp/examples/ca.pem")
PROMPT = r"<<(\d+)>>"


def row_for(text, table):
    starts = [start for start in table if text.startswith(start)]
    return table[max(starts, key=len)] if starts else None


class Desk(Project):
    """ann's shell, in a project."""

    def __init__(self, user, name, stack):
        super().__init__(user, user.mkdir(f"{name}/app"))
        for path, text in FILES.items():
            self.write(path, text)
        self.call("git", "init", "-q", "--template=", check=True)
        self.stack, self.ids = stack, {}
        self.env = {"PATH": f"{user.home}/bin:/usr/local/bin:/usr/bin:/bin", "NO_COLOR": "1", "PAGER": "cat"}
        self.env["SSL_CERT_FILE"] = str(AUTHORITY)
        shell = ["bash", "--norc", "--noediting", "-o", "pipefail"]
        self.shell = stack.enter_context(self.terminal(*shell, env={**self.env, "PS1": "<<$?>>"}, columns=200))
        self.shell.expect(PROMPT)
        self.type("stty -echo")

    def type(self, command, status=0):
        """Returns what it printed. ann agrees to whatever she is asked."""
        start = self.shell.position
        place = row_for(command, ELSEWHERE)
        self.shell.send(f"{place} {shlex.quote(command)}\n" if place else f"{command}\n")
        if keys := row_for(command, KEYS):
            assert not self.shell.expect(f"{keys[0]}|{PROMPT}")[1], self.shell.text
            self.shell.send(keys[1])
        if command.startswith("sandvault ask"):
            self.sv("approve", wait_for(lambda: self.json("approvals"))[0]["id"], check=True)
        while not (ended := self.shell.expect(rf"{PROMPT}|\[y/N\] "))[1]:
            self.shell.send("y\n")
        printed = self.shell.output[start : ended.start()].decode()
        assert int(ended[1]) == status, f"{command}\n{printed}"
        return printed

    def compare(self, shown, printed):
        """The page's words appear in that order. Only IDs, times left and the project's folder may differ."""
        shown = re.sub(r"/home/\w+/app", str(self.path), shown)
        pieces = re.split(r"(\b[0-9a-f]{12}\b|\b[0-9a-f]{6}\b|\b\d\.\dm\b|…|\s+)", shown.strip())
        ids = [piece for piece in pieces[1::2] if piece.isalnum()]
        for index, piece in enumerate(pieces):
            loose = r"(\w+)" if piece in ids else r"\s+" if piece.isspace() else ".*?"
            pieces[index] = loose if index % 2 else re.escape(piece)
        found = re.search("".join(pieces), printed, re.S)
        assert found, f"the page shows\n{shown}\nbut the command printed\n{printed}"
        self.ids.update(zip(ids, found.groups()))

    def run_commands(self, block):
        for command, shown in block.commands():
            if row_for(command, NOT_RUN):
                assert unknown_words(command) == [], command
                continue
            command = re.sub(r"\w+", lambda word: self.ids.get(word[0], word[0]), command)
            self.compare("\n".join(shown), self.type(command, row_for(command, STATUSES) or 0))

    def run_python(self, block):
        self.write("example.py", block.text)
        printed = self.type("PYTHONPATH=~/python /usr/bin/python3 -W error example.py")
        assert "True 42" in printed and "src/main.c:1:" in printed

    def check_policy(self, text, name="example.json"):
        self.write(name, text)
        self.sv("policy", "check", self / name, check=True)
        if '"tools"' in text:
            self.sv("tool", "check", "--dry-run", self / name, check=True)


def saved_as(name):
    return lambda desk, text: desk.check_policy(text, name)


def printed_by(command, status=0):
    return lambda desk, text: desk.compare(text, desk.type(command, status))


def check_agent_preset(desk, text):
    desk.check_policy(text, desk.user.home / ".config/sandvault/presets/aider.json")
    desk.type("rm by-the-agent && sandvault aider && test -e by-the-agent")


def check_audit_record(desk, text):
    real = desk.sv("audit", "log", "--json", "--event", "network.denied", "-n", "1", check=True).stdout
    assert list(json.loads(text)) == list(json.loads(real))


def check_audit_settings(desk, text):
    """/dev/log would be the real machine's, so syslog stays off. test_audit.py turns it on."""
    with temporary_file("/etc/sandvault/audit.json", text.replace("true", "false")):
        desk.run("true", check=True)


def check_inventory(desk, text):
    """The whole file is read before a pattern is tried, and this one leaves no host to call."""
    result = desk.sv("fleet", "status", "-i", "-", "-l", "linux,&mac", input=text)
    assert result.returncode == 125 and "no host" in result.stderr, result


def check_mcp_settings(desk, text):
    server = json.loads(text.replace("/home/me/code/app", str(desk.path)))["mcpServers"]["app"]
    with desk.user.popen(server["command"], *server["args"]) as process:
        print('{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}', file=process.stdin, flush=True)
        tools = json.loads(process.stdout.readline())["result"]["tools"]
    assert {tool["name"] for tool in tools} == {"search", "shell"}


def check_refusal(desk, text):
    policy = desk.user.write("once.json", (desk / "policy.json").read_text().replace("500", "1"))
    script = 'for _ in 1 2; do curl -s -d "" https://api.example.com/v1/answer; done'
    desk.compare(text, desk.sh(script, "--policy", policy, env=desk.env).stdout)


def check_tool_policy(desk, text):
    desk.check_policy(json.dumps({"tools": {"build": manifests.script("true", **json.loads(f"{{{text}}}"))}}))


def check_tool_answer(desk, text):
    manifests.install(desk, {"search": manifests.tool("/bin/sleep", "60", timeout="100ms", idempotent=True)})
    real, shown = manifests.call(desk, "search"), json.loads(text.replace("10s", "100ms"))
    assert {**shown, "duration_ms": real["duration_ms"], "session": real["session"]} == real


# A function checks the block. A string says why none does.
OTHER_BLOCKS = {
    "// .sandvault.json": saved_as(".sandvault.json"),
    "// policy.json": saved_as("policy.json"),
    '{\n  "workflow"': saved_as(".sandvault.json"),
    '{\n  "agent"': check_agent_preset,
    '{"sequence"': check_audit_record,
    '{"syslog"': check_audit_settings,
    "[linux]": check_inventory,
    '{"mcpServers"': check_mcp_settings,
    '{"type":"error"': check_refusal,
    '"policy":': check_tool_policy,
    '{"ok"': check_tool_answer,
    "sandvault: these changes": printed_by("sandvault run --snapshot -- touch .npmrc mise.local.toml"),
    "request 1: DELETE": "needs an answer; test_requests.py reads the question",
    "sandvault: blocked: the gateway": "needs a client of HTTP/2; test_decrypt.py reads the notice",
    "sandvault: blocked": printed_by("sandvault run -- curl -s example.org"),
    "sandvault: /home/ann/app/.git/config": printed_by("sandvault run -- git config core.hooksPath .husky/_"),
    "sandvault: /home/ada/app/.sandvault.json": printed_by(
        r"""printf '{\n\n"network": {"alow": []}}' >.sandvault.json; sandvault run true; rm .sandvault.json"""
    ),
    "push to github.com": "needs a code host; test_a_push_waits_for_approval reads the question",
    "upload to github.com": "needs a code host; test_git_lfs.py reads the question",
    "git@github.com:acme": "needs a code host; test_every_spelling_of_a_listed_remote_matches has these forms",
    "request 1: POST https://api.github.com": "needs GitHub; test_a_write_waits reads the question",
    "It overlaps session": "needs two sessions at once; the tests in changes/ read these lines",
    "Apply of": "needs an agent's session; test_strict.py reads these lines",
    "sandvault ──connect": "is a diagram",
    "lib/base ": "is a diagram",
}


def prepare_approvals(desk):
    for count, question in enumerate(["--allow docs.example.com", "'May I drop the staging table?'"], 1):
        desk.stack.enter_context(desk.session(f"sandvault ask {question}"))
        wait_for(lambda count=count: len(desk.json("approvals")) == count)
    desk.write("drop-staging", "#!/bin/sh\n", 0o755)


def prepare_audit(desk):
    desk.sh("curl -s paste.example")
    desk.sh("curl -s api.example.com; curl -s db.example.com:5432")


def prepare_compliance(desk):
    desk.write("build1.pub", desk.user.host.root("sandvault audit key").stdout)
    desk.write("build1.head", json.loads(desk.user.host.root("sandvault audit verify --json").stdout)[0]["head"])


def prepare_fleet(desk):
    desk.write("hosts.ini", "[linux]\nbuild1\n")
    desk.write("ceiling.json", '{"limits": {"time": "8h"}}')
    desk.write("build/dist/sandvault-0.1.0-linux-x86_64.tar.gz", hosts.tarball().read_bytes())


def prepare_mcp(desk):
    manifests.install(desk, {"search": manifests.SEARCH})
    desk.type(f"sandvault run true && sandvault template save numpy && mkdir pkg && cp -R {SOURCE}/pkg/python pkg")


def prepare_network(desk):
    for address, port in ("10.1.2.3", 5432), ("127.0.0.1", 6379):
        desk.stack.enter_context(origins.Server(address, port, origins.Echo))


# What each page takes for granted: a function, or a command.
PREPARATIONS = {
    "agents": "mkdir project",
    "approvals": prepare_approvals,
    "audit": prepare_audit,
    "compliance": prepare_compliance,
    "detach": "touch stay",
    "fleet": prepare_fleet,
    "limits": "sandvault run sh -c 'python3 -m venv --without-pip ~/venv; cd ~/venv/lib/*/site-*; touch numpy.py'",
    "mcp": prepare_mcp,
    "network": prepare_network,
    "remote": "ln -s . app",
    "sv": "git add src && git -c user.name=ann -c user.email=ann@test commit -qm first && git clone -q . ~/code/app",
}


def set_up_host(user, host):
    """It answers to mini and build1. ann's key opens its accounts olive, ci and carol."""
    host.root(f"""set -e; cp -R {hosts.STAGE}/. /usr/local; sandvault setup --user olive
        for user in ci carol; do
            useradd -lmU -p '*' -k /home/olive $user; sandvault setup --user $user
        done; usermod -aG sandvault-audit carol""")
    host.user("ci", "mkdir -p work/app && echo test: >work/app/Makefile")
    host.user("olive", "mkdir -p .local/bin && cd .local/bin && cat >claude && chmod +x claude", input=AGENT)
    user.write(".ssh/id_ed25519", hosts.make_key("olive")[0], 0o600)
    user.write(".ssh/known_hosts", f"{host.address} {host.key}\n")
    user.write(".ssh/config", f"Host mini build1\n    HostName {host.address}\n    User olive\n")
    user.host = host


@pytest.fixture(scope="module")
def ann(root, alice, bob, internet):
    """May sudo. The names in the manual lead to this test's own servers, and to one host."""
    user = User.create("ann")
    for name in "ben", "carol":
        User.create(name, enrolled=False)
    for name, text in PROGRAMS.items():
        user.write(f"bin/{name}", text, 0o755)
    for name in ".zshrc", "notes/today":
        user.write(name, "")
    AUTHORITY.parent.mkdir()
    _, certificate = origins.make_certificate(AUTHORITY.parent, ["example.com", "api.example.com"])
    hosts.ip("address", "replace", "10.1.2.3", "dev", "lo")
    names = f"{origins.PUBLIC} example.com api.example.com\n10.1.2.3 db.internal\n"
    with (
        temporary_file("/etc/hosts", Path("/etc/hosts").read_text() + names),
        temporary_file("/etc/sudoers.d/ann", "Defaults !fqdn\nann ALL=(ALL) NOPASSWD: ALL\n"),
        origins.Server(origins.PUBLIC, 443, certificate=certificate),
        hosts.started(1) as (host,),
    ):
        set_up_host(user, host)
        yield user


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.stem)
def test_the_examples_work_as_they_are_written(ann, page):
    with contextlib.ExitStack() as stack:
        desk = Desk(ann, page.stem, stack)
        preparation = PREPARATIONS.get(page.stem, "")
        preparation(desk) if callable(preparation) else desk.type(preparation)
        for block in blocks_of(page):
            if block.language in ("sh", "console"):
                desk.run_commands(block)
            elif block.language == "python":
                desk.run_python(block)
            elif row := row_for(block.text, OTHER_BLOCKS):
                isinstance(row, str) or row(desk, block.text)
            else:
                assert block.language in ("json", "jsonc"), f"add this block to OTHER_BLOCKS:\n{block.text}"
                desk.check_policy(block.text)


def test_every_row_of_the_tables_is_for_something_in_the_manual():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    texts = [block.text for block in blocks] + [command for block in blocks for command, _ in block.commands()]
    starts = [*NOT_RUN, *STATUSES, *ELSEWHERE, *KEYS, *OTHER_BLOCKS]
    assert [start for start in starts if not any(text.startswith(start) for text in texts)] == []


def test_every_command_in_the_manuals_sentences_exists():
    assert unknown_words("sudo sandvault run --timeout --1 --alow x -- y --z && make tset") == ["--alow", "tset"]
    spans = {span for page in PAGES for span in re.findall(r"`((?:sudo )?(?:sandvault|make) [^`]+)`", page.read_text())}
    unknown = {word for span in spans for word in unknown_words(span)}
    # A preset that the reader adds, an account's full name, and what the recorder signs.
    assert len(spans) > 40 and unknown == {"aider", "(retired)", "checkpoint", "head"}
