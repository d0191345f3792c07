"""An evaluator of the part of Seatbelt's profile language that sandvault writes. Anything else is an error.

The matching rules, as the projects that ship profiles report them:
- a rule that names an operation outranks one that names its family, and that outranks `default`;
- among the rules of one name, the last whose filter matches wins, and a rule with no filter only if none does;
- filters see real paths, as bytes.
"""

import functools
import os
import re
from typing import NamedTuple

TOKEN = re.compile(r'\s+|;[^\n]*|(#"[^"]*"|"(?:[^"\\]|\\.)*"|[()]|[^\s()";]+)')
OPERATIONS = set(
    """default appleevent-send file-clone file-ioctl file-issue-extension file-link file-map-executable file-read*
    file-read-data file-read-metadata file-read-xattr file-write* file-write-create file-write-data file-write-flags
    file-write-mode file-write-setugid file-write-unlink iokit-get-properties iokit-open ipc-posix-sem ipc-posix-shm
    ipc-posix-shm-read-data ipc-sysv-sem ipc-sysv-shm job-creation lsopen mach-lookup mach-priv-task-port mach-register
    network-bind network-inbound network-outbound nvram* process-exec process-fork process-info* process-info-listpids
    pseudo-tty signal sysctl-read sysctl-write system-fcntl system-socket user-preference-read
    user-preference-write""".split()
)
# Filters that compare the request's name with their own.
NAMED = set(
    """extension extension-class global-name iokit-connection iokit-registry-entry-class iokit-user-client-class
    ipc-posix-name preference-domain sysctl-name xpc-service-name""".split()
)
# `default` does not reach these.
OPEN_UNLESS_NAMED = ("file-clone", "file-link", "file-map-executable", "nvram", "process-info", "system-fcntl")
LONGEST_EXPRESSION = 65535


class ProfileError(Exception):
    pass


class Text(str):
    """A string in a profile, as opposed to a symbol."""


class Request(NamedTuple):
    path: bytes | None = None
    is_folder: bool = False
    name: str | None = None  # of a service, a sysctl or an extension; or "self", "same-sandbox" or "others"
    address: tuple[str, str, bool, int] | None = None  # "local" or "remote", "tcp" or "udp", this machine's?, port


class Verdict(NamedTuple):
    allowed: bool
    message: str | None = None
    errno: str = "EPERM"


@functools.lru_cache(maxsize=512)
def parse(text):
    stack, position = [[]], 0
    while position < len(text):
        if not (found := TOKEN.match(text, position)):
            raise ProfileError(f"cannot read {text[position:][:40]!r}")
        position, token = found.end(), found[1]
        if token == "(":
            stack.append([])
        elif token == ")" and len(stack) > 1:
            done = stack.pop()
            stack[-1].append(done)
        elif token and token[-1] == '"':
            stack[-1].append(Text(token[2:-1] if token[0] == "#" else re.sub(r"\\(.)", r"\1", token[1:-1])))
        elif token:
            stack[-1].append(token)
    if len(stack) > 1 or not all(isinstance(form, list) and form for form in stack[0]):
        raise ProfileError("the parentheses do not match")
    return stack[0]


@functools.lru_cache(maxsize=4096)
def compile_regex(source):
    """Only what POSIX and Python read alike gets through. `$` is the very end, even after a line break."""
    pieces = re.findall(rb"\\.|\[\^?\]?[^\]]*\]|.", source, re.S)
    for piece in pieces:
        if piece in (b".", b"{", b"[", b"\\") or re.fullmatch(rb"\\\w", piece):
            raise ProfileError(f"{piece!r} in {source!r} depends on the dialect")
    pieces = [b"[" + piece[1:].replace(b"[", rb"\[") if piece[:1] == b"[" else piece for piece in pieces]
    return re.compile(b"".join(rb"\Z" if piece == b"$" else piece for piece in pieces))


