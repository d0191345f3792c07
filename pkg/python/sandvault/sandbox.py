"""One ephemeral session, with `sandvault mcp` inside it to take commands."""

from __future__ import annotations

import base64
import codecs
import contextlib
import errno
import math
import os
import posixpath
import shutil
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, Union

from .connection import Connection, Message
from .result import Chunk, Result, SandboxError

AnyPath = Union[str, "os.PathLike[str]"]
Command = Union[str, Sequence[AnyPath]]

WRITE_STEP = 4 << 20
MOST_READ_BYTES = 256 << 20
# Root's copy of the command, on Linux and on macOS.
SERVICE_COPIES = ("/var/lib/sandvault/programs/sandvault", "/private/var/db/sandvault/programs/sandvault")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/opt/homebrew/bin"


def _find_command() -> str:
    """Not on PATH, which in a virtual environment starts in the project, where an agent can leave a `sandvault`."""
    for path in SERVICE_COPIES:
        if os.access(path, os.X_OK):
            return path
    return shutil.which("sandvault", path=SYSTEM_PATH) or SERVICE_COPIES[0]


def _find_project() -> Path | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if folder == Path.home():
            break
        if (folder / ".sandvault.json").exists() or (folder / ".git").exists():
            return folder
    return None


def _encode(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _result_of(reply: Message) -> Any:
    if "error" in reply:
        raise SandboxError(reply["error"]["message"])
    return reply["result"]


class Sandbox:
    """A one-off account and home. Files and background processes last between calls, and all go at close.

    The project, by default the one around the working directory, is shared read-only, and commands start in the
    home. With `writable` they start in the project, and what they write there stays. The other arguments are the
    flags of `sandvault run`, and `options` takes any further ones. With `redact=False` the results of commands
    keep what looks like a secret; those of tools never do.
    """

    def __init__(
        self,
        template: str | None = None,
        *,
        project: AnyPath | None = None,
        writable: bool = False,
        timeout: float | None = None,
        memory: str | int | None = None,
        disk: str | int | None = None,
        processes: int | None = None,
        allow: Sequence[str] = (),
        offline: bool = False,
        env: Mapping[str, str] | None = None,
        policy: AnyPath | None = None,
        redact: bool = True,
        options: Sequence[str] = (),
        executable: AnyPath = "sandvault",
    ) -> None:
        project = project or _find_project()
        flags = [
            ("directory", project or "/"),
            ("template", template),
            ("timeout", None if timeout is None else f"{math.ceil(timeout * 1000)}ms"),
            ("memory", memory),
            ("disk", disk),
            ("processes", processes),
            ("policy", policy),
            *(("allow", host) for host in ([allow] if isinstance(allow, str) else allow)),
        ]
        switches = {"--ephemeral": True, "--no-snapshot": True, "--read-only": not writable, "--offline": offline}
        words = [f"--{name}={value}" for name, value in flags if value is not None]
        words += [name for name, wanted in switches.items() if wanted]
        self._env = dict(env or {})
        self._redact = redact
        command = _find_command() if executable == "sandvault" else os.fspath(executable)
        self._connection = Connection([command, "run", *words, *options, "--", "sandvault", "mcp"])
        self.directory = ""
        try:
            script = 'printf "%s\\0" "$SANDVAULT_SESSION" "$HOME" "$PWD"'
            chunks = [item.data for item in self.stream(script) if isinstance(item, Chunk)]
            self.id, self.home, start, _ = os.fsdecode(b"".join(chunks)).split("\0")
        except BaseException:
            self.close()
            raise
        self.directory = start if writable and project else self.home
        self.files = Files(self)

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def stream(
        self,
        command: Command,
        *,
        input: str | bytes = b"",
        timeout: float | None = None,
        cwd: AnyPath = "",
        env: Mapping[str, str] | None = None,
    ) -> Generator[Chunk | Result, None, None]:
        """Yields output as it comes, and last the Result. Closing the generator sooner kills the command."""
        return self._exchange(command, input, timeout, cwd, env, streamed=True)

    def run(
        self,
        command: Command,
        *,
        input: str | bytes = b"",
        timeout: float | None = None,
        cwd: AnyPath = "",
        env: Mapping[str, str] | None = None,
        on_stdout: Callable[[str], object] | None = None,
        on_stderr: Callable[[str], object] | None = None,
    ) -> Result:
        """A string goes to /bin/sh, and a list is run as it is. The callbacks get text as it comes."""
        callbacks = {"stdout": on_stdout, "stderr": on_stderr}
        decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in callbacks}
        exchange = self._exchange(command, input, timeout, cwd, env, streamed=bool(on_stdout or on_stderr))
        with contextlib.closing(exchange):
            while isinstance(item := next(exchange), Chunk):
                if (callback := callbacks[item.stream]) and (text := decoders[item.stream].decode(item.data)):
                    callback(text)
        return item

    def tool(self, name: str, input: Mapping[str, Any] | None = None, /, **fields: Any) -> Result:
        """Calls one of the project's tools, in a sandbox of its own, with the project but not this home."""
        (reply,) = self._connection.request("tools/call", {"name": name, "arguments": {**(input or {}), **fields}})
        return Result.from_answer(_result_of(reply)["structuredContent"])

    def tools(self) -> list[dict[str, Any]]:
        """Each has a name, a description and an inputSchema, as MCP gives them."""
        (reply,) = self._connection.request("tools/list", {})
        return list(_result_of(reply)["tools"])

    def _exchange(
        self,
        command: Command,
        input: str | bytes,
        timeout: float | None,
        cwd: AnyPath,
        env: Mapping[str, str] | None,
        streamed: bool,
    ) -> Generator[Chunk | Result, None, None]:
        if timeout is not None and timeout <= 0:
            raise ValueError("a timeout must be above zero; None means none")
        words = ["/bin/sh", "-c", "--", command] if isinstance(command, str) else [os.fspath(each) for each in command]
        params = {
            "command": words,
            "input": base64.b64encode(_encode(input)).decode(),
            "timeout_ms": math.ceil((timeout or 0) * 1000),
            "directory": posixpath.join(self.directory, cwd),
            "variables": [f"{name}={value}" for name, value in {**self._env, **(env or {})}.items()],
            "stream": streamed,
            "redact": self._redact,
        }
        with contextlib.closing(self._connection.request("sandvault/run", params)) as messages:
            for message in messages:
                if "method" in message:
                    yield Chunk(message["params"]["stream"], base64.b64decode(message["params"]["data"]))
                else:
                    yield Result.from_answer(_result_of(message))


