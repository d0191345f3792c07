"""A code host at git.test, on the tests' own machine: OpenSSH's server with git's own services, and servers for Git
LFS. Also gwen, who has keys for it."""

import base64
import functools
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from evidence import answer, records
from harness import User, wait_for
from origins import PUBLIC

# Credentials that the servers hand out, and that must never be found inside.
API_TOKEN, OBJECT_TOKEN, SIGNED_QUERY = (f"{name}-{os.urandom(12).hex()}" for name in ("api", "object", "query"))
REMOTE = "git@git.test:acme/app.git"
HOME = Path("/home/git")
OTHER_PORT = 2222

SSHD_CONFIG = f"""
ListenAddress {PUBLIC}:22
ListenAddress {PUBLIC}:{OTHER_PORT}
UsePAM no
PidFile none
MaxStartups 100
AcceptEnv *
ForceCommand {HOME}/serve
# The default exchange of keys would take most of each login's time.
KexAlgorithms curve25519-sha256
"""
# Notes each login. As on a code host, a path starts from one folder however it is spelt.
SERVE = r"""#!/bin/sh
echo "$SSH_ORIGINAL_COMMAND|${GIT_PROTOCOL-}|${SSH_AUTH_SOCK-}|${PLANTED-}" >>log
PATH=$HOME/bin:$PATH exec sh -c "$(echo "$SSH_ORIGINAL_COMMAND" | sed -E "s,( '?)/,\1,")"
"""
AUTHENTICATE = f"""#!/bin/sh
echo '{{"href": "https://git.test/'$1'/info/lfs", "header": {{"Authorization": "Bearer {API_TOKEN}"}}}}'
"""
# Debian has no server for this protocol. Like GitLab's, this one puts a credential in each object's id.
TRANSFER = f"""#!/usr/bin/python3
import os, sys
source, sink = sys.stdin.buffer, sys.stdout.buffer
def section():
    packets = []
    while (size := int(source.read(4) or sys.exit(), 16)) > 1:
        packets.append(source.read(size - 4))
    return packets, size == 1
def send(*head, body=None):
    frame = lambda data: b"%04x" % (len(data) + 4) + data
    sink.write(b"".join(frame(line.encode() + b"\\n") for line in head))
    sink.write((b"" if body is None else b"0001" + b"".join(map(frame, body))) + b"0000")
    sink.flush()
send("version=1", "locking")
while True:
    head, has_body = section()
    body = section()[0] if has_body else []
    command, *arguments = [line.decode().strip() for line in head]
    name, _, oid = command.partition(" ")
    print(command, *arguments, file=open("transfer-log", "a"))
    if name == "batch":
        action = sys.argv[2].encode()
        send("status 200", body=[line.strip() + b" " + action + b" id={OBJECT_TOKEN}\\n" for line in body])
    elif name.endswith("-object") and "id={OBJECT_TOKEN}" not in arguments:
        send("status 401", body=[b"who?"])
    elif name == "get-object":
        data = open("objects/" + oid, "rb").read()
        send("status 200", f"size={{len(data)}}", body=[data[at:at + 32768] for at in range(0, len(data), 32768)])
    elif name == "put-object":
        open("objects/" + oid, "wb").write(b"".join(body))
        send("status 200", body=[])
    elif name == "lock":
        send("status 201", "id=1", arguments[0], "locked-at=2026-01-01T00:00:00Z", "ownername=gwen")
    elif name == "quit":
        sys.exit(send("status 200"))
    else:
        send("status 200", body=[])
"""


def make_key(user, path):
    if not Path(path).exists():
        user.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path, check=True)
    return Path(f"{path}.pub").read_text().strip()


def private_part(path):
    """A line of an OpenSSH key file that holds secret bytes."""
    return Path(path).read_text().splitlines()[4]


