"""Holds the processes of one sandbox to a profile, by turning their system calls into Seatbelt's operations."""

import contextlib
import errno
import fcntl
import ipaddress
import os
import re
import select
import socket
import stat
import struct
from pathlib import Path

import ownership
from seatbelt import Profile, ProfileError, Request

RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_SYMLINK_FOLLOW = -100, 0x100, 0x400
# What a Linux program needs and a Mac program does not, so no profile can be asked about it.
LINUX_ALONE = re.compile(rb"/(proc|sys|dev/shm|var/cache/fontconfig)(/|$)|/etc/ld\.so|/dev/full$")

# A test plays a newer macOS by writing here, on each line, some text for which Seatbelt refuses a profile.
REFUSED = Path("/run/shape/seatbelt-refuses")


def as_on_a_mac(path):
    path = re.sub(rb"^/etc(?=/|$)", b"/private/etc", path)
    path = re.sub(rb"^/dev/log$", b"/private/var/run/syslog", path)
    return re.sub(rb"^/dev/pts/(?=\d)", b"/dev/ttys", path.replace(b"/dev/pts/ptmx", b"/dev/ptmx"))


def compile_profile(text, parameters):
    rules = re.sub(r";[^\n]*", "", text)
    for refused in REFUSED.read_text().splitlines() if REFUSED.exists() else []:
        if refused in rules:
            raise ProfileError(f"unbound variable: {refused}")
    return Profile(text, parameters, as_on_a_mac)


def real_path(path):
    fd = os.open(path, os.O_PATH)
    try:
        return os.readlink(b"/proc/self/fd/%d" % fd)
    finally:
        os.close(fd)


class Call:
    """One system call. Each method is named after one, and yields the operations that it needs."""

    def __init__(self, pid):
        self.pid = pid

    def memory(self, address, size):
        fd = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(fd, size, address)
        finally:
            os.close(fd)

    def resolve(self, folder, path, follow):
        if isinstance(path, int):
            path = self.memory(path, 4096).partition(b"\0")[0]
        if re.match(rb"/dev/(fd/|std)|/proc/", path):
            return path
        folder = struct.unpack("i", struct.pack("I", folder & 0xFFFFFFFF))[0]
        if not path.startswith(b"/"):
            start = b"/proc/%d/%s" % (self.pid, b"cwd" if folder == AT_FDCWD else b"fd/%d" % folder)
            path = start + b"/" + path if path else start
        parent, name = os.path.split(path.rstrip(b"/"))
        with contextlib.suppress(FileNotFoundError):
            if follow or name in (b"", b".", b".."):
                return real_path(path)
        path = os.path.join(real_path(parent), name)
        return os.path.realpath(path) if follow and os.path.islink(path) else path

    @staticmethod
    def existing(operation, path):
        """A path that is missing fails as such before any rule is read."""
        with contextlib.suppress(OSError):
            return [(operation, Request(path, stat.S_ISDIR(os.lstat(path).st_mode)))]
        return []

    @staticmethod
    def new(path, is_folder=False):
        possible = not os.path.lexists(path) and os.path.isdir(os.path.dirname(path))
        return [("file-write-create", Request(path, is_folder))] if possible else []

    def openat(self, folder, path, flags, mode, *_):
        if flags & os.O_PATH:
            return
        path = self.resolve(folder, path, not flags & (os.O_NOFOLLOW | os.O_EXCL))
        if flags & os.O_CREAT and (creation := self.new(path)):
            yield from creation
            if mode & (stat.S_ISUID | stat.S_ISGID):
                yield "file-write-setugid", Request(path)
        if flags & os.O_ACCMODE != os.O_WRONLY:
            yield from self.existing("file-read-data", path)
        if flags & (os.O_ACCMODE | os.O_TRUNC):
            yield from self.existing("file-write-data", path)

    def mkdirat(self, folder, path, *_):
        return self.new(self.resolve(folder, path, False), is_folder=True)

    def mknodat(self, folder, path, mode=0, *_):
        path = self.resolve(folder, path, False)
        return self.new(path) + [("file-write-setugid", Request(path))] * bool(mode & (stat.S_ISUID | stat.S_ISGID))

    def symlinkat(self, _target, folder, path, *_):
        return self.mknodat(folder, path)

    def unlinkat(self, folder, path, *_):
        return self.existing("file-write-unlink", self.resolve(folder, path, False))

    def renameat(self, folder, path, new_folder, new_path, *_):
        for operation, source in self.unlinkat(folder, path):
            yield operation, source
            yield from self.unlinkat(new_folder, new_path)
            yield "file-write-create", Request(self.resolve(new_folder, new_path, False), source.is_folder)

    renameat2 = renameat

    def linkat(self, folder, path, new_folder, new_path, flags, *_):
        yield from self.existing("file-link", self.resolve(folder, path, flags & AT_SYMLINK_FOLLOW))
        yield from self.mknodat(new_folder, new_path)

    def fchmodat(self, folder, path, mode, *_):
        path = self.resolve(folder, path, True)
        yield from self.existing("file-write-mode", path)
        if mode & (stat.S_ISUID | stat.S_ISGID):
            yield from self.existing("file-write-setugid", path)

    def fchmod(self, fd, mode, *_):
        return self.fchmodat(fd, b"", mode)

    def fchownat(self, folder, path, _owner, _group, flags, *_):
        return self.existing("file-write-owner", self.resolve(folder, path, not flags & AT_SYMLINK_NOFOLLOW))

    def utimensat(self, folder, path, _times, flags, *_):
        return self.existing(
            "file-write-times", self.resolve(folder, path or b"", not path or not flags & AT_SYMLINK_NOFOLLOW)
        )

    def truncate(self, path, *_):
        return self.existing("file-write-data", self.resolve(AT_FDCWD, path, True))

    def execve(self, path, *_):
        path = self.resolve(AT_FDCWD, path, True)
        return self.existing("process-exec", path) + self.existing("file-map-executable", path)

    def address(self, operation, side, fd, pointer, size):
        raw = self.memory(pointer, min(size & 0xFFFF, 128))
        family = struct.unpack_from("H", raw)[0]
        if family == socket.AF_UNIX:
            path = raw[2:].partition(b"\0")[0] or b"/abstract sockets do not exist on macOS"
            path = self.resolve(AT_FDCWD, path, side == "remote")
            if side == "local":
                return self.new(path) + [(operation, Request(path))]
            return [(operation, Request(path))] if raw[2] == 0 else self.existing(operation, path)
        if family not in (socket.AF_INET, socket.AF_INET6):
            return []
        host = ipaddress.ip_address(raw[4:8] if family == socket.AF_INET else raw[8:24])
        protocol = os.getxattr(f"/proc/{self.pid}/fd/{fd}", "system.sockprotoname")[:3].decode().lower()
        # Seatbelt's localhost does not match IPv4's loopback when that is mapped into IPv6.
        is_mapped = family == socket.AF_INET6 and host.ipv4_mapped is not None
        is_ours = (host.is_loopback or host.is_unspecified) and not is_mapped
        return [(operation, Request(address=(side, protocol, is_ours, struct.unpack_from("!H", raw, 2)[0])))]

    def bind(self, fd, pointer, size, *_):
        return self.address("network-bind", "local", fd, pointer, size)

    def connect(self, fd, pointer, size, *_):
        return self.address("network-outbound", "remote", fd, pointer, size)

    def sendto(self, fd, _data, _size, _flags, pointer, size):
        return self.connect(fd, pointer, size)

    def fcntl(self, _fd, command, *_):
        return [("system-fcntl", Request(name=str(command)))]

    def shmget(self, *_):
        return [("ipc-sysv-shm", Request())]

    def needs(self, name, arguments):
        if name in ("rename", "link"):
            name, arguments = name + "at", (AT_FDCWD, arguments[0], AT_FDCWD, arguments[1], 0)
        elif name == "symlink":
            name, arguments = "mknodat", (AT_FDCWD, arguments[1])
        elif not hasattr(self, name):
            name, arguments = {"rmdir": "unlinkat", "chmod": "fchmodat"}.get(name, name + "at"), (AT_FDCWD, *arguments)
        return list(getattr(self, name)(*arguments))


