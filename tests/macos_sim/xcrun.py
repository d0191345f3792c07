#!/usr/bin/python3 -IS
"""Plays xcrun with simctl, and under the name plutil that program. A test links both into /usr/local/apple.

As on a Mac, the devices belong to whoever runs it. They are in devices.json in the folder below, which a test writes,
and each call is added to calls.json there. It does all that it is asked, so only sandvault's checks refuse anything.
"""

import json
import os
import re
import sys
import time

FOLDER = os.path.expanduser("~/Library/Developer/CoreSimulator")
RUNTIME = "com.apple.CoreSimulator.SimRuntime.iOS-18-2"
SAFARI = "/Library/Developer/CoreSimulator/Volumes/iOS/RuntimeRoot/Applications/MobileSafari.app"


def fail(status, message):
    print(f"An error was encountered processing the command:\n{message}", file=sys.stderr)
    sys.exit(status)


def bundle_id(path):
    import plistlib

    with open(path, "rb") as file:
        return plistlib.load(file)["CFBundleIdentifier"]


def find(devices, typed, state):
    for device in devices:
        if typed in (device["udid"], device["name"]) or (typed, device["state"]) == ("booted", "Booted"):
            if device["state"] != state:
                fail(149, f"Unable to do that in current state: {device['state']}")
            return device
    return fail(148, f"Invalid device: {typed}")


def save(devices):
    with open(f"{FOLDER}/devices.{os.getpid()}", "w") as file:
        json.dump(devices, file)
    os.rename(file.name, f"{FOLDER}/devices.json")


def satisfies(entry, predicate):
    """Comparisons become True or False, and Python then reads the ANDs, ORs and brackets, as `log` would."""

    def compare(match):
        value, text = str(entry.get(match[1])), match[3].strip("\"'")
        return str({"==": value == text, "CONTAINS": text in value, "ENDSWITH": value.endswith(text)}[match[2]])

    logic = re.sub(r"""(\w+) (==|CONTAINS|ENDSWITH) ("[^"]*"|'[^']*'|\d+)""", compare, predicate)
    if not re.fullmatch(r"(True|False|AND|OR|NOT|[ ()])+", logic):
        fail(64, f"log: Bad predicate: {predicate}")
    return eval(logic.lower().replace("true", "1").replace("false", "0"))


def log(device, words):
    predicate = words[words.index("--predicate") + 1] if "--predicate" in words else "True"
    for path in [SAFARI, *device["apps"].values()]:
        name = os.path.basename(path).removesuffix(".app")
        entry = {"process": name, "processImagePath": f"{path}/{name}", "eventMessage": f"hello from {name}"}
        if satisfies(entry, predicate):
            print(entry["eventMessage"], flush=True)
    if words[0] == "stream":
        time.sleep(600)


def install(device, source):
    import shutil

    folder = f"{FOLDER}/Devices/{device['udid']}/data/Containers/Bundle/Application/{os.getpid()}"
    copy = shutil.copytree(source, f"{folder}/{os.path.basename(source)}", symlinks=True)
    device["apps"][bundle_id(f"{copy}/Info.plist")] = copy


def simctl(verb, *words):
    try:
        with open(f"{FOLDER}/devices.json") as file:
            devices = json.load(file)
    except OSError:
        fail(1, "CoreSimulatorService connection became invalid")
    with open(f"{FOLDER}/calls.json", "a") as file:
        print(json.dumps({"words": [verb, *words], "environment": dict(os.environ), "pid": os.getpid()}), file=file)
    operands = [word for word in words if not word.startswith("-")]
    if verb == "list":
        listed = [{key: device[key] for key in ("udid", "name", "state")} for device in devices]
        text = "\n".join("    {name} ({udid}) ({state})".format(**device) for device in listed)
        return print(json.dumps({"devices": {RUNTIME: listed}}) if {"-j", "--json"} & {*words} else text)
    device = find(devices, operands[0], "Shutdown" if verb == "boot" else "Booted")
    if verb in ("boot", "shutdown"):
        device.update(state="Booted" if verb == "boot" else "Shutdown", running=[])
    elif verb == "install":
        install(device, operands[1])
    elif verb == "launch":
        device["running"].append(operands[1])
        print(f"{operands[1]}: 4242")
    elif verb == "terminate":
        device["running"] = [each for each in device["running"] if each != operands[1]]
    elif verb == "io":
        with open(operands[2], "wb") as file:
            file.write(b"\x89PNG\r\n\x1a\n" + device["name"].encode() + bytes(200_000))
        return print(f"Wrote screenshot to: {operands[2]}", file=sys.stderr)
    elif verb == "spawn":
        return log(device, words[2:])
    return save(devices)


if os.path.basename(sys.argv[0]) == "plutil":
    assert sys.argv[1:-1] == ["-extract", "CFBundleIdentifier", "raw", "-o", "-"]
    print(bundle_id(sys.argv[-1]))
elif sys.argv[1] == "simctl":
    simctl(*sys.argv[2:])
else:
    print("the system's xcrun:", *sys.argv[1:])