class Forge:
    """acme/app and acme/other, each with one commit. gwen's key is in her SSH agent."""

    def __init__(self, stack):
        self.git, self.gwen = User.create("git", enrolled=False), User.create("gwen")
        subprocess.run(["usermod", "--password", "*", "git"], check=True)
        folder = self.gwen.mkdir(".ssh")
        self.key = folder / "forge"
        self.public_key = make_key(self.gwen, self.key)
        self.host_key = make_key(User("root"), "/etc/ssh/forge_key")
        self.git.write("serve", SERVE, 0o755)
        Path("/run/sshd").mkdir(exist_ok=True)
        Path("/etc/ssh/forge_config").write_text(SSHD_CONFIG)
        sshd = [
            "/usr/sbin/sshd",
            "-D",
            "-f",
            "/etc/ssh/forge_config",
            "-h",
            "/etc/ssh/forge_key",
            "-E",
            "/tmp/sshd.log",
        ]
        self.keep(stack, subprocess.Popen(sshd))
        self.agent = folder / "agent"
        self.agent.unlink(missing_ok=True)
        self.keep(stack, self.gwen.popen("ssh-agent", "-D", "-a", self.agent))
        wait_for(self.agent.exists, "the SSH agent's socket")
        self.env = {"SSH_AUTH_SOCK": str(self.agent)}
        self.gwen.call("ssh-add", self.key, env=self.env, check=True)
        wait_for(lambda: f":{OTHER_PORT}" in subprocess.check_output(["ss", "-ltn"], text=True), "sshd's start")

    @staticmethod
    def keep(stack, process):
        stack.enter_context(process)
        stack.callback(process.terminate)

    def reset(self):
        """Puts back what a test may have changed."""
        for name in "acme", "objects", "bin", "seed":
            shutil.rmtree(HOME / name, ignore_errors=True)
            self.git.mkdir(name)
        for name in "log", "transfer-log":
            self.git.write(name, "")
        script = """git init -q -b main seed
            git -C seed -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
            for name in app other; do git clone -q --bare seed acme/$name.git; done"""
        self.git.call("sh", "-ec", script, check=True)
        self.git.write(".ssh/authorized_keys", self.public_key + "\n")
        self.gwen.write(".ssh/known_hosts", f"git.test,[git.test]:{OTHER_PORT} {self.host_key}\n")
        (self.gwen.home / ".ssh/config").unlink(missing_ok=True)
        self.configure_git("")
        return self

    def configure_git(self, text):
        (self.gwen.home / ".gitconfig").unlink(missing_ok=True)
        self.gwen.write(".gitconfig", f"[user]\nname = Gwen\nemail = gwen@example.com\n{text}")

    def offer(self, name, script):
        self.git.write(f"bin/{name}", script, 0o755)

    def logins(self):
        """For each: the command, GIT_PROTOCOL, SSH_AUTH_SOCK and PLANTED."""
        return [line.split("|") for line in (HOME / "log").read_text().splitlines()]

    def subject(self, ref="main"):
        return self.git.call("git", "-C", "acme/app.git", "log", "-1", "--format=%s", ref).stdout.strip()

    def objects(self):
        return {path.name: path.read_bytes() for path in (HOME / "objects").iterdir()}

    def question(self):
        [row] = wait_for(lambda: self.gwen.json("approvals"), "a question")
        return row

    def answer(self, verb, *options):
        return answer(self.gwen, verb, *options)

    def events(self, session, name):
        return [row for row in records(self.gwen, "--session", session) if row["event"] == name]


def lfs_api(password):
    """A route for the HTTP API. It takes the password or API_TOKEN, and sends objects to web.test, whose route is
    lfs_storage."""

    def route(handler):
        scheme, _, credential = (handler.headers["authorization"] or "").partition(" ")
        given = base64.b64decode(credential).decode().partition(":")[2] if scheme == "Basic" else credential
        if given not in (password, API_TOKEN):
            return handler.reply({"message": "who?"}, 401)
        reply = functools.partial(handler.reply, content_type="application/vnd.git-lfs+json")
        lock = {"id": "1", "path": "big.bin", "locked_at": "2026-01-01T00:00:00Z", "owner": {"name": "gwen"}}
        if handler.path.endswith("/locks/verify"):
            return reply({"ours": [], "theirs": []})
        if "/locks" in handler.path:
            return reply({"locks": [lock]}) if handler.command == "GET" else reply({"lock": lock}, 201)
        request = json.loads(handler.body)
        header = {"Authorization": f"Bearer {OBJECT_TOKEN}"}
        for item in request["objects"]:
            action = {"href": f"https://web.test/store/{item['oid']}?q={SIGNED_QUERY}", "header": header}
            item["actions"] = {request["operation"]: {**action, "expires_in": 600}}
            if request["operation"] == "upload":
                item["actions"]["verify"] = {"href": "https://web.test/store/verify", "header": header}
        return reply({"transfer": "basic", "objects": request["objects"]})

    return route


def lfs_storage(handler):
    """A download is redirected, as GitLab's is, to an address that is its own credential."""
    name = handler.path.partition("?")[0].rpartition("/")[2]
    if handler.path == f"/store/signed/{name}?q={SIGNED_QUERY}":
        return handler.reply((HOME / "objects" / name).read_bytes())
    if handler.headers["authorization"] != f"Bearer {OBJECT_TOKEN}":
        return handler.reply("who?", 401)
    if handler.command == "GET":
        return handler.reply("", 302, location=f"https://web.test/store/signed/{name}?q={SIGNED_QUERY}")
    if handler.command == "PUT":
        assert hashlib.sha256(handler.body).hexdigest() == name
        (HOME / "objects" / name).write_bytes(handler.body)
    return handler.reply("")
