"""A client of the helper that says what the CLI never would."""

import contextlib
import os
import re
import socket
import struct

from harness import PATIENCE, SOURCE

OK, FAILED = 1, 2
HEADERS = ["root_protocol.h", "protocol.h"]


def read_types():
    types, number = {}, 0
    headers = "".join((SOURCE / "lib/proto" / name).read_text() for name in HEADERS)
    for name, value in re.findall(r"^ +([A-Z_]+)(?: = (\d+))?,", headers, re.M):
        types[name] = number = int(value) if value else number + 1
    return types


TYPES = read_types()


def fields(*values):
    """Numbers and texts."""
    return b"".join(
        struct.pack(">Q", value) if isinstance(value, int) else fields(len(value.encode()) + 1) + value.encode() + b"\0"
        for value in values
    )


def frame(kind, body=b"", descriptors=0, version=1, length=None):
    return (
        struct.pack(">IHBB", len(body) if length is None else length, TYPES.get(kind, kind), descriptors, version)
        + body
    )


def receive(connection):
    """The type and body of the next message, or (None, b"") once the connection has closed."""
    with contextlib.suppress(ConnectionResetError):
        if header := connection.recv(8, socket.MSG_WAITALL):
            length, kind = struct.unpack(">IH", header[:6])
            return kind, connection.recv(length, socket.MSG_WAITALL) if length else b""
    return None, b""


@contextlib.contextmanager
def connect(user):
    """A connection with the user's credentials, past its greeting."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", PATIENCE, 0))
        os.seteuid(user.uid)
        try:
            connection.connect("/run/sandvault/helper.sock")
        finally:
            os.seteuid(0)
        assert receive(connection)[0] == OK
        yield connection


def call(user, kind, *values, descriptors=()):
    with connect(user) as connection:
        socket.send_fds(connection, [frame(kind, fields(*values), len(descriptors))], descriptors)
        return receive(connection)