class Files:
    """The sandbox's files, as its account sees them. A relative path starts where commands do."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def read(self, path: AnyPath) -> str:
        return self.read_bytes(path).decode()

    def read_bytes(self, path: AnyPath, limit: int = MOST_READ_BYTES) -> bytes:
        contents = bytearray()
        command = ["cat", self._locate(path)]
        with contextlib.closing(self._sandbox.stream(command, env={"LC_ALL": "C"})) as items:
            for item in items:
                if isinstance(item, Result):
                    self._check(item, path)
                elif item.stream == "stdout":
                    contents += item.data
                if len(contents) > limit:
                    raise OSError(errno.EFBIG, f"over the limit of {limit} bytes", os.fspath(path))
        return bytes(contents)

    def write(self, path: AnyPath, contents: str | bytes) -> None:
        """Makes any folders that are missing."""
        data, target = _encode(contents), self._locate(path)
        for start in range(0, len(data) or 1, WRITE_STEP):
            script = 'cat >>"$1"' if start else 'mkdir -p "$2" && cat >"$1"'
            command = ["/bin/sh", "-c", script, "sh", target, posixpath.dirname(target)]
            self._check(self._sandbox.run(command, input=data[start : start + WRITE_STEP], env={"LC_ALL": "C"}), path)

    def _locate(self, path: AnyPath) -> str:
        text = os.fspath(path)
        return self._sandbox.home + text[1:] if text.startswith("~/") else posixpath.join(self._sandbox.directory, text)

    @staticmethod
    def _check(result: Result, path: AnyPath) -> None:
        if result.error:
            said = result.stderr.strip()
            number = next((each for each in errno.errorcode if said.endswith(os.strerror(each))), errno.EIO)
            raise OSError(number, said or result.error.message, os.fspath(path))
