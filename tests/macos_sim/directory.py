"""dscl and dseditgroup, on the throwaway machine's /etc/passwd and /etc/group, with the faults of the real ones.

A test asks for faults in FAULTS, a JSON list of [words, error, times]: a dscl call that has all those words fails.
"""

import json
import os
import threading
from pathlib import Path

FAULTS, CALLS = Path("/run/shape/dscl-faults.json"), Path("/run/shape/dscl-calls")
BUSY, NOT_PERMITTED, TAKEN, NO_RECORD = -14988, -14120, -14135, -14009
COLUMNS = {"Password": 1, "UniqueID": 2, "PrimaryGroupID": 3, "RealName": 4, "NFSHomeDirectory": 5, "UserShell": 6}
lock = threading.Lock()


def read(table):
    return {line.split(":")[0]: line.split(":") for line in Path("/etc", table).read_text().splitlines()}


def write(table, rows):
    Path("/etc", f"{table}.draft").write_text("".join(":".join(row) + "\n" for row in rows.values()))
    os.replace(f"/etc/{table}.draft", f"/etc/{table}")


def set_member(group, user, is_member):
    groups = read("group")
    members = [name for name in groups[group][3].split(",") if name not in ("", user)]
    groups[group][3] = ",".join(members + [user] * is_member)
    write("group", groups)


def injected_error(words):
    faults = json.loads(FAULTS.read_text()) if FAULTS.exists() else []
    for fault in faults:
        if fault[2] > 0 and set(fault[0]) <= set(words):
            fault[2] -= 1
            FAULTS.write_text(json.dumps(faults))
            return fault[1]
    return 0


def change_user(verb, name, key=None, value=None):
    users = read("passwd")
    if verb == "-delete":
        if not users.pop(name, None):
            return NO_RECORD
    elif key == "UniqueID" and any(row[2] == value and row[0] != name for row in users.values()):
        return TAKEN
    elif key != "IsHidden":
        if name not in users:
            set_member("staff", name, True)
        users.setdefault(name, [name, "x", "65534", "50", "", "/var/empty", "/bin/sh"])[COLUMNS[key]] = value
    write("passwd", users)
    return 0


def dscl(node, verb, record, *rest):
    assert node == "." and verb in ("-create", "-delete") and record.startswith("/Users/")
    with lock, CALLS.open("a") as calls:
        print(verb, record, *rest, file=calls)
        error = injected_error([verb, record, *rest]) or change_user(verb, record.removeprefix("/Users/"), *rest)
    return -error % 256, f"<dscl_cmd> DS Error: {error}\n" if error else ""


def dseditgroup(_option, operation, *rest):
    with lock:
        groups, name = read("group"), rest[-1]
        if operation == "create":
            if name in groups or any(row[2] == rest[1] for row in groups.values()):
                return 64, "GID already exists\n"
            write("group", {**groups, name: [name, "x", rest[1], ""]})
        elif name not in groups:
            return 64, "Group not found.\n"
        elif operation == "delete":
            del groups[name]
            write("group", groups)
        else:
            assert operation == "edit" and rest[0] in ("-a", "-d") and rest[2:4] == ("-t", "user")
            set_member(name, rest[1], rest[0] == "-a")
    return 0, ""
