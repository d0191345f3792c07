"""launchctl and launchd, as far as their manual pages describe what sandvault uses. Jobs come from the real lists."""

import contextlib
import errno
import os
import plistlib
import select
import socket
import subprocess
import threading

PLACES = {
    "/private/var/db/sandvault": "/var/lib/sandvault",
    "/private/var/run/sandvault.sock": "/run/sandvault/helper.sock",
    "/private/var/log": "/var/log",
}
KEYS = {
    *("Label", "ProgramArguments", "Sockets", "StandardErrorPath", "StartInterval"),
    *("AbandonProcessGroup", "ProcessType", "ThrottleInterval"),
}
NO_SUCH_SERVICE, CANNOT_LOAD = 113, 5
jobs, disabled = {}, set()


def on_linux(path):
    return next((path.replace(mac, linux) for mac, linux in PLACES.items() if path.startswith(mac)), path)


class Job:
    def __init__(self, description):
        assert set(description) <= KEYS
        self.description, self.process, self.loaded, self.lock = description, None, True, threading.Lock()
        self.sockets = {name: self.listen(**keys) for name, keys in description.get("Sockets", {}).items()}
        if self.sockets:
            threading.Thread(target=self.start_on_demand, daemon=True).start()

    @staticmethod
    def listen(SockPathName, SockPathMode):  # noqa: N803
        path, listener = on_linux(SockPathName), socket.socket(socket.AF_UNIX)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        listener.bind(path)
        os.chmod(path, SockPathMode)
        listener.listen(socket.SOMAXCONN)
        return listener

    def run(self):
        with self.lock, open(on_linux(self.description["StandardErrorPath"]), "ab") as errors:
            if not self.loaded:
                return None
            command = [on_linux(word) for word in self.description["ProgramArguments"]]
            nothing = subprocess.DEVNULL
            self.process = subprocess.Popen(
                command, stdin=nothing, stdout=nothing, stderr=errors, env={}, cwd="/", start_new_session=True
            )
        return self.process.wait()

    def start_on_demand(self):
        with contextlib.suppress(ValueError, OSError):
            while self.loaded:
                if select.select(list(self.sockets.values()), [], [], 1)[0] and (self.run() or 0) > 0:
                    threading.Event().wait(self.description["ThrottleInterval"])

    def unload(self):
        with self.lock:
            self.loaded = False
        if self.process:
            self.process.terminate()
            self.process.wait()
        for listener in self.sockets.values():
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()


def activate(pid, name):
    for job in list(jobs.values()):
        with job.lock:
            if job.process and job.process.pid == pid:
                if name not in job.sockets:
                    raise OSError(errno.ENOENT, "no such socket")
                return job.sockets[name].fileno()
    raise OSError(errno.ESRCH, "not started by launchd")


def bootstrap(path):
    status = os.stat(path)
    with open(path, "rb") as file:
        description = plistlib.load(file)
    label = description["Label"]
    if status.st_uid != 0 or status.st_mode & 0o022 or label in jobs or label in disabled:
        return CANNOT_LOAD, "Bootstrap failed: 5: Input/output error\n"
    jobs[label] = Job(description)
    return 0, ""


def launchctl(verb, target, path=None):
    label = target.removeprefix("system/")
    if verb == "bootstrap":
        return bootstrap(path)
    if verb in ("enable", "disable"):
        (disabled.add if verb == "disable" else disabled.discard)(label)
    elif label not in jobs:
        return NO_SUCH_SERVICE, "Could not find service\n"
    elif verb == "bootout":
        jobs.pop(label).unload()
    elif verb == "kickstart":
        jobs[label].run()
    else:
        assert verb == "print"
    return 0, ""
