"""Other machines, for --host and fleets: each is a throwaway machine inside this one, with an OpenSSH server, its own
namespaces and files, and no sandvault. A veth pair joins it to this one, and nothing joins it to another.
In the macOS shape each is a Mac, with a machine.py of its own."""

import contextlib
import functools
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import MACOS, PATIENCE, SANITIZER_REPORT, SOURCE, Project, User, other_machines, wait_for

KEYS = Path("/tmp/ssh-keys")
STAGE = SOURCE / os.environ.get("BUILD", "build") / "stage"
RACK = (1, 2, 3)  # tests know these hosts by name, whichever were started before them
spare_numbers = itertools.count(len(RACK) + 1)
numbers_of_files = itertools.count(1)

SSHD_CONFIG = """
UsePAM no
PidFile none
MaxStartups 100
KbdInteractiveAuthentication no
Subsystem sftp internal-sftp
"""

# What a script that comes over SSH meets on a Mac: its name for itself, the folder of sandvault's state, a sudo that
# keeps HOME and PATH, and an sshd whose PATH lacks /usr/local/bin.
AS_A_MAC = r"""
set -eu
mount -t tmpfs -o mode=755 tmpfs /mnt
mkdir /mnt/lib /mnt/log /mnt/tmp
for folder in lib log tmp; do mount --rbind /var/$folder /mnt/$folder; done
ln -s lib /mnt/db
ln -s /run /mnt/run
mount --move /mnt /var
cp /usr/bin/uname /run/uname.linux
printf '#!/bin/sh\n/run/uname.linux "$@" | sed s/Linux/Darwin/\n' >/run/uname
chmod 755 /run/uname
mount --bind /run/uname /usr/bin/uname
printf 'Defaults !secure_path\nDefaults env_keep += "HOME"\n' >/etc/sudoers.d/macos
: >/etc/zsh/zshenv
# A limit on processes goes by uid there, and this kernel counts those of every machine.
mkdir /etc/sandvault
echo "first_uid = $((82000 + 200 * ${1#host}))" >/etc/sandvault/helper.conf
# There is no control group for isolate.sh to sweep up, and it would wait for a launchd that has gone.
trap 'rm -rf /run/sandvault' EXIT
"""
if MACOS:
    SSHD_CONFIG += "SetEnv PATH=/usr/bin:/bin:/usr/sbin:/sbin\n"
# The users' shell, and the file that it reads before a command that comes over SSH.
SHELL, LOGIN_SCRIPT = ("/bin/zsh", ".zshenv") if MACOS else ("/bin/bash", ".bashrc")

# olive may sudo, and pat may not. The machine ends with its input.
BOOT = r"""
set -eu
rm -rf /usr/local/bin/sandvault /usr/local/libexec/sandvault
hostname "$1"
echo "127.0.0.1 localhost $1" >/etc/hosts
for user in olive pat; do
    useradd --no-log-init --user-group --password '*' --shell "$5" $user
    install -d -o $user -g $user -m 755 /home/$user /home/$user/.ssh
    echo "$2" >/home/$user/.ssh/authorized_keys
done
printf 'Defaults !fqdn\nolive ALL=(ALL) NOPASSWD: ALL\n' >/etc/sudoers.d/olive
(umask 077 && echo "$3" >/etc/ssh/test_key)
echo "$4" >/etc/ssh/sshd_config
mkdir /run/sshd
/usr/sbin/sshd -h /etc/ssh/test_key -E /tmp/sshd.log
echo ready
read -r _ || true
"""


def ip(*words):
    subprocess.run(["ip", *map(str, words)], check=True)


def make_key(name, passphrase=""):
    KEYS.mkdir(exist_ok=True)
    if not (KEYS / name).exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-C", "", "-f", KEYS / name], check=True)
    return (KEYS / name).read_text(), (KEYS / f"{name}.pub").read_text().strip()


@functools.cache
def operator():
    """olive, on this machine. She logs in to each host as its olive, by its name in her ~/.ssh/config."""
    user = User.create("olive")
    user.write(".ssh/id_ed25519", make_key("olive")[0], 0o600)
    user.write(".ssh/id_ed25519.pub", make_key("olive")[1])
    user.write(".ssh/known_hosts", "")
    user.write(".ssh/config", "")
    return user


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def pack(tree, name):
    """As `make dist` does, but in a hurry."""
    path = Path(f"/tmp/{name}.tar.gz")
    subprocess.run(["sh", SOURCE / "mk/tarball.sh", tree, path], check=True, env={**os.environ, "LEVEL": "1"})
    return path


def release(name):
    """An installed tree, without the symbols that make it slow to pack."""
    tree = Path(shutil.copytree(STAGE, f"/tmp/{name}"))
    subprocess.run(["strip", "-g", tree / "bin/sandvault", *tree.glob("libexec/sandvault/*")], check=True)
    return tree


@functools.cache
def tarball():
    return pack(release("release"), "release")


