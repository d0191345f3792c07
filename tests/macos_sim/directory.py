"""dsimport, dscl and dseditgroup, on the throwaway machine's /etc/passwd and /etc/group, with the real ones' faults.

A test asks for faults in FAULTS, a JSON list of [words, error, times]: a call that has all those words fails. The words
are the tool's name and its arguments, and for dsimport the keys in its file too. When a key is named, dsimport leaves
a record with those that come before it.
"""

import json
import os
import plistlib
import re
import threading
from pathlib import Path

FAULTS, CALLS = Path("/run/shape/dscl-faults.json"), Path("/run/shape/dscl-calls")
BUSY, NOT_PERMITTED, TAKEN, NO_RECORD = -14988, -14120, -14135, -14009
# Not the directory's errors: the tool dies of SIGKILL, waits on a dialog, or does nothing and exits with 0.
KILLED, HANGS, SILENT = -137, "hangs", "silent"
COLUMNS = {"Password": 1, "UniqueID": 2, "PrimaryGroupID": 3, "RealName": 4, "NFSHomeDirectory": 5, "UserShell": 6}
# What a look-up shows for the keys that a record lacks.
BLANK = ["x", "65534", "50", "", "/var/empty", "/bin/sh"]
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


def injected_fault(*words):
    """Logs the call. Returns the words and the error of the fault that it meets."""
    with lock, CALLS.open("a") as calls:
        print(*words, file=calls)
        faults = json.loads(FAULTS.read_text()) if FAULTS.exists() else []
        fault = next((fault for fault in faults if fault[2] > 0 and set(fault[0]) <= set(words)), None)
        if not fault:
            return [], 0
        fault[2] -= 1
        FAULTS.write_text(json.dumps(faults))
    return fault[0], fault[1]


def outcome(error):
    if error == HANGS:
        return 256, ""  # see play, in calls.c
    return (0, "") if error in (0, SILENT) else (-error % 256, f"DS Error: {error}\n")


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
        users.setdefault(name, [name, *BLANK])[COLUMNS[key]] = value
    write("passwd", users)
    return 0


def dscl(node, verb, record, *rest):
    assert node == "." and verb in ("-create", "-delete") and record.startswith("/Users/")
    _, error = injected_fault("dscl", verb, record, *rest)
    with lock:
        return outcome(error or change_user(verb, record.removeprefix("/Users/"), *rest))


def parse_import(text):
    """The keys and values of a file with one record, in the separators that its first line declares."""
    heading, record = text.split("\n", 1)
    *separators, kind, count = heading.split()[:6]
    keys = [key.removeprefix("dsAttrTypeNative:") for key in heading.split()[6:]]
    end, escape, between_fields, between_values = (chr(int(code, 16)) for code in separators)
    assert kind == "dsRecTypeStandard:Users" and int(count) == len(keys) and "IsHidden" not in heading.split()
    fields = [[""]]
    for piece in re.findall(f"{re.escape(escape)}?.", record.removesuffix(end), re.DOTALL):
        if piece == between_fields:
            fields.append([""])
        elif piece == between_values:
            fields[-1].append("")
        else:
            fields[-1][-1] += piece[-1]
    return dict(zip(keys, (values[0] for values in fields), strict=True))


def import_user(mode, keys, stop_at):
    """I ignores a record whose name, uid or full name is taken. M fills in only what a record lacks."""
    users, name = read("passwd"), keys.pop("RecordName")
    others = [row for row in users.values() if row[0] != name]
    if any(row[2] == keys["UniqueID"] or row[4] == keys["RealName"] for row in others):
        return False
    if mode == "I" and name in users:
        return False
    for key, value in keys.items():
        if key in stop_at:
            return False
        is_set = key in COLUMNS and name in users and users[name][COLUMNS[key]] != BLANK[COLUMNS[key] - 1]
        if not is_set:
            change_user("-create", name, key, value)
    return True


def dsimport(path, node, mode, option, report):
    assert node == "/Local/Default" and mode in ("I", "M") and option == "--outputfile"
    if not Path(path).is_file():
        return 65, f"Unable to open import file '{path}'\n"
    keys = parse_import(Path(path).read_text())
    assert "Password" not in keys, "this can become the account's real password, even if it is an asterisk"
    name = keys["RecordName"]
    words, error = injected_fault("dsimport", mode, name, *keys)
    if not error or set(words) & set(keys):
        with lock:
            verdict = "Succeeded" if import_user(mode, keys, words) else "Failed"
        Path(report).write_bytes(plistlib.dumps({verdict: [name]}))
    return outcome(error)


def dseditgroup(_option, operation, *rest):
    _, error = injected_fault("dseditgroup", operation, *rest)
    if error:
        return outcome(error)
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
