"""Usage: soak.py SECONDS SESSIONS

Holds that many sessions open while short ones come and go, and meanwhile kills every kind of process, restarts the
helper and fills the disk. Then checks that nothing leaked and that the audit log verifies. Runs under tests/isolate.sh.
"""

import collections
import contextlib
import http.server
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from harness import HELPER_LOG, SANITIZER_REPORT, User, helper_pid, processes, wait_for

SECONDS, SESSIONS = map(int, sys.argv[1:3])
DISK = Path("/var/log/sandvault")
KINDS = ["sandvault run", *(f"sandvault-{name}" for name in ("helper", "supervisor", "guest", "gateway", "recorder"))]
chance = random.Random(10)
tally = collections.Counter()
finished = threading.Event()


class Quiet(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def short_session(project, port):
    """Each exits 0 unless a fault gets in its way."""
    fetch = f"curl -fsS -m 20 http://localhost:{port}/"
    return chance.choice(
        [
            lambda: project.sh("setsid sleep 999 & echo x >file"),
            lambda: project.sh("echo x >by-acl", "--share", "acl"),
            lambda: project.sh(fetch, "--allow", f"localhost:{port}"),
            lambda: project.sh("! curl -fsS -m 20 http://denied.test/"),
            lambda: project.sh("echo x >~/file", "--ephemeral"),
            lambda: project.sv("shell", "--", "sh", "-c", "date >file"),
        ]
    )()


def churn(user, port):
    while not finished.is_set():
        project = user.project()
        for _ in range(40):
            if not finished.wait(0.25):
                tally[f"short sessions that exited {short_session(project, port).returncode}"] += 1
        project.sv("project", "remove", "--yes")


def hold(projects, held, pipe):
    """Tops the long sessions up. Some use the network first, so that there are gateways to kill."""
    tally.update(f"long sessions that ended early with {each.returncode}" for each in held if each.poll() is not None)
    held[:] = [session for session in held if session.returncode is None]
    for _ in range(min(40, SESSIONS - len(held))):
        project = chance.choice(projects)
        quiet = {"stdin": pipe, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        script = "curl -m 20 http://denied.test/; exec cat" if chance.random() < 0.1 else "exec cat"
        held.append(project.user.popen("sandvault", "run", "sh", "-c", script, cwd=project.path, **quiet))
        tally["long sessions"] += 1
        time.sleep(0.02)
    tally["most at once"] = max(tally["most at once"], len(held))


def kill_one():
    """Every process in this pid namespace is one that the soak started."""
    kind = chance.choice(KINDS)
    pids = sorted(pid for pid, _, _, command in processes() if command.startswith(kind))
    if pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(chance.choice([chance.choice(pids), pids[-1]]), signal.SIGKILL)
            tally[f"kills of {kind}"] += 1


def restart_helper():
    listeners = [process for process in processes() if process[0] == helper_pid() and "sandvault-helper" in process[3]]
    for pid, *_ in listeners:
        os.kill(pid, chance.choice([signal.SIGKILL, signal.SIGTERM]))
    tally["helper restarts"] += 1


def crash_a_spare_monitor():
    """A listener hears nothing when a monitor of an earlier listener is killed. What that one left goes at the next
    sweep, which a crash of one of its own sets off."""

    def spares():
        return [
            pid for pid, parent, _, command in processes() if (parent, command) == (helper_pid(), "sandvault-helper")
        ]

    settled_census()
    os.kill(wait_for(spares)[0], signal.SIGKILL)


def fill_disk():
    subprocess.run(["dd", "if=/dev/zero", f"of={DISK}/filler", "bs=1M", "count=600"], capture_output=True)
    time.sleep(1.5)
    (DISK / "filler").unlink(missing_ok=True)
    tally["full disks"] += 1


def own_groups():
    ids = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    folders = [Path(f"/sys/fs/cgroup/{names}{path}") for _, names, path in ids if names]
    return {
        *(group for folder in folders for group in folder.glob("sandvault-*")),
        *Path("/sys/fs/cgroup").glob("sandvault/*/"),
    }


def mounts():
    """One that the real machine removes goes from here too, so only new ones count."""
    return set(Path("/proc/self/mountinfo").read_text().splitlines())


FIRST_MOUNTS = mounts()


def census():
    listed = list(processes())
    return {
        "processes, zombies included": sorted(command.split()[0] if command else "zombie" for *_, command in listed),
        "the listener's descriptors": len(os.listdir(f"/proc/{helper_pid()}/fd")),
        "new mounts": mounts() - FIRST_MOUNTS,
        "accounts": Path("/etc/passwd").read_text(),
        "homes": [*Path("/var/lib/sandvault/homes").iterdir(), *Path("/var/lib/sandvault/shared").iterdir()],
        "session files": len(os.listdir("/run/sandvault/sessions")),
    }


def settled_census():
    samples = collections.deque(maxlen=50)
    return wait_for(lambda: samples.append(census()) or (samples.count(samples[0]) == samples.maxlen and samples[0]))


def disturb(root, users, port):
    projects = [user.project() for user in users for _ in range(4)]
    churners = [threading.Thread(target=churn, args=(user, port)) for user in users]
    pipe, release = os.pipe()
    held, seen = [], set()
    for thread in churners:
        thread.start()
    faults = [kill_one] * 5 + [restart_helper] + [kill_one] * 5 + [fill_disk]
    deadline = time.monotonic() + SECONDS
    for turn in range(sys.maxsize):
        if time.monotonic() > deadline:
            break
        hold(projects, held, pipe)
        seen.update(name[:12] for name in os.listdir("/run/sandvault/sessions"))
        faults[turn % len(faults)]()
        time.sleep(0.2 + SESSIONS / 1000)
        if root.sv("status").returncode != 0:
            root.sv("setup")
    finished.set()
    for thread in churners:
        thread.join()
    os.close(release)
    for session in held:
        session.wait(300)
    return seen


def main():
    crashes = []
    threading.excepthook = crashes.append
    DISK.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512m,mode=755", "log", DISK], check=True)
    root, users = User("root"), [User.create("alice"), User.create("bob")]
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Quiet)
    server.handle_error = lambda *arguments: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    before = settled_census()

    seen = disturb(root, users, server.server_port)

    root.sv("setup", check=True)
    crash_a_spare_monitor()
    for user in users:
        user.project().run("true", check=True)
        for row in user.json("project", "list"):
            user.sv("project", "remove", "--yes", row["account"], check=True)
    after = settled_census()
    for name, count in sorted(tally.items()):
        print(f"{count:8} {name}")
    assert not crashes, crashes
    assert after == before, {name: (before[name], value) for name, value in after.items() if value != before[name]}
    seen -= set(os.listdir("/run/sandvault/sessions"))
    assert not [group for group in own_groups() if group.name[-12:] in seen]
    assert not SANITIZER_REPORT.search(HELPER_LOG.read_text(errors="replace"))
    assert tally["short sessions that exited 0"] > SECONDS / 2 and tally["most at once"] == SESSIONS
    print(root.sv("audit", "verify", check=True).stdout, end="")
    print("Nothing leaked.")


main()
