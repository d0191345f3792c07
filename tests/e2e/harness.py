"""Users, projects and terminals for the end-to-end tests and the benchmarks, which run under tests/isolate.sh."""

import contextlib
import fcntl
import itertools
import json
import os
import pwd
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest

PATIENCE = int(os.environ.get("PATIENCE", "60"))  # seconds
SOURCE = Path(__file__).resolve().parents[2]
HELPER_LOG = Path("/var/log/sandvault/helper.log")
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")
numbers = itertools.count(1)
other_machines = set()  # the first process of each of hosts.py's
# A shell ignores these in what it runs in the background, and every program here would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

ON_A_MAC = sys.platform == "darwin"
# The macOS back end: on a Mac, or built for Linux against the stand-ins in tests/macos_sim.
MACOS = ON_A_MAC or bool(os.environ.get("MACOS_SHAPE"))


def needs_namespaces(what):
    """Marks a test of what only the Linux back end does."""
    return pytest.mark.skipif(MACOS, reason=f"on Linux alone: {what}")


READ_ONLY = "not permitted" if MACOS else "Read-only"
SHARINGS = [pytest.param("idmap", marks=needs_namespaces("idmapped mounts")), "acl"]

# Give `env=WITH_NEWER_GIT` to a user's commands and SHARE_NEWER_GIT to a session, and mark the test with
# needs_newer_git.
NEWER_GIT = SOURCE / "build/tools/git"
WITH_NEWER_GIT = {
    "PATH": f"{NEWER_GIT}/bin:/usr/local/bin:/usr/bin:/bin",
    # It was installed at another path, where it would look for its subcommands.
    "GIT_EXEC_PATH": f"{NEWER_GIT}/libexec/git-core",
    # Its maintenance would go on in the background after a commit, and the lock that it holds stops an undo.
    "GIT_CONFIG_PARAMETERS": "'maintenance.auto=false'",
}
SHARE_NEWER_GIT = ["--read", NEWER_GIT, "--env", "GIT_EXEC_PATH"]
needs_newer_git = pytest.mark.skipif(not (NEWER_GIT / "bin/git").exists(), reason="needs `make newer-git`")


def needs_a_mac(what):
    return pytest.mark.skipif(not ON_A_MAC, reason=f"only a Mac can show {what}")


needs_the_shape = pytest.mark.skipif(ON_A_MAC or not MACOS, reason="in the macOS shape alone: `make shape` runs it")


same_on_macos = pytest.mark.skipif(MACOS and not ON_A_MAC, reason="the Linux run covers this code, which is the same")


def require_root():
    if os.geteuid() != 0:
        pytest.skip("needs root on a throwaway machine")


def seeds(first, last):
    """The seeds of a property test. SEEDS=100-199 gives others."""
    first, last = map(int, (os.environ.get("SEEDS") or f"{first}-{last}").split("-"))
    return range(first, last + 1)


def wait_for(condition, what="the condition"):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} never held"
        time.sleep(0.01)
    return value


class User:
    def __init__(self, name):
        entry = pwd.getpwnam(name)
        self.name, self.uid, self.gid, self.home = name, entry.pw_uid, entry.pw_gid, Path(entry.pw_dir)

    @classmethod
    def create(cls, name, enrolled=True):
        """The home is open to everyone, so that only the sandbox keeps an agent out of it."""
        try:
            pwd.getpwnam(name)
        except KeyError:
            subprocess.run(["useradd", "--no-log-init", "--user-group", "--shell", "/bin/bash", name], check=True)
        user = cls(name)
        user.home.mkdir(mode=0o755, exist_ok=True)
        os.chown(user.home, user.uid, user.gid)
        if enrolled:
            cls("root").sv("setup", "--user", name, check=True)
        return user

    def popen(self, *command, cwd=None, env=None, **options):
        environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "USER": self.name,
            "SHELL": "/bin/zsh" if MACOS else "/bin/bash",
            "TERM": "xterm",
            "LANG": "C.UTF-8",
            **(env or {}),
        }
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        options.setdefault("text", True)
        options.setdefault("start_new_session", True)
        if options["text"]:
            options["errors"] = "surrogateescape"
        if os.geteuid() == 0:
            options.update(user=self.uid, group=self.gid, extra_groups=os.getgrouplist(self.name, self.gid))
        return subprocess.Popen(
            [word if isinstance(word, bytes) else str(word) for word in command],
            cwd=cwd or self.home,
            env={name: value for name, value in environment.items() if value is not None},
            **options,
        )

    def call(self, *command, input=None, check=False, timeout=PATIENCE, **options):
        """Runs a program outside any sandbox. Input that is bytes makes the output bytes too."""
        with self.popen(*command, text=options.pop("text", not isinstance(input, bytes)), **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            finally:
                process.kill()
        result = subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
        assert not SANITIZER_REPORT.search(str(stderr)), stderr
        assert not check or result.returncode == 0, result
        return result

    def sv(self, *arguments, **options):
        return self.call("sandvault", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.sv(*arguments, "--json", check=True, **options).stdout)

    def mkdir(self, path):
        path = self.home / path
        for folder in [*reversed(path.parents), path]:
            if not folder.exists():
                folder.mkdir()
                os.chown(folder, self.uid, self.gid)
        return path

    def write(self, path, contents, mode=0o644):
        path = self.home / path
        self.mkdir(path.parent)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)
        return path

    def folder(self, stem="folder"):
        """A new, empty folder in the home."""
        return self.mkdir(f"{stem}{next(numbers)}")

    def project(self, git=True):
        project = Project(self, self.folder("project"))
        if git:
            project.call("git", "init", "-q", "-b", "main", "--template=", check=True)
        return project


