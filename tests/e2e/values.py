"""For the tests of where values come from: new keys, a server that wants one, and a quick search inside."""

import os

API = "https://api.test"


def new_key(prefix="sk_live_"):
    return prefix + os.urandom(16).hex()


def grep_for(key):
    """A script that prints each place inside that holds the key: the session's own files, and every process's
    variables. The pattern does not match itself."""
    places = '. "$HOME" "$AGENT_ROOT" "$SANDVAULT_SHARED" /proc/[0-9]*/environ /proc/[0-9]*/cmdline'
    pattern = f"{key[:-1]}[{key[-1]}]"
    return f"grep -rlsa -e '{pattern}' {places}; env | grep -e '{pattern}'; true"


def bearers(server):
    return [(request.headers["authorization"] or "").removeprefix("Bearer ") for request in server.requests]


def accept_only(server, is_valid):
    """Has the server answer "ok" to a bearer token that `is_valid` accepts, and 401 to any other."""

    def route(handler):
        if is_valid((handler.headers["authorization"] or "").removeprefix("Bearer ")):
            return handler.reply("ok\n")
        return handler.reply("who?\n", 401)

    server.routes["/"] = route