def find_denial(profile, pid, name, arguments):
    """The error and the kernel's message for the first operation that the profile denies, or None."""
    for operation, request in Call(pid).needs(name, arguments):
        if request.path and LINUX_ALONE.match(request.path):
            continue
        # The extension is given to the sandbox that made the terminal.
        if (request.path or b"").startswith(b"/dev/pts/") and os.stat(request.path).st_uid == os.stat(
            f"/proc/{pid}"
        ).st_uid:
            request = request._replace(name="com.apple.sandbox.pty")
        verdict = profile.judge(operation, request._replace(path=request.path and as_on_a_mac(request.path)))
        if not verdict.allowed:
            target = request.path.decode(errors="replace") if request.path else ""
            target += "{0}:*:{3}".format(*request.address) if request.address else ""
            with open(f"/proc/{pid}/comm", errors="replace") as file:
                message = f"Sandbox: {file.read().strip()}({pid}) deny(1) {operation} {target}\n{verdict.message}"
            return getattr(errno, verdict.errno), message
    return None


def perform(pid, name, arguments):
    """Does what macOS allows by ACL and Linux does not. Returns whether this was such a call."""
    if name == "chmod":
        name, arguments = "fchmodat", (AT_FDCWD, *arguments)
    elif name == "fchmod":
        name, arguments = "fchmodat", (arguments[0], b"", arguments[1])
    elif name not in ("fchmodat", "fchownat"):
        return False
    uid, (folder, path, value, *rest) = os.stat(f"/proc/{pid}").st_uid, arguments
    if name == "fchmodat":
        return ownership.change_mode(uid, Call(pid).resolve(folder, path, True), value & 0o7777)
    return value == uid and ownership.take_back(uid, Call(pid).resolve(folder, path, not rest[1] & AT_SYMLINK_NOFOLLOW))


def enforce(profile, listener, names, report):
    """Returns when the sandbox has no process left."""
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    while poller.poll()[0][1] & select.POLLIN:
        notice, failure, is_done = bytearray(80), 0, False
        try:
            fcntl.ioctl(listener, RECEIVE, notice)
        except OSError:
            continue
        identifier, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
        # With a bad pointer or descriptor, the call itself fails.
        with contextlib.suppress(OSError, struct.error, OverflowError, ValueError):
            if denial := find_denial(profile, pid, names[number], arguments):
                failure, message = denial
                report(message)
            else:
                is_done = perform(pid, names[number], arguments)
        with contextlib.suppress(OSError):
            fcntl.ioctl(
                listener, SEND, struct.pack("QqiI", identifier, 0, -failure, 0 if failure or is_done else CONTINUE)
            )