class Host:
    def __init__(self, number):
        self.name, self.link = f"host{number}", f"to{number}"
        self.address, self.gateway = f"198.51.100.{4 * number + 2}", f"198.51.100.{4 * number + 1}"
        private, self.key = make_key(self.name)
        self.process = subprocess.Popen(
            [
                SOURCE / "tests/isolate.sh",
                "",
                *(["/usr/bin/python3", "tests/macos_sim/machine.py"] if MACOS else []),
                "bash",
                "-c",
                AS_A_MAC + BOOT if MACOS else BOOT,
                "-",
                self.name,
                make_key("olive")[1],
                private,
                SSHD_CONFIG,
                SHELL,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "SCRATCH": "/tmp"},
        )

    def connect(self):
        assert self.process.stdout.readline() == b"ready\n"
        self.pid = self.process.pid
        for _ in ("unshare", "its init"):
            self.pid = int(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text())
        other_machines.add(self.pid)
        ip("link", "add", self.link, "type", "veth", "peer", "name", "eth0", "netns", self.pid)
        ip("address", "add", f"{self.gateway}/30", "dev", self.link)
        ip("link", "set", self.link, "up")
        self.root(f"ip address add {self.address}/30 dev eth0 && ip link set eth0 up")
        append(operator().home / ".ssh/config", f"Host {self.name}\n    HostName {self.address}\n")
        append(operator().home / ".ssh/known_hosts", f"{self.address} {self.key}\n")
        wait_for(lambda: "LOWER_UP" in self.root("ip link show eth0").stdout and ":22" in self.root("ss -ltn").stdout)

    def stop(self):
        log = self / "var/log/sandvault/helper.log"
        said = log.read_text(errors="replace") if log.exists() else ""
        self.process.communicate(timeout=PATIENCE)
        other_machines.discard(self.pid)
        assert not SANITIZER_REPORT.search(said), said

    def __truediv__(self, path):
        return Path(f"/proc/{self.pid}/root") / str(path).lstrip("/")

    def enter(self):
        return ["nsenter", "-t", str(self.pid), "-m", "-n", "-p", "-u", "-i"]

    def root(self, script, check=True, input=None):
        """Runs a script at the host's console."""
        result = subprocess.run(
            [*self.enter(), "sh", "-c", script],
            input=input or "",
            capture_output=True,
            text=not isinstance(input, bytes),
            timeout=PATIENCE,
        )
        assert not check or result.returncode == 0, result
        return result

    def user(self, name, script, **keywords):
        quoted = script.replace("'", "'\\''")
        become = f"setpriv --reuid {name} --regid {name} --init-groups --reset-env"
        return self.root(f"cd /home/{name} && {become} sh -c '{quoted}'", **keywords)

    def make_usr_its_own(self):
        """So that a package can be installed there, and this machine's /usr and /var/cache stay as they are."""
        layer = "mkdir -p /tmp/$n/upper /tmp/$n/work && mount -t overlay overlay"
        options = "lowerdir=$f,upperdir=/tmp/$n/upper,workdir=/tmp/$n/work,volatile"
        self.root(f"for f in /usr /var/cache; do n=${{f##*/}} && {layer} -o {options} $f || exit; done")

    def sessions(self):
        return [path.name.split(".")[0] for path in (self / "run/sandvault/sessions").glob("*.*")]

    @contextlib.contextmanager
    def cut_off(self):
        """Packets vanish, and neither end is told."""
        self.root("ip address flush dev eth0")
        try:
            yield
        finally:
            self.root(f"ip address add {self.address}/30 dev eth0")
            ip("neighbour", "flush", "dev", self.link)


@contextlib.contextmanager
def started(count, numbers=spare_numbers):
    hosts = [Host(number) for number in itertools.islice(numbers, count)]
    try:
        for host in hosts:
            host.connect()
        yield hosts
    finally:
        for host in hosts:
            host.stop()


def inventory(*lines):
    return operator().write(f"inventory{next(numbers_of_files)}", "".join(f"{line}\n" for line in lines))


def fleet(command, hosts, *arguments, **keywords):
    """The exit status, and each host's row by its name."""
    listed = hosts if isinstance(hosts, Path) else inventory(*(getattr(host, "name", host) for host in hosts))
    result = operator().sv("fleet", command, "-i", listed, "--json", *arguments, timeout=3 * PATIENCE, **keywords)
    assert result.returncode in (0, 1), result
    return result.returncode, {row["host"]: row for row in json.loads(result.stdout)}


def provision(hosts):
    status, rows = fleet("provision", hosts, "--package", tarball(), "-u", "olive", "-u", "pat")
    assert status == 0, rows
    return rows


class RemoteProject(Project):
    """olive in a folder here, whose sessions run on a host."""

    def __init__(self, host, path=None, *where):
        super().__init__(operator(), path or operator().project().path)
        self.host, self.where = host, ["--host", host.name, *where]

    def run(self, *command, options=(), **keywords):
        return super().run(*command, options=[*self.where, *options], **keywords)

    @contextlib.contextmanager
    def session(self, script="read _", *options, **keywords):
        with super().session(script, *self.where, *options, **keywords) as process:
            yield process
        wait_for(lambda: process.id not in self.host.sessions(), "the far session's end")
