"""Usage: machine.py COMMAND...

Runs COMMAND while playing the parts of a Mac that the macOS shape calls on. Only under tests/isolate.sh.
"""

import contextlib
import json
import os
import re
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

import defaults
import directory
import kernel
import ownership
from seatbelt import ProfileError

import launchd

SOCKET = "/run/shape/machine.sock"
WIRE_VERSION, WIRE_OK, WIRE_FAILED, MACHINE_REQUEST = 1, 1, 2, 9000
COMMANDS = {
    "dscl": directory.dscl,
    "dseditgroup": directory.dseditgroup,
    "dsimport": directory.dsimport,
    "launchctl": launchd.launchctl,
}
# A test plays a Mac whose Seatbelt decides otherwise by writing JSON here: some text, and rules to add at the end of
# each session's profile that has that text.
ADDED_RULES = Path("/run/shape/seatbelt-adds")
followers = {}


def send(connection, kind, *fields, fds=()):
    body = b"".join(
        struct.pack("!Q", field) if isinstance(field, int) else struct.pack("!Q", len(field) + 1) + field + b"\0"
        for field in fields
    )
    socket.send_fds(connection, [struct.pack("!IHBB", len(body), kind, len(fds), WIRE_VERSION) + body], fds)


def receive(connection):
    header, fds, _, _ = socket.recv_fds(connection, 8, 1)
    size = struct.unpack("!I4x", header)[0]
    return connection.recv(size, socket.MSG_WAITALL) if size else b"", fds


def receive_words(connection):
    (body, fds), words, at = receive(connection), [], 0
    while at < len(body):
        size = struct.unpack_from("!Q", body, at)[0]
        words.append(os.fsdecode(body[at + 8 : at + 8 + size].removesuffix(b"\0")))
        at += 8 + size
    return words, fds


def call(*words):
    """For tests: runs one of the commands that this plays, and returns its exit status."""
    with socket.socket(socket.AF_UNIX) as connection, open(os.devnull, "w") as output:
        connection.connect(SOCKET)
        send(connection, MACHINE_REQUEST, *map(os.fsencode, words), fds=[output.fileno()])
        return struct.unpack("!Q", receive(connection)[0])[0]


def log_event(message):
    for text, output in list(followers.items()):
        if text in message:
            with contextlib.suppress(OSError, ValueError):
                output.write(json.dumps({"eventMessage": message, "processID": 0}).encode() + b"\n")


def follow_log(connection, words, fd):
    assert words[:4] == ["stream", "--style", "ndjson", "--predicate"]
    text = re.fullmatch(r'processID == 0 AND eventMessage CONTAINS "(.*)"', words[4])[1]
    os.set_blocking(fd, False)
    with open(os.dup(fd), "wb", buffering=0) as output:
        output.write(f"Filtering the log data using {words[4]}\n".encode())
        followers[text] = output
        try:
            connection.recv(1)
        finally:
            del followers[text]


def hold_sandbox(connection, text, parameters):
    if "USER_FOLDER" in parameters and ADDED_RULES.exists():
        condition, rules = json.loads(ADDED_RULES.read_text())
        text += rules if condition in text else ""
    try:
        profile = kernel.compile_profile(text, dict(zip(parameters[::2], parameters[1::2], strict=True)))
    except ProfileError as error:
        return send(connection, WIRE_FAILED, 0, str(error).encode())
    send(connection, WIRE_OK)
    calls, (listener,) = receive_words(connection)
    try:
        kernel.enforce(profile, listener, {int(each.split()[0]): each.split()[1] for each in calls}, log_event)
    finally:
        os.close(listener)


def answer(connection, name, words, fds):
    pid, uid, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if name == "sandbox":
        hold_sandbox(connection, words[0], words[1:])
    elif name == "take":
        send(connection, WIRE_OK, int(ownership.take(uid, *fds)))
    elif uid != 0:
        send(connection, WIRE_FAILED, 0, b"only root may")
    elif name == "log":
        follow_log(connection, words, *fds)
    elif name == "activate":
        try:
            send(connection, WIRE_OK, fds=[launchd.activate(pid, *words)])
        except OSError as error:
            send(connection, WIRE_FAILED, error.errno, error.strerror.encode())
    else:
        status, output = COMMANDS[name](*words)
        os.write(fds[0], output.encode())
        send(connection, WIRE_OK, status)


def serve(connection):
    fds = []
    try:
        with connection, contextlib.suppress(ConnectionError, struct.error):
            (name, *words), fds = receive_words(connection)
            answer(connection, name, words, fds)
    finally:
        for fd in fds:
            os.close(fd)


def accept(listener):
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()


def main():
    if not os.environ.get("ISOLATED"):
        sys.exit("this rewrites /etc/passwd; run it with `make shape`")
    for folder in (Path(SOCKET).parent, Path("/etc/LaunchDaemons")):
        folder.mkdir()
    defaults.install()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(SOCKET)
    os.chmod(SOCKET, 0o666)
    listener.listen(socket.SOMAXCONN)
    threading.Thread(target=accept, args=[listener], daemon=True).start()
    sys.exit(subprocess.call(sys.argv[1:]))


if __name__ == "__main__":
    main()