class Project:
    """A user in a folder. `options` are sandvault's own, and other keywords are those of User.call."""

    def __init__(self, user, path):
        self.user, self.path = user, path

    def __truediv__(self, name):
        return self.path / name

    def call(self, *command, **keywords):
        return self.user.call(*command, **{"cwd": self.path, **keywords})

    def sv(self, *arguments, **keywords):
        return self.call("sandvault", *arguments, **keywords)

    def json(self, *arguments, **keywords):
        return self.user.json(*arguments, **{"cwd": self.path, **keywords})

    def run(self, *command, options=(), **keywords):
        return self.sv("run", *options, "--", *command, **keywords)

    def sh(self, script, *options, **keywords):
        return self.run("sh", "-c", script, options=options, **keywords)

    def python(self, script, *options, **keywords):
        return self.run("/usr/bin/python3", "-I", "-c", script, options=options, **keywords)

    def write(self, name, contents, mode=0o644):
        return self.user.write(self.path / name, contents, mode)

    def info(self):
        return self.json("project", "info")

    @contextlib.contextmanager
    def session(self, script="read _", *options, **keywords):
        """A running session, as a Popen with its `id`. By default it ends when its input is closed."""
        command = ["sandvault", "run", *options, "--", "sh", "-c", f"echo $SANDVAULT_SESSION; {script}"]
        with self.user.popen(*command, cwd=self.path, **keywords) as process:
            try:
                process.id = process.stdout.readline().strip()
                assert process.id, process.stderr.read()
                yield process
            finally:
                process.kill()
        wait_for(lambda: not self.is_running(process.id), "the session's end")

    def is_running(self, session):
        if os.geteuid() != 0:
            return session in self.sv("ps", check=True).stdout
        return bool(list(Path("/run/sandvault/sessions").glob(f"{session}.*")))

    def terminal(self, *command, **keywords):
        return Terminal(self.user, *command, **{"cwd": self.path, **keywords})


class Terminal:
    """A program on a pseudo-terminal of its own. Use it in a `with`."""

    def __init__(self, user, *command, rows=24, columns=80, **keywords):
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, user.uid, -1)
        self.resize(rows, columns)
        self.output, self.position = b"", 0
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave, **keywords}
        self.process = user.popen(*command, preexec_fn=lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0), **streams)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)
        assert not SANITIZER_REPORT.search(self.text), self.text

    @property
    def text(self):
        return self.output.decode(errors="replace")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def send(self, keys):
        os.write(self.master, keys.encode())

    def read(self, seconds=0.0):
        while select.select([self.master], [], [], seconds)[0]:
            self.output += os.read(self.master, 1 << 16)
            seconds = 0

    def expect(self, pattern):
        """Waits for a regular expression in what came after the last match."""
        deadline = time.monotonic() + PATIENCE
        while not (found := re.compile(pattern.encode()).search(self.output, self.position)):
            assert time.monotonic() < deadline, f"{pattern!r} is not in {self.output[self.position :]!r}"
            self.read(0.1)
        self.position = found.end()
        return found

    def wait(self):
        wait_for(lambda: self.read() or self.process.poll() is not None, "the program's end")
        self.read()
        return self.process.returncode


def processes():
    """(pid, parent, uid, command line) of every process on the throwaway machine, zombies included, but for those of
    the other machines inside it."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
            words = (folder / "cmdline").read_bytes().decode(errors="replace").rstrip("\0").split("\0")
            found[int(folder.name)] = int(status["PPid"]), int(status["Uid"].split()[0]), " ".join(words)

    def is_here(pid):
        return pid not in other_machines and (pid not in found or is_here(found[pid][0]))

    return [(pid, *rest) for pid, rest in found.items() if is_here(pid)]


def processes_of(uid):
    return [process for process in processes() if process[2] == uid]


def helper_pid():
    return int(Path("/run/sandvault/helper.pid").read_text())


@contextlib.contextmanager
def temporary_file(path, text):
    """For the administrator's files, such as the ceiling or helper.conf."""
    path = Path(path)
    if not os.access(path.parent, os.W_OK):
        require_root()
    before = path.read_bytes() if path.exists() else None
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    try:
        yield path
    finally:
        path.unlink(missing_ok=True) if before is None else path.write_bytes(before)