class Profile:
    def __init__(self, text, parameters, translate=lambda path: path):
        self.parameters, self.translate, self.definitions, self.rules = parameters, translate, {}, {}
        forms = parse(text)
        if forms[:1] != [["version", "1"]]:
            raise ProfileError("no version")
        if max(map(len, text.splitlines())) > LONGEST_EXPRESSION:
            raise ProfileError("an expression is too long")
        for head, *rest in forms[1:]:
            if head == "define":
                (name,), body = rest
                self.definitions[name] = self.filter(body)
            elif head in ("allow", "deny"):
                self.add_rule(head == "allow", rest)
            else:
                raise ProfileError(f"unbound variable: {head}")

    def add_rule(self, allowed, words):
        lists = [word for word in words if isinstance(word, list)]
        message = next((self.string(word[2]) for word in lists if word[:2] == ["with", "message"]), None)
        errno = next((word[2] for word in lists if word[:2] == ["with", "errno"]), "EPERM")
        filters = [self.filter(word) for word in lists if word[:2] not in (["with", "message"], ["with", "errno"])]
        for operation in (word for word in words if not isinstance(word, list)):
            if operation not in OPERATIONS or isinstance(operation, Text):
                raise ProfileError(f"unbound variable: {operation}")
            self.rules.setdefault(operation, []).append((filters, Verdict(allowed, message, errno)))

    def string(self, form):
        if isinstance(form, list) and form[0] == "param":
            form = Text(self.parameters[form[1]]) if form[1] in self.parameters else form
        if not isinstance(form, Text):
            raise ProfileError(f"{form} is not a string")
        return str(form)

    def filter(self, form):
        head, *rest = form
        if head in self.definitions and not rest:
            return self.definitions[head]
        if head in ("require-all", "require-any") or (head == "require-not" and len(rest) == 1):
            inner = [self.filter(each) for each in rest]
            join = {"require-all": all, "require-any": any, "require-not": lambda each: not any(each)}[head]
            return lambda request: join(each(request) for each in inner)
        if head in ("literal", "subpath", "regex"):
            return self.path_filter(head, os.fsencode(self.string(*rest)))
        if head in ("local", "remote"):
            return self.address_filter(head, rest[0], self.string(rest[1]))
        if form == ["vnode-type", "DIRECTORY"]:
            return lambda request: request.is_folder
        if form in (["target", "self"], ["target", "same-sandbox"]):
            return lambda request: request.name == rest[0]
        if head == "fcntl-command":
            return lambda request: request.name in rest
        if head in NAMED:
            name = self.string(*rest)
            return lambda request: request.name == name
        if head in ("global-name-prefix", "sysctl-name-prefix"):
            prefix = self.string(*rest)
            return lambda request: (request.name or "").startswith(prefix)
        raise ProfileError(f"unbound variable: {head}")

    def path_filter(self, kind, value):
        if kind == "regex":
            search = compile_regex(value).search
            return lambda request: request.path is not None and bool(search(request.path))
        if not value.startswith(b"/") or (value != b"/" and value.endswith(b"/")):
            raise ProfileError(f"{value!r} is not a path that could match")
        value = self.translate(value)
        below = value.rstrip(b"/") + b"/" if kind == "subpath" else b"\0"
        return lambda request: request.path is not None and (request.path == value or request.path.startswith(below))

    @staticmethod
    def address_filter(side, protocol, text):
        if not (found := re.fullmatch(r"(localhost|\*):(\d+|\*)", text)) or protocol not in ("ip", "tcp", "udp"):
            raise ProfileError("host must be * or localhost in network address")
        return lambda request: (
            request.address is not None
            and request.address[0] == side
            and protocol in ("ip", request.address[1])
            and (found[1] == "*" or request.address[2])
            and found[2] in ("*", str(request.address[3]))
        )

    def judge(self, operation, request):
        parts = operation.split("-")
        families = ["-".join(parts[:count]) + "*" for count in range(len(parts), 0, -1)]
        for name in [operation, *families]:
            rules = self.rules.get(name, ())
            for filters, verdict in reversed(rules):
                if any(each(request) for each in filters):
                    return verdict
            for filters, verdict in reversed(rules):
                if not filters:
                    return verdict
        return Verdict(True) if operation.startswith(OPEN_UNLESS_NAMED) else self.rules["default"][-1][1]

    def allows(self, operation, path=None, **request):
        return self.judge(operation, Request(path and os.fsencode(path), **request)).allowed
